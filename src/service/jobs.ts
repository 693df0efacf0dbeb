import { ObjectMissingError, RequestError } from "../core/errors.js";
import { Control } from "../engine/control.js";
import type { JobItem } from "../engine/items.js";
import { currentStage, hasExpired } from "../engine/job-transitions.js";
import type { Ledger } from "../engine/ledger.js";
import { Scheduler } from "../engine/scheduler.js";
import { chainOf, shapeOf } from "../job/chain.js";
import { NAME_PATTERN } from "../job/names.js";
import { type JobSpec, settingsIn, specOf } from "../plan/spec.js";
import { logFolderOf } from "../slice/local-folders.js";
import type { Host } from "./host.js";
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
} from "./job-service.js";
import { listJobs } from "./list-jobs.js";
import { withRejectedFolder } from "./rejected-folder.js";
import { callFiguresOf } from "./status/call-figures.js";
import { describeJob, describeShard, summarize } from "./status/describe-job.js";
import { invalidCursor, readLogs } from "./status/read-logs.js";
import { readRejects } from "./status/read-rejects.js";
import { ShardCache, type Shards } from "./status/shard-cache.js";
import { stallOf } from "./status/stalls.js";

const LARGEST_PAGE = 1000;
const LOG_FILE_BYTES = 2 * 2 ** 20;
/** A shard's status is usually small, but one with every counter and a long error isn't. */
const SHARD_CHARACTERS_PER_PAGE = 1_500_000;

// Checking a request takes zod, which a process that only runs slices shouldn't pay to load.
const requests = (): Promise<typeof import("./start-request.js")> => import("./start-request.js");

/** The `JobService` that works on a backend's ports directly. */
export class Jobs implements JobService {
  private readonly ledger: Ledger;
  private readonly control: Control;
  private readonly cache: ShardCache;

  constructor(private readonly host: Host) {
    const scheduler = new Scheduler(host.ports, host.policy);
    this.ledger = scheduler.ledger;
    this.control = new Control(scheduler);
    this.cache = new ShardCache(this.ledger, host.ports.clock);
  }

  async catalog(): Promise<{ items: string[] }> {
    return { items: (await this.host.catalog.list?.()) ?? [] };
  }

  async outline(job: string): Promise<JobOutline> {
    const loaded = await (await requests()).loadJob(this.host, job);
    return (await import("./outline.js")).outlineOf(loaded.job, this.host.keepsSecrets === true);
  }

  async start(request: StartRequest, { key }: StartOptions = {}): Promise<StartedJob> {
    const { prepareJob } = await requests();
    const prepared = await prepareJob(this.host, request, key).catch(async (error) => {
      // The preflight finds the same mistakes, and those of the locations with them.
      if (error instanceof RequestError) await this.preflight(request, request.id);
      throw error;
    });
    await this.preflight(request, prepared.id);
    const job = await this.control.start(prepared);
    // The item that this very call wrote still holds its spec, where one that was read holds a copy.
    const isOwn = job.spec === prepared.spec || (key !== undefined && specOf(job).startKey === key);
    return { ...(await this.describe(job)), ...(!isOwn && { repeated: true }) };
  }

  async status(id: string): Promise<JobStatus> {
    return this.observe(await this.job(id));
  }

  async list({ limit = 50, ...rest }: PageRequest & JobFilter = {}): Promise<Page<JobSummary>> {
    const summaryOf = async (job: JobItem): Promise<JobSummary> => summarize(await this.observe(job));
    return listJobs(this.ledger, summaryOf, { ...rest, limit: pageSize(limit) });
  }

  async shards(id: string, page: PageRequest & { readonly stage?: number } = {}): Promise<Page<ShardStatus>> {
    const job = await this.job(id);
    const stages = [...job.stages, ...job.closing];
    const widest = job.stages.reduce((best, stage) => (stage.shards >= best.shards ? stage : best));
    const stage =
      page.stage === undefined ? (currentStage(job) ?? widest) : stages.find(({ id }) => id === page.stage);
    if (!stage) throw new RequestError("not-found", `Job ${id} has no stage ${page.stage}.`, "stage");
    const from = /^\d{1,9}$/.test(page.cursor ?? "0") ? Number(page.cursor ?? 0) : invalidCursor();
    const to = Math.min(stage.shards, from + pageSize(page.limit ?? LARGEST_PAGE));
    const items: ShardStatus[] = [];
    let characters = 0;
    const moment = { now: this.host.ports.clock.now(), isUnattended: this.host.isUnattended?.(id) === true };
    for await (const [shard, item] of this.ledger.shards(job, stage, { from, to })) {
      items.push(describeShard(job, stage, shard, item, moment));
      characters += JSON.stringify(items.at(-1)).length;
      if (characters > SHARD_CHARACTERS_PER_PAGE) break;
    }
    const end = from + items.length;
    return { items, next: end < stage.shards ? String(end) : undefined };
  }

