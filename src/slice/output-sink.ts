import type { Memory } from "../core/byte-sink.js";
import type { Key } from "../core/key.js";
import type { Tally } from "../core/tally.js";
import type { Commit } from "../engine/program.js";
import type { OutputWriter } from "../io/output.js";
import { RecordWriter } from "../io/writing/record-writer.js";
import { inputColumnsOf } from "../plan/input-columns.js";
import { finishWith, type PendingFile, type Written, writtenShard } from "../plan/stage-results.js";
import type { ClassTable } from "../worker/saved-state.js";
import { restoreValue, saveValue } from "../worker/saved-state.js";
import { toJsonLine } from "./json-line.js";
import { createShardWriter, type SharedContext, writtenBy } from "./output-writers.js";
import type { SliceScope } from "./scope.js";
import type { Sink } from "./sink.js";
import type { SliceContext } from "./slice-context.js";

/** Until the shard is done, it has only `writer` and `records`. */
export interface OutputState extends Written {
  /** The writer's own state, saved. */
  readonly writer?: string;
}

/** Hands a slice's emits to the job's output. */
export class OutputSink implements Sink<OutputState> {
  readonly timeName = "writeMs";
  readonly writer: OutputWriter<unknown>;
  private readonly classes: ClassTable | undefined;
  /** Under `dryRun`. */
  private readonly sample: ((record: unknown) => void) | undefined;
  private records: number;

  constructor(scope: SliceScope, sliceContext: SliceContext, committed?: OutputState) {
    const { step, slice } = scope;
    const { params, settings, job } = step;
    const { shard, scratch } = slice;
    const context: SharedContext = {
      inputs: step.outsideInputs,
      params,
      shard,
      shardCount: slice.stage.shards,
      scratch,
      inputColumns: inputColumnsOf(step, scratch),
      count: sliceContext.counted.count,
      origins: () => sliceContext.current?.recordOrigins?.() ?? [],
      reject: (record, reason) => sliceContext.setAside({ record, reason, place: sliceContext.place }),
    };
    const state = committed?.writer === undefined ? undefined : restoreValue(committed.writer, job.classes);
    this.classes = job.classes;
    this.records = committed?.records ?? 0;
    this.sample = settings.dryRun && step.isLast ? sampleInto(scope) : undefined;
    this.writer = createShardWriter(step, context, state);
  }

  get allowSliceRetry(): boolean {
    return this.writer.allowSliceRetry();
  }

  get mapsAgain(): boolean {
    return this.writer.mapsAgain === true;
  }

  get full(): boolean {
    return this.writer.full;
  }

  async open(first: boolean): Promise<void> {
    if (first) await this.writer.beginShard();
    await this.writer.beginSlice();
  }

  put(_key: Key, value: unknown): void {
    this.writer.write(value);
    this.sample?.(value);
    this.records++;
  }

  takeText(source: Memory, start: number, end: number): boolean {
    const { writer } = this;
    if (!(writer instanceof RecordWriter && writer.takeText(source, start, end))) return false;
    this.records++;
    return true;
  }

  drain(): Promise<void> {
    return this.writer.flush();
  }

  async close(
    done: boolean,
    beforeEndHooks: () => Promise<void>,
  ): Promise<{ state: OutputState; statistics?: Tally }> {
    const { writer, records } = this;
    await writer.flush();
    await beforeEndHooks();
    await writer.endSlice();
    if (done) await writer.endShard();
    const saved = writer.save && saveValue(writer.save(), `${writer.constructor.name}.save()`, this.classes);
    const written = writer.statistics?.();
    return {
      state: done ? await writtenBy(writer, records) : { records, writer: saved },
      statistics: written && {
        bytesOut: written.bytes,
        blocksOut: written.blocks,
        storageWaitMs: written.waitMs,
      },
    };
  }

  async abort(): Promise<void> {
    await this.writer.abort?.();
  }
}

/** The last commit of a shard whose sink was an `OutputSink`. */
export function finishWriting(written: OutputState, rejects: readonly PendingFile[]): Commit {
  return finishWith(writtenShard, { ...written, rejects });
}

/** Logs the first few records of the first few shards. */
function sampleInto({ slice, log }: SliceScope): (record: unknown) => void {
  let room = slice.shard < 16 ? 5 - (slice.statistics.recordsOut ?? 0) : 0;
  return (record) => {
    if (room-- > 0) log.add("dry-run", typeof record === "string" ? record : toJsonLine(record));
  };
}
