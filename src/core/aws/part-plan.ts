import { type StoredObject, UPLOAD_PART_BYTES } from "../object-store.js";

export interface Piece {
  readonly source: StoredObject;
  readonly start: number;
  readonly end: number;
}

/** S3 either copies a part itself, or is sent one that we put together from pieces too small to copy. */
export type Part = { readonly copy: Piece } | { readonly join: readonly Piece[] };

const MIN_PART_BYTES = 5 * 2 ** 20;
const MAX_PARTS = 10_000;
/**
 * Far below S3's 5 GB a copy, so that a large file is copied in parallel and no request is silent for long. Each is
 * billed, so they grow once a file has `ENOUGH_COPIES`.
 */
const COPY_BYTES = { least: 64 * 2 ** 20, most: 256 * 2 ** 20 };
const ENOUGH_COPIES = 24;

const totalOf = (sources: readonly StoredObject[]): number =>
  sources.reduce((sum, { size }) => sum + size, 0);

export function hasLongCopies(sources: readonly StoredObject[]): boolean {
  return totalOf(sources) > ENOUGH_COPIES * COPY_BYTES.least;
}

/** The least size of any part but the last, which also keeps their number within S3's limit. */
export function minPartBytes(sources: readonly StoredObject[]): number {
  return Math.max(MIN_PART_BYTES, Math.ceil(totalOf(sources) / MAX_PARTS));
}

/**
 * Cuts the joined sources into parts that a multipart upload accepts, downloading as little as it can.
 * S3 can't copy sources that lie elsewhere, so `canCopy` is false for those.
 */
export function planParts(sources: readonly StoredObject[], canCopy = true): Part[] {
  const minBytes = minPartBytes(sources);
  const copyBytes = Math.max(
    minBytes,
    COPY_BYTES.least,
    Math.min(totalOf(sources) / ENOUGH_COPIES, COPY_BYTES.most),
  );
  const parts: Part[] = [];
  let join: Piece[] = [];
  let joined = 0;

  for (const source of sources) {
    for (let start = 0; start < source.size; ) {
      const left = source.size - start;
      let end: number;
      // The last part may be of any size.
      const isAll = sources.length === 1 && start === 0;
      if (canCopy && joined === 0 && (left >= minBytes || isAll)) {
        const copies = Math.max(1, Math.floor(left / copyBytes));
        end = start + Math.floor(left / copies);
        parts.push({ copy: { source, start, end } });
      } else {
        end = start + Math.min(left, minBytes - joined);
        join.push({ source, start, end });
        joined += end - start;
      }
      if (joined === minBytes) {
        parts.push({ join });
        join = [];
        joined = 0;
      }
      start = end;
    }
  }
  return joined > 0 ? [...parts, { join }] : parts;
}

/** A multipart upload is a request for each part, and two more to open and complete it. */
export function requestsToUpload(bytes: number, partBytes = UPLOAD_PART_BYTES): number {
  return bytes < partBytes ? 1 : Math.ceil(bytes / partBytes) + 2;
}

/** A draft is always a multipart upload. Completing it isn't counted. */
export function requestsToDraft(sources: readonly StoredObject[]): number {
  return 1 + Math.max(1, planParts(sources).length);
}
