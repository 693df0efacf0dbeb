import { JobFailureError } from "../../core/errors.js";
import type { PartRange, ReadContext } from "../input.js";
import { ByteCursor, type Chunk } from "./byte-cursor.js";
import { EarlyRead } from "./early-read.js";
import { gunzip, type InflaterState } from "./gunzip.js";
import { type FileSpec, hasGzipName } from "./list-files.js";
import { FIRST_READ_BYTES, firstReadBytes, type ReadRange, readAhead } from "./read-ahead.js";
import { BLOCK_BYTES, type FilePosition, OVERHANG_BYTES } from "./read-blocks.js";

/** A file this small is fetched in one request. */
const SMALL_FILE_BYTES = 1024 * 1024;
/** How far before a range the search for its first record usually looks. */
const LOOK_BACK_BYTES = BLOCK_BYTES + OVERHANG_BYTES;
const GZIP_MAGIC = Buffer.of(0x1f, 0x8b, 0x08);

export interface OpenOptions {
  /** Where an earlier slice left the range. */
  readonly position: FilePosition | undefined;
  /** Whether a file of this format may start with any bytes, so that only its name can say it is gzip. */
  readonly anyBytes: boolean;
  /** Whether the format has an index that says where a range's records lie. */
  readonly indexed: boolean;
  /** The file that was opened last. If it is the same one, its first bytes aren't fetched again. */
  readonly previous: InputFile | undefined;
}

/** One range of one file, pinned to the version that planning saw. Offsets count bytes after gunzip. */
export class InputFile {
  readonly location: string;
  /** The records to read are those whose first byte lies in `[start, end)`. */
  readonly start: number;
  readonly end: number;

  private constructor(
    private readonly context: ReadContext,
    private readonly range: PartRange<FileSpec>,
    /** As stored. */
    readonly size: number,
    private readonly head: Buffer,
    readonly gzipped: boolean,
    /** Whether the whole range is likely to be read. */
    readonly eager: boolean,
    private early: EarlyRead | undefined,
  ) {
    this.location = range.part.name;
    this.start = range.start;
    // The last range takes whatever an unpinned file has gained, and the first takes all of a gzip file.
    this.end = gzipped || range.end >= range.part.spec.size ? Number.POSITIVE_INFINITY : range.end;
  }

  /** Undefined if the range can hold no record. The caller closes it. */
  static async open(
    context: ReadContext,
    range: PartRange<FileSpec>,
    { position, anyBytes, indexed, previous }: OpenOptions,
  ): Promise<InputFile | undefined> {
    const { name: location, spec } = range.part;
    if (range.start >= range.end && spec.size > 0) return undefined;
    const size = context.lockInput ? spec.size : (await context.objects.stat(location))?.size;
    if (size === undefined) return undefined;

    const read: ReadRange = (start, end, signal) => readPinned(context, range, start, end, signal);
    const whole = !position && range.start === 0 && range.end >= size && size <= SMALL_FILE_BYTES;
    const headEnd = whole ? SMALL_FILE_BYTES : FIRST_READ_BYTES;
    const isKnown = context.lockInput && previous?.range.part === range.part;
    const reading = isKnown ? previous.head : read(0, headEnd, context.signal);

    // A range that has taken more than one slice may be going slowly, and then most of a large read is wasted.
    const eager = !position && !context.sampling;
    // The first records are fetched beside the head, and not a round trip after it.
    const first = Math.max(headEnd, position?.inflater?.input ?? position?.offset ?? range.start);
    const from = position ? first : Math.max(headEnd, first - LOOK_BACK_BYTES);
    const to = Math.min(first + firstReadBytes(eager), range.end + OVERHANG_BYTES, size);
    const isWanted = !indexed && from < to && (eager || first > headEnd);
    const early = isWanted ? new EarlyRead(read, from, to, context.signal) : undefined;

    let file: InputFile | undefined;
    try {
      const head = await reading;
      const gzipped = hasGzipName(location) || (!anyBytes && head.subarray(0, 3).equals(GZIP_MAGIC));
      if (head.length === 0 || (gzipped && range.start > 0)) return undefined;
      if (gzipped && head[0] !== GZIP_MAGIC[0]) {
        throw new JobFailureError(`${location} isn't gzip data. If it was already unpacked, rename it.`);
      }
      file = new InputFile(context, range, size, head, gzipped, eager, early);
      return file;
    } finally {
      if (!file) await early?.close();
    }
  }

  /** Fires when the slice is over. */
  get signal(): AbortSignal {
    return this.context.signal;
  }

  get sampling(): boolean {
    return this.context.sampling === true;
  }

  /** Bytes as stored. */
  async read(start: number, end: number, signal?: AbortSignal): Promise<Buffer> {
    if (end <= this.head.length) return this.head.subarray(start, end);
    const { early } = this;
    if (!early?.covers(start, end)) return readPinned(this.context, this.range, start, end, signal);
    const bytes = await early.read(start, end, signal);
    if (end === early.end) this.early = undefined;
    return bytes;
  }

  /** With its cursors closed too, nothing is in flight once it resolves. */
  async close(): Promise<void> {
    await this.early?.close();
  }

  /** The file's first bytes: `length` of them, or all there are. */
  async sample(length: number): Promise<Buffer> {
    const cursor = this.cursor(0, length);
    try {
      return await cursor.peek(length);
    } finally {
      await cursor.close();
    }
  }

  /** Reads on from `offset`, fetching ahead as far as `until`: at once if `eager`. The caller closes it. */
  cursor(offset: number, until: number, inflater?: InflaterState, eager = false): ByteCursor {
    const chunks = this.gzipped
      ? gunzip(this.chunks(inflater?.input ?? 0, until, eager), inflater, this.location)
      : this.chunks(offset, until, eager);
    return new ByteCursor(chunks, offset);
  }

  private chunks(from: number, until: number, eager: boolean): AsyncGenerator<Chunk> {
    const head = from < this.head.length ? { bytes: this.head.subarray(from), offset: from } : undefined;
    const next = Math.max(from, this.head.length);
    const firstEnd = this.early?.covers(next, next + 1) ? this.early.end : undefined;
    return readAhead(
      (start, end, signal) => this.read(start, end, signal),
      { from: next, until, size: this.size, head, firstEnd, eager },
      this.signal,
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
