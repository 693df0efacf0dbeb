import { ShardFailureError } from "../core/errors.js";
import { mapToRest } from "../core/map-to-rest.js";
import type { Draft } from "../core/object-store.js";
import type { Commit, Slice } from "../engine/program.js";
import { loadDocument } from "../plan/documents.js";
import { append, itemsOf } from "../plan/growing-list.js";
import { specOf } from "../plan/spec.js";
import { stepNumberOf } from "../plan/stage-kinds.js";
import { FINISHED } from "../plan/stage-results.js";
import { runFolder } from "../table/claim.js";
import { alreadyExists } from "../table/folder-change.js";
import { type Drafting, decodeDrafting, type PublishedFile, publicationOf, sizeOf } from "./publication.js";

const FILES_AT_ONCE = 4;

/**
 * Joins the pieces of each of the shard's files into a draft, where the file will be published. Nothing becomes
 * visible in an output. A result for the next job of a chain needs no swap, so its drafts are placed here.
 */
export async function publish(slice: Slice): Promise<Commit> {
  const { scratch, job } = slice;
  const step = stepNumberOf(slice.stage)!;
  const isLast = step === specOf(job).steps.length - 1;
  const { shares, destinations } = await publicationOf(slice, step);
  // The manifest stage starts the publishing of a job of 0.1.0 again.
  if (isLast && !destinations) return FINISHED;

  const files = await loadDocument<PublishedFile[]>(scratch, shares[slice.shard]!);
  const before = decodeDrafting(slice.checkpoint);
  if (!isLast && before.count === files.length) {
    const drafts = await itemsOf(scratch, before.drafts);
    const lost = drafts[(await scratch.objects.place(drafts)).indexOf(undefined)];
    if (lost) throw new ShardFailureError(`The draft of ${lost.target} is gone.`);
    return FINISHED;
  }

  const startedAt = slice.clock.now();
  const after = await draftFiles(slice, files, before, isLast ? specOf(job).folders : []);
  return {
    checkpoint: JSON.stringify(after),
    done: isLast && after.count === files.length,
    progress: after.count === files.length ? 1 : after.count / files.length,
    statistics: {
      bytesOut: files.slice(before.count, after.count).reduce((total, file) => total + sizeOf(file), 0),
      writeMs: slice.clock.now() - startedAt,
    },
  };
}

async function draftFiles(
  slice: Slice,
  files: readonly PublishedFile[],
  before: Drafting,
  folders: readonly string[],
): Promise<Drafting> {
  const { scratch, job, clock, random } = slice;
  const { objects, signal } = scratch;
  const isDue = (): boolean => slice.isDue(clock.now());
  const token = random.token();
  const made: Draft[] = [];
  const whole: Draft[] = [];
  let { count, begun } = before;

  const draft = async ({ location, pieces, mustBeNew }: PublishedFile, index: number): Promise<Draft> => {
    const earlier = begun?.[index];
    if (earlier?.isWhole) return earlier;
    if (mustBeNew && (await objects.stat(location))) throw alreadyExists(location);
    const folder = folders.find((candidate) => location.startsWith(candidate));
    const at = folder
      ? `${runFolder(folder, job.run)}${token}-${count + index}`
      : scratch.newLocation("draft");
    const result = await objects.draft(location, pieces, { at, earlier, isDue, signal });
    if (!earlier) made.push(result);
    return result;
  };
  try {
    do {
      const group = await mapToRest(files.slice(count, count + FILES_AT_ONCE), FILES_AT_ONCE, draft);
      begun = group.every(({ isWhole }) => isWhole) ? undefined : group;
      if (begun) break;
      whole.push(...group);
      count += group.length;
    } while (count < files.length && !isDue());
    return { drafts: await append(scratch, before.drafts, whole), count, begun };
  } catch (error) {
    // No commit will name these. They take up a disk that may be full, or are billed by S3.
    await objects.discard(made).catch(() => {});
    throw error;
  }
}
