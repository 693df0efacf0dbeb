import { mkdir, writeFile } from "node:fs/promises";
import { dirname, join, sep } from "node:path";
import type { Command } from "commander";
import { absolutePath } from "../../backends/local/absolute-path.js";
import { ShardlineError } from "../../core/errors.js";
import type { JobService, LogEntry } from "../../service/job-service.js";
import { type BackendOptions, backendCommand, withBackend } from "../backend.js";
import { byteSize } from "../display/quantities.js";
import { terminal } from "../display/terminal.js";
import { oneLine } from "../display/text.js";
import { waitForJob } from "../follow-job.js";
import { readLogs } from "../read-logs.js";

interface LogsOptions extends BackendOptions {
  readonly follow?: boolean;
  readonly event?: string;
  readonly filter?: string;
  readonly files?: string;
}

type LogFile = NonNullable<LogEntry["file"]>;

export const logsCommand: Command = backendCommand("logs")
  .description("print a job's log, oldest first")
  .argument("<id>")
  .option("-f, --follow", "go on until the job stops; with --json, one entry a line")
  .option("--event <name>", "only the entries of this event, such as retry or rejected")
  .option(
    "--filter <text>",
    "only the entries with this text in their stage/shard, event, message or file path",
  )
  .option("--files <folder>", "also fetch what the job wrote to context.logDir, into this folder")
  .action((id: string, options: LogsOptions) =>
    withBackend(options, async (backend) => {
      const items: LogEntry[] = [];
      let cursor: string | undefined;
      const visit = async (entry: LogEntry): Promise<void> => {
        if (entry.file && options.files) await fetchFile(backend.jobs, id, entry.file, options.files);
        if (options.event !== undefined && entry.event !== options.event) return;
        if (!options.json) terminal.print(describe(entry));
        else if (options.follow) terminal.printJson(entry);
        else items.push(entry);
      };
      const catchUp = async (): Promise<void> => {
        cursor = await readLogs(backend.jobs, id, { cursor, filter: options.filter }, visit);
      };
      await (options.follow ? waitForJob(backend, id, catchUp) : catchUp());
      if (options.json && !options.follow) terminal.printJson({ items });
    }),
  );

function describe({ at, stage, shard, event, message, file }: LogEntry): string {
  const text = file ? `${oneLine(file.path)} (${byteSize(file.size)})` : message.replaceAll("\n", "\n    ");
  return `${at}  ${stage}/${shard}  ${oneLine(event)}  ${text}`;
}

async function fetchFile(
  jobs: JobService,
  id: string,
  { path, size }: LogFile,
  folder: string,
): Promise<void> {
  const target = join(absolutePath(folder), path);
  if (!target.startsWith(join(absolutePath(folder), sep))) {
    throw new ShardlineError(`The log file ${path} would land outside ${folder}.`);
  }
  async function* pieces(): AsyncGenerator<Uint8Array> {
    for (let start = 0; start < size; ) {
      const piece = await jobs.logFile(id, path, start);
      if (piece.length === 0)
        throw new ShardlineError(`The log file ${path} ends after ${start} of ${size} bytes.`);
      start += piece.length;
      yield piece;
    }
  }
  await mkdir(dirname(target), { recursive: true });
  await writeFile(target, pieces());
}