  async logs(id: string, { limit = LARGEST_PAGE, ...rest }: LogRequest = {}): Promise<LogPage> {
    const request = { ...rest, limit: pageSize(limit) };
    return readLogs(this.ledger, await this.job(id), request, this.host.ports.clock.now());
  }

  async rejects(id: string, { cursor, limit = 100 }: PageRequest = {}): Promise<Page<RejectedRecord>> {
    return readRejects(this.ledger, await this.job(id), cursor, pageSize(limit));
  }

  async logFile(id: string, path: string, start = 0): Promise<Uint8Array> {
    const folder = logFolderOf(this.host, await this.job(id));
    const missing = new RequestError(
      "not-found",
      `Job ${id} has no log file ${JSON.stringify(path)}.`,
      "path",
    );
    if (path.includes("\0") || path.split(/[/\\]/).some((part) => /^\.{0,2}$/.test(part))) throw missing;
    return this.host.ports.objects
      .read(folder + path, { start, end: start + LOG_FILE_BYTES })
      .catch((error) => {
        throw error instanceof ObjectMissingError ? missing : error;
      });
  }

  async pause(id: string): Promise<JobStatus> {
    return this.describe(await this.control.pause(checked(id)));
  }

  async resume(id: string, { acceptChangedCode = false } = {}): Promise<JobStatus> {
    const changes = acceptChangedCode ? await this.acceptCode(await this.job(id)) : {};
    return this.describe(await this.control.resume(checked(id), changes));
  }

  async cancel(id: string): Promise<JobStatus> {
    return this.describe(await this.control.cancel(checked(id)));
  }

  async clean(id: string): Promise<JobStatus> {
    return this.describe(await this.control.clean(checked(id)));
  }

  async changeSettings(id: string, { rejected, ...change }: JobChange): Promise<JobStatus> {
    const { checkSettings, parseSettingsChange } = await requests();
    const parsed = parseSettingsChange(change);
    const specFor = (job: JobItem): JobSpec => {
      const spec = rejected === undefined ? specOf(job) : withRejectedFolder(this.host, job, rejected);
      const { dryRun } = settingsIn({ job, stage: job.stages[0]! });
      checkSettings({ dryRun, maxBadRecords: parsed.maxBadRecords ?? 0 }, spec.rejectedFolder);
      return spec;
    };
    return this.observe(await this.control.changeSettings(checked(id), parsed, specFor));
  }

  /** A request that is sent again is let through: by now its own job may have filled the output. */
  private async preflight(request: StartRequest, id: string | undefined): Promise<void> {
    const isTaken = async (): Promise<boolean> =>
      id !== undefined && NAME_PATTERN.test(id) && (await this.ledger.job(id)) !== undefined;
    if (!this.host.preflight || (await isTaken())) return;
    await this.host.preflight(this.host, request).catch(async (error) => {
      if (!(await isTaken())) throw error;
    });
  }

  private job(id: string): Promise<JobItem> {
    return this.ledger.existingJob(checked(id));
  }

  /** Like `describe`, and finds out whether the job is stalled. A command that has just set it going needn't ask. */
  private async observe(job: JobItem): Promise<JobStatus> {
    const shards = await this.cache.currentShards(job);
    const stall = stallOf(this.host, job, shards);
    // Its runner may have finished the job and left since the item was read.
    const latest = stall ? await this.job(job.id) : job;
    return latest.version === job.version ? this.describe(job, shards, stall) : this.describe(latest);
  }

  private async describe(job: JobItem, shards?: Shards, stall?: string): Promise<JobStatus> {
    const { clock } = this.host.ports;
    const described = describeJob(job, shards ?? (await this.cache.currentShards(job)), clock.now(), stall);
    // The bucket deletes what an expired job has left.
    const status = hasExpired(job, this.host.policy, clock.now())
      ? { ...described, temporaryBytes: 0 }
      : described;
    const calls = await callFiguresOf(job, status, this.ledger, clock.now());
    return calls ? { ...status, calls } : status;
  }

  private async acceptCode(job: JobItem): Promise<{ codeHash: string }> {
    const spec = specOf(job);
    const loaded = await (await requests()).loadJob(this.host, spec.job);
    const shapes = chainOf(loaded.job).map((link) => shapeOf(link.job));
    if (String(shapes) !== String(spec.steps.map((step) => step.shape))) {
      throw new RequestError(
        "conflict",
        `The work that job ${job.id} has stored doesn't fit the new code: its name, inputs, phases, ` +
          "partitioning, shuffle options or kind of reducer changed. Start a new job.",
      );
    }
    return { codeHash: loaded.codeHash };
  }
}

function checked(id: string): string {
  if (NAME_PATTERN.test(id)) return id;
  throw new RequestError("not-found", `There is no job with the id ${JSON.stringify(id.slice(0, 120))}.`);
}

function pageSize(limit: number): number {
  if (Number.isInteger(limit) && limit >= 1 && limit <= LARGEST_PAGE) return limit;
  throw new RequestError("invalid", `limit: it must be a whole number from 1 to ${LARGEST_PAGE}.`, "limit");
}
