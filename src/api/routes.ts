import { OpenAPIHono, type RouteConfig } from "@hono/zod-openapi";
import type { Context, MiddlewareHandler } from "hono";
import { bodyLimit } from "hono/body-limit";
import * as z from "zod";
import { limits } from "../core/limits.js";
import type { JobService } from "../service/job-service.js";
import { problemReply } from "./errors.js";
import { invalidRequest, replyToError } from "./refusals.js";
import { apiRoutes, type Operation, START_KEY_HEADER } from "./route-list.js";
import * as schemas from "./schemas.js";

interface Route<Query, Body, Reply> {
  readonly summary: string;
  readonly query?: z.ZodObject & z.ZodType<Query>;
  readonly headers?: z.ZodObject;
  readonly body?: z.ZodType<Body>;
  readonly reply: z.ZodType<Reply>;
  run(request: { id: string; query: Query; body: Body; key?: string }): Promise<NoInfer<Reply>>;
}

const bytes = z.instanceof(Uint8Array) as z.ZodType<Uint8Array>;

/**
 * The HTTP routes over a job service, which itself keeps each page within Lambda's limit on replies.
 * Who may call them is for the host to decide.
 */
export function createApi(jobs: JobService): OpenAPIHono {
  const app = new OpenAPIHono({
    defaultHook: (result): void => {
      if (!result.success) throw invalidRequest(result.error);
    },
  });
  app.onError(replyToError);
  app.notFound(({ req }) =>
    problemReply({ kind: "not-found", message: `There is no route ${req.method} ${req.path}.` }),
  );
  app.use(bodyLimit({ maxSize: limits.requestBytes, onError: tooLarge }), untypeEmptyBody);

  const add = <Query, Body, Reply>(operation: Operation, route: Route<Query, Body, Reply>): void => {
    app.openapi(describe(operation, route), (async (c: Context): Promise<Response> => {
      const valid = <T>(part: "query" | "json"): T => c.req.valid(part as never);
      const [id, key] = [c.req.param("id")!, c.req.header(START_KEY_HEADER)];
      const reply = await route.run({ id, query: valid("query"), body: valid("json"), key });
      if (!(reply instanceof Uint8Array)) return c.json(reply);
      return new Response(reply, {
        headers: { "content-type": "application/octet-stream", "content-disposition": "attachment" },
      });
    }) as never);
  };
  const reply = schemas.jobStatus;

  add("catalog", {
    summary: "List the jobs that can be started",
    reply: schemas.catalog,
    run: () => jobs.catalog(),
  });
  add("outline", {
    summary: "Get the inputs, outputs, parameters and write modes of a job",
    query: schemas.outlineQuery,
    reply: schemas.jobOutline,
    run: ({ query }) => jobs.outline(query.job),
  });
  add("start", {
    summary: "Start a job",
    headers: schemas.startHeaders,
    body: schemas.startRequest,
    reply: schemas.startedJob,
    run: ({ body, key }) => jobs.start(body, { key }),
  });
  add("list", {
    summary: "List jobs, newest first",
    query: schemas.listQuery,
    reply: schemas.jobPage,
    run: ({ query }) => jobs.list(query),
  });
  add("status", { summary: "Get a job's status", reply, run: ({ id }) => jobs.status(id) });
  add("shards", {
    summary: "List the shards of a stage",
    query: schemas.shardsQuery,
    reply: schemas.shardPage,
    run: ({ id, query }) => jobs.shards(id, query),
  });
  add("logs", {
    summary: "Read a job's log, oldest first",
    query: schemas.logsQuery,
    reply: schemas.logPage,
    run: ({ id, query }) => jobs.logs(id, query),
  });
  add("logFile", {
    summary: "Read up to 2 MiB of a log file",
    query: schemas.logFileQuery,
    reply: bytes,
    run: ({ id, query }) => jobs.logFile(id, query.path, query.start),
  });
  add("rejects", {
    summary: "List each shard's first rejected records",
    query: schemas.pageQuery,
    reply: schemas.rejectPage,
    run: ({ id, query }) => jobs.rejects(id, query),
  });
  add("pause", { summary: "Pause a job", reply, run: ({ id }) => jobs.pause(id) });
  add("resume", {
    summary: "Go on with a paused, failed or stalled job",
    body: schemas.resumeRequest,
    reply,
    run: ({ id, body }) => jobs.resume(id, body),
  });
  add("cancel", { summary: "Cancel a job", reply, run: ({ id }) => jobs.cancel(id) });
  add("clean", {
    summary: "Delete the temporary objects of a job that has ended",
    reply,
    run: ({ id }) => jobs.clean(id),
  });
  add("changeSettings", {
    summary: "Change a job's settings; null puts one back to its default",
    body: schemas.jobChange,
    reply,
    run: ({ id, body }) => jobs.changeSettings(id, body),
  });

  app.openAPIRegistry.registerComponent("securitySchemes", "sigv4", {
    type: "apiKey",
    in: "header",
    name: "Authorization",
    description: "AWS Signature Version 4 for the service `execute-api`.",
    "x-amazon-apigateway-authtype": "awsSigv4",
  });
  app.openAPIRegistry.registerComponent("securitySchemes", "token", {
    type: "http",
    scheme: "bearer",
    description: "For `shardline serve`: the token in the address that it prints.",
  });
  app.doc31(apiRoutes.openApi.path, {
    openapi: "3.1.0",
    info: { title: "Shardline", version: "1" },
    security: [{ sigv4: [] }, { token: [] }],
  });
  return app;
}

/** What the library both validates requests by and writes the OpenAPI document from. */
function describe(operation: Operation, route: Omit<Route<unknown, unknown, unknown>, "run">): RouteConfig {
  const { method, path } = apiRoutes[operation];
  const json = (schema: z.ZodType) => ({ "application/json": { schema } }) as const;
  const body = route.body ?? schemas.noFields;
  return {
    operationId: operation,
    summary: route.summary,
    method: method.toLowerCase() as Lowercase<typeof method>,
    path,
    request: {
      params: path.includes("{id}") ? z.object({ id: z.string() }) : undefined,
      query: route.query ?? schemas.noFields,
      headers: route.headers,
      body: method === "GET" ? undefined : { required: !body.safeParse({}).success, content: json(body) },
    },
    responses: {
      200: {
        description: "Done.",
        content: route.reply === bytes ? { "application/octet-stream": {} } : json(route.reply),
      },
      default: { description: "Refused, or failed.", content: json(schemas.problem) },
    },
  };
}

function tooLarge(): Response {
  const message = `The body is over the limit of ${limits.requestBytes} bytes. Put large values in a file.`;
  return problemReply({ kind: "invalid", message }, 413);
}

/** Many clients call every request JSON, even one with no body to parse. */
const untypeEmptyBody: MiddlewareHandler = async ({ req }, next) => {
  if ((await req.text()) === "") req.raw.headers.delete("content-type");
  await next();
};
