import { JobFailureError, ShardlineError } from "../core/errors.js";
import { mapToRest } from "../core/map-to-rest.js";
import { asFolder, type ObjectInfo, type ObjectStore, OWN_FOLDER } from "../core/object-store.js";
import { FileFormat } from "../io/file-format.js";
import { targetsOf, type Writing } from "../plan/targets.js";
import { CLAIM_NAME, readClaim } from "./claim.js";
import {
  type FoundManifest,
  findManifest,
  listIn,
  MANIFEST_NAME,
  type ManifestFile,
  pageReader,
  type TableManifest,
} from "./manifest.js";
import { isKeeping, type Mode } from "./modes.js";
import { entriesUnder } from "./paged-list.js";

export const PAGES_FOLDER = `${OWN_FOLDER}pages/`;
const REJECTED_FOLDER = "_rejected/";
const INNER_MANIFEST = new RegExp(`^([^._/][^/]*/)+${MANIFEST_NAME}$`);

/** What a job means to do in one folder. */
export interface Intent {
  readonly folder: string;
  readonly mode: Mode;
  readonly takeOver?: boolean;
  /** The `limit` that the job ran under. */
  readonly limit?: number;
  readonly partitionBy?: readonly string[];
  /** Once they are known, the partition folders that it replaces and the names of its files. */
  readonly partitions?: readonly string[];
  readonly names?: ReadonlySet<string>;
  /** Names that it may replace although no manifest lists them. */
  readonly alsoReplaces?: ReadonlySet<string>;
}

/** What a folder holds that a job would replace. */
export interface Survey {
  readonly found: FoundManifest | undefined;
  /** The manifest's entries for what is replaced, by name. */
  readonly listed: ReadonlyMap<string, ManifestFile>;
  readonly files: readonly ObjectInfo[];
  readonly pages: readonly string[];
}

/**
 * Throws unless the job can leave the folder with exactly the visible files that its manifest will list.
 * A job that adds to a table looks only at the partitions that it replaces, however large the table is.
 */
export async function surveyFolder(objects: ObjectStore, intent: Intent): Promise<Survey> {
  const { folder, mode } = intent;
  const [found] = await Promise.all([findManifest(objects, folder), checkPlace(objects, folder)]);
  const manifest = found?.manifest;
  if (found && (manifest ? mode === "create" : !intent.takeOver)) throw inTheWay(intent, MANIFEST_NAME);
  if (manifest && isKeeping(mode)) checkTable(intent, manifest);

  const scopes = manifest && isKeeping(mode) ? (intent.partitions ?? []) : [""];
  const lists = manifest ? [listIn(manifest, "files")!, listIn(manifest, "rejected")!] : [];
  const entries = await Promise.all(
    lists.map((list) => entriesUnder(list, scopes, pageReader(objects, folder))),
  );
  const listed = new Map(entries.flat().map((file) => [file.name, file]));
  const files: ObjectInfo[] = [];
  const pages: string[] = [];
  await mapToRest(scopes, 16, async (scope) => {
    let after: string | undefined;
    do {
      const page = await objects.list(folder + scope, { deep: true, after, realLocations: intent.takeOver });
      for (const object of page.objects) {
        const name = object.location.slice(folder.length);
        if (name.startsWith(PAGES_FOLDER)) pages.push(object.location);
        else if (listed.has(name) || replacesUnlisted(intent, name, object)) files.push(object);
      }
      after = page.next;
    } while (after !== undefined);
  });
  return { found, listed, files, pages };
}

/** The folders of a job's file outputs. A dry run has those that it was given. */
export function outputFoldersOf(step: Writing): Pick<Intent, "folder" | "partitionBy">[] {
  return targetsOf(step)
    .filter(({ output, location }) => output.writesFiles && location !== "")
    .map(({ output, location }) => ({
      folder: location,
      partitionBy: output instanceof FileFormat ? output.partitionBy : undefined,
    }));
}

/** The folders that hold `folder`, nearest first, as far as its files are visible from them. */
export function foldersAbove(folder: string): string[] {
  const [, root = "", path = ""] = /^(s3:\/\/[^/]+\/|\w+:\/\/|\/)(.*)$/s.exec(folder) ?? [];
  const names = path.split("/").slice(0, -1);
  const above: string[] = [];
  while (names.length > 0 && !names.pop()!.startsWith("."))
    above.push(root + names.map((name) => `${name}/`).join(""));
  return above;
}

