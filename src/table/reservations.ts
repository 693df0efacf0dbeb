import { createHash } from "node:crypto";
import { JobFailureError } from "../core/errors.js";
import type { ItemKey } from "../core/state-store.js";
import type { FormattedItem, JobItem } from "../engine/items.js";
import { hasEnded } from "../engine/job-transitions.js";
import type { Slice } from "../engine/program.js";
import { foldersAbove } from "./output-folder.js";

// A reservation lets a runner refuse a second job at planning, before it has done work that it could never publish.
// Other runners can't see it, so nothing depends on it: the claim is what keeps an output safe.

interface Reservation extends FormattedItem {
  readonly folder: string;
  readonly id: string;
  readonly run: string;
  /** Set by 0.1.0 once the job had begun to publish. Such a job has no claim, so this stands in for one. */
  readonly sealed?: boolean;
}

function keyOf(folder: string): ItemKey {
  return { pk: `output#${createHash("sha256").update(folder).digest("hex")}`, sk: "claim" };
}

/**
 * Throws if another job that is running or paused has reserved the folder, or one above it. One that has failed
 * gives way, so that mended code can be run again at once. So does one that `givesWay`.
 * A job that can share the folder reserves nothing.
 */
export async function reserveFolder(
  slice: Slice,
  folder: string,
  { shares, givesWay }: { shares: boolean; givesWay: (holder: JobItem) => boolean },
): Promise<void> {
  const { job, ledger } = slice;
  await checkUnreserved(slice, folder, givesWay, foldersAbove(folder));
  const key = keyOf(folder);
  await ledger.update<Reservation>(key, async (reservation) => {
    await checkFree(slice, folder, reservation, givesWay);
    if (shares || reservation?.run === job.run) return undefined;
    return { ...key, expiresAt: job.expiresAt, folder, id: job.id, run: job.run };
  });
}

/** Throws as `reserveFolder` would for the reservations of these `places`, and reserves nothing. */
export async function checkUnreserved(
  asker: Pick<Slice, "job" | "ledger">,
  folder: string,
  givesWay: (holder: JobItem) => boolean,
  places: readonly string[] = [folder, ...foldersAbove(folder)],
): Promise<void> {
  await Promise.all(
    places.map(async (place) => checkFree(asker, folder, await asker.ledger.get(keyOf(place)), givesWay)),
  );
}

export async function endReservation({ job, ledger }: Slice, folder: string): Promise<void> {
  const reservation = await ledger.get<Reservation>(keyOf(folder));
  if (reservation?.run === job.run) await ledger.delete(reservation);
}

async function checkFree(
  { job, ledger }: Pick<Slice, "job" | "ledger">,
  wanted: string,
  reservation: Reservation | undefined,
  givesWay: (holder: JobItem) => boolean,
): Promise<void> {
  if (!reservation || reservation.run === job.run) return;
  const holder = await ledger.job(reservation.id);
  if (holder?.run !== reservation.run) return;
  if (!reservation.sealed && givesWay(holder)) return;
  if (!hasEnded(holder) || (reservation.sealed && holder.status === "failed")) {
    throw taken(wanted, reservation.folder, holder);
  }
}

function taken(wanted: string, reserved: string, { id, status }: JobItem): JobFailureError {
  const subject = wanted === reserved ? wanted : `${wanted} lies inside ${reserved}, which`;
  const remedy =
    status === "failed"
      ? "Resume or clean"
      : status === "paused"
        ? "Resume or cancel"
        : "Wait for, resume or cancel";
  return new JobFailureError(
    `${subject} is the output of job ${id} (${status}). ${remedy} that job, or choose another folder.`,
  );
}
