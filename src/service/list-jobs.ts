import pMap from "p-map";
import { RequestError } from "../core/errors.js";
import { ALL_JOBS, type IndexItem, type JobItem, timeKey } from "../engine/items.js";
import type { Ledger } from "../engine/ledger.js";
import type { JobFilter, JobSummary, Page, PageRequest } from "./job-service.js";
import { stateOf } from "./status/labels.js";
import { invalidCursor } from "./status/read-logs.js";

/** The most jobs that one request looks at to find those that match, unless its `limit` is more. */
const SEARCHED_JOBS = 500;
const READS_AT_ONCE = 16;

/**
 * A page of the jobs that match, newest first. The cursor is the last index entry looked at, so a job that starts or
 * changes between two pages moves no other.
 */
export async function listJobs(
  ledger: Ledger,
  summarize: (job: JobItem) => Promise<JobSummary>,
  { cursor, limit, status, name = "", since, before }: JobFilter & PageRequest & { readonly limit: number },
): Promise<Page<JobSummary>> {
  if (cursor !== undefined && !/^\d{14}#[\w.-]{1,100}$/.test(cursor)) invalidCursor();
  // An entry's key goes on past its "#", so one at the very time of `before` sorts after this.
  const from = since === undefined ? "!" : keyAt(since, "since");
  const to = before === undefined ? "~" : keyAt(before, "before");
  const after = cursor !== undefined && cursor < to ? cursor : undefined;
  if (from >= (after ?? to)) return { items: [] };

  const text = name.toLowerCase();
  const matchOf = async ({ id, at }: IndexItem): Promise<JobSummary | undefined> => {
    const job = await ledger.job(id);
    // An entry is written first, so it can be left by a start that crashed or lost a race.
    if (job?.createdAt !== at || ![job.name, id].some((word) => word.toLowerCase().includes(text))) return;
    // A summary may read a stage's shards, so it is made only for a job whose own item doesn't rule it out.
    if (status && job.status !== (status === "stalled" ? "running" : status)) return;
    const summary = await summarize(job);
    return !status || stateOf(summary) === status ? summary : undefined;
  };

  const searched = status || text ? Math.max(limit, SEARCHED_JOBS) : limit;
  const query = { pk: ALL_JOBS, descending: true, from, to, after, limit: searched };
  const { items: entries, next } = await ledger.query<IndexItem>(query);
  const items: JobSummary[] = [];
  for (let start = 0; start < entries.length; start += limit + READS_AT_ONCE) {
    const batch = entries.slice(start, start + limit + READS_AT_ONCE);
    for (const [index, match] of (await pMap(batch, matchOf, { concurrency: READS_AT_ONCE })).entries()) {
      if (!match) continue;
      if (items.length === limit) return { items, next: entries[start + index - 1]!.sk };
      items.push(match);
    }
  }
  return { items, next };
}

function keyAt(time: string, field: string): string {
  const at = Date.parse(time);
  if (!Number.isNaN(at)) return timeKey(Math.max(at, 0), "");
  throw new RequestError("invalid", `${field}: it must be a time, such as 2031-02-01T09:00:00Z.`, field);
}
