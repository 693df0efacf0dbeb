import { afterAll, beforeAll, expect, it, onTestFinished } from "vitest";
import { parseWakeUp, SqsQueue } from "../../src/backends/aws/queue.js";
import { ThrottledError } from "../../src/core/errors.js";
import { jsonReply } from "../support/aws/aws-call.js";
import { type ProxyOptions, startProxy } from "../support/aws/proxy.js";
import { type AwsServers, startAwsServers } from "../support/aws/servers.js";

let aws: AwsServers;
beforeAll(async () => {
  aws = await startAwsServers();
});
afterAll(() => aws.stop());

async function through(intercept?: ProxyOptions["intercept"]) {
  const proxy = await startProxy(aws.endpoints, { intercept });
  onTestFinished(() => proxy.stop());
  const [small, large] = [await aws.createQueue(), await aws.createQueue()];
  const tiers = [
    { queueUrl: large, memoryBytes: 2000 },
    { queueUrl: small, memoryBytes: 1000 },
  ];
  return { queue: new SqsQueue(tiers, proxy.connection), calls: proxy.calls, small, large };
}

const wakeUp = (shard: number, job = "j1") => ({ job, stage: 1, shard, turn: 0 });

it("picks the smallest tier that has enough memory, or else the largest", async () => {
  const { queue, calls, small, large } = await through();
  for (const memoryBytes of [undefined, 1000, 1001, 9000]) await queue.send([wakeUp(0)], { memoryBytes });
  expect(calls.map(({ input }) => input.QueueUrl)).toEqual([small, small, large, large]);
});

it("uses a lean tier only for wake-ups that ask for it and fit", async () => {
  const proxy = await startProxy(aws.endpoints);
  onTestFinished(() => proxy.stop());
  const [usual, lean] = [await aws.createQueue(), await aws.createQueue()];
  const tiers = [
    { queueUrl: usual, memoryBytes: 2000 },
    { queueUrl: lean, memoryBytes: 1000, isLean: true },
  ];
  const queue = new SqsQueue(tiers, proxy.connection);
  for (const options of [{}, { isLean: true }, { isLean: true, memoryBytes: 1001 }])
    await queue.send([wakeUp(0)], options);
  expect(proxy.calls.map(({ input }) => input.QueueUrl)).toEqual([usual, lean, usual]);
});

it("groups messages by job", async () => {
  const { queue, calls } = await through();
  await queue.send([wakeUp(0, "a"), wakeUp(0, "b")]);
  expect(calls[0]!.input.Entries).toMatchObject([{ MessageGroupId: "a" }, { MessageGroupId: "b" }]);
});

it("rounds a delay up to whole seconds, and down to SQS's maximum", async () => {
  const { queue, calls } = await through();
  for (const delayMs of [0, 1, 1001, 3_600_000]) await queue.send([wakeUp(0)], { delayMs });
  expect(calls.map(({ input }) => input.Entries[0].DelaySeconds)).toEqual([0, 1, 2, 900]);
});

it("sends again just the entries that were refused inside a 200 reply", async () => {
  let spoiled = 0;
  const { queue, small } = await through(() => (spoiled++ < 3 ? "partial-batch" : undefined));
  const sent = Array.from({ length: 25 }, (_, shard) => wakeUp(shard));
  await queue.send(sent);

  const received = [];
  for (let batch = await aws.receive(small); batch.length > 0; batch = await aws.receive(small))
    received.push(...batch);
  expect(received.sort((a, b) => a.shard - b.shard)).toEqual(sent);
});

it("reports an entry that stays throttled", async () => {
  const { queue } = await through(() =>
    jsonReply({ Successful: [], Failed: [{ Id: "0", SenderFault: false, Code: "RequestThrottled" }] }),
  );
  await expect(queue.send([wakeUp(0)])).rejects.toThrow(ThrottledError);
});

it("refuses a message of another format", () => {
  expect(() => parseWakeUp('{"format":2,"job":"a"}')).toThrow("isn't a wake-up of format 1");
});
