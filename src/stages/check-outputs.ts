import { JobFailureError } from "../core/errors.js";
import type { ObjectStore } from "../core/object-store.js";
import type { JobItem } from "../engine/items.js";
import type { Slice } from "../engine/program.js";
import { limitOf } from "../plan/spec.js";
import type { Step } from "../plan/step.js";
import type { Machine } from "../slice/machine.js";
import { readClaim } from "../table/claim.js";
import { MOST_RECORDED_INPUTS } from "../table/consumed-inputs.js";
import { identityOf } from "../table/folder-change.js";
import { findManifest } from "../table/manifest.js";
import { isKeeping, keepsFiles, modeOf } from "../table/modes.js";
import { type Intent, outputFoldersOf, surveyFolder } from "../table/output-folder.js";
import { reserveFolder } from "../table/reservations.js";
import { clearFolder } from "../table/swap.js";

/** What planning leaves on the job about its output. */
export type OutputFacts = {
  /** For each of the job's folders, which version of an output it held. */
  readonly identities: readonly string[];
  /** The job is incremental and found no new file, so no job of its chain has anything to do. */
  readonly nothingNew?: boolean;
};

export function outputFactsOf(job: JobItem): OutputFacts | undefined {
  return job.facts.output as OutputFacts | undefined;
}

/** What the chain whose last job is `last` does in each of its folders. */
export function intentsOf(last: Step): Intent[] {
  const { spec, settings, item } = last;
  const outputFolders = outputFoldersOf(last);
  const limit = limitOf(item);
  const mode = limit === undefined ? modeOf(settings) : "create";
  return spec.folders.map((folder) => ({
    folder,
    mode,
    limit,
    takeOver: mode === "overwrite" && settings.takeOver,
    partitionBy: outputFolders.find((output) => output.folder === folder)?.partitionBy,
  }));
}

/**
 * Refuses, before any work, a job that couldn't publish to its folders as they are now. A swap that it finds half
 * done it finishes first. Returns the folders' `identities`, or undefined if it must be called again in a moment.
 */
export async function checkOutputs(
  last: Step,
  slice: Slice,
  machine: Machine,
): Promise<string[] | undefined> {
  checkPartitioned(last);
  const givesWay = givesWayTo(last, machine);
  const identities: string[] = [];
  for (const intent of intentsOf(last)) {
    const { folder, mode } = intent;
    await reserveFolder(slice, folder, { shares: isKeeping(mode) && !last.settings.incremental, givesWay });
    if ((await clearFolder(slice, folder, ({ until }) => until <= slice.clock.now())) !== "clear")
      return undefined;
    const identity = await surveyUnclaimed(slice.scratch.objects, intent);
    if (identity === undefined) return undefined;
    identities.push(identity);
  }
  return identities;
}

export function checkPartitioned(last: Step): void {
  const unpartitioned = outputFoldersOf(last).find(({ partitionBy }) => !partitionBy?.length);
  if (!last.settings.overwritePartitions || !unpartitioned) return;
  throw new JobFailureError(
    `\`overwritePartitions\` needs \`partitionBy\`, and the output ${unpartitioned.folder} has none. ` +
      "Give it one, or use `overwrite` or `append`.",
  );
}

/** Nobody watches a nightly job, so one night that was killed must not stop all the later ones. */
export function givesWayTo({ settings }: Step, machine: Machine): (holder: JobItem) => boolean {
  return ({ id, status }) =>
    settings.incremental === true && status === "running" && machine.isAbandoned?.(id) === true;
}

/**
 * Throws unless the job could publish to the folder, and gives the identity of what it holds. With no claim of its own
 * it may see half of another job's swap, and then gives undefined.
 */
export async function surveyUnclaimed(objects: ObjectStore, intent: Intent): Promise<string | undefined> {
  const { folder } = intent;
  const before = await findManifest(objects, folder);
  try {
    return identityOf((await surveyFolder(objects, intent)).found?.manifest);
  } catch (error) {
    if (await readClaim(objects, folder)) return undefined;
    if (identityOf((await findManifest(objects, folder))?.manifest) !== identityOf(before?.manifest))
      return undefined;
    throw error;
  }
}

/** A table that goes on being added to must know all of its inputs. */
export function checkInputCount({ settings, spec }: Step, count: number): void {
  const mustRecord = spec.folders.length > 0 && (settings.incremental || keepsFiles(settings));
  if (!mustRecord || count <= MOST_RECORDED_INPUTS) return;
  throw new JobFailureError(
    `The job would add ${count} input files to a table, and the limit is ${MOST_RECORDED_INPUTS}. ` +
      "Run it several times, each on a part of the input.",
  );
}
