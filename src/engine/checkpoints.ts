import { crc32 } from "node:zlib";
import { DamagedDataError } from "../core/errors.js";
import type { ObjectStore, Scratch } from "../core/object-store.js";
import type { StoredCheckpoint } from "./items.js";

/** A shard's item is rewritten twice a slice and billed by the KB, so anything larger goes to an object. */
export const INLINE_BYTES = 2048;

export async function storeCheckpoint(text: string, scratch: Scratch): Promise<StoredCheckpoint> {
  const bytes = Buffer.from(text);
  const crc = crc32(bytes);
  if (bytes.length <= INLINE_BYTES) return { crc, text };
  const location = scratch.newLocation("checkpoint");
  await scratch.objects.write(location, bytes);
  return { crc, object: { location, size: bytes.length } };
}

export async function loadCheckpoint(stored: StoredCheckpoint, objects: ObjectStore): Promise<string> {
  const bytes = "text" in stored ? Buffer.from(stored.text) : await objects.read(stored.object.location);
  if (crc32(bytes) !== stored.crc) {
    const place = "text" in stored ? "in the shard's item" : stored.object.location;
    throw new DamagedDataError(`The checkpoint ${place} is damaged: it fails its checksum.`);
  }
  return new TextDecoder().decode(bytes);
}
