import type { Key } from "../core/key.js";
import type { Tally } from "../core/tally.js";
import { append } from "../plan/growing-list.js";
import { type StoredRuns, totalsIn } from "../plan/stage-results.js";
import { Collector } from "../shuffle/collector.js";
import { totalsOf } from "../shuffle/merge/merge-plan.js";
import { KeySample, type SampleSource } from "../shuffle/ranges/key-sample.js";
import type { ShuffleIo } from "../shuffle/types.js";
import type { Sink } from "./sink.js";

/** Sorts a slice's emits into runs, and adds those to the shard's list. */
export class ShuffleSink implements Sink<StoredRuns> {
  readonly allowSliceRetry = true;
  readonly timeName = "sortMs";
  private readonly sample: KeySample | undefined;
  private readonly collector: Collector;

  constructor(
    private readonly io: ShuffleIo,
    source: SampleSource,
    private readonly committed?: StoredRuns,
  ) {
    this.sample = io.config.partition === "range" ? new KeySample(io, source) : undefined;
    this.collector = new Collector(io, this.sample);
  }

  get full(): boolean {
    return this.collector.full;
  }

  async open(): Promise<void> {
    if (this.committed?.sample) await this.sample?.absorb([this.committed.sample]);
  }

  put(key: Key, value: unknown): void {
    this.collector.emit(key, value);
  }

  drain(): Promise<void> {
    return this.collector.drain();
  }

  async close(): Promise<{ state: StoredRuns; statistics: Tally }> {
    const { io, committed } = this;
    const { runs, sample } = await this.collector.close();
    const totals = totalsOf(runs, committed && (await totalsIn(io.scratch, committed)));
    return {
      state: { ...(await append(io.scratch, committed, runs)), totals, sample },
      statistics: { bytesOut: totalsOf(runs).bytes },
    };
  }

  abort(): Promise<void> {
    return this.collector.abort();
  }
}
