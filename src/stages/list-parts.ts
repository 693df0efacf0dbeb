import { JobFailureError } from "../core/errors.js";
import type { Json } from "../core/json.js";
import { limits } from "../core/limits.js";
import type { ObjectStore } from "../core/object-store.js";
import type { ListContext, Part } from "../io/input.js";
import { storeDocument } from "../plan/documents.js";
import type { PartsPage } from "../plan/input-plan.js";
import { listContextOf } from "../plan/list-context.js";
import type { Step } from "../plan/step.js";
import type { Machine } from "../slice/machine.js";
import type { SliceScope } from "../slice/scope.js";
import { newInputsOf } from "../table/consumed-inputs.js";
import { tableOf } from "../table/manifest.js";
import { refuseHalfSwapped } from "../table/output-folder.js";

const PARTS_PER_PAGE = 2000;
/** A source with no more parts than this is kept in the plan itself, which saves every slice a read. */
const PARTS_IN_PLACE = 100;

export interface Listing {
  /** The source being listed. Past the last, the listing is complete. */
  readonly source: number;
  readonly cursor?: Json;
  readonly pages: readonly PartsPage[];
  readonly count: number;
  /** Files that the inputs left out by rules of their own. */
  readonly skipped?: number;
}

export const NOTHING_LISTED: Listing = { source: 0, pages: [], count: 0 };

/** Lists on until every source is done or the slice is due. An incremental job gets only its new files. */
export async function listParts({ step, slice, machine }: SliceScope, before: Listing): Promise<Listing> {
  const { job } = step;
  const { scratch, clock } = slice;
  const pages = [...before.pages];
  let { source, cursor, count, skipped = 0 } = before;
  const waiting: Part<unknown>[] = [];
  const newInputs = step.number === 0 ? newInputsOf(step.chain.at(-1)!, scratch.objects) : undefined;
  const mayBeEmpty = await newInputs?.followsEarlierJob();

  while (source < job.sources.length) {
    const context = listContextOf(job.name, step.allSourceLocations[source]!, {
      ...listingOptionsOf(step, machine, scratch.objects),
      mayBeEmpty,
      signal: scratch.signal,
    });
    const { input, upstream } = job.sources[source]!;
    const folders = input.readsFiles && !upstream ? step.allSourceLocations[source]! : [];
    if (cursor === undefined) await refuseHalfSwapped(scratch.objects, folders);
    const page = await input.list(context, cursor);
    if (page.cursor === undefined) await refuseHalfSwapped(scratch.objects, folders);
    const wanted = newInputs ? await newInputs.among(page.parts) : page.parts;
    for (const part of wanted) waiting.push(checked(step, part));
    count += wanted.length;
    skipped += page.skipped ?? 0;
    cursor = page.cursor;
    if (count > limits.inputFiles) {
      throw new JobFailureError(`The input has over ${limits.inputFiles} files, the limit. Run it in parts.`);
    }

    const isDue = slice.isDue(clock.now());
    const isComplete = cursor === undefined;
    while (waiting.length >= (isComplete || isDue ? 1 : PARTS_PER_PAGE)) {
      const parts = waiting.splice(0, PARTS_PER_PAGE);
      const inPlace = isComplete && parts.length <= PARTS_IN_PLACE;
      pages.push({ source, parts: inPlace ? parts : await storeDocument(scratch, "parts", parts) });
    }
    if (isComplete) source++;
    if (isDue) break;
  }
  return { source, cursor, pages, count, skipped };
}

export function listingOptionsOf(
  { params, settings }: Step,
  machine: Machine,
  objects: ObjectStore,
): Omit<ListContext, "location" | "signal"> {
  return {
    resolveLocation: (location) => machine.resolveLocation(location, true),
    partitionColumnsOf: async (folder) => (await tableOf(objects, folder))?.schema?.partitions,
    params,
    shards: settings.shards,
    inputMode: settings.inputMode ?? "deep",
    objects,
  };
}

function checked(step: Step, part: Part<unknown>): Part<unknown> {
  const { name, size, divisible } = part;
  if (size === undefined ? divisible : !Number.isSafeInteger(size) || size < 0) {
    throw new JobFailureError(`The input's part ${name} needs a whole number as its size, not ${size}.`);
  }
  // A glob can reach into the output, which comparing the two locations doesn't show.
  const folder = step.spec.folders.find((candidate) => name.startsWith(candidate));
  if (folder) throw new JobFailureError(`The input includes ${name}, which lies in the output ${folder}.`);
  return part;
}
