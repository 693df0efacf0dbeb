import { createHash, randomUUID } from "node:crypto";
import { parse } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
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
} from "../service/job-service.js";
import type { ClientOptions } from "./request.js";
import { START_KEY_HEADER } from "./route-list.js";
import { Transport } from "./transport.js";

export { type Mistake, RequestError } from "../core/errors.js";
export type { Settings, SettingsChange } from "../job/settings.js";
export type * from "../service/job-service.js";
export { ApiError } from "./errors.js";
export type { ClientOptions, Credentials } from "./request.js";

/** For `ShardlineClient.wait`. */
export interface WaitOptions {
  /** Ends the wait, with the signal's reason. The job goes on. */
  readonly signal?: AbortSignal;
  /** Called with each status read, the last included. */
  onStatus?(status: JobStatus): void;
}

/**
 * Starts, watches and controls jobs over the HTTP API. A refused request throws a `RequestError`, and an API
 * that is out of reach or denies access throws an `ApiError`.
 */
export class ShardlineClient implements JobService {
  readonly #transport: Transport;

  /** Sends nothing yet. Throws a `RequestError` for a URL that is neither https nor this machine's. */
  constructor(options: ClientOptions) {
    this.#transport = new Transport(options);
  }

  /** What a request's `job` can be: the deployed jobs, or the job files that `shardline serve` knows of. */
  catalog(): Promise<{ readonly items: string[] }> {
    return this.#transport.json("catalog", {});
  }

  /** The inputs, outputs, parameters and write modes that a request for this job can hold. */
  outline(job: string): Promise<JobOutline> {
    return this.#transport.json("outline", { query: { job } });
  }

  /** A request with no id is given one here, so that sending it again can't start a second job. */
  async start(request: StartRequest, { key = randomUUID() }: StartOptions = {}): Promise<StartedJob> {
    const body = { ...request, id: request.id ?? newId(request.job, key) };
    return this.#transport.json("start", { body, headers: { [START_KEY_HEADER]: key } });
  }

  /** The job as it stands. An unknown id is refused as "not-found", here and in every other method. */
  status(id: string): Promise<JobStatus> {
    return this.#transport.json("status", { id });
  }

  /** Resolves once the job has settled, however it did: check `status` for "succeeded". */
  async wait(id: string, { signal, onStatus }: WaitOptions = {}): Promise<JobStatus> {
    for (let delayMs = 100; ; delayMs = Math.min(delayMs * 1.5, 2000)) {
      const status = await this.#transport.json<JobStatus>("status", { id, signal });
      onStatus?.(status);
      if (status.settled) return status;
      await sleep(delayMs, undefined, { signal }).catch(() => signal?.throwIfAborted());
    }
  }

  /** A page of jobs, newest first. Under a filter it may be short or empty: only the absence of `next` is the end. */
  list(page?: PageRequest & JobFilter): Promise<Page<JobSummary>> {
    return this.#transport.json("list", { query: { ...page } });
  }

  /** A page of the shards of the stage with that id, pending ones too. By default, of the current stage. */
  shards(id: string, page?: PageRequest & { readonly stage?: number }): Promise<Page<ShardStatus>> {
    return this.#transport.json("shards", { id, query: { ...page } });
  }

  /** A page of the job's log, oldest first. Pass its `tail` as `cursor` to follow a running job. */
  logs(id: string, page?: LogRequest): Promise<LogPage> {
    return this.#transport.json("logs", { id, query: { ...page } });
  }

  /** Up to 2 MiB of the file that a log entry names, from byte `start`. */
  logFile(id: string, path: string, start?: number): Promise<Uint8Array> {
    return this.#transport.bytes("logFile", { id, query: { path, start } });
  }

  /** A page of the first 10 to 100 rejected records of each shard. */
  rejects(id: string, page?: PageRequest): Promise<Page<RejectedRecord>> {
    return this.#transport.json("rejects", { id, query: { ...page } });
  }

  /** Slices that are running finish and commit. */
  pause(id: string): Promise<JobStatus> {
    return this.#transport.json("pause", { id });
  }

  /** Goes on with a paused, failed or stalled job from its last commits. It isn't sent again if no answer comes. */
  resume(id: string, options?: { readonly acceptChangedCode?: boolean }): Promise<JobStatus> {
    return this.#transport.json("resume", { id, body: options });
  }

  /** Ends the job for good. Refused once publishing has started. */
  cancel(id: string): Promise<JobStatus> {
    return this.#transport.json("cancel", { id });
  }

  /** Deletes the temporary objects of a job that has ended. Its status and logs stay. */
  clean(id: string): Promise<JobStatus> {
    return this.#transport.json("clean", { id });
  }

  /** The change applies from each shard's next slice. `null` puts a setting back to its default. */
  changeSettings(id: string, change: JobChange): Promise<JobStatus> {
    return this.#transport.json("changeSettings", { id, body: change });
  }
}

function newId(job: string, key: string): string {
  const words = parse(job).name.match(/[a-z0-9]+/gi) ?? ["job"];
  return `${words.join("-").slice(0, 60)}-${createHash("sha256").update(key).digest("hex").slice(0, 12)}`;
}
