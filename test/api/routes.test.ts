import { Validator } from "@seriousme/openapi-schema-validator";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { apiRoutes } from "../../src/api/route-list.js";
import { createApi } from "../../src/api/routes.js";
import * as schemas from "../../src/api/schemas.js";
import { ThrottledError } from "../../src/core/errors.js";
import { limits } from "../../src/core/limits.js";
import { defineJob, MapOnlyMapper, text } from "../../src/index.js";
import { logFileBytes, runnerOf } from "./support.js";

function setUp(...options: Parameters<typeof runnerOf>) {
  const runner = runnerOf(...options);
  const app = createApi(runner.jobs);
  async function call(method: string, path: string, body?: unknown) {
    const response = await app.request(path, {
      method,
      headers: { "content-type": "application/json" },
      body: typeof body === "string" ? body : JSON.stringify(body),
    });
    return { status: response.status, body: await response.json() };
  }
  async function pagesOf(path: string) {
    const pages = [(await call("GET", path)).body];
    while (pages.at(-1).next) {
      pages.push((await call("GET", `${path}&cursor=${encodeURIComponent(pages.at(-1).next)}`)).body);
    }
    return pages;
  }
  return { ...runner, app, call, pagesOf };
}

describe("replies", () => {
  it("fit their published schemas, for a job that succeeded and one that failed", async () => {
    const { call, run } = setUp();
    const good = await run(["log hello", "count seen", "file a.bin", "reject no"], {
      settings: { maxBadRecords: 1 },
    });
    const bad = await run(["fail oops"]);
    expect([good.status, bad.status]).toEqual(["succeeded", "failed"]);
    for (const job of [good, bad]) {
      expect(schemas.jobStatus.parse((await call("GET", `/jobs/${job.id}`)).body)).toEqual(job);
      expect(schemas.shardPage.parse((await call("GET", `/jobs/${job.id}/shards`)).body).items).toHaveLength(
        1,
      );
      expect(schemas.logPage.parse((await call("GET", `/jobs/${job.id}/logs`)).body).items).not.toEqual([]);
    }
    expect(schemas.jobPage.parse((await call("GET", "/jobs")).body).items).toHaveLength(2);
  });

  it("page through every shard once", async () => {
    const { run, pagesOf } = setUp();
    const job = await run([..."abcdefg"], { settings: { shards: 7 } });
    const stage = job.stages.find(({ name }) => name === "map")!.id;
    const pages = await pagesOf(`/jobs/${job.id}/shards?stage=${stage}&limit=3`);
    expect(pages.map(({ items }) => items.map(({ shard }) => shard))).toEqual([[0, 1, 2], [3, 4, 5], [6]]);
  });

  it("stay under Lambda's 6 MB with the longest log lines and the most counters", async () => {
    // A control character takes seven bytes once the body is itself a JSON string.
    const filler = (length: number) => "\u0001".repeat(length);
    class Verbose extends MapOnlyMapper<string, string> {
      map() {
        for (let line = 0; line < 10; line++) this.context.log(filler(100), filler(limits.logMessageLength));
        for (let name = 100; name < 100 + limits.counters; name++) {
          this.context.count(`${name}${"漢".repeat(limits.counterNameLength - 3)}`);
        }
      }
    }
    const { run, pagesOf } = setUp([
      defineJob({ name: "verbose", input: text(), mapper: Verbose, output: text() }),
    ]);
    const job = await run(Array(120).fill("x"), { settings: { shards: 120 } });
    for (const list of ["logs", "shards"]) {
      const pages = await pagesOf(`/jobs/${job.id}/${list}?limit=1000`);
      const sizes = pages.map((page) => Buffer.byteLength(JSON.stringify(JSON.stringify(page))));
      expect(sizes.reduce((sum, size) => sum + size)).toBeGreaterThan(6e6);
      expect(Math.max(...sizes)).toBeLessThan(6e6);
    }
  });

  it("give a log file's exact bytes in parts, as a download", async () => {
    const { app, jobs, run } = setUp();
    const { id } = await run(["file a b+c.html"]);
    const { path } = (await jobs.logs(id)).items.find(({ file }) => file)!.file!;
    const read = (start: number) =>
      app.request(`/jobs/${id}/log-file?path=${encodeURIComponent(path)}&start=${start}`);
    const [first, second] = [await read(0), await read(2 * 2 ** 20)];
    expect(first.headers.get("content-type")).toBe("application/octet-stream");
    const bytes = Buffer.concat([
      Buffer.from(await first.arrayBuffer()),
      Buffer.from(await second.arrayBuffer()),
    ]);
    expect(bytes.equals(logFileBytes)).toBe(true);
  });
});

