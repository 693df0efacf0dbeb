import { crc32 } from "node:zlib";
import type { Decompress } from "../file/codecs.js";
import { damaged } from "../file/footer.js";
import type { FileLeaf } from "../file/schema.js";
import { bufferOf, decodeThrift, Encoding, PageType, type Thrift } from "../file/thrift.js";
import { bitWidthOf } from "../writing/rle.js";
import type { ChunkBytes, Waiting } from "./chunk-bytes.js";
import { RunReader } from "./runs.js";

/** Enough for a header, unless it has long statistics. */
const HEADER_BYTES = 256;

/** A page as the file has it. */
export interface StoredPage {
  readonly type: PageType;
  readonly header: Thrift;
  readonly body: Buffer;
}

/** A page of values, with its levels decoded. A kind of level that the leaf doesn't have is undefined. */
export interface DataPage {
  readonly entries: number;
  readonly definitions: Uint16Array | undefined;
  readonly repetitions: Uint16Array | undefined;
  readonly encoding: Encoding;
  readonly values: Buffer;
}

/** The page whose header `readHeader` has just given. */
export function* readPage(chunk: ChunkBytes, header: Thrift, location: string): Waiting<StoredPage> {
  const size: number = header.field_3;
  const body = (yield* chunk.peek(size)).subarray(0, size);
  chunk.skip(size);
  if (header.field_4 !== undefined && crc32(body) !== header.field_4 >>> 0) {
    throw damaged(location, "a page fails its checksum");
  }
  return { type: header.field_1, header, body };
}

/** Leaves `chunk` at the page's body. */
export function* readHeader(chunk: ChunkBytes, location: string): Waiting<Thrift> {
  const [header, length] = yield* peekHeader(chunk, location);
  chunk.skip(length);
  if (header.field_3 >= 0 && header.field_3 <= chunk.left && header.field_2 >= 0) return header;
  throw damaged(location, "a page passes the end of its column");
}

/** A header doesn't say how long it is. */
function* peekHeader(chunk: ChunkBytes, location: string): Waiting<[Thrift, number]> {
  for (let length = HEADER_BYTES; ; ) {
    const bytes = yield* chunk.peek(length);
    try {
      return decodeThrift(bytes);
    } catch (error) {
      if (bytes.length >= chunk.left || length > chunk.left) throw damaged(location, error);
      length = 4 * Math.max(bytes.length, length);
    }
  }
}

export function countOf(levels: Uint16Array, level: number): number {
  let count = 0;
  for (let index = 0; index < levels.length; index++) if (levels[index] === level) count++;
  return count;
}

export function unpack(body: Buffer, size: number, decompress: Decompress): Buffer {
  // A page of no values may have no bytes, which isn't valid in most codecs.
  const bytes = size === 0 ? body.subarray(0, 0) : decompress(body, size);
  if (bytes.length !== size) throw new Error("a page isn't as long as its header says");
  return bufferOf(bytes);
}

export function decodeDataPage(
  { type, header, body }: StoredPage,
  leaf: FileLeaf,
  decompress: Decompress,
): DataPage {
  const isFirstVersion = type === PageType.DATA;
  const details: Thrift = isFirstVersion ? header.field_5 : header.field_8;
  const entries: number = details.field_1;
  // Version 1 compresses its levels and puts their lengths before them. Version 2 has the lengths in its header.
  let rest = isFirstVersion ? unpack(body, header.field_2, decompress) : body;
  const levels = (most: number, encoding: Encoding, length: number): Uint16Array | undefined => {
    if (isFirstVersion && most === 0) return undefined;
    if (isFirstVersion && encoding !== Encoding.RLE)
      throw new Error("its levels have an encoding that isn't supported");
    const [start, end] = isFirstVersion ? [4, 4 + rest.readUInt32LE(0)] : [0, length];
    const runs = new RunReader(rest.subarray(start, end), bitWidthOf(most));
    rest = rest.subarray(end);
    return most === 0 ? undefined : runs.read(new Uint16Array(entries));
  };
  const repetitions = levels(leaf.repetition, details.field_4, details.field_6);
  const definitions = levels(leaf.definition, details.field_3, details.field_5);
  const isPacked = !isFirstVersion && details.field_7 !== false;
  const values = isPacked ? unpack(rest, header.field_2 - (body.length - rest.length), decompress) : rest;
  return {
    entries,
    definitions,
    repetitions,
    encoding: isFirstVersion ? details.field_2 : details.field_4,
    values,
  };
}
