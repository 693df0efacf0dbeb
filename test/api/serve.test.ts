import { describe, expect, it } from "vitest";
import { ShardlineClient } from "../../src/api/client.js";
import { serve } from "../../src/api/serve.js";
import { MemoryObjectStore } from "../../src/backends/memory/object-store.js";
import { listening, runnerOf, send, served } from "./support.js";

const objects = new MemoryObjectStore();

describe("the local server", () => {
  it("serves the page from loopback, under a policy that allows only its own files", async () => {
    const { url } = await served(runnerOf().jobs);
    const { status, headers, body } = await send(url, "/");
    expect(url).toMatch(/^http:\/\/127\.0\.0\.1:\d+$/);
    expect([status, headers["content-type"]]).toEqual([200, "text/html; charset=utf-8"]);
    expect(body).toContain("<title>Shardline</title>");
    expect(headers["content-security-policy"]).toMatch(/default-src 'none'.*frame-ancestors 'none'/);
    expect(headers["content-security-policy"]).not.toMatch(/unsafe|\*|http/);
  });

  it.each([
    { host: "rebound.example" },
    { host: "127.0.0.1.example" },
    { origin: "https://other.example" },
    { origin: "http://127.0.0.1:1" },
    { origin: "null" },
    { "sec-fetch-site": "cross-site" },
    { "sec-fetch-site": "same-site", "sec-fetch-dest": "document" },
  ])("refuses a request with %j, even with the token", async (foreign) => {
    const { jobs, requestFor } = runnerOf();
    const { url, token } = await served(jobs);
    const headers = { ...foreign, authorization: `Bearer ${token}` };
    expect((await send(url, "/jobs", headers)).status).toBe(403);
    expect((await send(url, "/jobs", headers, await requestFor(["a"]))).status).toBe(403);
    expect((await jobs.list()).items).toEqual([]);
  });

  it("takes its own origin through a tunnel, and a link to the page from elsewhere", async () => {
    const { jobs, requestFor } = runnerOf();
    const { url, token } = await served(jobs);
    const tunnel = {
      authorization: `Bearer ${token}`,
      host: "localhost:8000",
      origin: "http://localhost:8000",
      "sec-fetch-site": "same-origin",
    };
    expect((await send(url, "/jobs", tunnel, await requestFor(["a"]))).status).toBe(200);
    expect(
      (await send(url, "/", { "sec-fetch-site": "cross-site", "sec-fetch-dest": "document" })).status,
    ).toBe(200);
  });

  it.each(["/../index.js", "/..%2findex.js", "/%2e%2e/%2e%2e/package.json"])(
    "has no file at %s",
    async (path) => {
      const { url, token } = await served(runnerOf().jobs);
      expect((await send(url, path, { authorization: `Bearer ${token}` })).status).toBeOneOf([400, 404]);
    },
  );

  it("refuses an oversized body that doesn't state its length", async () => {
    const { url, token } = await served(runnerOf().jobs);
    const headers = { "transfer-encoding": "chunked", authorization: `Bearer ${token}` };
    const reply = await send(url, "/jobs", headers, { job: "x".repeat(40_000) });
    expect(reply.status).toBe(413);
  });

  it("fronts another API, passing on its jobs and its refusals", async () => {
    const { jobs, run } = runnerOf();
    const front = new ShardlineClient(await served(new ShardlineClient(await served(jobs))));
    const job = await run(["a"]);
    expect(await front.status(job.id)).toEqual(job);
    await expect(front.cancel(job.id)).rejects.toMatchObject({ kind: "conflict" });
  });

  it("tells its user why the API behind it can't be called", async () => {
    const credentials = () => Promise.reject(new Error("The SSO session has expired."));
    const deployment = await listening(() => new Response());
    const { url, token } = await served(new ShardlineClient({ url: deployment.url, credentials }));
    expect(await send(url, "/jobs", { authorization: `Bearer ${token}` })).toMatchObject({
      status: 502,
      body: expect.stringContaining("SSO session"),
    });
  });

  it("says when its port is taken, and frees it on closing", async () => {
    const { jobs } = runnerOf();
    const first = await serve({ jobs, objects, port: 0 });
    const port = Number(new URL(first.url).port);
    await fetch(first.url);
    await expect(serve({ jobs, objects, port })).rejects.toThrow(`Port ${port} is in use`);
    await first.close();
    await (await serve({ jobs, objects, port })).close();
  });
});
