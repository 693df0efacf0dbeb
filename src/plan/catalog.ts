import type { Job } from "../job/definition.js";
import type { FilesFolders } from "../job/files-folders.js";

export interface LoadedJob {
  readonly job: Job;
  /** A hash of the chain's code, packages and side files, but not of Shardline. `changeSince` compares it. */
  readonly codeHash: string;
  /** The folder that the paths in the job's `files` are relative to. */
  readonly filesFolder: string;
  /** The same for those of the chain's earlier jobs that have another. */
  readonly earlierFilesFolders?: FilesFolders;
  /** Whether any of the job's own source files reads `dryRun`. Unknown for a job that wasn't given as a file. */
  readonly filesReadDryRun?: boolean;
  /** For a built-in job: sees the whole start request, and throws a `RequestError` to refuse it. */
  readonly checkRequest?: (request: object) => void;
}

export interface JobCatalog {
  /** The references to offer someone who starts a job. It loads none of them. */
  list?(): Promise<string[]>;
  /** `reference` is a start request's `job`. Undefined if there is no such job, or no longer. */
  load(reference: string): Promise<LoadedJob | undefined>;
}

/**
 * What has changed since a job started with the hash `stored`, if anything. A hash has a part for the job's own
 * code and side files, then a dot and a part for the rest. Shardline 0.1.0 stored only the first.
 */
export function changeSince(
  stored: string,
  { codeHash }: Pick<LoadedJob, "codeHash">,
): "own" | "imported" | undefined {
  const [own, imported] = stored.split(".");
  const [ownNow, importedNow] = codeHash.split(".");
  if (own !== ownNow) return "own";
  return imported === undefined || imported === importedNow ? undefined : "imported";
}