describe("a start request", () => {
  it("is one job when repeated, and a conflict with another body", async () => {
    const { call, requestFor, wait, jobs } = setUp();
    const request = { ...(await requestFor(["a"])), id: "once" };
    expect((await call("POST", "/jobs", request)).status).toBe(200);
    expect((await call("POST", "/jobs", request)).status).toBe(200);
    expect(await call("POST", "/jobs", { ...request, params: { label: "other" } })).toMatchObject({
      status: 409,
      body: { error: { kind: "conflict", field: "id" } },
    });
    expect((await wait("once")).status).toBe("succeeded");
    expect((await jobs.list()).items).toHaveLength(1);
  });

  it.each([
    [{ ouput: "x" }, "ouput"],
    [{ job: undefined }, "job"],
    [{ job: "nothing" }, "job"],
    [{ id: ".." }, "id"],
    [{ input: 7 }, "input"],
    [{ output: "" }, "output"],
    [{ params: [] }, "params"],
    [{ params: { times: "often" } }, "params.times"],
    [{ params: JSON.parse('{ "__proto__": 1 }') }, "params.__proto__"],
    [{ settings: null }, "settings"],
    [{ settings: { shard: 2 } }, "settings.shard"],
    [{ settings: { shards: 1.5 } }, "settings.shards"],
  ])("with %j is refused by the name %s, and starts nothing", async (change, field) => {
    const { call, requestFor, jobs } = setUp();
    const reply = await call("POST", "/jobs", { ...(await requestFor(["a"])), ...change });
    expect(reply).toMatchObject({ status: 400, body: { error: { kind: "invalid", field } } });
    expect((await jobs.list()).items).toEqual([]);
  });

  it.each(["", "{", "null", "[]"])("whose body is %j is refused", async (body) => {
    const reply = await setUp().call("POST", "/jobs", body);
    expect(reply).toMatchObject({ status: 400, body: { error: { kind: "invalid" } } });
  });

  it("is refused when nested past the limit", async () => {
    const { call, requestFor } = setUp();
    const request = JSON.stringify({ ...(await requestFor(["a"])), params: { label: "DEEP" } });
    const reply = await call(
      "POST",
      "/jobs",
      request.replace('"DEEP"', "[".repeat(15_000) + "]".repeat(15_000)),
    );
    expect(reply).toMatchObject({ status: 400, body: { error: { field: "params" } } });
  });

  it("is taken up to the size limit, and refused one byte past it", async () => {
    const { call, requestFor } = setUp();
    const request = JSON.stringify(await requestFor(["a"]));
    expect((await call("POST", "/jobs", request.padEnd(limits.requestBytes))).status).toBe(200);
    expect(await call("POST", "/jobs", request.padEnd(limits.requestBytes + 1))).toMatchObject({
      status: 413,
      body: { error: { message: expect.stringContaining(String(limits.requestBytes)) } },
    });
  });

  it("that isn't sent as JSON is told which header to send", async () => {
    const response = await setUp().app.request("/jobs", { method: "POST", body: '{"job":"obey"}' });
    expect(response.status).toBe(415);
    expect((await response.json()).error.message).toContain("Content-Type: application/json");
  });
});

