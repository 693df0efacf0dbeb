import { randomUUID } from "node:crypto";
import { existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Duration, TimeZone } from "aws-cdk-lib";
import { DefinitionBody, JsonPath, StateMachine } from "aws-cdk-lib/aws-stepfunctions";
import { afterAll, afterEach, beforeAll, describe, expect, it } from "vitest";
import { shareQuota } from "../../src/functions/quota.js";
import { errorReply } from "../support/aws/aws-call.js";
import { type Deployed, deploy } from "../support/aws/deploy.js";
import type { ProxyOptions } from "../support/aws/proxy.js";
import { folderWith, until } from "../support/cli.js";

let cloud: Deployed;
let intercept: ProxyOptions["intercept"];

beforeAll(async () => {
  cloud = await deploy({
    props: { jobs: ["test/aws/jobs/gated.ts"] },
    concurrency: 10,
    extend(runner, stack, data) {
      const request = {
        job: "gated",
        input: JsonPath.stringAt("$.input"),
        output: JsonPath.stringAt("$.output"),
        settings: { maxSliceRetries: 0, shards: JsonPath.numberAt("$.shards") },
      };
      const dated = { output: `${data}days/{date}/`, lag: Duration.days(1), timeZone: TimeZone.ASIA_TOKYO };
      const chain = runner
        .task("Pass", request)
        .next(runner.task("Detached", { ...request, cancelOnStop: false }))
        .next(runner.task("Dated", { ...request, ...dated }));
      new StateMachine(stack, "Machine", { definitionBody: DefinitionBody.fromChainable(chain) });
    },
    proxy: { intercept: (call, forward) => intercept?.(call, forward) },
  });
  // Each test sweeps when it means to.
  cloud.sweepTimer.paused = true;
});
afterAll(() => cloud?.stop());
afterEach(() => {
  intercept = undefined;
  cloud.subscriptions.held = false;
  expect(cloud.denied.splice(0)).toEqual([]);
});

/** A request whose every shard stops at a gate of its own. */
async function gatedRequest(shards = 1) {
  const folder = folderWith({});
  const gates = Array.from({ length: shards }, (_, shard) => join(folder, String(shard).padStart(2, "0")));
  const input = `${cloud.dataFolder}${randomUUID()}/in.txt`;
  await cloud.aws.objects.write(input, Buffer.from(gates.map((gate) => `${gate}\n`).join("")));
  const set = (state: string) => () => {
    for (const gate of gates) writeFileSync(`${gate}.${state}`, "");
  };
  return {
    request: { job: "gated", input, output: input.replace("in.txt", "out/"), settings: { shards } },
    open: set("open"),
    fail: set("fail"),
    mend: () => rmSync(`${gates[0]}.fail`),
    arrivals: () => gates.filter((gate) => existsSync(`${gate}.arrived`)).length,
    /** The request id of the next invocation that reaches the first gate. */
    async nextArrival() {
      const file = `${gates[0]}.arrived`;
      const requestId = await until(() => existsSync(file) && readFileSync(file, "utf8"));
      rmSync(file);
      return requestId;
    },
  };
}

const slices = () => cloud.triggers[0]!.target;
const sweep = () => cloud.sweeper.invoke({});

