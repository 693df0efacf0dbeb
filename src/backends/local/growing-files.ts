import { existsSync } from "node:fs";
import { rename, rm, stat, writeFile } from "node:fs/promises";
import type { StoredObject } from "../../core/object-store.js";

// A file that takes several slices grows in place, under a new hard link for each, so that publishing needn't copy
// it together. What a commit named never changes: bytes are only added past its size, by the one writer that took
// the right to. That right is an empty file beside the piece, and is taken by renaming it.
const OPEN = ".open";
const TAKEN = ".taken";

export async function allowGrowth(location: string): Promise<void> {
  await writeFile(location + OPEN, "");
}

/** True at most once for a piece. Later attempts start a file of their own, since the first may still be writing. */
export async function claimGrowth(piece: StoredObject): Promise<boolean> {
  try {
    await rename(piece.location + OPEN, piece.location + TAKEN);
  } catch {
    return false;
  }
  return hasItsSize(piece);
}

/** Whether the piece's file holds that piece alone, and always will. */
export async function endGrowth(piece: StoredObject): Promise<boolean> {
  await rm(piece.location + OPEN, { force: true });
  return !existsSync(piece.location + TAKEN) && hasItsSize(piece);
}

/** A power cut may undo a claim and keep the bytes that followed it. */
async function hasItsSize({ location, size }: StoredObject): Promise<boolean> {
  return (await stat(location)).size === size;
}
