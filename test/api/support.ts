import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { request as httpRequest, type IncomingMessage, type Server } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { text as readText } from "node:stream/consumers";
import { createAdaptorServer } from "@hono/node-server";
import { onTestFinished } from "vitest";
import { z } from "zod";
import { serve } from "../../src/api/serve.js";
import { machineObjects } from "../../src/backends/local/machine-objects.js";
import { defineJob, type Job, JobFailureError, MapOnlyMapper, text } from "../../src/index.js";
import { catalogOf, createInProcessRunner, type InProcessOptions } from "../../src/runner/in-process.js";
import type { JobService } from "../../src/service/job-service.js";

/** More than one reply holds, and not UTF-8. */
export const logFileBytes = Buffer.alloc(2 * 2 ** 20 + 1000, Uint8Array.of(0xff, 0, 0xc3, 10, 13, 7, 9));

/** Copies lines, and does what those that start with one of the words below say. */
class Obey extends MapOnlyMapper<string, string> {
  map(line: string) {
    const [word = "", ...rest] = line.split(" ");
    const argument = rest.join(" ");
    if (word === "fail") throw new JobFailureError(argument);
    if (word === "reject") return this.context.reject(line, argument);
    if (word === "stall") this.context.retryAfter(0.2);
    if (word === "log") this.context.log("said", argument);
    if (word === "count") this.context.count(argument);
    if (word === "file") writeFileSync(join(this.context.logDir, argument), logFileBytes);
    this.emit(line);
  }
}

export const obey = defineJob({
  name: "obey",
  params: z.object({ label: z.string().optional(), times: z.number().optional() }),
  input: text(),
  mapper: Obey,
  output: text(),
});

/** The real runner in memory, until the test ends. */
export function runnerOf(jobs: readonly Job[] = [obey], options: Partial<InProcessOptions> = {}) {
  const runner = createInProcessRunner({
    // Following each slice's promises is slow in a job of 10,000 shards.
    sliceProcess: undefined,
    catalog: catalogOf(jobs),
    ...options,
  });
  onTestFinished(() => runner.close());
  let inputs = 0;

  /** Stores each list of lines as a file, and gives a request to run the first job on them. */
  async function requestFor(...files: string[][]) {
    const folder = `memory://data/${inputs++}`;
    for (const [index, lines] of files.entries()) {
      const name = `${folder}/in/${String(index).padStart(5, "0")}.txt`;
      await runner.host.ports.objects.write(name, Buffer.from(`${lines.join("\n")}\n`));
    }
    return { job: jobs[0]!.name, input: `${folder}/in/`, output: `${folder}/out/` };
  }

  async function run(lines: string[], rest = {}) {
    return runner.wait((await runner.jobs.start({ ...(await requestFor(lines)), ...rest })).id);
  }
  return { ...runner, requestFor, run };
}

export async function served(jobs: JobService, port = 0, objects = machineObjects({})) {
  const server = await serve({ jobs, objects, port });
  onTestFinished(() => server.close());
  return { ...server, token: new URL(server.dashboardUrl).searchParams.get("token")! };
}

/** Some other program's server, which keeps the requests that it gets. */
export async function listening(answer: (request: Request) => Response | Promise<Response>) {
  const requests: Request[] = [];
  const fetch = (request: Request) => {
    requests.push(request);
    return answer(request);
  };
  const server = createAdaptorServer({ fetch, overrideGlobalObjects: false }) as Server;
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  const { port } = server.address() as AddressInfo;
  return { url: `http://127.0.0.1:${port}`, port, requests };
}

/** Unlike fetch, this sends any header and any path as given. */
export async function send(url: string, path: string, headers = {}, body?: object) {
  const method = body ? "POST" : "GET";
  const request = httpRequest(url, {
    path,
    method,
    headers: { "content-type": "application/json", ...headers },
  });
  const [response] = (await once(request.end(JSON.stringify(body)), "response")) as [IncomingMessage];
  return { status: response.statusCode, headers: response.headers, body: await readText(response) };
}
