import { type OriginalRecord, Unreadable } from "../io/input.js";

/** A slice can't end inside a group, so one is closed early when this many batches in a row add nothing to it. */
const MOST_EMPTY_BATCHES = 16;

/** Where a map shard goes on reading. */
export interface ShardPosition {
  readonly interval: number;
  /** The part's number in the whole plan. */
  readonly part: number;
  /** The reader's own position in that part. */
  readonly within: unknown;
  /** Records read so far from the interval, and from the whole shard. */
  readonly taken: number;
  readonly total: number;
  /** The size of the shard's ranges before this part. Absent from what 0.1.0 stored. */
  readonly bytes?: number;
}

/** One input record behind what `map` was given. */
export interface Origin {
  readonly record: unknown;
  readonly source: string | undefined;
  readonly part: string;
  id(): string;
  place(): string;
  original(): OriginalRecord;
}

/** A reader's batch, placed in its shard. */
export interface RecordBatch {
  readonly records: readonly unknown[];
  /** Under `batches()`, how many input records each holds. */
  readonly weights?: readonly number[];
  positionAt(index: number): ShardPosition;
  /** More than one under `batches()`. */
  originsOf(index: number): Origin[];
}

export type RecordStream = AsyncIterable<RecordBatch>;

export async function* tagRecords(stream: RecordStream, source: string): RecordStream {
  for await (const batch of stream) {
    const records = batch.records.map((record) =>
      record instanceof Unreadable ? record : { source, record },
    );
    yield { ...batch, records };
  }
}

interface Member {
  readonly batch: RecordBatch;
  readonly index: number;
}

export async function* groupRecords(stream: RecordStream, size: number): RecordStream {
  const open: Member[] = [];
  let empty = 0;
  for await (const batch of stream) {
    const groups: Member[][] = [];
    for (const [index, record] of batch.records.entries()) {
      const member = { batch, index };
      // It goes alone, because no position could lie between it and a group around it.
      const alone = record instanceof Unreadable;
      if (!alone) open.push(member);
      if (open.length === size || (alone && open.length > 0)) groups.push(open.splice(0));
      if (alone) groups.push([member]);
    }
    empty = batch.records.length === 0 ? empty + 1 : 0;
    if (empty >= MOST_EMPTY_BATCHES && open.length > 0) groups.push(open.splice(0));
    if (groups.length > 0) yield batchOfGroups(groups);
    else if (open.length === 0) yield batch;
  }
  if (open.length > 0) yield batchOfGroups([open]);
}

function batchOfGroups(groups: readonly Member[][]): RecordBatch {
  const last = groups.at(-1)!.at(-1)!;
  const records = groups.map((group) => {
    const members = group.map(({ batch, index }) => batch.records[index]);
    return members[0] instanceof Unreadable ? members[0] : members;
  });
  return {
    records,
    weights: groups.map((group) =>
      group.reduce((total, { batch, index }) => total + (batch.weights?.[index] ?? 1), 0),
    ),
    positionAt(index) {
      const first = groups[index]?.[0];
      return first ? first.batch.positionAt(first.index) : last.batch.positionAt(last.index + 1);
    },
    originsOf: (index) => groups[index]!.flatMap((member) => member.batch.originsOf(member.index)),
  };
}
