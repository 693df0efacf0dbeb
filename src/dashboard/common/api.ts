import type { Problem } from "../../api/errors.js";
import type {
  JobChange,
  JobStatus,
  JobSummary,
  LogPage,
  Page,
  RejectedRecord,
  ShardStatus,
  StartRequest,
} from "../../service/job-service.js";
import { pageKeyHeader } from "./page-key.js";

/** A request that was refused, failed or got no answer. */
export class CallError extends Error {
  constructor(
    message: string,
    readonly field?: string,
  ) {
    super(message);
  }
}

type Query = Record<string, string | number | undefined>;

async function send(method: string, path: string, query: Query = {}, body?: object): Promise<Response> {
  const url = new URL(path, location.origin);
  for (const [name, value] of Object.entries(query)) {
    if (value !== undefined) url.searchParams.set(name, String(value));
  }
  const response = await fetch(url, {
    method,
    headers: { ...pageKeyHeader(), ...(body && { "content-type": "application/json" }) },
    body: body && JSON.stringify(body),
    signal: AbortSignal.timeout(60_000),
  }).catch(() => {
    throw new CallError("The server doesn't answer. Check that shardline serve is still running.");
  });
  if (response.ok) return response;
  const { error }: { error: Problem } = await response.json();
  throw new CallError(error.message, error.field);
}

async function call<Reply>(...request: Parameters<typeof send>): Promise<Reply> {
  return (await send(...request)).json();
}

const jobPath = (id: string): string => `/jobs/${encodeURIComponent(id)}`;

export const api = {
  start: (request: StartRequest): Promise<JobStatus> => call("POST", "/jobs", {}, request),
  list: (cursor?: string): Promise<Page<JobSummary>> => call("GET", "/jobs", { cursor, limit: 50 }),
  status: (id: string): Promise<JobStatus> => call("GET", jobPath(id)),
  shards: (id: string, stage: number, cursor?: string): Promise<Page<ShardStatus>> =>
    call("GET", `${jobPath(id)}/shards`, { stage, cursor, limit: 1000 }),
  logs: (id: string, cursor?: string, filter?: string): Promise<LogPage> =>
    call("GET", `${jobPath(id)}/logs`, { cursor, filter, limit: 1000 }),
  rejects: (id: string, cursor?: string): Promise<Page<RejectedRecord>> =>
    call("GET", `${jobPath(id)}/rejects`, { cursor, limit: 100 }),
  logFile: async (id: string, path: string, start: number): Promise<ArrayBuffer> =>
    (await send("GET", `${jobPath(id)}/log-file`, { path, start })).arrayBuffer(),
  act: (id: string, action: "pause" | "resume" | "cancel" | "clean", body?: object): Promise<JobStatus> =>
    call("POST", `${jobPath(id)}/${action}`, {}, body),
  changeSettings: (id: string, change: JobChange): Promise<JobStatus> =>
    call("PATCH", `${jobPath(id)}/settings`, {}, change),
};
