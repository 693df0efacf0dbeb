import { closingAfter } from "../../core/errors.js";
import type { MaybePromise } from "../../core/json.js";
import type { Key } from "../../core/key.js";
import { preview } from "../../core/preview.js";
import { decodeKey, encodeKey } from "../../shuffle/encoding/keys.js";
import type { CursorPosition, Forecast } from "../../shuffle/merge/band-reader.js";
import { openPartition, type SortedCursor } from "../../shuffle/merge/cursor.js";
import type { ShufflePlan } from "../../shuffle/merge/run-index.js";
import type { ShuffleIo } from "../../shuffle/types.js";
import type { FoldingReducer, Reducer } from "../../worker/reducers.js";
import type { Worker } from "../../worker/worker.js";
import type { CurrentRecord } from "../current-record.js";
import type { Rejection } from "../rejects.js";
import { GroupValues } from "./group-values.js";
import type { LoopEnd, LoopTools, RecordLoop } from "./record-loop.js";

const GROUPS_BETWEEN_MARKS = 1024;

export interface ReducePosition {
  /** Absent once the partition has no more records. */
  readonly cursor?: CursorPosition;
  readonly forecast?: Forecast;
  /** Groups after `cursor` that have been reduced. */
  readonly skip?: number;
  /** The key that a FoldingReducer is inside. */
  readonly open?: { readonly key: string; readonly added: number; readonly complete: boolean };
}

type Stop = ReducePosition | undefined;

const keyText = (key: Key): string => Buffer.from(encodeKey(key)).toString("base64url");

/** Hands a reducer the records of one partition. */
abstract class PartitionLoop<W extends Worker> implements RecordLoop<W>, CurrentRecord {
  readonly readers = [];
  readonly largestWeight: number = 1;
  protected key: Key = null;
  protected recordsIn = 0;
  /** What was passed only to find the place where the last slice stopped. */
  protected rereadBytes = 0;
  protected cursor: SortedCursor | undefined;

  constructor(
    private readonly io: ShuffleIo,
    private readonly plan: ShufflePlan,
    private readonly partition: number,
    protected readonly start: ReducePosition | undefined,
  ) {}

  /** Returns where to go on, or undefined at the partition's end. `more` is whether the cursor is on a record. */
  protected abstract reduce(worker: W, cursor: SortedCursor, more: boolean, tools: LoopTools): Promise<Stop>;

  async run(worker: W, tools: LoopTools): Promise<LoopEnd> {
    const { clock } = this.io;
    const openedAt = clock.now();
    const cursor = await openPartition(this.io, this.plan, this.partition, {
      position: this.start?.cursor,
      forecast: this.start?.forecast,
    });
    const openMs = clock.now() - openedAt - cursor.waitMs;
    this.cursor = cursor;
    const reduceAll = async (): Promise<LoopEnd> => {
      const exhausted = this.start !== undefined && this.start.cursor === undefined;
      const position = await this.reduce(worker, cursor, !exhausted && (await cursor.advance()), tools);
      const { recordsIn } = this;
      return {
        done: !position,
        position: position && { ...position, forecast: cursor.forecast() },
        notBefore: tools.context.retryAt,
        recordsIn,
        bytesIn: cursor.passedBytes - this.rereadBytes,
        runnerMs: { readMs: openMs + cursor.waitMs },
      };
    };
    return closingAfter(reduceAll, () => cursor.close());
  }

  progress(): number {
    return this.cursor?.progress() ?? 0;
  }

  id(): string {
    return keyText(this.key);
  }

  describe(): string {
    return `key ${preview(this.key)}`;
  }

  rejections(record: unknown, reason: string): Rejection[] {
    return [{ record, reason, place: this.describe() }];
  }
}

