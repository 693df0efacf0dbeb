import type { Problem } from "../../api/errors.js";
import { START_KEY_HEADER } from "../../api/route-list.js";
import type { Mistake } from "../../core/errors.js";
import type { OutputView } from "../../service/inspect/job-output.js";
import type {
  JobChange,
  JobFilter,
  JobOutline,
  JobStatus,
  JobSummary,
  LogPage,
  Page,
  PageRequest,
  RejectedRecord,
  ShardStatus,
  StartedJob,
  StartRequest,
} from "../../service/job-service.js";
import { pageKeyHeader } from "./page-key.js";

/** A request that was refused, failed or got no answer. */
export class CallError extends Error {
  readonly kind: Problem["kind"] | undefined;
  readonly field: string | undefined;
  readonly mistakes: readonly Mistake[];

  constructor({ kind, message, field, others = [] }: Partial<Problem> & Mistake) {
    super(message);
    this.kind = kind;
    this.field = field;
    this.mistakes = [{ field, message }, ...others];
  }

  /** Whether it is certain that the request changed nothing. */
  get isRefusal(): boolean {
    return this.kind === "invalid" || this.kind === "conflict" || this.kind === "unauthorized";
  }
}

function noAnswer(): never {
  throw new CallError({ message: "The server doesn't answer. Check that shardline serve is still running." });
}

type Query = Record<string, string | number | undefined>;

async function send(
  method: string,
  path: string,
  query: Query = {},
  body?: object,
  headers: Record<string, string> = {},
): Promise<Response> {
  const url = new URL(path, location.origin);
  for (const [name, value] of Object.entries(query)) {
    if (value !== undefined) url.searchParams.set(name, String(value));
  }
  const response = await fetch(url, {
    method,
    headers: { ...headers, ...pageKeyHeader(), ...(body && { "content-type": "application/json" }) },
    body: body && JSON.stringify(body),
    signal: AbortSignal.timeout(60_000),
  }).catch(noAnswer);
  if (response.ok) return response;
  const { error }: { error: Problem } = await response.json().catch(noAnswer);
  throw new CallError(error);
}

async function call<Reply>(...request: Parameters<typeof send>): Promise<Reply> {
  return (await send(...request)).json().catch(noAnswer);
}

const jobPath = (id: string): string => `/jobs/${encodeURIComponent(id)}`;

export const api = {
  catalog: (): Promise<{ items: string[] }> => call("GET", "/catalog"),
  outline: (job: string): Promise<JobOutline> => call("GET", "/catalog/outline", { job }),
  start: (request: StartRequest, key: string): Promise<StartedJob> =>
    call("POST", "/jobs", {}, request, { [START_KEY_HEADER]: key }),
  list: (query: PageRequest & JobFilter): Promise<Page<JobSummary>> => call("GET", "/jobs", { ...query }),
  output: (id: string): Promise<{ items: OutputView[] }> => call("GET", `${jobPath(id)}/output`),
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
