import type { StoredObject } from "../../core/object-store.js";
import type { Commit, Slice } from "../../engine/program.js";
import type { FileFormat } from "../../io/file-format.js";
import type { InputColumns } from "../../io/input-columns.js";
import { PieceDestination } from "../../io/writing/destination.js";
import type { Joiner, Joining } from "../../io/writing/encoding.js";
import { unpackRows } from "../../io/writing/loose-rows.js";
import { RecordWriter, type RecordWriterState } from "../../io/writing/record-writer.js";
import { joiningOf, type TableFormat } from "../../io/writing/table-format.js";
import { loadDocument } from "../../plan/documents.js";
import { inputColumnsOf } from "../../plan/input-columns.js";
import { finishWith } from "../../plan/stage-results.js";
import { targetsOf } from "../../plan/targets.js";
import { valueCodec } from "../../shuffle/encoding/values.js";
import type { SliceScope } from "../../slice/scope.js";
import { restoreValue, saveValue } from "../../worker/saved-state.js";
import { assembledShard, type OutputOrders, type Segment } from "./orders.js";
import { SegmentReader } from "./segment-reader.js";

/** Most of a small file's time goes in waiting for it to be stored, so several wait at once. */
const FILES_CLOSING = 8;

interface Checkpoint {
  /** The pieces of the files that are whole. */
  readonly made: (readonly StoredObject[])[];
  /** The next segment, counted over all of the shard's orders, and how far the joiner has got in it. */
  readonly segment: number;
  readonly position?: unknown;
  /** For a file that is begun. */
  readonly writer?: RecordWriterState;
}

/** Makes the files that the shards couldn't: those of partitions, of a target size, or with other columns. */
export async function assemble({ step, slice }: SliceScope): Promise<Commit> {
  const shares = await loadDocument<string[]>(slice.scratch, step.facts.assembly!.shares);
  const share = await loadDocument<OutputOrders>(slice.scratch, shares[slice.shard]!);
  const format = (targetsOf(step)[share.target]!.output as FileFormat<unknown>).tableFormat();
  const assembler = new Assembler(
    slice,
    share,
    format,
    await joiningOf(format.encoding),
    inputColumnsOf(step, slice.scratch),
  );
  const from = slice.checkpoint ? (restoreValue(slice.checkpoint) as Checkpoint) : { made: [], segment: 0 };
  const startedAt = slice.clock.now();
  const reached = await assembler.run(from);
  const statistics = {
    bytesOut: assembler.bytes,
    writeMs: slice.clock.now() - startedAt,
    ...(from.writer && { filesResumed: 1 }),
  };
  if (reached.made.length === share.orders.length)
    return { ...finishWith(assembledShard, reached.made), statistics };
  const progress = reached.segment / assembler.segments.length;
  return { checkpoint: saveValue(reached, "The file being assembled"), done: false, progress, statistics };
}

interface OpenFile {
  readonly writer: RecordWriter<unknown>;
  readonly joiner: Joiner;
}

/** One slice of one shard's orders. */
class Assembler {
  bytes = 0;
  readonly segments: readonly Segment[];
  private readonly reader: SegmentReader;
  /** Those that are open or closing. */
  private readonly writers = new Set<RecordWriter<unknown>>();

  constructor(
    private readonly slice: Slice,
    private readonly share: OutputOrders,
    private readonly format: TableFormat,
    private readonly joining: Joining,
    private readonly inputColumns: () => Promise<InputColumns>,
  ) {
    this.segments = share.orders.flatMap((order) => order.segments);
    this.reader = new SegmentReader(slice.scratch, this.segments);
  }

  /** Goes on until all is made or the slice is due. It always gets somewhere. */
  async run(from: Checkpoint): Promise<Checkpoint> {
    const closing = from.made.map((pieces) => Promise.resolve(pieces));
    let { segment, position, writer: state } = from;
    let end = 0;
    try {
      for (const [number, order] of this.share.orders.entries()) {
        end += order.segments.length;
        if (number < from.made.length) continue;
        if (number > from.made.length && this.mayStopAt(segment)) break;
        await closing[number - FILES_CLOSING];
        const file = await this.open(state);
        do {
          position = await this.append(file, segment, position);
          if (position === undefined) segment++;
        } while (segment < end && position === undefined && !this.mayStopAt(segment));
        if (segment < end) {
          await file.writer.endSlice();
          this.bytes += file.writer.statistics().bytes;
          state = file.writer.save();
          break;
        }
        state = undefined;
        const closed = this.close(file.writer);
        closed.catch(() => {});
        closing.push(closed);
      }
      return { made: await Promise.all(closing), segment, position, writer: state };
    } catch (error) {
      await Promise.allSettled(closing);
      await Promise.all([...this.writers].map((writer) => writer.abort()));
      throw error;
    }
  }

  /** Not while it holds fetched segments: if fetching took a whole slice, each would fetch them all to use one. */
  private mayStopAt(segment: number): boolean {
    return !this.reader.holds(segment) && this.slice.isDue(this.slice.clock.now());
  }

  private async open(state: RecordWriterState | undefined): Promise<OpenFile> {
    const { encoding } = this.format;
    let joiner!: Joiner;
    const openEncoder: typeof encoding.openEncoder = async (sink, start) => {
      joiner = await this.joining.openJoiner(
        sink,
        { ...start, inputColumns: this.inputColumns },
        this.share.columns,
      );
      return joiner;
    };
    const destination = new PieceDestination(this.slice.scratch, state?.pieces ?? []);
    // The records were validated when they were emitted.
    const format = {
      ...this.format,
      encoding: { ...encoding, openEncoder },
      validate: (record: unknown) => record,
    };
    const writer = new RecordWriter(format, destination, state);
    this.writers.add(writer);
    await writer.beginSlice();
    return { writer, joiner };
  }

  /** Returns where to go on from, if the slice fell due inside the segment. */
  private async append({ writer, joiner }: OpenFile, index: number, from: unknown): Promise<unknown> {
    const segment = this.segments[index]!;
    const { encoding, compression } = this.format;
    if ("spill" in segment && segment.loose && encoding.indexed) {
      await writer.writeMany(unpackRows(await this.reader.bytes(index), valueCodec));
      return undefined;
    }
    const suffix = "pieces" in segment ? (compression?.extension ?? "") : "";
    const file = await this.reader.open(index, `a temporary ${encoding.extension}${suffix}`);
    if (!file) return undefined;
    try {
      for await (const position of joiner.append(file, this.share.written[segment.written]!, from)) {
        if (writer.full) await writer.flush();
        if (this.mayStopAt(index)) return position;
      }
    } finally {
      await file.close();
    }
    if (writer.full) await writer.flush();
    return undefined;
  }

  private async close(writer: RecordWriter<unknown>): Promise<readonly StoredObject[]> {
    await writer.close();
    this.writers.delete(writer);
    this.bytes += writer.statistics().bytes;
    return writer.save().pieces;
  }
}
