import { isDeepStrictEqual } from "node:util";
import type { Slice } from "../../engine/program.js";
import { type InputReader, type ReadContext, Unreadable } from "../../io/input.js";
import type { AnyMapper } from "../../job/definition.js";
import type { RecordBatch, ShardPosition } from "../../job/record-batch.js";
import type { InputPlan, Interval } from "../../plan/input-plan.js";
import type { Step } from "../../plan/step.js";
import { restoreValue, saveValue } from "../../worker/saved-state.js";
import type { CurrentRecord } from "../current-record.js";
import { Postponed } from "../rate-limit.js";
import { InputRecord } from "./input-record.js";
import type { LoopEnd, LoopTools, RecordLoop } from "./record-loop.js";
import { RecordOrigins } from "./record-origins.js";
import { createReaders, SHARD_START, ShardReader } from "./shard-reader.js";

/**
 * A reader may have to unpack a file from its start to find its place again. If that takes longer than this, the slice
 * runs on in proportion, so that most of the shard's time still goes on new records.
 */
const SLOW_RESUME_MS = 1000;

/** Hands a mapper the records of some intervals of the input. */
export class MapLoop implements RecordLoop<AnyMapper> {
  readonly largestWeight: number;
  readonly readers: readonly InputReader<unknown, unknown>[];
  readonly input: ShardReader;
  private readonly start: ShardPosition;
  /** The record being handled, or the next one. */
  protected next: InputRecord | undefined;
  protected offered: RecordOrigins | undefined;
  private readMs = 0;
  private throttled = 0;

  constructor(
    protected readonly step: Step,
    protected readonly slice: Slice,
    count: ReadContext["count"],
    plan: InputPlan,
    intervals: readonly Interval[],
    saved: string | undefined,
  ) {
    this.largestWeight = Math.max(...step.job.sources.map((source) => source.batchSize));
    this.readers = createReaders(step, slice, count, () => this.mayPostpone());
    this.input = new ShardReader(slice.scratch, step.job.sources, this.readers, plan, intervals);
    this.start = saved === undefined ? SHARD_START : restoreValue(saved, step.job.classes);
  }

  async run(mapper: AnyMapper, tools: LoopTools): Promise<LoopEnd> {
    this.offered = new RecordOrigins(mapper, this.step.job.sources, tools);
    const end = await this.mapInput(mapper, tools);
    if (tools.outlet.mapsAgain) await tools.outlet.drain(true);
    return end;
  }

  /** Under `inputs()`, the name of the input that the current record is from. */
  sourceOf(_record: CurrentRecord): string {
    return this.input.source!.name!;
  }

  protected async mapInput(mapper: AnyMapper, tools: LoopTools): Promise<LoopEnd> {
    const { clock } = this.slice;
    let askedAt = clock.now();
    try {
      for await (const batch of this.input.read(this.start)) {
        this.readMs += clock.now() - askedAt;
        if (!this.next && this.start.within !== undefined && this.readMs > SLOW_RESUME_MS)
          this.slice.runOnFor(2 * this.readMs);
        this.next = new InputRecord(batch, 0, this.offered!);
        const goesOn = await this.mapBatch(mapper, batch, tools);
        tools.context.current = undefined;
        if (!goesOn) return this.end(false, tools.context.retryAt);
        askedAt = clock.now();
      }
    } catch (error) {
      if (error instanceof Postponed) return this.end(false, error.until);
      throw error;
    }
    return this.end(true);
  }

  progress(): number {
    return this.input.progress(this.position());
  }

  /** The hottest loop of a job. Returns whether the slice goes on to the next batch. */
  protected async mapBatch(
    mapper: AnyMapper,
    { records, weights }: RecordBatch,
    tools: LoopTools,
  ): Promise<boolean> {
    const { context, pacer, calls, outlet } = tools;
    if (records.length === 0) return !pacer.isDue();

    const next = this.next!;
    for (let index = 0; index < records.length; index++) {
      next.index = index;
      const weight = weights === undefined ? 1 : weights[index]!;
      if (!pacer.admits(weight) && !(await pacer.admitsAfterPause(weight))) return false;
      const record = records[index];
      calls.begin(next);
      try {
        const pending =
          record instanceof Unreadable ? context.reject(record, record.reason) : mapper.map(record);
        if (pending !== undefined) calls.resolved("map", await pending);
      } catch (error) {
        calls.threw(error);
      }
      if (calls.endsSlice()) return false;
      if (outlet.full) await outlet.drain();
    }
    next.index = records.length;
    return true;
  }

  /**
   * Whether a throttled reader may end the slice. Some readers resume by fetching their last page again. If the slice
   * could end after only that fetch, every later slice would too, and the shard would never get further.
   */
  private mayPostpone(): boolean {
    return this.throttled++ === 0 || !isDeepStrictEqual(this.position(), this.start);
  }

  private position(): ShardPosition {
    return this.next?.batch.positionAt(this.next.index) ?? this.start;
  }

  protected end(done: boolean, notBefore?: number, position = this.position()): LoopEnd {
    const bytes = Math.max(this.input.bytesBefore(position), done ? this.input.bytes : 0);
    return {
      done,
      position: saveValue(position, "The reader's position", this.step.job.classes),
      notBefore,
      recordsIn: position.total - this.start.total,
      bytesIn: Math.max(0, bytes - (this.slice.statistics.bytesIn ?? 0)),
      titleLines: this.input.titleLinesBefore(done ? undefined : position),
      runnerMs: { readMs: this.readMs },
    };
  }
}
