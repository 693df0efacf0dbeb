import { type Command, InvalidArgumentError, Option } from "commander";
import * as z from "zod";
import type { JobFilter, JobService, JobSummary } from "../../service/job-service.js";
import { jobStates } from "../../service/job-states.js";
import { labelsOf, stateOf } from "../../service/status/labels.js";
import { type BackendOptions, backendCommand, hasJobs, withBackend } from "../backend.js";
import { percent } from "../display/quantities.js";
import { terminal } from "../display/terminal.js";
import { table } from "../display/text.js";
import { numberParser } from "../setting-options.js";

type ListOptions = BackendOptions & JobFilter & { readonly limit: number };

const UNIT_MS: Readonly<Record<string, number>> = { m: 60_000, h: 3_600_000, d: 86_400_000 };

export const listCommand: Command = backendCommand("list")
  .description("list jobs, newest first")
  .addOption(new Option("--status <status>", "only those with this status").choices(jobStates))
  .option("--name <text>", "only those whose name or id holds this, in any letter case")
  .option(
    "--since <time>",
    "only those started since: 30m, 12h or 7d ago, or a date or time (UTC unless it says)",
    parseTime,
  )
  .option("--before <time>", "only those started before", parseTime)
  .option("--limit <n>", "how many to list", numberParser(z.int().positive()), 50)
  .action(async (options: ListOptions) => {
    if (!hasJobs(options)) return show([], options);
    await withBackend(options, async ({ jobs }) => show(await newest(jobs, options), options));
  });

/** A time with no zone is in UTC, as those that the list shows are. */
function parseTime(text: string): string {
  const [, count, unit] = /^(\d{1,5})([mhd])$/.exec(text) ?? [];
  if (unit) return new Date(Date.now() - Number(count) * UNIT_MS[unit]!).toISOString();
  const [, date, clock = "00:00", zone = "Z"] =
    /^([\d-]{10})(?:[T ]([\d:.]+)(Z|[+-]\d\d:\d\d)?)?$/.exec(text) ?? [];
  const time = z.iso.date().safeParse(date).success && new Date(`${date}T${clock}${zone}`).toJSON();
  if (time) return time;
  throw new InvalidArgumentError(
    "Give an age such as 30m, 12h or 7d, or a time such as 2031-02-01 or 2031-02-01T09:00.",
  );
}

async function newest(
  jobs: JobService,
  { limit, status, name, since, before }: ListOptions,
): Promise<JobSummary[]> {
  const items: JobSummary[] = [];
  let cursor: string | undefined;
  do {
    const page = await jobs.list({
      status,
      name,
      since,
      before,
      cursor,
      limit: Math.min(1000, limit - items.length),
    });
    items.push(...page.items);
    cursor = page.next;
  } while (cursor !== undefined && items.length < limit);
  return items;
}

function show(items: JobSummary[], { json, status, name, since, before }: ListOptions): void {
  const rows = items.map((job) => [
    job.id,
    job.name,
    [stateOf(job), ...labelsOf(job)].join(", "),
    job.stage ?? "",
    percent(job.progress),
    job.createdAt.replace(/\.\d+/, ""),
  ]);
  if (json) terminal.printJson({ items });
  else if (items.length === 0)
    terminal.print(status || name || since || before ? "No jobs match." : "There are no jobs.");
  else terminal.print(table([["Id", "Name", "Status", "Stage", "Progress", "Started"], ...rows], [4]));
}
