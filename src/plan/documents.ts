import { crc32 } from "node:zlib";
import { DamagedDataError } from "../core/errors.js";
import { fromJsonBytes, toJsonBytes } from "../core/json.js";
import type { Scratch } from "../core/object-store.js";
import type { JobItem } from "../engine/items.js";

/**
 * The location of a temporary object that holds JSON after a 4-byte CRC-32, or the JSON itself. That is kept
 * as text, since DynamoDB keeps no order of keys.
 */
export type Document = string | { readonly json: string };

// Every slice reads the job's item. With many slices at once, a large item would get them throttled by DynamoDB,
// so only small documents of narrow jobs are kept in it.
const FACTS_BYTES = 3072;
export const FEW_SHARDS = 100;

export async function storeDocument(scratch: Scratch, label: string, value: unknown): Promise<string> {
  const json = toJsonBytes(value);
  const checksum = Buffer.alloc(4);
  checksum.writeUInt32BE(crc32(json));
  const location = scratch.newLocation(label);
  await scratch.objects.write(location, Buffer.concat([checksum, json]));
  return location;
}

/**
 * For a job's facts: a small value stays in the job's item, which saves each slice that needs it a round trip.
 * `newShards` is the width of a stage that is yet to be added.
 */
export async function placeDocument(
  { scratch, job }: { readonly scratch: Scratch; readonly job: Pick<JobItem, "facts" | "stages"> },
  label: string,
  value: unknown,
  newShards = 0,
): Promise<Document> {
  const json = JSON.stringify(value);
  const isNarrow = Math.max(newShards, ...job.stages.map(({ shards }) => shards)) <= FEW_SHARDS;
  const fits = isNarrow && Buffer.byteLength(JSON.stringify(job.facts) + json) <= FACTS_BYTES;
  return fits ? { json } : storeDocument(scratch, label, value);
}

export async function loadDocument<T>({ objects, signal }: Scratch, document: Document): Promise<T> {
  if (typeof document !== "string") return JSON.parse(document.json);
  const bytes = await objects.read(document, { signal });
  const json = bytes.subarray(4);
  if (bytes.length < 4 || new DataView(bytes.buffer, bytes.byteOffset).getUint32(0) !== crc32(json)) {
    throw new DamagedDataError(`${document} is damaged: it fails its checksum.`);
  }
  return fromJsonBytes<T>(json);
}
