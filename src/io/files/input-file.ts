import { JobFailureError } from "../../core/errors.js";
import { type Compression, compressionByContent, compressionByName } from "../compression/compression.js";
import type { PartRange, ReadContext } from "../input.js";
import { partitionOf } from "../partitions/folder-names.js";
import { repinIfTouched } from "../touched-input.js";
import { BLOCK_BYTES, type FilePosition, OVERHANG_BYTES } from "./blocks.js";
import { ByteCursor } from "./byte-cursor.js";
import { type Chunk, INFLATER_FORMAT, type InflaterState } from "./chunk.js";
import type { FileSpec } from "./file-spec.js";
import { refuseOtherPacking } from "./other-content.js";
import { FIRST_READ_BYTES, firstReadBytes, ReadAhead, type ReadRange } from "./read-ahead.js";

/** A file this small is fetched in one request. */
const SMALL_FILE_BYTES = 1024 * 1024;
/** How far before a range the search for its first record usually looks. */
const LOOK_BACK_BYTES = BLOCK_BYTES + OVERHANG_BYTES;

export interface OpenOptions {
  /** Where an earlier slice left the range. */
  readonly position: FilePosition | undefined;
  /** Whether a file of this format may start with any bytes, so that only its name can say it is compressed. */
  readonly anyBytes: boolean;
  /** Whether the format has an index that says where a range's records lie. */
  readonly indexed: boolean;
}

/** One range of one file, pinned to the version that planning saw. Offsets count unpacked bytes. */
export class InputFile {
  readonly location: string;
  /** The records to read are those whose first byte lies in `[start, end)`. */
  readonly start: number;
  readonly end: number;
  /** The longest sample so far, and how much was asked for. */
  private top: { readonly bytes: Buffer; readonly length: number } | undefined;

  private constructor(
    private readonly context: ReadContext,
    private readonly range: PartRange<FileSpec>,
    /** As stored. */
    readonly size: number,
    private readonly head: Buffer,
    readonly compression: Compression | undefined,
    /** Whether the whole range is likely to be read. */
    readonly eager: boolean,
    private readonly ahead: ReadAhead,
  ) {
    this.location = range.part.name;
    this.start = range.start;
    // The last range takes whatever an unpinned file has gained, and the first takes all of a compressed file.
    this.end = compression || range.end >= range.part.spec.size ? Number.POSITIVE_INFINITY : range.end;
  }

  /** Undefined if the range can hold no record. The caller closes it. */
  static async open(
    context: ReadContext,
    planned: PartRange<FileSpec>,
    { position, anyBytes, indexed }: OpenOptions,
  ): Promise<InputFile | undefined> {
    const range = await repinIfTouched(context, planned);
    const { name: location, spec } = range.part;
    if (range.start >= range.end && spec.size > 0) return undefined;
    if (!indexed) refuseOtherPacking(location);
    if (position?.inflater && position.inflater.format > INFLATER_FORMAT) {
      throw new JobFailureError(
        `The saved place in ${location} is in format ${position.inflater.format}. Upgrade Shardline.`,
      );
    }
    const size = context.lockInput ? spec.size : (await context.objects.stat(location))?.size;
    if (size === undefined) return undefined;

    const read: ReadRange = (start, end, signal) => readPinned(context, range, start, end, signal);
    const whole = !position && range.start === 0 && range.end >= size && size <= SMALL_FILE_BYTES;
    const headEnd = whole ? SMALL_FILE_BYTES : FIRST_READ_BYTES;
    const reading = read(0, headEnd, context.signal);
    const ahead = new ReadAhead(read, size, { end: headEnd, bytes: reading }, context.signal);

    // A range that has taken more than one slice may be going slowly, and then most of a large read is wasted.
    const eager = !position && !context.sampling;
    // The first records are fetched beside the head, and not a round trip after it.
    const first = Math.max(headEnd, position?.inflater?.input ?? position?.offset ?? range.start);
    const from = position ? first : Math.max(headEnd, first - LOOK_BACK_BYTES);
    const to = Math.min(first + firstReadBytes(eager), range.end + OVERHANG_BYTES, size);
    if (!indexed && from < to && (eager || first > headEnd)) ahead.request(from, to);

    let file: InputFile | undefined;
    try {
      const head = await reading;
      const named = compressionByName(location);
      const found = named || !anyBytes ? compressionByContent(head) : undefined;
      const compression = found ?? named;
      if (head.length === 0 || (compression && range.start > 0)) return undefined;
      // A file too short to tell by is more likely cut off, and unpacking it says so.
      if (named && !found && head.length >= 4) {
        throw new JobFailureError(
          `${location} isn't ${named.name} data. If it was already unpacked, rename it.`,
        );
      }
      file = new InputFile(context, range, size, head, compression, eager, ahead);
      return file;
    } finally {
      if (!file) await ahead.close();
    }
  }

  /** Fires when the slice is over. */
  get signal(): AbortSignal {
    return this.context.signal;
  }

  /** The fields that its records get from partition folders, so that the file itself needn't have them. */
  get folderFields(): string[] {
    return Object.keys(partitionOf(this.range.part.spec.partition?.folder ?? ""));
  }

  /** Bytes as stored. */
  async read(start: number, end: number, signal?: AbortSignal): Promise<Buffer> {
    if (end <= this.head.length) return this.head.subarray(start, end);
    return readPinned(this.context, this.range, start, end, signal);
  }

  /** Gives up what was fetched ahead. None of that is in flight once it resolves. */
  close(): Promise<void> {
    return this.ahead.close();
  }

  /** The file's first bytes: `length` of them, or all there are. */
  async sample(length: number): Promise<Buffer> {
    if (this.top && length <= this.top.length) return this.top.bytes.subarray(0, length);
    const cursor = this.cursor(0, length);
    try {
      this.top = { bytes: await cursor.peek(length), length };
      return this.top.bytes;
    } finally {
      await cursor.close();
    }
  }

  /** Reads on from `offset`, fetching ahead as far as `until`: at once if `eager`. The caller closes it. */
  cursor(offset: number, until: number, inflater?: InflaterState, eager = false): ByteCursor {
    const { location, size, compression, ahead } = this;
    const chunksFrom = (from: number): AsyncGenerator<Chunk> => ahead.chunks(from, until, eager);
    return new ByteCursor(
      compression?.unpack({ location, size, chunksFrom }, inflater) ?? chunksFrom(offset),
      offset,
    );
  }
}

async function readPinned(
  context: ReadContext,
  { part }: PartRange<FileSpec>,
  start: number,
  end: number,
  signal: AbortSignal = context.signal,
): Promise<Buffer> {
  const version = context.lockInput ? part.spec.version : undefined;
  const bytes = await context.objects.read(part.name, { start, end, version, signal });
  return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
}
