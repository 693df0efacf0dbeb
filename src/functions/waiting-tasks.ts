import { createHash } from "node:crypto";
import {
  SendTaskFailureCommand,
  SendTaskHeartbeatCommand,
  SendTaskSuccessCommand,
  SFNClient,
} from "@aws-sdk/client-sfn";
import pMap from "p-map";
import { nameOf } from "../backends/aws/errors.js";
import { clientConfig } from "../core/aws/client-config.js";
import { RequestError } from "../core/errors.js";
import { shorten } from "../core/shorten.js";
import { Control } from "../engine/control.js";
import type { FormattedItem, JobItem } from "../engine/items.js";
import { hasEnded } from "../engine/job-transitions.js";
import type { Scheduler } from "../engine/scheduler.js";
import type { JobStatus, StartRequest } from "../service/job-service.js";
import { readStatus } from "../service/status/describe-job.js";
import { TASK_ERRORS } from "./deployment.js";

/** What a task of `runner.task` returns when its job has succeeded. */
export interface JobTaskResult
  extends Pick<JobStatus, "id" | "name" | "counters" | "rejected">,
    Pick<StartRequest, "output"> {}

/** A Step Functions task that waits for the job `id`. It is deleted once the task is answered, or is over. */
interface TaskItem extends FormattedItem {
  readonly id: string;
  readonly token: string;
  readonly cancelOnStop: boolean;
}

const TASKS = "tasks";
/** What Step Functions says of a task that was answered, timed out, or whose execution was stopped. */
const TASK_IS_OVER = new Set(["TaskTimedOut", "TaskDoesNotExist", "InvalidToken"]);
/** Step Functions takes a cause of 32,768 characters, and escaping can make each of these six. */
const MESSAGE_CHARACTERS = 5000;

/** The Step Functions tasks that wait for jobs. Every method may be repeated, and may run beside any other. */
export class WaitingTasks {
  private readonly client = new SFNClient(clientConfig());

  constructor(private readonly scheduler: Scheduler) {}

  /** Has the task wait for the job `id`, which must exist. */
  async add(id: string, token: string, cancelOnStop: boolean): Promise<void> {
    const sk = `${id}#${createHash("sha256").update(token).digest("hex").slice(0, 32)}`;
    await this.scheduler.ledger.replace<TaskItem>(undefined, { pk: TASKS, sk, id, token, cancelOnStop });
    // The job may have ended before the task was stored.
    await this.answer(id);
  }

  /** Fails a task, with a cause that is JSON. */
  async fail(
    taskToken: string,
    kind: keyof typeof TASK_ERRORS,
    details: { id: string; message: string; name?: string; stage?: string; shard?: number },
  ): Promise<void> {
    const cause = JSON.stringify({ ...details, message: shorten(details.message, MESSAGE_CHARACTERS) });
    await reaches(
      this.client.send(new SendTaskFailureCommand({ taskToken, error: TASK_ERRORS[kind], cause })),
    );
  }

  /** Answers the tasks that wait for the job `id`, if it has ended. */
  async answer(id: string): Promise<void> {
    const tasks = await this.list({ from: `${id}#`, to: `${id}$` });
    if (tasks.length > 0) await this.answerIfEnded(id, tasks);
  }

  /** Answers the tasks whose jobs ended unheard, and notices those that were stopped. */
  async sweep(): Promise<void> {
    const byJob = new Map<string, TaskItem[]>();
    for (const task of await this.list()) byJob.set(task.id, [...(byJob.get(task.id) ?? []), task]);
    const visit = async ([id, tasks]: [string, TaskItem[]]): Promise<void> => {
      if (!(await this.answerIfEnded(id, tasks))) await this.sendHeartbeats(id, tasks);
    };
    await pMap(byJob, visit, { concurrency: 8, stopOnError: false });
  }

  /**
   * The job is read after its tasks. A retried task is stored only once it has resumed the job, so it can never be
   * given the failure that it is retrying.
   */
  private async answerIfEnded(id: string, tasks: readonly TaskItem[]): Promise<boolean> {
    const { ledger } = this.scheduler;
    const job = await ledger.job(id);
    if (job && !hasEnded(job)) return false;
    for (const task of tasks) {
      // An answered task looks just like a stopped one. If its item outlived the answer as it is, a job that was resumed
      // later would be cancelled.
      const marked = await ledger.replace<TaskItem>(task.version, { ...task, cancelOnStop: false });
      if (!marked) continue;
      await this.sendEnding(task, job);
      await ledger.delete(marked);
    }
    return true;
  }

  private async sendEnding({ id, token }: TaskItem, job: JobItem | undefined): Promise<void> {
    if (!job) return this.fail(token, "failed", { id, message: `Job ${id} expired before it ended.` });
    if (job.status === "cancelled")
      return this.fail(token, "cancelled", { id, message: `Job ${id} was cancelled.` });
    if (job.error) {
      const { name, message, stage, shard } = job.error;
      return this.fail(token, "failed", { id, name, message, stage, shard });
    }
    const { ledger, ports } = this.scheduler;
    const status = await readStatus(ledger, job, ports.clock.now());
    const { name, counters, rejected, request } = status;
    const result: JobTaskResult = { id, name, counters, rejected, output: request.output };
    const command = new SendTaskSuccessCommand({ taskToken: token, output: JSON.stringify(result) });
    await reaches(this.client.send(command));
  }

  /** Step Functions tells nobody that an execution was stopped, but it refuses the task's next heartbeat. */
  private async sendHeartbeats(id: string, tasks: readonly TaskItem[]): Promise<void> {
    const over: TaskItem[] = [];
    for (const task of tasks) {
      const heartbeat = this.client.send(new SendTaskHeartbeatCommand({ taskToken: task.token }));
      if (!(await reaches(heartbeat))) over.push(task);
    }
    if (over.length === 0) return;
    // Read again, since a task may have been answered meanwhile, or a retry may have begun to wait.
    const latest = await this.list({ from: `${id}#`, to: `${id}$` });
    const isStopped = (task: TaskItem): boolean => over.some(({ version }) => version === task.version);
    if (latest.every(isStopped) && latest.some((task) => task.cancelOnStop)) await this.cancel(id);
    for (const task of over) await this.scheduler.ledger.delete(task);
  }

  private async cancel(id: string): Promise<void> {
    await new Control(this.scheduler).cancel(id).catch((error) => {
      // A job that is publishing is left to finish.
      if (!(error instanceof RequestError)) throw error;
    });
  }

  private async list(range: { from?: string; to?: string } = {}): Promise<TaskItem[]> {
    const tasks: TaskItem[] = [];
    let after: string | undefined;
    do {
      const page = await this.scheduler.ledger.query<TaskItem>({ pk: TASKS, ...range, limit: 1000, after });
      tasks.push(...page.items);
      after = page.next;
    } while (after !== undefined);
    return tasks;
  }
}

/** Whether the task that the request is about was still waiting. */
function reaches(request: Promise<unknown>): Promise<boolean> {
  return request.then(
    () => true,
    (error) => {
      if (TASK_IS_OVER.has(nameOf(error))) return false;
      throw error;
    },
  );
}