/** Throws if an input is an output in the midst of a swap, which holds files of two versions. A retry may find it done. */
export async function refuseHalfSwapped(objects: ObjectStore, inputs: readonly string[]): Promise<void> {
  await mapToRest(inputs.map(asFolder), 16, async (folder) => {
    const claim = await readClaim(objects, folder).catch(unlessDenied);
    if (!claim || (await objects.stat(folder + MANIFEST_NAME))) return;
    throw new ShardlineError(
      `The input ${folder} is only partly published. Wait for job ${claim.job} or, if it has stopped, resume it.`,
    );
  });
}

/** For a look at what a job needn't have access to, such as the folders above its own. */
export function unlessDenied(error: unknown): undefined {
  if (error instanceof JobFailureError) return undefined;
  throw error;
}

async function checkPlace(objects: ObjectStore, folder: string): Promise<void> {
  const checkAbove = async (above: string): Promise<void> => {
    // In this order, because a manifest is missing only while there is a claim.
    const isOutput =
      (await objects.stat(above + CLAIM_NAME).catch(unlessDenied)) ??
      (await findManifest(objects, above).catch(unlessDenied))?.manifest ??
      (await objects.stat(above + CLAIM_NAME).catch(unlessDenied));
    if (!isOutput) return;
    throw new JobFailureError(
      `${folder} lies inside ${above}, which is another job's output. Choose a folder outside it.`,
    );
  };
  const [file] = await Promise.all([
    objects.stat(folder.slice(0, -1)),
    ...foldersAbove(folder).map(checkAbove),
  ]);
  if (file) throw new JobFailureError(`The output ${file.location} is a file, and it must be a folder.`);
}

function checkTable({ folder, partitionBy = [] }: Intent, manifest: TableManifest): void {
  const refuse = (problem: string): never => {
    throw new JobFailureError(
      `Can't add to ${folder}: ${problem}, or replace the output with \`overwrite\`.`,
    );
  };
  if (manifest.limit !== undefined)
    refuse("it is part of a result, written under `limit`. Choose another folder");
  const [theirs, ours] = [manifest.partitionBy ?? [], partitionBy].map((columns) => JSON.stringify(columns));
  if (theirs !== ours)
    refuse(`its \`partitionBy\` is ${theirs}, and this job's is ${ours}. Make them the same`);
}

/** False for a file that stays. Throws for one that may neither stay nor go. */
function replacesUnlisted(intent: Intent, name: string, { real, size }: ObjectInfo): boolean {
  const { folder, takeOver, names, alsoReplaces } = intent;
  if (name === MANIFEST_NAME || name.startsWith(OWN_FOLDER)) return false;
  // An output whose records were all rejected has no visible file to give it away. Spark's `_SUCCESS` is empty.
  const isManifest = !takeOver && size > 0 && INNER_MANIFEST.test(name);
  if (isManifest || name.endsWith(`/${CLAIM_NAME}`)) {
    const inner = folder + name.slice(0, -(isManifest ? MANIFEST_NAME : CLAIM_NAME).length);
    throw new JobFailureError(
      `${folder} holds ${inner}, which is another job's output. Choose another folder.`,
    );
  }
  if (alsoReplaces?.has(name)) return true;
  const hidden = takeOver ? /(^|\/)\./ : /(^|\/)[._]/;
  if (hidden.test(name) && !name.startsWith(REJECTED_FOLDER) && !names?.has(name)) return false;
  if (!takeOver) throw inTheWay(intent, name);
  if (real === undefined) return true;
  throw new JobFailureError(
    `${folder}${name} is a link to ${real}, outside the output. Remove the link first.`,
  );
}

export class NotEmptyError extends JobFailureError {
  constructor(
    /** The message without its advice, which is for a job that hasn't started. */
    readonly finding: string,
    advice: string,
  ) {
    super(`${finding} ${advice}`);
  }
}

function inTheWay({ folder, mode, limit }: Intent, name: string): NotEmptyError {
  const advice = (): string => {
    if (limit !== undefined) return "A run with `limit` never overwrites, so choose another folder.";
    if (mode === "create")
      return "Choose another folder, or use `overwrite` to replace an earlier job's output.";
    const isManifest = name === MANIFEST_NAME;
    return (
      `${isManifest ? "Shardline didn't write that" : "No manifest of Shardline's lists that"}. ` +
      `${isManifest ? "Choose" : "Move it away, choose"} another folder, or replace all that the folder holds ` +
      "with `overwrite` and `takeOver` (--overwrite --take-over)."
    );
  };
  return new NotEmptyError(`The output ${folder} isn't empty: it holds ${name}.`, advice());
}
