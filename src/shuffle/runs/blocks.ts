import { constants, crc32, deflateRawSync, inflateRawSync } from "node:zlib";
import { type ByteSink, type Memory, memoryOf, WORD_PADDING } from "../../core/byte-sink.js";
import { DamagedDataError, JobFailureError } from "../../core/errors.js";
import { limits } from "../../core/limits.js";

export const FORMAT_VERSION = 1;

// The header: checksum (4 bytes), size of the whole block (4), partition (2), version (1), flags (1).
export const HEADER_BYTES = 12;
const COMPRESSED = 1;
const PREVIEW = 2;

const MAX_BLOCK_BYTES = limits.recordBytes + 2 * limits.keyBytes;

export interface Block extends Memory {
  /** Where the content ends. It starts at 0. */
  readonly end: number;
  readonly partition: number;
  /** It holds only the key of the one large record in the next block. */
  readonly preview: boolean;
}

export interface BlockLabel {
  /** Where the block lies in its object. It seeds the checksum, so a block in the wrong place fails it. */
  readonly offset: number;
  readonly partition: number;
  readonly preview: boolean;
  readonly compress: boolean;
}

/** Leaves room for a header. Returns the offset to pass to `endBlock` once the content is written. */
export function beginBlock(sink: ByteSink): number {
  sink.reserve(HEADER_BYTES);
  sink.length += HEADER_BYTES;
  return sink.length - HEADER_BYTES;
}

export function endBlock(sink: ByteSink, start: number, label: BlockLabel): void {
  for (let i = 0; i < WORD_PADDING; i++) sink.byte(0);
  let flags = label.preview ? PREVIEW : 0;
  if (label.compress) {
    const content = sink.bytes.subarray(start + HEADER_BYTES, sink.length);
    const packed = deflateRawSync(content, { level: constants.Z_BEST_SPEED });
    if (packed.length < content.length) {
      sink.length = start + HEADER_BYTES;
      sink.append(packed);
      flags |= COMPRESSED;
    }
  }
  const { bytes, view, length } = sink;
  view.setUint32(start + 4, length - start, true);
  view.setUint16(start + 8, label.partition, true);
  view.setUint8(start + 10, FORMAT_VERSION);
  view.setUint8(start + 11, flags);
  view.setUint32(start, crc32(bytes.subarray(start + 4, length), label.offset >>> 0), true);
}

/** The size that a header gives its block, which must fit in the `room` bytes that are left. */
export function blockSize(header: Uint8Array, room: number, location: string, offset: number): number {
  const size = header[4]! | (header[5]! << 8) | (header[6]! << 16) | (header[7]! << 24);
  if (size <= HEADER_BYTES || size > Math.min(room, MAX_BLOCK_BYTES)) throw damaged(location, offset);
  return size;
}

export function openBlock(stored: Uint8Array, location: string, offset: number): Block {
  const header = new DataView(stored.buffer, stored.byteOffset, HEADER_BYTES);
  if (header.getUint32(0, true) !== crc32(stored.subarray(4), offset >>> 0)) throw damaged(location, offset);
  checkVersion(header.getUint8(10), location);
  const flags = header.getUint8(11);
  const content = stored.subarray(HEADER_BYTES);
  const unpacked = flags & COMPRESSED ? inflateRawSync(content) : content;
  return blockOf(unpacked, header.getUint16(8, true), (flags & PREVIEW) !== 0);
}

/** `content` ends with its padding. */
export function blockOf(content: Uint8Array, partition: number, preview: boolean): Block {
  const { bytes, view } = memoryOf(content);
  return { bytes, view, end: bytes.length - WORD_PADDING, partition, preview };
}

export function checkVersion(version: unknown, location: string): void {
  if (version === FORMAT_VERSION) return;
  throw new JobFailureError(
    `${location} has shuffle format ${version}, and this version of Shardline reads format ${FORMAT_VERSION}. ` +
      "Finish the job with the version that started it, or start a new one.",
  );
}

export function damaged(location: string, offset: number): DamagedDataError {
  return new DamagedDataError(
    `${location} is damaged at or after byte ${offset}. If reading it again doesn't help, start a new job.`,
  );
}
