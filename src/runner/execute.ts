import { mkdir, mkdtemp, rm } from "node:fs/promises";
import { join } from "node:path";
import { absolutePath } from "../backends/local/absolute-path.js";
import { ShardlineError } from "../core/errors.js";
import type { JsonObject } from "../core/json.js";
import { Outputs } from "../io/outputs.js";
import { chainOf } from "../job/chain.js";
import type { Job } from "../job/definition.js";
import { checkDryRun } from "../job/dry-run.js";
import type { Settings } from "../job/settings.js";
import { storedValues } from "../job/stored-values.js";
import type { JobStatus, LogEntry } from "../service/job-service.js";
import { useDebugAids } from "../slice/debug-aids.js";
import {
  catalogOf,
  createInProcessRunner,
  type InProcessOptions,
  type InProcessRunner,
} from "./in-process.js";
import { GivenInput, type Records, type RejectedRecord, readCollected } from "./records-in-code.js";

/** What `execute` runs a job on: the counterpart of the flags of `shardline run`. */
export interface ExecuteOptions {
  /**
   * A location, or the records themselves, which then stand in for what the job's `input` would read.
   * For a job of `inputs()`, an object with one of either for each name.
   */
  readonly input?: string | Records | Readonly<Record<string, string | Records>>;
  /** Without one, a job that would write files, or has no output, puts its records in the result instead. */
  readonly output?: string;
  /** For a job of `outputs()`, the locations of those that aren't subfolders of `output`, by name. */
  readonly outputs?: Readonly<Record<string, string>>;
  /** The folder for rejected records. By default `_rejected/` in the output folder. */
  readonly rejected?: string;
  /** Checked against the job's `params` schema. */
  readonly params?: JsonObject;
  /** They override the job's own. */
  readonly settings?: Settings;
  /** A folder for temporary data. Without one, it is all held in memory. */
  readonly tempDir?: string;
  /**
   * The folder that the job's `files` are relative to. By default, the current one.
   * An earlier job of a chain that is defined in another folder than the last has its `files` there.
   */
  readonly filesDir?: string;
  /** Cancels the job. */
  readonly signal?: AbortSignal;
}

/** The status of a job that succeeded, with what it produced. */
export interface JobResult<Out> extends JobStatus {
  /** What the job emitted, in the order of its output files. Empty if they went to an output. */
  readonly records: Out[];
  /**
   * What was set aside under `maxBadRecords`. Empty if the records went to an output, since these then lie beside them.
   */
  readonly rejections: RejectedRecord[];
  /** All that the job logged, oldest first. */
  readonly logs: LogEntry[];
}

/** A job that `execute` or the test kit ran didn't succeed. `job` is its last status, with the error and its place. */
export class JobFailedError extends ShardlineError {
  override name = "JobFailedError";

  constructor(readonly job: JobStatus) {
    const { error, name, status, notice } = job;
    const record =
      error?.record && !error.message.startsWith(error.record) ? `\nRecord: ${error.record}` : "";
    super(
      error
        ? `${name} failed in ${error.stage}, shard ${error.shard}: ${error.message}${record}`
        : `${name} was ${status}. ${notice ?? ""}`.trim(),
    );
    if (error?.stack) this.stack = `${this.name}: ${this.message}\n${error.stack}`;
  }
}

/**
 * Runs a job in this process, with the slices, saved state and retries of any other backend, but on one core and
 * with nothing kept for a resume. Rejects with `JobFailedError` unless the job succeeds.
 */
export async function execute<Out>(
  job: Job<unknown, Out>,
  options: ExecuteOptions = {},
): Promise<JobResult<Out>> {
  // Checked here, because `executeIn` gives a job with no output one that collects its records.
  if (options.settings?.dryRun ?? chainOf(job).some((link) => link.job.settings?.dryRun)) checkDryRun(job);
  if (options.tempDir === undefined) return executeIn("memory://", job, options);
  const tempDir = absolutePath(options.tempDir, "tempDir");
  await mkdir(tempDir, { recursive: true });
  // The underscore keeps it out of an input that holds it.
  const folder = await mkdtemp(join(tempDir, "_shardline-"));
  try {
    return await executeIn(`${folder}/`, job, options);
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}

/** `execute`, with temporary data under `folder`, and a say in how the runner is set up. */
export async function executeIn<Out>(
  folder: string,
  job: Job<unknown, Out>,
  options: ExecuteOptions,
  runnerOptions: Partial<InProcessOptions> = {},
): Promise<JobResult<Out>> {
  const { outputs, rejected, params, settings, signal } = options;
  const given = new GivenInput(options.input);
  const collects = options.output === undefined && outputs === undefined && writesOnlyFiles(job.output);
  const adapted = { ...given.adapt(job), ...(collects && { output: storedValues }) };
  const runner = createInProcessRunner({
    ...runnerOptions,
    catalog: catalogOf([adapted], absolutePath(options.filesDir ?? ".", "filesDir")),
    workFolder: `${folder}work/`,
  });
  const { objects } = runner.host.ports;
  const removeDebugAids = useDebugAids();
  try {
    const input = await given.spool(objects, `${folder}input/`);
    const output = collects ? `${folder}output/` : options.output;
    signal?.throwIfAborted();
    const { id } = await runner.jobs.start({
      job: job.name,
      input,
      output,
      outputs,
      rejected,
      params,
      settings,
    });
    const status = await waitUnlessAborted(runner, id, signal);
    if (status.status !== "succeeded") throw new JobFailedError(status);
    const published = collects && !status.request.settings?.dryRun;
    const collected = published ? await readCollected(objects, output!) : { records: [], rejections: [] };
    return { ...status, ...collected, logs: await allLogs(runner, id) } as JobResult<Out>;
  } finally {
    await runner.close().finally(removeDebugAids);
  }
}

function writesOnlyFiles(output: Job["output"]): boolean {
  if (output instanceof Outputs) return [...output.named.values()].every(writesOnlyFiles);
  return !output || output.writesFiles === true;
}

async function waitUnlessAborted(
  runner: InProcessRunner,
  id: string,
  signal: AbortSignal | undefined,
): Promise<JobStatus> {
  // A job that is already publishing refuses, and succeeds.
  const cancel = (): void => void runner.jobs.cancel(id).catch(() => {});
  if (signal?.aborted) cancel();
  signal?.addEventListener("abort", cancel);
  try {
    return await runner.wait(id);
  } finally {
    signal?.removeEventListener("abort", cancel);
  }
}

async function allLogs({ jobs }: InProcessRunner, id: string): Promise<LogEntry[]> {
  const entries: LogEntry[] = [];
  let cursor: string | undefined;
  do {
    const page = await jobs.logs(id, { cursor });
    entries.push(...page.items);
    cursor = page.next;
  } while (cursor !== undefined);
  return entries;
}
