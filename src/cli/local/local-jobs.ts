import { existsSync } from "node:fs";
import { rm } from "node:fs/promises";
import { join, sep } from "node:path";
import { absolutePath } from "../../backends/local/absolute-path.js";
import type { ProcessPool } from "../../backends/local/process-pool.js";
import { Runners } from "../../backends/local/runners.js";
import type { StateFolder } from "../../backends/local/state-folder.js";
import { messageOf, RequestError } from "../../core/errors.js";
import type { Queue } from "../../core/queue.js";
import type { JobSnapshot } from "../../job-files/snapshot-job.js";
import type { Runner } from "../../runner/runner.js";
import type {
  JobChange,
  JobFilter,
  JobOutline,
  JobService,
  JobStatus,
  JobSummary,
  LogPage,
  LogRequest,
  Page,
  PageRequest,
  RejectedRecord,
  ShardStatus,
  StartedJob,
  StartOptions,
  StartRequest,
} from "../../service/job-service.js";
import { LocalHost } from "./host.js";
import { abandonDeadLeases, JobExecution, type Machine } from "./job-execution.js";
import { findJobFiles } from "./job-files.js";
import { readOutline } from "./read-outline.js";

type ResumeOptions = Parameters<JobService["resume"]>[1];

/**
 * A queue that drops wake-ups. Commands needn't send any: a `JobExecution` wakes its job when it starts and whenever
 * the job changes.
 */
const noQueue: Queue = { send: async () => {} };

/** The jobs of one state folder. Those that are set going through this object run in this process's pool. */
export class LocalJobs implements JobService {
  private readonly machine: Machine;
  private readonly control: Runner;
  private readonly runs = new Map<string, JobExecution>();
  private snapshots = 0;

  constructor(folder: StateFolder, pool: ProcessPool, warn: (message: string) => void) {
    this.machine = { host: new LocalHost(folder), runners: new Runners(folder.runners), pool, warn };
    this.control = this.runnerWith(undefined);
  }

  async catalog(): Promise<{ items: string[] }> {
    const { jobs } = this.control;
    const latestOfEach = new Map((await jobs.list()).items.reverse().map(({ name, id }) => [name, id]));
    const ran = await Promise.all(
      [...latestOfEach.values()].map(async (id) => (await jobs.status(id)).request.job),
    );
    const here = join(process.cwd(), sep);
    const files = new Set([...(await findJobFiles(here)), ...ran.filter((file) => existsSync(file))]);
    // "./" keeps a name that starts with "~" from meaning the home folder.
    const spell = (file: string): string =>
      file.startsWith(here) ? file.slice(here.length).replace(/^~/, "./~") : file;
    return { items: [...files].map(spell).sort() };
  }

  async outline(job: string): Promise<JobOutline> {
    const folder = this.newCodeFolder();
    return readOutline(absolutePath(job, "job"), folder).finally(() =>
      rm(folder, { recursive: true, force: true }),
    );
  }

  /** With `goOn`, a job that this same request started earlier is resumed, if it can be. */
  async start(
    request: StartRequest,
    { key, goOn }: StartOptions & { goOn?: boolean } = {},
  ): Promise<StartedJob> {
    const job = absolutePath(request.job, "job");
    return this.withSnapshotFolder(async (folder) => {
      const code = await this.snapshot(job, folder);
      const status = await this.runnerWith(code).jobs.start({ ...request, job }, { key });
      if (goOn && status.repeated && !status.cleaned)
        return { ...(await this.resumeWith(code, status.id)), repeated: true };
      if (!status.settled && !this.runOf(status.id)) this.startRun(status.id, code, { standBy: true });
      return status;
    });
  }

  status(id: string): Promise<JobStatus> {
    return this.control.jobs.status(id);
  }

  list(page?: PageRequest & JobFilter): Promise<Page<JobSummary>> {
    return this.control.jobs.list(page);
  }

  shards(id: string, page?: PageRequest & { readonly stage?: number }): Promise<Page<ShardStatus>> {
    return this.control.jobs.shards(id, page);
  }

  logs(id: string, page?: LogRequest): Promise<LogPage> {
    return this.control.jobs.logs(id, page);
  }

  logFile(id: string, path: string, start?: number): Promise<Uint8Array> {
    return this.control.jobs.logFile(id, path, start);
  }

  rejects(id: string, page?: PageRequest): Promise<Page<RejectedRecord>> {
    return this.control.jobs.rejects(id, page);
  }