describe("a killed function", () => {
  const shardOf = async (id: string) => (await cloud.client.shards(id)).items[0]!;
  async function kill(requestId: string) {
    slices().running.get(requestId)!.kill("SIGKILL");
    return until(() =>
      cloud.subscriptions.matched.find(({ message }) => message.startsWith(`REPORT RequestId: ${requestId}`)),
    );
  }

  it("is retried as soon as Lambda reports it, with the cause", async () => {
    const gate = await gatedRequest();
    const { id } = await cloud.client.start(gate.request);
    await kill(await gate.nextArrival());
    // The lease has five minutes to run, which is longer than this waits.
    await gate.nextArrival();
    expect(await shardOf(id)).toMatchObject({
      failures: 1,
      lastError: { name: "LostSliceError", message: expect.stringMatching(/OutOfMemory.*1769 of 1769 MB/) },
    });
    gate.open();
    expect(await cloud.client.wait(id)).toMatchObject({ status: "succeeded", counters: { passed: 1 } });
  });

  it("isn't a live one whose REPORT line a job prints", async () => {
    const gate = await gatedRequest();
    const { id } = await cloud.client.start(gate.request);
    const requestId = await gate.nextArrival();
    const printed = await until(() =>
      cloud.subscriptions.matched.find(({ message }) => message.includes(requestId)),
    );
    // As its own console.log has it, and as another function would write it straight to standard output.
    const raw = { ...printed, message: printed.message.slice(printed.message.indexOf("REPORT")) };
    await cloud.subscriptions.deliver(printed);
    await cloud.subscriptions.deliver({
      ...raw,
      logStream: `${printed.logStream.slice(0, -32)}${"0".repeat(32)}`,
    });
    expect(await shardOf(id)).toMatchObject({ status: "running", failures: 0 });
    gate.open();
    await cloud.client.wait(id);
  });

  it("is counted once, though its report comes again while its request id holds a new lease", async () => {
    const gate = await gatedRequest();
    const { id } = await cloud.client.start(gate.request);
    const requestId = await gate.nextArrival();
    cloud.subscriptions.held = true;
    const report = await kill(requestId);
    expect(await shardOf(id)).toMatchObject({ status: "running", failures: 0 });

    // The retry's wake-up is taken out of the queue, and run under the old id in the same environment.
    const retries: string[] = [];
    intercept = ({ operation, input }) => {
      if (operation !== "SendMessageBatch") return undefined;
      retries.push(input.Entries[0].MessageBody);
      return { status: 200, body: "{}" };
    };
    await Promise.all([cloud.subscriptions.deliver(report), cloud.subscriptions.deliver(report)]);
    expect(retries).toHaveLength(1);
    const Records = [{ messageId: "m", body: retries[0] }];
    const retry = (async () => {
      // It is dropped, and sent again, for as long as the shard is backing off.
      while (retries.pop()) await slices().invoke({ Records }, { requestId });
    })();
    expect(await gate.nextArrival()).toBe(requestId);
    intercept = undefined;
    const printed = await until(() =>
      cloud.subscriptions.matched.find(({ timestamp }) => timestamp > report.timestamp),
    );
    expect(printed.logStream).toBe(report.logStream);

    await cloud.subscriptions.deliver(report);
    expect(await shardOf(id)).toMatchObject({ status: "running", failures: 1 });
    gate.open();
    await retry;
    expect(await cloud.client.wait(id)).toMatchObject({ status: "succeeded", counters: { passed: 1 } });
  });

  it("is waited out if its report is lost", async () => {
    const gate = await gatedRequest();
    const { id } = await cloud.client.start(gate.request);
    cloud.subscriptions.held = true;
    await kill(await gate.nextArrival());
    gate.open();
    intercept = ({ operation }) =>
      operation === "SendMessageBatch" ? { status: 200, body: "{}" } : undefined;
    await cloud.sweeper.invoke({}, { aheadMs: 301_000 });
    expect(await shardOf(id)).toMatchObject({ status: "retrying", failures: 1 });
    intercept = undefined;
    await cloud.client.cancel(id);
  });
});

