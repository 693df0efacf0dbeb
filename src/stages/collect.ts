import pMap from "p-map";
import { JobFailureError } from "../core/errors.js";
import { OWN_FOLDER } from "../core/object-store.js";
import type { Sequel } from "../engine/items.js";
import type { Commit, Postponement, Slice } from "../engine/program.js";
import { placeDocument, storeDocument } from "../plan/documents.js";
import { itemsOf } from "../plan/growing-list.js";
import { publishShards } from "../plan/sizing.js";
import { FINISHED, resultsOf, shardRejects } from "../plan/stage-results.js";
import type { Step } from "../plan/step.js";
import { checkRejectedTotal } from "../slice/rejects.js";
import type { SliceScope } from "../slice/scope.js";
import type { Delivery } from "../table/delivery.js";
import { identityOf, pathsAbove } from "../table/folder-change.js";
import { MANIFEST_NAME, manifestOf } from "../table/manifest.js";
import { keepsFiles, skipsConsumed } from "../table/modes.js";
import { NotEmptyError } from "../table/output-folder.js";
import { checkOutputs, intentsOf, outputFactsOf } from "./check-outputs.js";
import { deliveriesOf } from "./deliveries.js";
import { type Destination, type Publication, type PublishedFile, sizeOf } from "./publication.js";

const WAIT_FOR_OUTPUT_MS = 500;

/** The last chance to cancel: names the job's files, and shares them among the publish shards. */
export async function collect({ step, slice, machine }: SliceScope): Promise<Commit | Postponement> {
  const { spec, isLast, settings } = step;
  checkRejectedTotal(step);
  if (isLast && (settings.dryRun || spec.folders.length === 0)) return FINISHED;
  // A folder for rejected records that was named after planning hasn't been looked at yet.
  const isUnchecked = isLast && outputFactsOf(slice.job)?.identities.length === 0;
  if (isUnchecked && !(await checkOutputs(step, slice, machine).catch(adviseAnotherFolder)))
    return { postponedUntil: slice.clock.now() + WAIT_FOR_OUTPUT_MS };

  const deliveries: Delivery[] | Sequel = await deliveriesOf(step, slice);
  if (!Array.isArray(deliveries)) return { ...FINISHED, sequel: deliveries };
  const run = isLast && keepsFiles(settings) ? slice.job.run : undefined;
  const files = [
    ...deliveries.flatMap((delivery) => namedFiles(delivery, run)),
    ...(isLast ? await rejectedFiles(slice, spec.rejectedFolder, run) : []),
  ];
  if (isLast) checkNames(files, spec.folders);

  const shares = await pMap(shareOut(files), (share) => storeDocument(slice.scratch, "files", share), {
    concurrency: 16,
  });
  const publication = await placeDocument(slice, "publication", {
    shares,
    destinations: isLast ? await destinationsOf(step, slice, deliveries) : [],
    fileSources: step.chain.map(({ job }) =>
      job.sources.flatMap(({ input, upstream }, source) => (!upstream && input.readsFiles ? [source] : [])),
    ),
    inheritsInputs: !settings.incremental && !keepsFiles(settings),
  } satisfies Publication);
  const stages = [
    step.stage("publish", { shards: shares.length, irreversible: isLast }),
    ...(isLast ? [step.stage("manifest", { irreversible: true })] : []),
  ];
  return { ...FINISHED, sequel: { stages, facts: step.withFacts({ publication }) } };
}

function adviseAnotherFolder(error: unknown): never {
  if (!(error instanceof JobFailureError)) throw error;
  throw new JobFailureError(
    `${error instanceof NotEmptyError ? error.finding : error.message}\nIt is the folder for rejected records: name another with \`rejected\` (--rejected), and resume.`,
  );
}

/** With `run`, the files join others: their names get that id, and those with no records are left out. */
function namedFiles(delivery: Delivery, run: string | undefined): PublishedFile[] {
  return delivery.files
    .filter(({ records }) => run === undefined || records > 0)
    .map(({ folder, stem, extension, exactName, records, partition, pieces }) => ({
      location: `${delivery.folder}${folder}${stem}${run && !exactName ? `-${run}` : ""}${extension}`,
      records,
      partition,
      pieces,
      isRejected: false,
      ...(run && (exactName ? { mustBeNew: true } : { run })),
    }));
}

/** Those of the whole chain. */
async function rejectedFiles(
  slice: Slice,
  folder: string | undefined,
  run: string | undefined,
): Promise<PublishedFile[]> {
  const files: PublishedFile[] = [];
  for (const stage of slice.job.stages.filter(({ statistics }) => statistics?.rejected)) {
    for (const rejects of await resultsOf(slice, stage, shardRejects)) {
      for (const { name, records, pieces: list } of rejects) {
        const pieces = await itemsOf(slice.scratch, list);
        const location = folder + (run ? name.replace(/(\.[^/]*)?$/, `-${run}$&`) : name);
        files.push({ records, pieces, location, run, isRejected: true });
      }
    }
  }
  return files;
}

/** A swap can't be undone, so names that it couldn't give are refused now. */
function checkNames(files: readonly PublishedFile[], folders: readonly string[]): void {
  const locations = new Set<string>();
  for (const { location } of files) {
    if (locations.has(location)) throw new JobFailureError(`The job wrote two files named ${location}.`);
    locations.add(location);
  }
  const reserved = new Set(
    folders.flatMap((folder) => [folder + MANIFEST_NAME, folder + OWN_FOLDER.slice(0, -1)]),
  );
  for (const location of locations) {
    const above = pathsAbove(location);
    const file = above.find((path) => locations.has(path));
    if (file) throw new JobFailureError(`The job wrote a file named ${file}, and also ${location} below it.`);
    if ([...above, location].some((path) => reserved.has(path))) {
      throw new JobFailureError(`The job wrote ${location}, and Shardline needs that name. Choose another.`);
    }
  }
}

function destinationsOf(step: Step, slice: Slice, deliveries: readonly Delivery[]): Promise<Destination[]> {
  return pMap(intentsOf(step), async ({ folder, mode, takeOver }, index) => {
    const delivery = deliveries.find((candidate) => candidate.folder === folder);
    // 0.1.0 didn't note at planning what the folder held.
    const replaces =
      outputFactsOf(slice.job)?.identities[index] ??
      identityOf(await manifestOf(slice.scratch.objects, folder));
    return {
      folder,
      mode,
      takeOver,
      replaces,
      schema: delivery?.schema,
      partitionBy: delivery?.partitionBy,
      recordsInputs: delivery !== undefined,
      inputsAreNew: delivery !== undefined && skipsConsumed(step.settings),
    };
  });
}

function shareOut(files: readonly PublishedFile[]): PublishedFile[][] {
  const bytes = files.reduce((total, file) => total + sizeOf(file), 0);
  const count = publishShards(files.length, bytes);
  const edge = (share: number): number => Math.floor((share * files.length) / count);
  return Array.from({ length: count }, (_, share) => files.slice(edge(share), edge(share + 1)));
}