describe("controls", () => {
  it("pause, change, resume and cancel a job, with an empty body that is called JSON", async () => {
    const { call, requestFor, wait } = setUp();
    const { id } = (await call("POST", "/jobs", await requestFor(["stall"]))).body;
    expect((await call("POST", `/jobs/${id}/pause`, "")).body.status).toBe("paused");
    const settings = async (change: object) => (await call("PATCH", `/jobs/${id}/settings`, change)).body;
    expect((await settings({ recordsPerSecond: 5 })).request.settings.recordsPerSecond).toBe(5);
    expect((await settings({ recordsPerSecond: null })).request.settings.recordsPerSecond).toBeUndefined();
    expect((await settings({ shards: 5 })).error).toMatchObject({
      field: "settings.shards",
      message: expect.stringContaining("fixed when the job starts"),
    });
    expect((await call("POST", `/jobs/${id}/resume`, "")).body.status).toBe("running");
    expect((await call("POST", `/jobs/${id}/clean`)).status).toBe(409);
    expect((await call("POST", `/jobs/${id}/cancel`)).body.status).toBe("cancelled");
    expect((await wait(id)).cleaned).toBe(true);
  });

  it.each([
    ["GET", "/jobs?limit=0", undefined, 400, "limit"],
    ["GET", "/jobs?limit=1001", undefined, 400, "limit"],
    ["GET", "/jobs?cursor=made-up", undefined, 400, "cursor"],
    ["GET", "/jobs?state=failed", undefined, 400, "state"],
    ["GET", "/jobs?status=broken", undefined, 400, "status"],
    ["GET", "/jobs?since=yesterday", undefined, 400, "since"],
    ["GET", "/jobs/j/shards?stage=", undefined, 400, "stage"],
    ["GET", "/jobs/j/shards?stage=99", undefined, 404, "stage"],
    ["GET", "/jobs/j/log-file", undefined, 400, "path"],
    ["GET", "/jobs/j/log-file?path=../x", undefined, 404, "path"],
    ["POST", "/jobs/j/pause", { force: true }, 400, "force"],
    ["POST", "/jobs/j/resume", { acceptChangedCode: "yes" }, 400, "acceptChangedCode"],
    ["POST", "/jobs/j/pause", undefined, 409, undefined],
    ["GET", "/jobs/other", undefined, 404, undefined],
    ["DELETE", "/jobs/j", undefined, 404, undefined],
  ])("answer %s %s %j with %i", async (method, path, body, status, field) => {
    const { call, run } = setUp();
    await run(["a"], { id: "j" });
    const reply = await call(method, path, body);
    expect([reply.status, schemas.problem.parse(reply.body).error.field]).toEqual([status, field]);
  });
});

describe("when the state store fails", () => {
  it("the cause is logged and the caller learns nothing of it", async () => {
    const { call, host } = setUp();
    const logged = vi.spyOn(console, "error").mockImplementation(() => {});
    onTestFinished(() => logged.mockRestore());
    const cause = new Error("role/secret-role may not read table/secret-table");
    vi.spyOn(host.ports.state, "get").mockRejectedValue(cause);
    const reply = await call("GET", "/jobs/j");
    expect(reply.status).toBe(500);
    expect(JSON.stringify(reply.body)).not.toContain("secret");
    expect(logged).toHaveBeenCalledWith(cause);
  });

  it("throttling is a 429, which callers retry", async () => {
    const { call, host } = setUp();
    vi.spyOn(host.ports.state, "get").mockRejectedValue(new ThrottledError("table/secret-table is busy"));
    const reply = await call("GET", "/jobs/j");
    expect(reply.status).toBe(429);
    expect(JSON.stringify(reply.body)).not.toContain("secret");
  });
});

describe("the OpenAPI document", () => {
  it("is valid, and describes each route that the construct deploys", async () => {
    const { body: document } = await setUp().call("GET", apiRoutes.openApi.path);
    expect(await new Validator().validate(document)).toEqual({ valid: true });
    const described = Object.entries(document.paths).flatMap(([path, methods]) =>
      Object.keys(methods).map((method) => `${method.toUpperCase()} ${path}`),
    );
    const deployed = Object.values(apiRoutes).map(({ method, path }) => `${method} ${path}`);
    expect([...described, "GET /openapi.json"].sort()).toEqual(deployed.sort());
    expect(document.components.schemas.StartRequest.properties.settings.properties.shards.maximum).toBe(
      limits.shards,
    );
  });
});
