import pMap from "p-map";
import { DamagedDataError } from "../../core/errors.js";
import type { ObjectStore, Scratch, StoredObject } from "../../core/object-store.js";
import { InputFile } from "../../io/files/input-file.js";
import type { ReadContext } from "../../io/input.js";
import type { Segment } from "./orders.js";

export const WINDOW_BYTES = 64 * 2 ** 20;
/** A slice uses up a window before it ends, so this bounds its time when spills are many and small. */
const WINDOW_SPILLS = 2048;
/** Fetching this much that isn't wanted is cheaper than another request. */
const LONGEST_GAP = 256 * 1024;

type Spilled = Extract<Segment, { spill: string }>;

/**
 * Reads a shard's segments, which it asks for in order. Spills and orders both follow the partitions' order, so the
 * segments of many files lie side by side in a spill, and one request fetches them all.
 */
export class SegmentReader {
  private window = new Map<Segment, Buffer>();

  constructor(
    private readonly scratch: Scratch,
    private readonly segments: readonly Segment[],
  ) {}

  /** Whether the segment has been fetched already. */
  holds(index: number): boolean {
    return this.window.has(this.segments[index]!);
  }

  /** The bytes of a segment that lies in a spill. */
  async bytes(index: number): Promise<Buffer> {
    const segment = this.segments[index]!;
    if (!this.window.has(segment)) await this.fetchFrom(index);
    return this.window.get(segment)!;
  }

  /** The segment as a file, which the caller closes. Its name decides whether it is taken as compressed. */
  async open(index: number, name: string): Promise<InputFile | undefined> {
    const segment = this.segments[index]!;
    const { size } = segment;
    const bytes = "spill" in segment ? await this.bytes(index) : undefined;
    const read: ObjectStore["read"] = async (_name, { start = 0, end = size, signal } = {}) =>
      "pieces" in segment ? this.readPieces(segment.pieces, start, end, signal) : bytes!.subarray(start, end);
    const { objects, signal } = this.scratch;
    const context: ReadContext = {
      location: name,
      params: undefined,
      lockInput: true,
      objects: { ...objects, read },
      signal,
      count() {},
      async throttle() {},
    };
    const range = { part: { name, spec: { size, version: "" } }, start: 0, end: size };
    return InputFile.open(context, range, {
      position: undefined,
      anyBytes: true,
      indexed: true,
    });
  }

  private async fetchFrom(first: number): Promise<void> {
    const bySpill = new Map<string, Spilled[]>();
    for (let index = first, total = 0; index < this.segments.length; index++) {
      const segment = this.segments[index]!;
      total += segment.size;
      if (!("spill" in segment) || (index > first && total > WINDOW_BYTES)) break;
      if (bySpill.size === WINDOW_SPILLS && !bySpill.has(segment.spill)) break;
      (bySpill.get(segment.spill) ?? bySpill.set(segment.spill, []).get(segment.spill)!).push(segment);
    }
    this.window = new Map();
    await pMap([...bySpill.values()].flatMap(neighbours), (together) => this.fetch(together), {
      concurrency: 16,
    });
  }

  private async fetch(together: readonly Spilled[]): Promise<void> {
    const { spill, start } = together[0]!;
    const last = together.at(-1)!;
    const bytes = await this.readExactly(spill, start, last.start + last.size, this.scratch.signal);
    for (const segment of together)
      this.window.set(segment, bytes.subarray(segment.start - start, segment.start - start + segment.size));
  }

  private async readPieces(
    pieces: readonly StoredObject[],
    start: number,
    end: number,
    signal: AbortSignal | undefined,
  ): Promise<Buffer> {
    const parts: Buffer[] = [];
    let offset = 0;
    for (const { location, size } of pieces) {
      const [from, to] = [Math.max(start - offset, 0), Math.min(end - offset, size)];
      if (from < to) parts.push(await this.readExactly(location, from, to, signal));
      offset += size;
    }
    return parts.length === 1 ? parts[0]! : Buffer.concat(parts);
  }

  private async readExactly(
    location: string,
    start: number,
    end: number,
    signal?: AbortSignal,
  ): Promise<Buffer> {
    const bytes = await this.scratch.objects.read(location, { start, end, signal });
    if (bytes.length !== end - start) throw new DamagedDataError(`${location} is damaged: it is cut short.`);
    return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
  }
}

/** Cuts one spill's segments, which are in order, wherever a long gap lies between two. */
function neighbours(segments: readonly Spilled[]): Spilled[][] {
  const groups: Spilled[][] = [];
  let end = Number.NEGATIVE_INFINITY;
  for (const segment of segments) {
    if (segment.start < end || segment.start - end > LONGEST_GAP) groups.push([]);
    groups.at(-1)!.push(segment);
    end = segment.start + segment.size;
  }
  return groups;
}
