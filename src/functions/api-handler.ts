import { type APIGatewayProxyResult, handle, type LambdaEvent } from "@hono/aws-lambda";
import { createApi } from "../api/routes.js";
import { JobFailureError, RequestError } from "../core/errors.js";
import { Scheduler } from "../engine/scheduler.js";
import type { JobCatalog } from "../plan/catalog.js";
import { createRunner } from "../runner/runner.js";
import type { Host } from "../service/host.js";
import { VERIFY_JOB } from "../service/verification.js";
import type { Deployment, TaskStart, Tick } from "./deployment.js";
import { createHost } from "./host.js";
import type { TaskStarter } from "./start-task.js";
import { requestFor } from "./ticks.js";
import { withSecrets } from "./with-secrets.js";

export type ApiHandler = (
  event: LambdaEvent | Tick | TaskStart,
) => Promise<APIGatewayProxyResult | undefined>;

/** Serves requests from API Gateway, ticks from the runner's schedules, and its Step Functions tasks. */
export function createApiHandler(deployment: Deployment): ApiHandler {
  const host = createHost(deployment);
  const catalog = withSecrets(host.catalog, deployment);
  const load: JobCatalog["load"] = (name) =>
    catalog.load(name).catch((error) => {
      // A secret that can't be read. As it is, the caller would see only an internal error.
      throw error instanceof JobFailureError ? new RequestError("invalid", error.message, "job") : error;
    });
  const unchecked: Host = { ...host, catalog: { ...host.catalog, load }, keepsSecrets: true };
  const preflight: Host["preflight"] = async (_, request) => {
    // The built-in job is there to show what becomes of a job in this account, a missing grant included.
    if (request.job === VERIFY_JOB) return;
    await (await import("./remote-preflight.js")).preflightIn(deployment.checker!, request);
  };
  const serve = handle(createApi(createRunner({ ...unchecked, preflight }).jobs));
  // Nobody is there to mend a tick or a task. Its job fails, which raises the alarm, and can be resumed.
  const { jobs } = createRunner(unchecked);
  let tasks: TaskStarter | undefined;

  return async (event) => {
    if ("taskToken" in event) {
      tasks ??= new (await import("./start-task.js")).TaskStarter(
        jobs,
        new Scheduler(host.ports, host.policy),
      );
      await tasks.start(event);
      return undefined;
    }
    if (!("scheduledTime" in event)) return serve(event);
    await jobs.start(requestFor(event)).catch((error) => {
      // A conflict on the id means that this tick has already started its job, and the schedule's request was changed
      // before the tick was delivered again.
      const isRepeat = error instanceof RequestError && error.kind === "conflict" && error.field === "id";
      if (!isRepeat) throw error;
    });
    return undefined;
  };
}
