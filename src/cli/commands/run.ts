import type { Command } from "commander";
import { type BackendOptions, backendCommand, withBackend } from "../backend.js";
import { terminal } from "../display/terminal.js";
import { addDetach, attendJob, type DetachOptions } from "../follow-job.js";
import { addInspect } from "../local/inspect.js";
import { addRequestOptions, type RequestOptions, requestOf } from "../request-options.js";

interface RunOptions extends BackendOptions, RequestOptions, DetachOptions {
  readonly id?: string;
}

export const runCommand: Command = addRequestOptions(
  addInspect(addDetach(backendCommand("run")))
    .description("run a job, and show its progress until it ends")
    .argument("<job>", "a job file, or with --api a deployed job's name")
    .option("--id <id>", "names the job; running it again with the same id goes on with it or reports it"),
).action((job: string, options: RunOptions) => {
  const request = { ...requestOf(job, options), id: options.id };
  return withBackend({ ...options, create: true }, async (backend) => {
    const { jobs, local } = backend;
    // In a deployment, a job that has stopped is left for a person to resume: a repeated call may be a retry.
    const { repeated, ...status } = await (local
      ? local.start(request, { goOn: true })
      : jobs.start(request));
    if (repeated && status.endedAt !== undefined) {
      terminal.note(
        `Job ${status.id} had already ended, at ${status.endedAt}, so nothing was run. A new run takes a new --id.`,
      );
    }
    await attendJob(backend, status, options);
  });
});
