import { once } from "node:events";
import { rm } from "node:fs/promises";
import { createServer } from "node:http";
import { createRequire } from "node:module";
import type { AddressInfo } from "node:net";
import { dirname, join } from "node:path";
import { getRequestListener } from "@hono/node-server";
import { serveStatic } from "@hono/node-server/serve-static";
import { Hono } from "hono";
import { secureHeaders } from "hono/secure-headers";
import { RequestError } from "../core/errors.js";
import type { ObjectStore } from "../core/object-store.js";
import { viewOutputs } from "../service/inspect/job-output.js";
import type { JobService } from "../service/job-service.js";
import { OwnerAccess, refuseOtherSites } from "./access.js";
import { createApi } from "./routes.js";
import { writeTokenFile } from "./token.js";

export interface ServeOptions {
  readonly jobs: JobService;
  /** What jobs' outputs are read through. It has this user's own rights, whatever those of the runner are. */
  readonly objects: ObjectStore;
  /** 0 takes any free port. */
  readonly port: number;
}

export interface LocalServer {
  /** Holds no secret. */
  readonly url: string;
  /** Holds the token: whoever opens it is let in. */
  readonly dashboardUrl: string;
  /** Where this user's clients find the token, until the server closes. */
  readonly tokenFile: string;
  /** Stops listening and drops open connections. */
  close(): Promise<void>;
}

/** Serves the API and the dashboard to this user, on this machine alone. */
export async function serve({ jobs, objects, port }: ServeOptions): Promise<LocalServer> {
  const packageRoot = dirname(createRequire(import.meta.url).resolve("shardline/package.json"));
  const api = createApi(jobs);
  // Not among the routes that are deployed: there it would read with a role's rights, for anyone who may see a status.
  api.get("/jobs/:id/output", async (c) =>
    c.json({ items: await viewOutputs(objects, await jobs.status(c.req.param("id")), c.req.raw.signal) }),
  );
  const access = new OwnerAccess();
  const app = new Hono()
    .use(securityHeaders, refuseOtherSites, access.greet)
    // The page's own files are the same for everyone, and hold nothing of any job.
    .get("/:file{[a-z]+\\.(?:js|css|svg)}?", serveStatic({ root: join(packageRoot, "dist", "dashboard") }))
    .all("*", access.requireOwner, ({ req }) => api.fetch(req.raw));

  // Local jobs may run in this process, and they must find Node's own Request and Response.
  const server = createServer(getRequestListener(app.fetch, { overrideGlobalObjects: false }));
  await once(server.listen(port, "127.0.0.1"), "listening").catch((error: NodeJS.ErrnoException) => {
    if (error.code !== "EADDRINUSE") throw error;
    throw new RequestError("conflict", `Port ${port} is in use. Choose another.`, "port");
  });
  const stop = async (): Promise<void> => {
    const closed = once(server.close(), "close");
    server.closeAllConnections();
    await closed;
  };
  const address = server.address() as AddressInfo;
  const tokenFile = await writeTokenFile(address.port, access.token).catch(async (error) => {
    await stop();
    throw error;
  });
  const url = `http://127.0.0.1:${address.port}`;
  return {
    url,
    dashboardUrl: `${url}/?token=${access.token}`,
    tokenFile,
    // The file goes first: once the port is free, the file may be the next server's.
    close: (): Promise<void> => rm(tokenFile, { force: true }).finally(stop),
  };
}

const securityHeaders = secureHeaders({
  strictTransportSecurity: false,
  xFrameOptions: "DENY",
  contentSecurityPolicy: {
    defaultSrc: ["'none'"],
    scriptSrc: ["'self'"],
    styleSrc: ["'self'"],
    imgSrc: ["'self'"],
    connectSrc: ["'self'"],
    baseUri: ["'none'"],
    formAction: ["'none'"],
    frameAncestors: ["'none'"],
    requireTrustedTypesFor: ["'script'"],
  },
});
