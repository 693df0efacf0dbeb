import { Command, Option } from "commander";
import { absolutePath } from "../backends/local/absolute-path.js";
import { StateFolder } from "../backends/local/state-folder.js";
import { RequestError } from "../core/errors.js";
import type { JobService } from "../service/job-service.js";
import { terminal } from "./display/terminal.js";
import { shellWord } from "./display/text.js";
import type { LocalJobs } from "./local/local-jobs.js";
import { pool } from "./local/pool.js";

const DEFAULT_STATE_DIR = ".shardline";

export interface BackendOptions {
  readonly api?: string;
  readonly stateDir: string;
  readonly json?: boolean;
}

/** Where a command's jobs are: in a state folder or in a deployment. */
export interface Backend {
  readonly jobs: JobService;
  /** The same object as `jobs`, unless they are in a deployment. */
  readonly local?: LocalJobs;
  /** What to type to run another command on the same jobs. */
  commandLine(...words: string[]): string;
}

/** A command with the options that `withBackend` reads. */
export function backendCommand(name: string): Command {
  return new Command(name)
    .addOption(new Option("--api <url>", "use this deployment instead of this machine").conflicts("stateDir"))
    .option("--state-dir <folder>", "where this machine keeps its jobs", DEFAULT_STATE_DIR)
    .option("--json", "print one JSON document on stdout");
}

export function hasJobs({ api, stateDir }: BackendOptions): boolean {
  return api !== undefined || new StateFolder(absolutePath(stateDir)).exists();
}

/** Unless `create` is set, a state folder that doesn't exist is an error, and isn't made. */
export async function withBackend(
  options: BackendOptions & { readonly create?: boolean },
  action: (backend: Backend) => Promise<void>,
): Promise<void> {
  const commandLine = (...words: string[]): string => spell([...words, ...whereFlags(options)]);
  if (options.api !== undefined) {
    const { ShardlineClient } = await import("../api/client.js");
    return action({ jobs: new ShardlineClient({ url: options.api }), commandLine });
  }

  const folder = new StateFolder(absolutePath(options.stateDir));
  if (!options.create && !folder.exists()) {
    const advice = "Run this where the job was started, or give --state-dir or --api.";
    throw new RequestError("not-found", `There are no jobs in ${folder.path}. ${advice}`);
  }
  folder.create();
  const { LocalJobs } = await import("./local/local-jobs.js");
  const local = new LocalJobs(folder, pool, (message) => terminal.note(message));
  try {
    await action({ jobs: local, local, commandLine });
  } finally {
    await pool.close();
    local.leave();
  }
}

function whereFlags({ api, stateDir }: BackendOptions): string[] {
  if (api !== undefined) return ["--api", api];
  return stateDir === DEFAULT_STATE_DIR ? [] : ["--state-dir", stateDir];
}

function spell(words: string[]): string {
  // Started by npm, the command is most likely not on the user's own PATH.
  const program = process.env.npm_execpath ? ["npx", "shardline"] : ["shardline"];
  return [...program, ...words].map(shellWord).join(" ");
}
