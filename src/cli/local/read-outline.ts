import { execFile } from "node:child_process";
import { mkdir, readFile } from "node:fs/promises";
import { join } from "node:path";
import { promisify } from "node:util";
import { RequestError } from "../../core/errors.js";
import { shorten } from "../../core/shorten.js";
import { distFolder } from "../../job-files/package-folder.js";
import type { JobOutline } from "../../service/job-service.js";

/** Less than a client waits for a reply. */
const PATIENCE_SECONDS = 30;
const OUTPUT_SHOWN = 2000;

export type OutlineReply = { readonly outline: JobOutline } | { readonly error: string };

/**
 * Loads a job file in a process of its own, with `folder` as scratch space. The form asks for an outline at each click
 * on a job. Loaded here, each copy of its code would stay in memory, and one that exits would end the server.
 */
export async function readOutline(file: string, folder: string): Promise<JobOutline> {
  await mkdir(folder, { recursive: true });
  const replyFile = join(folder, "outline.json");
  const {
    killed,
    stdout = "",
    stderr = "",
  } = await promisify(execFile)(
    process.execPath,
    [join(distFolder, "outline-process.js"), file, folder, replyFile],
    { timeout: PATIENCE_SECONDS * 1000, killSignal: "SIGKILL", maxBuffer: Number.POSITIVE_INFINITY },
  ).catch((error) => error);
  const problem = killed
    ? `was still loading after ${PATIENCE_SECONDS} seconds`
    : "ended the process while it was loading";
  const reply: OutlineReply = await readFile(replyFile, "utf8").then(JSON.parse, () => ({
    error: `${file} ${problem}.\n${shorten(stderr + stdout, OUTPUT_SHOWN)}`.trim(),
  }));
  if ("error" in reply) throw new RequestError("invalid", reply.error, "job");
  return reply.outline;
}
