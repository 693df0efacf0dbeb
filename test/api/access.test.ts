import { existsSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterEach, describe, expect, it, vi } from "vitest";
import { ShardlineClient } from "../../src/api/client.js";
import { apiRoutes } from "../../src/api/route-list.js";
import { serve } from "../../src/api/serve.js";
import { writeTokenFile } from "../../src/api/token.js";
import { MemoryObjectStore } from "../../src/backends/memory/object-store.js";
import { folderWith } from "../support/cli.js";
import { listening, runnerOf, send, served } from "./support.js";

const objects = new MemoryObjectStore();

afterEach(() => vi.unstubAllEnvs());

/** From here on, this process has the token files of a user who has started no server. */
function becomeAnotherUser() {
  vi.stubEnv("XDG_STATE_HOME", folderWith({}));
}

describe("the local server", () => {
  it("refuses every route without its token, whether it runs jobs or fronts another API", async () => {
    const { jobs, requestFor } = runnerOf();
    const own = await served(jobs);
    const front = await served(new ShardlineClient(own));
    const start = JSON.stringify(await requestFor(["a"]));
    for (const [{ url, token }, other] of [
      [own, front],
      [front, own],
    ] as const) {
      for (const authorization of ["", "Bearer ", `Bearer ${token.slice(1)}`, `Bearer ${other.token}`]) {
        for (const { method, path } of Object.values(apiRoutes)) {
          const headers = { authorization, "content-type": "application/json" };
          const body = method === "GET" ? undefined : start;
          expect((await fetch(url + path.replace("{id}", "j"), { method, headers, body })).status).toBe(401);
        }
      }
    }
    expect((await jobs.list()).items).toEqual([]);
  });

  it("trades its token for a cookie and a key, neither of which is enough alone", async () => {
    const { url, token } = await served(runnerOf().jobs);
    expect((await send(url, "/?token=wrong")).headers["set-cookie"]).toBeUndefined();
    const { headers } = await send(url, `/?token=${token}`);
    expect(JSON.stringify(headers)).not.toContain(token);
    const [cookie, ...attributes] = headers["set-cookie"]![0]!.split("; ");
    expect(attributes).toEqual(expect.arrayContaining(["HttpOnly", "SameSite=Strict"]));
    const authorization = `Bearer ${new URL(headers.location!, url).searchParams.get("key")}`;
    const statusWith = async (sent: object) => (await send(url, "/jobs", sent)).status;
    expect(await statusWith({ cookie, authorization })).toBe(200);
    expect(await statusWith({ cookie })).toBe(401);
    expect(await statusWith({ cookie, authorization: `Bearer ${cookie!.split("=")[1]}` })).toBe(401);
    expect(await statusWith({ authorization })).toBe(401);
  });

  it("keeps its token as a header, in a file that only its owner can read, until it closes", async () => {
    const { url, tokenFile, close } = await serve({ jobs: runnerOf().jobs, objects, port: 0 });
    expect(statSync(tokenFile).mode & 0o777).toBe(0o600);
    const [name, value] = readFileSync(tokenFile, "utf8").trim().split(": ");
    expect((await send(url, "/jobs", { [name!]: value })).status).toBe(200);
    await close();
    expect(existsSync(tokenFile)).toBe(false);
  });

  it("says what to do when it can't write that file", async () => {
    vi.stubEnv("XDG_STATE_HOME", join(folderWith({ file: "" }), "file"));
    await expect(serve({ jobs: runnerOf().jobs, objects, port: 0 })).rejects.toThrow("Set XDG_STATE_HOME");
  });
});

describe("the client of a local server", () => {
  it("finds the token under either name of this machine, and with a region given", async () => {
    const { url } = await served(runnerOf().jobs);
    for (const options of [{ url: url.replace("127.0.0.1", "localhost") }, { url, region: "eu-west-1" }]) {
      expect(await new ShardlineClient(options).list()).toEqual({ items: [] });
    }
  });

  it("goes on with a server that was started again after a crash", async () => {
    const { jobs } = runnerOf();
    const first = await serve({ jobs, objects, port: 0 });
    const client = new ShardlineClient({ url: first.dashboardUrl });
    const left = readFileSync(first.tokenFile);
    await client.list();
    await first.close();
    writeFileSync(first.tokenFile, left, { mode: 0o644 });
    const second = await served(jobs, Number(new URL(first.url).port));
    expect(second.dashboardUrl).not.toBe(first.dashboardUrl);
    expect(statSync(second.tokenFile).mode & 0o777).toBe(0o600);
    expect(await client.list()).toEqual({ items: [] });
  });

  it("is refused as another user, and let in through a tunnel once it is given the token", async () => {
    const { url, token } = await served(runnerOf().jobs);
    const tunnel = await listening((request) => {
      const { pathname, search } = new URL(request.url);
      return fetch(url + pathname + search, { headers: request.headers });
    });
    becomeAnotherUser();
    await expect(new ShardlineClient({ url }).list()).rejects.toMatchObject({
      status: 401,
      message: expect.stringContaining("Set SHARDLINE_TOKEN"),
    });
    expect(await new ShardlineClient({ url: `${tunnel.url}/?token=${token}` }).list()).toEqual({ items: [] });
    vi.stubEnv("SHARDLINE_TOKEN", token);
    expect(await new ShardlineClient(tunnel).list()).toEqual({ items: [] });
  });

  it("sends no token to a program that has taken the port of a server that crashed", async () => {
    becomeAnotherUser();
    const { url, port, requests } = await listening(() => Response.json({ items: [] }));
    await writeTokenFile(port, "secret-in-file");
    vi.stubEnv("SHARDLINE_TOKEN", "secret-in-environment");
    await new ShardlineClient({ url: `${url}/?token=secret-in-address` }).list();
    expect(requests.map((request) => new URL(request.url).pathname)).toEqual(["/proof", "/jobs"]);
    expect(JSON.stringify(requests.map((request) => [request.url, ...request.headers]))).not.toContain(
      "secret",
    );
  });
});
