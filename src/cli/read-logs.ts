import type { MaybePromise } from "../core/json.js";
import type { JobService, LogEntry, LogRequest } from "../service/job-service.js";

/** Visits every entry after `cursor`, and returns the cursor that follows them. */
export async function readLogs(
  jobs: JobService,
  id: string,
  { cursor, filter }: Omit<LogRequest, "limit">,
  visit: (entry: LogEntry) => MaybePromise<void>,
): Promise<string> {
  for (let next = cursor; ; ) {
    const page = await jobs.logs(id, { cursor: next, filter, limit: 1000 });
    for (const entry of page.items) await visit(entry);
    if (page.next === undefined) return page.tail;
    next = page.next;
  }
}
