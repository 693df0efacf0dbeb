import { RequestError } from "../core/errors.js";
import type { JsonObject } from "../core/json.js";
import { ALL_JOBS, type IndexItem, type JobItem, timeKey, UNSETTLED_JOBS } from "./items.js";
import {
  cancelJob,
  changeSettings,
  cleanJob,
  createJob,
  type NewJob,
  pauseJob,
  resumeJob,
} from "./job-transitions.js";
import type { Scheduler } from "./scheduler.js";

/** The commands that start and control a job. Each returns the job's item as the command left it. */
export class Control {
  constructor(private readonly scheduler: Scheduler) {}

  async start(request: NewJob): Promise<JobItem> {
    const { ledger } = this.scheduler;
    const job = (await ledger.job(request.id)) ?? (await this.create(request));
    if (job.fingerprint !== request.fingerprint) {
      const message = `Job ${job.id} already exists, started with another request. Choose another id.`;
      throw new RequestError("conflict", message, "id");
    }
    return job;
  }

  async pause(id: string): Promise<JobItem> {
    return (await this.scheduler.ledger.updateJob(id, (job) => pauseJob(job))).job;
  }

  /** `spec` is laid over the job's own. */
  resume(id: string, spec: JsonObject): Promise<JobItem> {
    return this.stir(id, (job, now) => resumeJob(job, spec, this.scheduler.policy, now));
  }

  cancel(id: string): Promise<JobItem> {
    return this.stir(id, cancelJob);
  }

  clean(id: string): Promise<JobItem> {
    return this.stir(id, cleanJob);
  }

  /** `specFor` gives the spec that goes with the new settings, in the same write, or throws to refuse them. */
  changeSettings(
    id: string,
    change: JsonObject,
    specFor = (job: JobItem): JsonObject => job.spec,
  ): Promise<JobItem> {
    return this.stir(id, (job, now) => ({ ...changeSettings(job, change, now), spec: specFor(job) }));
  }

  private async create(request: NewJob): Promise<JobItem> {
    const { ledger, ports, policy } = this.scheduler;
    const draft = createJob(request, ports.random.token(), policy, ports.clock.now());
    const { id, createdAt: at, expiresAt } = draft;
    await this.markUnsettled(id);
    await ledger.replace<IndexItem>(undefined, { pk: ALL_JOBS, sk: timeKey(at, id), id, at, expiresAt });
    const job = (await ledger.replace<JobItem>(undefined, draft)) ?? (await ledger.existingJob(id));
    await this.follow(job);
    return job;
  }

  /** Applies a transition that may give a settled job work again, so it also tells the sweeper and wakes the shards. */
  private async stir(id: string, transition: (job: JobItem, now: number) => JobItem): Promise<JobItem> {
    const { ledger, ports } = this.scheduler;
    // A trial on the job as it stands: if the transition throws, no entry has been added to the sweeper's index.
    transition(await ledger.existingJob(id), ports.clock.now());
    await this.markUnsettled(id);
    const { job } = await ledger.updateJob(id, (stored) => transition(stored, ports.clock.now()));
    await this.follow(job);
    return job;
  }

  private async follow(job: JobItem): Promise<void> {
    // The entry is written a second time. If the job's write was very slow, the sweeper may have seen a settled job and
    // dropped the first.
    await this.markUnsettled(job.id);
    await this.scheduler.wakeAll(job);
  }

  private async markUnsettled(id: string): Promise<void> {
    const { ledger, ports } = this.scheduler;
    const key = { pk: UNSETTLED_JOBS, sk: id };
    await ledger.update<IndexItem>(key, () => ({ ...key, id, at: ports.clock.now() }));
  }
}