describe("a Step Functions task", () => {
  const time = "2031-01-31T20:00:00.000Z";
  async function enter(state: string, input?: object) {
    const gate = await gatedRequest();
    const execution = randomUUID();
    const data = { ...gate.request, shards: 1, ...input };
    const retry = (retryCount: number) =>
      cloud.stepFunctions.enter(state, data, { execution, time, retryCount });
    const task = await retry(0);
    const id = (await cloud.client.list()).items[0]?.id as string;
    return { gate, task, retry, id, output: data.output };
  }

  it("starts one job with values from the state, however often it is invoked, and returns its counters", async () => {
    const { gate, task, retry, id, output } = await enter("Pass", { output: `${cloud.dataFolder}{day}/` });
    const again = await retry(1);
    await sweep();
    expect([task, again]).toEqual([{ heartbeats: 1 }, { heartbeats: 1 }]);
    gate.open();
    const result = { id, name: "gated", counters: { passed: 1 }, rejected: 0, output };
    expect(await until(() => task.ending)).toEqual({ output: result });
    expect(await until(() => again.ending)).toEqual({ output: result });
    expect((await retry(2)).ending).toEqual({ output: result });
  });

  it("fills in the execution's date", async () => {
    const { gate, task } = await enter("Dated");
    gate.open();
    expect((await until(() => task.ending)).output.output).toBe(`${cloud.dataFolder}days/2031-01-31/`);
  });

  it("fails with the job's error, and resumes the job when the state is retried", async () => {
    const { gate, task, retry, id } = await enter("Pass");
    gate.fail();
    gate.open();
    expect(await until(() => task.ending)).toEqual({
      error: "Shardline.JobFailed",
      cause: { id, name: "Error", message: "as asked", stage: "map", shard: 0 },
    });
    gate.mend();
    const again = await retry(1);
    expect(await until(() => again.ending)).toMatchObject({ output: { id, counters: { passed: 1 } } });
  });

  it("fails when its request is refused, or its job is cancelled", async () => {
    expect((await enter("Pass", { shards: 0 })).task.ending).toMatchObject({
      error: "Shardline.JobRefused",
      cause: { message: expect.stringContaining("settings.shards") },
    });
    const { gate, task, id } = await enter("Pass");
    await cloud.client.cancel(id);
    expect(await until(() => task.ending)).toMatchObject({ error: "Shardline.JobCancelled" });
    gate.open();
    await cloud.client.wait(id);
  });

  it("is answered by a sweep if the job's event is lost", async () => {
    intercept = ({ operation }) => (operation === "PutEvents" ? { status: 200, body: "{}" } : undefined);
    const { gate, task, id } = await enter("Pass");
    gate.open();
    await cloud.client.wait(id);
    expect(task.ending).toBeUndefined();
    await sweep();
    expect(task.ending).toMatchObject({ output: { id } });
  });

  it.each([
    ["Pass", "cancelled"],
    ["Detached", "succeeded"],
  ])("whose execution is stopped in the state %s leaves its job %s", async (state, status) => {
    const { gate, task, id } = await enter(state);
    task.stopped = true;
    await sweep();
    gate.open();
    expect((await cloud.client.wait(id)).status).toBe(status);
  });

  it("that timed out leaves the job to the retry that waits for it", async () => {
    const { gate, task, retry, id } = await enter("Pass");
    task.stopped = true;
    const again = await retry(1);
    await sweep();
    gate.open();
    expect(await until(() => again.ending)).toMatchObject({ output: { id } });
  });
});

describe("the account's quota", () => {
  const caps = () => cloud.triggers.map(({ maxConcurrency }) => maxConcurrency);

  it("of 10 leaves room for the API and the sweeper beside a wide job, and is used in full once raised", async () => {
    await until(() => cloud.account.running === 0);
    cloud.account.quota = 10;
    await sweep();
    expect(caps()).toEqual([6, 2, 2]);

    const gate = await gatedRequest(10);
    // Each slice prints a line that would invoke the sweeper.
    cloud.subscriptions.held = true;
    const { id } = await cloud.client.start(gate.request);
    await until(() => gate.arrivals() >= 6);
    const [reply] = await Promise.all([fetch(`${cloud.apiUrl}/jobs/${id}`), sweep()]);
    expect([reply.status, gate.arrivals()]).toEqual([200, 6]);

    cloud.account.quota = 1000;
    await sweep();
    expect(caps()).toEqual([100, 100, 100]);
    await until(() => gate.arrivals() === 10);
    gate.open();
    expect((await cloud.client.wait(id)).counters).toEqual({ passed: 10 });
  });

  it("doesn't stop the sweep if it can't be read", async () => {
    intercept = (call) =>
      call.service === "lambda" ? errorReply(call, 403, "AccessDeniedException") : undefined;
    const before = cloud.calls.length;
    await sweep();
    expect(cloud.calls.slice(before).map(({ input }) => JSON.stringify(input))).toContainEqual(
      expect.stringContaining('"unsettled"'),
    );
    await until(() => cloud.log.some((line) => line.includes("Concurrency not fitted")));
  });

  it.each([
    [10, 1, [8]],
    [10, 3, [4, 2, 2]],
    [3, 2, [2, 2]],
    [50, 2, [34, 11]],
    [400, 2, [100, 90]],
  ])("of %i is shared by %i tiers as %j", (quota, tiers, shares) => {
    expect(shareQuota(quota, Array(tiers).fill({}), 100)).toEqual(shares);
  });
});
