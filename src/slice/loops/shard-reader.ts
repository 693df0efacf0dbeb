import { posix } from "node:path";
import type { Scratch } from "../../core/object-store.js";
import type { Slice } from "../../engine/program.js";
import type { Batch, InputReader, ReadContext } from "../../io/input.js";
import type { Source } from "../../job/definition.js";
import type { Origin, RecordBatch, RecordStream, ShardPosition } from "../../job/record-batch.js";
import { storedValues } from "../../job/stored-values.js";
import { type InputPlan, type Interval, type PlannedRange, PlanWalker } from "../../plan/input-plan.js";
import type { Step } from "../../plan/step.js";
import { toJsonLine } from "../json-line.js";
import { RateLimit } from "../rate-limit.js";

/** Larger parts would hold more memory while they wait, so each starts only as the one before nears its end. */
const READ_AHEAD_BYTES = 2 ** 20;

export const SHARD_START: ShardPosition = {
  interval: 0,
  part: 0,
  within: undefined,
  taken: 0,
  total: 0,
  bytes: 0,
};

type Reader = InputReader<unknown, unknown>;

export function createReaders(
  step: Step,
  slice: Slice,
  count: ReadContext["count"],
  mayPostpone: () => boolean = () => true,
): Reader[] {
  const { params, settings } = step;
  return step.job.sources.map(({ input }, index) =>
    input.createReader({
      location: step.sourceLocations[index]!,
      params,
      lockInput: settings.lockInput ?? true,
      acceptTouchedInput: settings.acceptTouchedInput,
      objects: slice.scratch.objects,
      signal: slice.scratch.signal,
      count,
      throttle: (name, perSecond, units) =>
        new RateLimit(slice, `input-${name}`, perSecond).take(
          units,
          mayPostpone() ? undefined : Number.POSITIVE_INFINITY,
        ),
    }),
  );
}

/** Reads a shard's intervals, range by range, as one stream. */
export class ShardReader {
  /** The source of the batch that was handed over last. */
  source: Source | undefined;
  /** The size of the shard's ranges that have been read to their end. */
  bytes = 0;
  private range: PlannedRange | undefined;
  /** The range after `range`, until it is time to open it. */
  private following: PlannedRange | undefined;
  private taken = 0;
  private total = 0;
  /** By part number, the lines that readers skipped as titles in this slice. */
  private readonly titles = new Map<number, number>();
  private readonly early = new Map<PlannedRange, EarlyStart>();

  constructor(
    private readonly scratch: Scratch,
    private readonly sources: readonly Source[],
    private readonly readers: readonly Reader[],
    private readonly plan: InputPlan,
    private readonly intervals: readonly Interval[],
  ) {}

  async *read(from: ShardPosition): RecordStream {
    const walker = new PlanWalker(this.scratch, this.plan);
    this.total = from.total;
    this.bytes = from.bytes ?? 0;
    try {
      for (let index = from.interval; index < this.intervals.length; index++) {
        const start = index === from.interval ? from : SHARD_START;
        this.taken = start.taken;
        yield* this.readInterval(walker, index, start);
      }
    } finally {
      await Promise.allSettled([...this.early.values()].map(({ batches }) => batches.return?.()));
    }
  }

  /** How much of the shard lies before `position`, which must be in the range being read. */
  progress(position: ShardPosition): number {
    const { range } = this;
    const interval = this.intervals[position.interval];
    if (!range || !interval) return 0;
    const inRange = this.shareOfRange(position);
    const end = Math.min(range.to, interval.to);
    const byWeight =
      (range.from + (end - range.from) * inRange - interval.from) / (interval.to - interval.from);
    const share = Math.max(byWeight, position.taken / (interval.limit ?? Number.POSITIVE_INFINITY));
    return (position.interval + Math.min(1, share || 0)) / this.intervals.length;
  }

  /** The shard's bytes before `position`, as far as the reader can tell. */
  bytesBefore(position: ShardPosition): number {
    const { range } = this;
    const inRange =
      range?.number === position.part ? (range.end - range.start) * this.shareOfRange(position) : 0;
    return (position.bytes ?? 0) + Math.round(inRange);
  }

  /** The title lines that a slice going on from `position` won't meet again; with none, all that this one met. */
  titleLinesBefore(position: ShardPosition | undefined): number {
    const unread = position
      ? position.part + (position.within === undefined ? 0 : 1)
      : Number.POSITIVE_INFINITY;
    return [...this.titles].reduce((total, [part, lines]) => total + (part < unread ? lines : 0), 0);
  }