  async pause(id: string): Promise<JobStatus> {
    const status = await this.control.jobs.pause(id);
    this.runOf(id)?.notice();
    return status;
  }

  async resume(id: string, options?: ResumeOptions): Promise<JobStatus> {
    const { request, cleaned } = await this.control.jobs.status(id);
    if (options?.acceptChangedCode && this.machine.runners.runsElsewhere(id)) {
      const message = `Another process is running job ${id} on its old code. Pause the job first.`;
      throw new RequestError("conflict", message);
    }
    return this.withSnapshotFolder(async (folder) => {
      // A job whose file is gone pauses itself, with the reason, if a stage turns out to need it.
      const code = !cleaned && existsSync(request.job) ? await this.snapshot(request.job, folder) : undefined;
      return this.resumeWith(code, id, options);
    });
  }

  cancel(id: string): Promise<JobStatus> {
    return this.close(id, () => this.control.jobs.cancel(id));
  }

  clean(id: string): Promise<JobStatus> {
    return this.close(id, () => this.control.jobs.clean(id));
  }

  async changeSettings(id: string, change: JobChange): Promise<JobStatus> {
    const status = await this.control.jobs.changeSettings(id, change);
    this.runOf(id)?.notice();
    return status;
  }

  /** Present while this process is running the job, or standing by to. */
  runOf(id: string): JobExecution | undefined {
    const run = this.runs.get(id);
    return run?.isOver ? undefined : run;
  }

  runningIds(): string[] {
    return [...this.runs.keys()].filter((id) => this.runOf(id));
  }

  /** Whether no process is running the job. */
  isUnattended(id: string): boolean {
    return !this.runOf(id) && !this.machine.runners.runsElsewhere(id);
  }

  /** Call once the pool is closed. */
  leave(): void {
    this.machine.runners.leave();
  }

  private async resumeWith(
    code: JobSnapshot | undefined,
    id: string,
    options?: ResumeOptions,
  ): Promise<JobStatus> {
    // Lost slices are recorded before the resume, so that they don't count against the retries that it resets.
    await abandonDeadLeases(this.control, this.machine.runners, id);
    const status = await this.runnerWith(code).jobs.resume(id, options);
    const run = this.runOf(id);
    if (run) run.notice({ code });
    else this.startRun(id, code, { standBy: false });
    return status;
  }

  /** Sees that the closing stages run after `end`, here if nowhere else. */
  private async close(id: string, end: () => Promise<JobStatus>): Promise<JobStatus> {
    const { request } = await this.control.jobs.status(id);
    return this.withSnapshotFolder(async (folder) => {
      const status = await end();
      // If the job's file no longer loads, the closing stages run without it. Only `postprocess` needs the code.
      const code = this.runOf(id)
        ? undefined
        : await this.snapshot(request.job, folder).catch(() => undefined);
      const run = this.runOf(id);
      if (run) run.notice();
      else this.startRun(id, code, { standBy: true });
      return status;
    });
  }

  private startRun(id: string, code: JobSnapshot | undefined, { standBy }: { standBy: boolean }): void {
    const run = new JobExecution(this.machine, id, code, standBy);
    this.runs.set(id, run);
    void run.finished
      .catch((error) => this.machine.warn(messageOf(error)))
      .then(() => this.runs.get(id) === run && this.runs.delete(id));
  }

  /** Gives `action` a new folder, which is removed once the job that it returns is no longer running here. */
  private async withSnapshotFolder(action: (folder: string) => Promise<StartedJob>): Promise<StartedJob> {
    const folder = this.newCodeFolder();
    const acting = action(folder);
    void Promise.allSettled([acting.then(({ id }) => this.runOf(id)?.finished)])
      .then(() => rm(folder, { recursive: true, force: true }))
      .catch((error) => this.machine.warn(messageOf(error)));
    return acting;
  }

  private newCodeFolder(): string {
    return join(this.machine.runners.enlist(), `code-${++this.snapshots}`);
  }

  private runnerWith(code: JobSnapshot | undefined): Runner {
    return this.machine.host.runner(noQueue, { load: async () => code }, (id) => this.isUnattended(id));
  }

  /** Imports the bundler on first use, so that commands which only read start faster. */
  private async snapshot(file: string, folder: string): Promise<JobSnapshot> {
    const { snapshotJob } = await import("../../job-files/snapshot-job.js");
    return snapshotJob(file, folder, { forDebugger: this.machine.pool.debuggerPort !== undefined });
  }
}