export class ReduceLoop extends PartitionLoop<Reducer<Key, unknown, unknown>> {
  protected async reduce(
    reducer: Reducer<Key, unknown, unknown>,
    cursor: SortedCursor,
    onRecord: boolean,
    tools: LoopTools,
  ): Promise<Stop> {
    const { pacer, calls, outlet } = tools;
    let more = onRecord;
    for (let skip = this.start?.skip ?? 0; skip > 0; skip--)
      more = await new GroupValues(cursor, outlet).close();
    this.rereadBytes = cursor.passedBytes;

    // `retryAfter` needs the position of the current key's start. Positions are costly to take, so one is taken
    // every so many keys, and the keys since then are counted.
    let mark: CursorPosition | undefined;
    let sinceMark = GROUPS_BETWEEN_MARKS;
    while (more) {
      if (!pacer.admits(1) && !(await pacer.admitsAfterPause(1))) return { cursor: cursor.position() };
      if (sinceMark === GROUPS_BETWEEN_MARKS) {
        mark = cursor.position();
        sinceMark = 0;
      }
      const values = new GroupValues(cursor, outlet);
      this.key = cursor.key();
      calls.begin(this);
      try {
        const pending = reducer.reduce(this.key, values);
        if (pending !== undefined) calls.resolved("reduce", await pending);
      } catch (error) {
        calls.threw(error);
      }
      if (calls.endsSlice()) return { cursor: mark, skip: sinceMark };
      const closed = values.close();
      more = typeof closed === "boolean" ? closed : await closed;
      this.recordsIn += values.count;
      sinceMark++;
      if (outlet.full) await outlet.drain();
    }
    return undefined;
  }
}

/** For a job that sorts and doesn't reduce: passes each value to the output, with no worker between. */
export class CopyLoop extends PartitionLoop<Worker> {
  override describe(): string {
    this.key = this.cursor!.key();
    return super.describe();
  }

  protected async reduce(
    _: Worker,
    cursor: SortedCursor,
    onRecord: boolean,
    tools: LoopTools,
  ): Promise<Stop> {
    const { context, pacer, outlet } = tools;
    for (let more = onRecord; more; ) {
      if (!pacer.admits(1) && !(await pacer.admitsAfterPause(1))) return { cursor: cursor.position() };
      context.current = this;
      if (!cursor.offerText(outlet)) outlet.emit(cursor.value());
      context.current = undefined;
      this.recordsIn++;
      const advanced = cursor.advance();
      more = typeof advanced === "boolean" ? advanced : await advanced;
      if (outlet.full) await outlet.drain();
    }
    return undefined;
  }
}

type Folder = FoldingReducer<Key, unknown, unknown>;

/** Each turn of its loop makes one call, so that a slice can end, or `retryAfter` return, between any two. */
export class FoldLoop extends PartitionLoop<Folder> {
  private next: "beginKey" | "add" | "endKey" = "beginKey";
  private added = 0;

  override id(): string {
    return `${super.id()}#${this.next === "add" ? this.added : this.next}`;
  }

  protected async reduce(
    reducer: Folder,
    cursor: SortedCursor,
    onRecord: boolean,
    tools: LoopTools,
  ): Promise<Stop> {
    const { pacer, calls, outlet } = tools;
    const open = this.start?.open;
    if (open) {
      this.key = decodeKey(Buffer.from(open.key, "base64url"));
      this.added = open.added;
      this.next = open.complete ? "endKey" : "add";
    }
    let more = onRecord;
    let admitted = false;
    while (more || this.next === "endKey") {
      // One admission covers a value and the beginKey or endKey beside it.
      if (!admitted && this.next !== "endKey") {
        if (!pacer.admits(1) && !(await pacer.admitsAfterPause(1))) return this.position(cursor, more);
        admitted = true;
      }
      calls.begin(this);
      try {
        const pending = this.call(reducer, cursor);
        // These methods mostly keep their results in fields, so a returned value is no sign of a lost record.
        if (pending !== undefined) calls.resolved(this.next, void (await pending));
      } catch (error) {
        calls.threw(error);
      }
      if (calls.endsSlice()) return this.position(cursor, more);
      if (this.next === "add") {
        admitted = false;
        this.added++;
        this.recordsIn++;
        const advanced = cursor.advance();
        more = typeof advanced === "boolean" ? advanced : await advanced;
        if (!more || cursor.startsGroup) this.next = "endKey";
      } else {
        this.next = this.next === "beginKey" ? "add" : "beginKey";
      }
      if (outlet.full) await outlet.drain();
    }
    return undefined;
  }

  private call(reducer: Folder, cursor: SortedCursor): MaybePromise<void> {
    if (this.next === "add") return reducer.add(cursor.value(), this.added === 0 ? this.key : cursor.key());
    if (this.next === "endKey") return reducer.endKey(this.key);
    this.key = cursor.key();
    this.added = 0;
    return reducer.beginKey(this.key);
  }

  private position(cursor: SortedCursor, more: boolean): ReducePosition {
    const { key, added, next } = this;
    return {
      cursor: more ? cursor.position() : undefined,
      open: next === "beginKey" ? undefined : { key: keyText(key), added, complete: next === "endKey" },
    };
  }
}
