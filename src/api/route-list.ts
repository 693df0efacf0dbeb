export interface ApiRoute {
  readonly method: "GET" | "POST" | "PATCH";
  /** With `{id}` for the job's id, as API Gateway and OpenAPI both write it. */
  readonly path: string;
  /** Whether `grantRead` allows it. */
  readonly readOnly: boolean;
}

/** Every route, by the operation that it serves. The CDK construct loads this file, so it imports nothing. */
export const apiRoutes = {
  catalog: { method: "GET", path: "/catalog", readOnly: false },
  outline: { method: "GET", path: "/catalog/outline", readOnly: false },
  start: { method: "POST", path: "/jobs", readOnly: false },
  list: { method: "GET", path: "/jobs", readOnly: true },
  status: { method: "GET", path: "/jobs/{id}", readOnly: true },
  shards: { method: "GET", path: "/jobs/{id}/shards", readOnly: true },
  logs: { method: "GET", path: "/jobs/{id}/logs", readOnly: true },
  logFile: { method: "GET", path: "/jobs/{id}/log-file", readOnly: true },
  rejects: { method: "GET", path: "/jobs/{id}/rejects", readOnly: true },
  pause: { method: "POST", path: "/jobs/{id}/pause", readOnly: false },
  resume: { method: "POST", path: "/jobs/{id}/resume", readOnly: false },
  cancel: { method: "POST", path: "/jobs/{id}/cancel", readOnly: false },
  clean: { method: "POST", path: "/jobs/{id}/clean", readOnly: false },
  changeSettings: { method: "PATCH", path: "/jobs/{id}/settings", readOnly: false },
  openApi: { method: "GET", path: "/openapi.json", readOnly: true },
} as const satisfies Record<string, ApiRoute>;

/** Holds the `key` of a start. */
export const START_KEY_HEADER = "idempotency-key";

export type Operation = keyof typeof apiRoutes;
