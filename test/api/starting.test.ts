import { homedir } from "node:os";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { z } from "zod";
import { ShardlineClient } from "../../src/api/client.js";
import * as schemas from "../../src/api/schemas.js";
import { resolveFiles } from "../../src/backends/local/machine-objects.js";
import {
  csv,
  defineJob,
  inputs,
  type Job,
  jsonl,
  MapOnlyMapper,
  outputs,
  resultOf,
  text,
} from "../../src/index.js";
import { preflight } from "../../src/service/preflight.js";
import { obey, runnerOf, served } from "./support.js";

async function setUp(jobs: Job[] = [obey], options = {}) {
  const runner = runnerOf(jobs, { preflight, ...options });
  return { ...runner, client: new ShardlineClient({ url: (await served(runner.jobs)).url }) };
}

describe("a start", () => {
  it("is refused with all of its mistakes, and leaves its id free", async () => {
    const { client, requestFor, run } = await setUp();
    const { request: earlier } = await run(["a"]);
    const request = { ...(await requestFor(["a"])), id: "mine" };
    const error = await client
      .start({
        ...request,
        input: [request.input, "memory://mistyped/"],
        output: earlier.output,
        params: { times: "many", label: 1 },
        settings: { shards: 0, limit: 1.5 },
      })
      .catch((error) => error);
    expect(error.mistakes.map(({ field }: { field: string }) => field).sort()).toEqual([
      ...["input[1]", "output", "params.label", "params.times", "settings.limit", "settings.shards"],
    ]);
    expect(await client.start(request)).toMatchObject({ id: "mine" });
  });

  it("is refused while another job has the output", async () => {
    const { client, requestFor } = await setUp();
    const request = await requestFor(["stall"]);
    const { id } = await client.start(request);
    await expect.poll(async () => (await client.status(id)).stage, { timeout: 60_000 }).toBe("map");
    await expect(client.start(request)).rejects.toThrow(`is the output of job ${id}`);
  });

  it("lets an incremental job find its input emptied", async () => {
    const { run } = await setUp();
    const settings = { incremental: true };
    const { request } = await run(["a"], { settings });
    const next = await run([], { input: "memory://emptied/", output: request.output, settings });
    expect(next.status).toBe("succeeded");
  });

  it("of a chain keeps its partitions in the status, for running it again", async () => {
    const first = defineJob({ name: "first", input: text(), extractKey: (line) => line });
    const chain = defineJob({ name: "chain", input: resultOf(first), output: jsonl() });
    const { run } = await setUp([chain]);
    const job = await run(["a"], { settings: { partitions: 3 } });
    expect([job.status, job.overrides]).toEqual(["succeeded", { partitions: 3 }]);
  });

  it("is one job under one key, and says when another start had made the job", async () => {
    const { client, jobs, requestFor, wait } = await setUp();
    for (const service of [client, jobs]) {
      const request = await requestFor(["a"]);
      const { id, repeated } = await service.start(request, { key: "k" });
      await wait(id);
      const again = await service.start(request, { key: "k" });
      expect([repeated, again.repeated, again.id]).toEqual([undefined, undefined, id]);
      expect(await service.start({ ...request, id })).toMatchObject({ repeated: true, status: "succeeded" });
    }
  });
});

it("takes ~ as the home folder, and makes no folder of another name that starts with it", () => {
  expect(resolveFiles("~/no-such/x")).toBe(join(resolveFiles(homedir()), "no-such", "x"));
  expect(resolveFiles("./~/x")).toBe(join(resolveFiles("."), "~", "x"));
  expect(() => resolveFiles("~ann/x")).toThrow("write ./~ann/x");
});

describe("a job's outline", () => {
  class Drop extends MapOnlyMapper<unknown, never> {
    map() {}
  }
  const pair = defineJob({
    name: "pair",
    params: z.object({
      top: z.int().describe("How many."),
      region: z.enum(["eu", "us"]).default("eu"),
      token: z.string().default("hush"),
    }),
    input: inputs({ left: text(), right: csv() }),
    mapper: Drop,
    output: outputs({ days: jsonl<{ day: string }>({ partitionBy: ["day"] }) }),
    settings: { shards: 3 },
  });

  it("has its inputs, outputs, parameters and the modes that suit it", async () => {
    const { client } = await setUp([pair, obey]);
    expect(await client.catalog()).toEqual({ items: ["pair", "obey"] });
    expect(schemas.jobOutline.parse(await client.outline("pair"))).toMatchObject({
      inputs: [{ name: "left", isFiles: true }, { name: "right" }],
      outputs: [{ name: "days", isFiles: true }],
      params: [
        { name: "top", type: "integer", required: true, description: "How many." },
        { name: "region", required: false, choices: ["eu", "us"], default: "eu" },
        { name: "token", default: "hush" },
      ],
      takesOtherParams: false,
      modes: expect.arrayContaining(["overwritePartitions"]),
      settings: { shards: 3 },
    });
    expect((await client.outline("obey")).modes).not.toContain("overwritePartitions");
  });

  it("leaves out a default that may be a deployment's secret", async () => {
    const { client } = await setUp([pair], { keepsSecrets: true });
    expect((await client.outline("pair")).params.map((param) => param.default)).toEqual([
      undefined,
      "eu",
      undefined,
    ]);
  });
});