  private shareOfRange({ within }: ShardPosition): number {
    const range = this.range!;
    return (within !== undefined && this.readers[range.source]!.progress?.(range, within)) || 0;
  }

  private async *readInterval(walker: PlanWalker, index: number, start: ShardPosition): RecordStream {
    const interval = this.intervals[index]!;
    const { limit = Number.POSITIVE_INFINITY } = interval;
    for await (const ranges of walker.rangesIn(interval, start.part)) {
      for (const [offset, range] of ranges.entries()) {
        if (this.taken >= limit) return;
        const batches = this.open(range, range.number === start.part ? start.within : undefined);
        const { readAhead } = this.readers[range.source]!;
        const upcoming = interval.limit === undefined ? ranges.slice(offset + 1, offset + 1 + readAhead) : [];
        for (const next of upcoming) if (next.end - next.start <= READ_AHEAD_BYTES) this.startEarly(next);
        // A slice that resumes may be one of many short ones, each of which would open the next part in vain.
        const isFresh = range.number !== start.part || start.within === undefined;
        this.following = isFresh && upcoming[0]?.source === range.source ? upcoming[0] : undefined;
        this.range = range;
        this.source = this.sources[range.source]!;
        yield* this.source.shape(this.place(batches, range, this.source, index, limit));
      }
    }
  }

  private open(range: PlannedRange, within: unknown): AsyncIterable<Batch<unknown>> {
    const early = this.early.get(range);
    this.early.delete(range);
    return early ? resume(early) : this.readers[range.source]!.read(range, within);
  }

  private startEarly(range: PlannedRange): void {
    const reader = this.readers[range.source]!;
    if (this.early.has(range) || reader.readAhead === 0) return;
    const batches = reader.read(range, undefined)[Symbol.asyncIterator]();
    const first = batches.next();
    // Its error is met when the range's turn comes, if it does in this slice.
    first.catch(() => {});
    this.early.set(range, { batches, first });
  }

  private async *place(
    batches: AsyncIterable<Batch<unknown>>,
    range: PlannedRange,
    source: Source,
    interval: number,
    limit: number,
  ): AsyncGenerator<RecordBatch> {
    for await (const batch of batches) {
      const { taken, total, bytes, following } = this;
      if (batch.titleLines) this.titles.set(range.number, batch.titleLines);
      if (following && this.readers[range.source]!.nearsEnd?.(range, batch.positionAt(0))) {
        this.following = undefined;
        this.startEarly(following);
      }
      const records =
        batch.records.length > limit - taken ? batch.records.slice(0, limit - taken) : batch.records;
      this.taken += records.length;
      this.total += records.length;
      yield {
        records,
        positionAt: (index) => ({
          interval,
          part: range.number,
          within: batch.positionAt(index),
          taken: taken + index,
          total: total + index,
          bytes,
        }),
        originsOf: (index) => [originOf(batch, index, range, source)],
      };
      if (this.taken >= limit) return;
    }
    this.bytes += range.end - range.start;
  }
}

interface EarlyStart {
  readonly batches: AsyncIterator<Batch<unknown>>;
  readonly first: Promise<IteratorResult<Batch<unknown>>>;
}

async function* resume({ batches, first }: EarlyStart): AsyncGenerator<Batch<unknown>> {
  try {
    for (let next = await first; !next.done; next = await batches.next()) yield next.value;
  } finally {
    await batches.return?.();
  }
}

function originOf(batch: Batch<unknown>, index: number, { part }: PlannedRange, source: Source): Origin {
  const record = batch.records[index];
  // The folder of stored values differs from run to run, and a record's id must not.
  const name =
    source.input === storedValues
      ? posix.join(source.upstream?.name ?? "", posix.basename(part.name))
      : part.name;
  const inPart = (): string => batch.idOf?.(index) ?? toJsonLine(batch.positionAt(index));
  return {
    record,
    source: source.name,
    part: name,
    id: () => `${source.name === undefined ? "" : `${source.name}:`}${name}#${inPart()}`,
    place: () => batch.placeOf?.(index) ?? `${name}, at ${inPart()}`,
    original: () =>
      batch.originalOf?.(index) ?? { bytes: Buffer.from(`${toJsonLine(record)}\n`), extension: ".jsonl" },
  };
}
