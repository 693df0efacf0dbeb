import { ObjectMissingError } from "../core/errors.js";
import type { Draft } from "../core/object-store.js";
import { jobFolder } from "../engine/attempt.js";
import { loadCheckpoint } from "../engine/checkpoints.js";
import type { ShardItem } from "../engine/items.js";
import { currentStage } from "../engine/job-transitions.js";
import type { Commit, Postponement, Slice } from "../engine/program.js";
import { itemsOf } from "../plan/growing-list.js";
import { specOf } from "../plan/spec.js";
import { kindOf } from "../plan/stage-kinds.js";
import { FINISHED } from "../plan/stage-results.js";
import { receiptOf, runFolder } from "../table/claim.js";
import { endReservation } from "../table/reservations.js";
import { clearOwnClaim } from "../table/swap.js";
import { empty } from "./discard.js";
import { decodeDrafting } from "./publication.js";

const SHORTEST_WAIT_MS = 100;
const LONGEST_WAIT_MS = 30_000;

/**
 * Deletes the job's temporary objects and drafts, and gives up its folders. If the job has committed, its swap is
 * finished first, so that nothing new is lost. It needs none of the job's code.
 */
export async function clean(slice: Slice, workFolder: string): Promise<Commit | Postponement> {
  const { job, ledger, clock, stage } = slice;
  const { folders } = specOf(job);

  // A slice of the stage that was cut short may still be writing.
  const cutShort = currentStage(job);
  const shards = cutShort ? await ledger.allShards(job, cutShort) : [];
  const now = clock.now();
  if (shards.some((shard) => shard?.lease && shard.lease.until > now)) {
    return {
      postponedUntil: now + Math.min(SHORTEST_WAIT_MS + (now - stage.startedAt!) / 4, LONGEST_WAIT_MS),
    };
  }

  const hasDrafted = job.stages.some(
    (other) => kindOf(other) === "publish" && other.irreversible && other.startedAt !== undefined,
  );
  const used = hasDrafted ? folders : [];
  const progress: { discarded?: number } = JSON.parse(slice.checkpoint ?? "{}");
  const unfinished = (): Commit => ({ checkpoint: JSON.stringify(progress), done: false });
  for (const folder of used) if ((await clearOwnClaim(slice, folder)) === "due") return unfinished();
  for (const shard of (await shardsWithDrafts(slice, used)).slice(progress.discarded)) {
    await slice.scratch.objects.discard(await draftsOf(slice, shard));
    progress.discarded = (progress.discarded ?? 0) + 1;
    if (slice.isDue(clock.now())) return unfinished();
  }
  for (const folder of [...used.map((output) => runFolder(output, job.run)), jobFolder(workFolder, job)]) {
    if (!(await empty(slice, folder))) return unfinished();
  }
  for (const folder of folders) await endReservation(slice, folder);
  return FINISHED;
}

/** Deletes what publishing has left inside the outputs, for a hook that may list them. `clean` gets any remainder. */
export async function tidyOutputs(slice: Slice): Promise<void> {
  for (const folder of specOf(slice.job).folders) await empty(slice, runFolder(folder, slice.job.run));
}

/** The publish shards whose drafts may never have been placed. */
async function shardsWithDrafts(
  { job, ledger, scratch }: Slice,
  used: readonly string[],
): Promise<ShardItem[]> {
  const stage = job.stages.findLast((other) => kindOf(other) === "publish");
  if (!stage || job.status === "succeeded") return [];
  if (used.length > 0 && (await scratch.objects.stat(receiptOf(used, job.run)))) return [];
  return (await ledger.allShards(job, stage)).filter(
    (shard): shard is ShardItem => shard?.checkpoint !== undefined,
  );
}

async function draftsOf({ scratch }: Slice, { checkpoint }: ShardItem): Promise<Draft[]> {
  try {
    const { drafts, begun = [] } = decodeDrafting(await loadCheckpoint(checkpoint!, scratch.objects));
    return [...(await itemsOf(scratch, drafts)), ...begun];
  } catch (error) {
    // An earlier clean has got past this point.
    if (error instanceof ObjectMissingError) return [];
    throw error;
  }
}
