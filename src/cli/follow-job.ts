import type { Command } from "commander";
import { messageOf, RequestError } from "../core/errors.js";
import type { JobStatus } from "../service/job-service.js";
import type { Backend, BackendOptions } from "./backend.js";
import { briefReport, nextSteps } from "./display/job-report.js";
import { ProgressDisplay } from "./display/progress.js";
import { terminal } from "./display/terminal.js";
import { indent } from "./display/text.js";
import { onInterrupt } from "./interrupts.js";
import { Pacer } from "./pacer.js";
import { readLogs } from "./read-logs.js";

/** Resolves once nothing more will happen to the job unless someone asks. */
export async function waitForJob(
  backend: Backend,
  id: string,
  onStatus?: (status: JobStatus) => Promise<void>,
): Promise<JobStatus> {
  const { jobs, local } = backend;
  const pacer = new Pacer(local ? 200 : 1000);
  void Promise.allSettled([local?.runOf(id)?.finished]).then(() => pacer.hurry());
  for (;;) {
    const run = local?.runOf(id);
    const wasUnattended = local?.isUnattended(id);
    const status = await jobs.status(id);
    await onStatus?.(run?.uncommitted.addTo(status) ?? status);
    if (wasUnattended || (status.settled && !run)) return status;
    await pacer.rest();
  }
}

/** Shows the job's progress until it stops, then how it stands. The exit code says whether it succeeded. */
export async function followJob(backend: Backend, id: string, { json }: BackendOptions): Promise<void> {
  const display = new ProgressDisplay();
  const status = await waitForJob(backend, id, (latest) => display.show(latest)).finally(() =>
    terminal.endLive(),
  );
  if (status.request.settings?.dryRun) await showDryRun(backend, status);
  process.exitCode = status.status === "succeeded" ? 0 : 1;
  if (json) terminal.printJson(status);
  if (status.status !== "succeeded") terminal.note(`\n${briefReport(status, backend)}`);
  else if (!json) terminal.print(briefReport(status, backend));
}

export interface DetachOptions {
  readonly detach?: boolean;
}

export function addDetach(command: Command): Command {
  return command.option("--detach", "with --api: return at once, without watching").hook("preAction", () => {
    const { detach, api } = command.opts<BackendOptions & DetachOptions>();
    if (detach && api === undefined) {
      throw new RequestError(
        "invalid",
        "--detach needs --api: a local job runs only as long as its command does.",
      );
    }
  });
}

/** For the commands that set a job going. Ctrl-C pauses a local job, and leaves a deployed one running. */
export async function attendJob(
  backend: Backend,
  status: JobStatus,
  options: BackendOptions & DetachOptions,
): Promise<void> {
  const { id } = status;
  const watchAgain = `Job ${id} is running in the deployment. To watch it: ${backend.commandLine("status", id, "--wait")}`;
  if (options.detach) return options.json ? terminal.printJson(status) : terminal.print(watchAgain);

  if (backend.local) {
    onInterrupt(
      () => pauseAll(backend, [id]),
      () => nextSteps({ ...status, status: "paused", notice: undefined }, backend),
    );
  } else {
    process.once("SIGINT", () => {
      terminal.endLive();
      terminal.note(watchAgain);
      process.exit(1);
    });
  }
  if (!status.settled) terminal.note(`Running job ${id}`);
  return followJob(backend, id, options);
}

/** Reports a cancel or a clean. A deployment runs the closing stages by itself; here they need this process. */
export async function awaitClosing(
  backend: Backend,
  accepted: JobStatus,
  { json }: BackendOptions,
  confirmation: string,
): Promise<void> {
  const status = backend.local ? await waitForJob(backend, accepted.id) : accepted;
  if (backend.local && !status.settled) process.exitCode = 1;
  if (json) return terminal.printJson(status);
  const rest = status.notice ?? (status.settled ? "" : "The deployment is deleting its temporary objects.");
  terminal.print(`${confirmation} ${rest}`.trim());
}

export async function pauseAll({ jobs }: Backend, ids: readonly string[]): Promise<void> {
  terminal.note("Pausing once the running slices have committed. Press Ctrl-C again to leave at once.");
  for (const id of ids) {
    await jobs.pause(id).catch((error) => {
      // A job that has ended can't be paused, and has only its closing stages left.
      if (!(error instanceof RequestError))
        terminal.note(`Job ${id} couldn't be paused: ${messageOf(error)}`);
    });
  }
}

async function showDryRun({ jobs }: Backend, { id, request }: JobStatus): Promise<void> {
  const sample: string[] = [];
  await readLogs(jobs, id, { filter: " dry-run " }, ({ event, message }) => {
    if (event === "dry-run" && sample.length < 20) sample.push(message);
  });
  const heldBack = request.output || sample.length > 0 ? " Nothing was sent to the output." : "";
  terminal.note(
    `This was a dry run.${heldBack} The job's own code did run, so its calls to other services were made, ` +
      "except those that it skips under context.dryRun.",
  );
  if (sample.length > 0)
    terminal.note(`A sample of what would have been sent:\n${indent(sample.join("\n"))}`);
}
