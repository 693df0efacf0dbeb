import { randomUUID } from "node:crypto";
import { existsSync, mkdirSync, readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { QueryCommand } from "@aws-sdk/client-dynamodb";
import { GetQueueAttributesCommand } from "@aws-sdk/client-sqs";
import { Duration } from "aws-cdk-lib";
import { SnsTopic } from "aws-cdk-lib/aws-events-targets";
import { AccountRootPrincipal, Role } from "aws-cdk-lib/aws-iam";
import { ScheduleExpression } from "aws-cdk-lib/aws-scheduler";
import { Secret } from "aws-cdk-lib/aws-secretsmanager";
import { Topic } from "aws-cdk-lib/aws-sns";
import { type Settings, ShardlineClient } from "shardline/client";
import { afterAll, afterEach, beforeAll, describe, expect, it } from "vitest";
import { DynamoStateStore } from "../../src/backends/aws/state-store.js";
import type { ShardItem } from "../../src/engine/items.js";
import { listAll } from "../ports/object-store-contract.js";
import { errorReply } from "../support/aws/aws-call.js";
import { type Deployed, deploy } from "../support/aws/deploy.js";
import type { ProxyOptions } from "../support/aws/proxy.js";
import { arnOf } from "../support/aws/template.js";
import { folderWith, outputFiles, shardline, until } from "../support/cli.js";

const jobFile = (name: string) => resolve(`test/aws/jobs/${name}.ts`);
const SECRET = arnOf("secretsmanager", "secret:token-a1b2c3");

let cloud: Deployed;
let table: DynamoStateStore;
let workBucket: string;
let intercept: ProxyOptions["intercept"];

beforeAll(async () => {
  cloud = await deploy({
    props: (stack) => ({
      jobs: ["wordcount", "obedient", "hungry", "secretive", "broken", "chain/second/job", "chatty"].map(
        jobFile,
      ),
      environment: { COLOUR: "green" },
      secrets: { TOKEN: Secret.fromSecretCompleteArn(stack, "Token", SECRET) },
      maxSlicesPerShard: 30,
    }),
    extend(runner, stack, data) {
      const schedule = ScheduleExpression.cron({ hour: "2", minute: "0" });
      const locations = { input: `${data}days/{date}.txt`, output: `${data}counts/{date}/` };
      runner.schedule("Nightly", { schedule, job: "wordcount", lag: Duration.days(1), ...locations });
      const topic = new SnsTopic(new Topic(stack, "Topic"));
      runner.onJobEnd("Counted", topic, { jobs: ["wordcount"], statuses: ["succeeded"] });
      runner.onJobEnd("Failed", topic, { statuses: ["failed"] });
      for (const grant of ["grantRead", "grantStart", "grantControl"] as const) {
        runner[grant](new Role(stack, grant, { assumedBy: new AccountRootPrincipal() }));
      }
    },
    secrets: { [SECRET]: "hush" },
    proxy: { intercept: (call, forward) => intercept?.(call, forward) },
  });
  const { aws, template } = cloud;
  table = new DynamoStateStore(template.ofType("AWS::DynamoDB::Table")[0]!.ref, {
    endpoint: aws.endpoints.dynamodb,
  });
  workBucket = `s3://${template.ofType("AWS::S3::Bucket")[0]!.ref}/`;
});
afterAll(() => cloud?.stop());

afterEach(() => {
  intercept = undefined;
  expect(cloud.denied.splice(0)).toEqual([]);
});

const deliver = (tier: number, body: string) =>
  cloud.triggers[tier]!.target.invoke({ Records: [{ messageId: "m", body }] });
const lateWakeUp = JSON.stringify({ format: 1, job: "gone", stage: 0, shard: 0, turn: 0 });

async function requestOn(job: string, text: string, settings?: Settings) {
  const folder = `${cloud.dataFolder}${randomUUID()}/`;
  await cloud.aws.objects.write(`${folder}in.txt`, Buffer.from(text));
  return { job, id: randomUUID(), input: `${folder}in.txt`, output: `${folder}out/`, settings };
}

async function filesIn(folder: string) {
  const files: Record<string, string> = {};
  for (const { location } of await listAll(cloud.aws.objects, folder)) {
    if (!location.endsWith("_SUCCESS"))
      files[location.slice(folder.length)] = String(await cloud.aws.objects.read(location));
  }
  return files;
}

async function run(job: string, text: string, settings?: Settings) {
  const request = await requestOn(job, text, settings);
  await cloud.client.start(request);
  const status = await cloud.client.wait(request.id);
  return { ...status, text: Object.values(await filesIn(request.output)).join("") };
}

const logLines = () => cloud.log.filter((line) => line.startsWith("{")).map((line) => JSON.parse(line));
const eventsOf = (id: string) => cloud.events.filter(({ detail }) => detail.id === id);

it("logs what a job prints under its shard, and shows its line from forty frames down", async () => {
  const { id, error } = await run("chatty", "a\nx\n", { shards: 2, maxConcurrency: 1, maxSliceRetries: 0 });
  expect(error!.stack).toMatch(/chatty\.ts:4:.*more frames.*chatty\.ts:11:/s);
  const printed = (await cloud.client.logs(id)).items.filter(({ event }) => event === "console");
  expect(printed).toMatchObject([
    { stage: "map", shard: 0, message: "saw a" },
    { stage: "map", shard: 1, message: "saw x" },
  ]);
  expect(cloud.log).toContainEqual(expect.stringMatching(/\tINFO\tsaw a$/));
});

it("gives each job of a chain the side files of its own folder", async () => {
  expect((await run("rated", "1\n")).text).toBe("1*2*10\n");
});

it("gives the bytes of a local run, through a killed function and more than 16 slices of one shard", async () => {
  const text = Array.from({ length: 2000 }, (_, line) => `w${line % 89} é${(line * line) % 307} all\n`).join(
    "",
  );
  const request = await requestOn("wordcount", text, { shards: 2, partitions: 3, sliceRecords: 50 });
  const mapShards = async () => {
    const { items } = await table.query<ShardItem>({
      pk: `job#${request.id}`,
      from: "shard#",
      to: "shard$",
      limit: 99,
    });
    return items.filter(({ stage }) => stage === "map");
  };

  // Each slice of map shard 0 is watched as it stores its run, and the fifth is killed before it can commit.
  const seen: { slice: number; runs: number }[] = [];
  intercept = async ({ operation, input }, forward) => {
    if (operation !== "PutObject" || !/-map\/0-.*\.run$/.test(input.Key)) return;
    const reply = await forward();
    const [{ slice, lease }] = (await mapShards()) as [ShardItem];
    const runs = await listAll(cloud.aws.objects, `${workBucket}work/${request.id}/`);
    seen.push({ slice, runs: runs.filter(({ location }) => /-map\/0-.*\.run$/.test(location)).length });
    if (seen.length === 5)
      cloud.triggers[0]!.target.running.get(lease!.holder.split("@")[0]!)!.kill("SIGKILL");
    return reply;
  };
  const posted = await fetch(`${cloud.apiUrl}/jobs`, {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: JSON.stringify(request),
  });
  expect(await posted.json()).toMatchObject({ id: request.id, status: "running" });

  const local = folderWith({ "in.txt": text });
  const flags = "--input in.txt --output out --shards 2 --partitions 3 --json".split(" ");
  const localRun = await shardline(local, ["run", jobFile("wordcount"), ...flags]);
  const status = await cloud.client.wait(request.id);

  expect(status).toMatchObject({ status: "succeeded", counters: localRun.json.counters });
  expect(Object.keys(outputFiles(join(local, "out")))).toHaveLength(3);
  expect(await filesIn(request.output)).toEqual(outputFiles(join(local, "out")));
  expect(seen.slice(0, 7)).toEqual([0, 1, 2, 3, 4, 4, 5].map((slice, index) => ({ slice, runs: index + 1 })));
  expect((await mapShards())[0]).toMatchObject({ status: "done", failures: 1 });
  expect((await mapShards())[0]!.lastError).toMatchObject({ name: "LostSliceError" });
  expect((await mapShards())[0]!.slice).toBeGreaterThan(16);
  expect(cloud.triggers[0]!.longestChain).toBeGreaterThan(16);
  expect(await listAll(cloud.aws.objects, `${workBucket}work/${request.id}/`)).toEqual([]);

  expect(logLines()).toContainEqual(expect.objectContaining({ job: request.id, stage: "reduce", shard: 2 }));
  expect(logLines()).toContainEqual(expect.objectContaining({ service: "Test/Jobs", Slices: 1 }));
});

it("starts one job for a tick that is delivered twice, and tells of its end", async () => {
  await cloud.aws.objects.write(`${cloud.dataFolder}days/2031-01-31.txt`, Buffer.from("a b a\n"));
  const id = "Nightly-20310201T020000Z";
  await cloud.tick("Nightly", "2031-02-01T02:00:00Z");
  await cloud.client.wait(id);
  await cloud.tick("Nightly", "2031-02-01T02:00:00Z");

  const { items } = await cloud.client.list();
  expect(items.filter((job) => job.id.startsWith("Nightly"))).toMatchObject([
    { id, status: "succeeded", settled: true },
  ]);
  const output = `${cloud.dataFolder}counts/2031-01-31/`;
  expect(Object.values(await filesIn(output))).toEqual(["a\t2\nb\t1\n"]);
  expect(eventsOf(id)).toMatchObject([
    {
      rule: expect.stringContaining("Counted"),
      detail: { status: "succeeded", output, counters: { lines: 1 } },
    },
  ]);
});

it("shows a job's shards with the query in the monitoring page", async () => {
  const page = readFileSync("docs/monitoring.md", "utf8");
  const option = (name: string) => new RegExp(`--${name} '(.*)'`).exec(page)![1]!;
  const { id, stages } = await run("obedient", "throw\n", { maxSliceRetries: 0 });
  const { Items } = await cloud.aws.clients.dynamodb.send(
    new QueryCommand({
      TableName: cloud.template.ofType("AWS::DynamoDB::Table")[0]!.ref,
      KeyConditionExpression: option("key-condition-expression"),
      ExpressionAttributeValues: JSON.parse(option("expression-attribute-values").replace("my-job-id", id)),
    }),
  );
  const columns = [.../^Items\[\]\.\{(.*)\}$/.exec(option("query"))![1]!.matchAll(/(\w+): ([\w.]+)/g)];
  const rows = Items!.map((item) =>
    Object.fromEntries(
      columns.map(([, title, path]) => [
        title,
        path!.split(".").reduce((part, name) => Object(part)[name], item),
      ]),
    ),
  );
  expect(rows.map(({ stage }) => stage)).toEqual(
    stages.filter(({ startedAt }) => startedAt).map(({ name }) => name),
  );
  expect(rows.slice(0, 2)).toEqual([
    { stage: "plan", shard: "0", status: "done", slices: "1", progress: "1", failures: "0" },
    {
      stage: "map",
      shard: "0",
      status: "failed",
      slices: "0",
      progress: "0",
      failures: "1",
      error: "as asked",
    },
  ]);
});

it("gives a job its variables, secrets and side files, and serves its log files", async () => {
  const { id, text } = await run("obedient", "$COLOUR\n$TOKEN\nread a side file\nwrite a log file\n");
  expect(text).toBe("green\nhush\nhello\n");
  const { file } = (await cloud.client.logs(id)).items.find((entry) => entry.file)!;
  expect([...(await cloud.client.logFile(id, file!.path))]).toEqual([0, 255, 128]);
});

it("runs a stage on the tier that its estimate calls for", async () => {
  expect((await run("hungry", "x\n")).text).toBe("3008 MB\n");
});

it("is driven by the command line", async () => {
  const { id, input, output } = await requestOn("wordcount", "a b a\n");
  const command = (line: string) => shardline(folderWith({}), `${line} --api ${cloud.apiUrl} --json`);

  const started = await command(`run wordcount --id ${id} --input ${input} --output ${output}`);
  expect(started).toMatchObject({ code: 0, json: { id, status: "succeeded" } });
  expect((await command(`status ${id}`)).json.counters).toEqual({ lines: 1 });
  expect((await command("list")).stdout).toContain(id);
  expect((await command(`logs ${id}`)).stdout).toContain("reduce");
  expect((await command(`cancel ${id}`)).stderr).toContain("can't be cancelled");
});

describe("a job that fails", () => {
  const once = { maxSliceRetries: 0 };

  it("points at the line in the user's source, and is announced without its message or record", async () => {
    const { id, error } = await run("obedient", "throw\n", { maxSliceRetries: 1 });
    const line = readFileSync(jobFile("obedient"), "utf8")
      .split("\n")
      .findIndex((text) => text.includes("as asked"));
    expect(error!.stack).toContain(`obedient.ts:${line + 1}:`);
    expect(eventsOf(id).map(({ rule, detail }) => [rule.includes("Failed"), detail.error])).toEqual([
      [true, { name: "Error", stage: "map", shard: 0 }],
    ]);
    expect(logLines()).toContainEqual(expect.objectContaining({ Retries: 1 }));
    expect(logLines()).toContainEqual(expect.objectContaining({ FailedJobs: 1 }));
  });

  it("names a #private field and its class", async () => {
    const { error } = await run("secretive", "a\n");
    expect(error!.message).toMatch(/Secretive.*#lines/);
  });

  it("names a rejection that nothing caught", async () => {
    const { error } = await run("obedient", "leave a rejection\n", once);
    expect(error).toMatchObject({
      message: "nobody waits for this",
      stack: expect.stringMatching(/obedient\.ts:\d+/),
    });
  });

  it("names an emit by work that nothing awaited, beside an interval that the job keeps", async () => {
    const { error } = await run("obedient", "keep an interval\nemit late\n");
    expect(error!.message).toMatch(/^emit .* nothing awaited/);
  });

  it("keeps an error's own fields out of the status and the log", async () => {
    for (const text of ["throw\n", "leave a rejection\n"]) {
      const { id, error } = await run("obedient", text, once);
      const logged = await until(() => logLines().find((line) => line.job === id && line.error));
      expect(error!.message).toContain(logged.error.message);
      expect(JSON.stringify([error, logged])).not.toContain("Bearer");
    }
  });

  it("ends the process of a slice that never returns", async () => {
    const { failures } = cloud.triggers[0]!;
    const before = failures.length;
    const request = await requestOn("obedient", "hang\n", once);
    let looks = 0;
    // Set while the job is being planned, so that a slow machine can't make the planning time out instead.
    intercept = async ({ input }) => {
      // The input is looked at once before there is a job, and then again by planning.
      if (!String(input.Key).endsWith("in.txt") || ++looks === 1) return undefined;
      intercept = undefined;
      await cloud.client.changeSettings(request.id, { sliceTimeoutSeconds: 8 });
      return undefined;
    };
    await cloud.client.start(request);
    expect((await cloud.client.wait(request.id)).error).toMatchObject({
      name: "SliceTimeoutError",
      stage: "map",
    });
    expect((await until(() => failures[before])).message).toContain("ended with 1");
  });

  it("is refused for a grant that it lacks, by name", async () => {
    const input = `${await cloud.aws.createBucket()}in/`;
    await expect(cloud.client.start({ ...(await requestOn("wordcount", "")), input })).rejects.toMatchObject({
      field: "input",
      message: expect.stringMatching(/s3:ListBucket.*start the job again.*bucket\.grantRead\(runner\)/),
    });
    expect(cloud.denied.splice(0)).toMatchObject([{ action: "s3:ListBucket" }]);
  });

  it("fails at planning for a wrong path, if no function is free to check the request", async () => {
    intercept = async (call) =>
      call.operation === "InvokeFunction" ? errorReply(call, 429, "TooManyRequestsException") : undefined;
    const request = await requestOn("wordcount", "");
    await cloud.client.start({ ...request, input: `${request.input}.gone` });
    expect((await cloud.client.wait(request.id)).error).toMatchObject({ stage: "plan" });
  });

  it("names a secret that it may not read", async () => {
    intercept = (call) =>
      call.service === "secretsmanager" ? errorReply(call, 400, "AccessDeniedException") : undefined;
    // A process that has the secret already keeps it for a while.
    await Promise.all(cloud.triggers.map(({ target }) => target.stop()));
    const { error } = await run("obedient", "$TOKEN\n");
    expect(error!.message).toContain(`${SECRET} was denied. Allow secretsmanager:GetSecretValue`);
  });

  it("can be resumed from the cap on a shard's slices", async () => {
    const { id, error } = await run("wordcount", "a\n".repeat(35), { sliceRecords: 1 });
    expect(error!.message).toContain("cap of 30 slices");
    await cloud.client.resume(id);
    expect(await cloud.client.wait(id)).toMatchObject({ status: "succeeded", counters: { lines: 35 } });
  });
});

it("finishes a job whose wake-up went to the dead-letter queue", async () => {
  const trigger = cloud.triggers[0]!;
  const QueueUrl = cloud.template.byArn(trigger.queue.properties.RedrivePolicy.deadLetterTargetArn).ref;
  const request = await requestOn("wordcount", "a\n");
  trigger.throttled = true;
  await cloud.client.start(request);
  await until(async () => {
    const command = new GetQueueAttributesCommand({ QueueUrl, AttributeNames: ["All"] });
    return (await cloud.aws.clients.sqs.send(command)).Attributes!.ApproximateNumberOfMessages !== "0";
  });
  trigger.throttled = false;

  await cloud.sweeper.invoke({}, { aheadMs: 61_000 });
  expect(await cloud.client.wait(request.id)).toMatchObject({ status: "succeeded" });
});

it("hands back a message that isn't a wake-up, and clears what a killed slice left on disk", async () => {
  const { target } = cloud.triggers[1]!;
  expect(await deliver(1, "hello")).toEqual({ batchItemFailures: [{ itemIdentifier: "m" }] });

  const leftovers = target.tmpFolders.map((folder) => join(folder, "shardline", "left"));
  for (const leftover of leftovers) mkdirSync(leftover, { recursive: true });
  expect(await deliver(1, lateWakeUp)).toEqual({ batchItemFailures: [] });
  expect(leftovers.filter((leftover) => !existsSync(leftover))).toHaveLength(1);
});

describe("the API", () => {
  it("refuses a job whose code doesn't load, and no other", async () => {
    await expect(run("broken", "a\n")).rejects.toThrow("this job loads only on a laptop");
    expect((await run("wordcount", "a\n")).text).toBe("a\t1\n");
  });

  it("refuses the runner's own bucket and disk", async () => {
    const request = await requestOn("wordcount", "a\n");
    for (const field of ["input", "output", "rejected"]) {
      for (const location of [`${workBucket}work/`, "/var/task/"]) {
        await expect(cloud.client.start({ ...request, [field]: location })).rejects.toMatchObject({
          kind: "invalid",
          field,
        });
      }
    }
  });

  it("has a role that reads log files, and no input, output or checkpoint", () => {
    const readable = ({ resource }: Deployed["api"]) =>
      [`${workBucket}logs/a`, `${workBucket}work/a`, `${cloud.dataFolder}a`].map((location) =>
        cloud.iam.allows(cloud.template.byArn(resource.properties.Role).id, {
          action: "s3:GetObject",
          resource: arnOf("s3", location.slice("s3://".length)),
        }),
      );
    expect(readable(cloud.api)).toEqual([true, false, false]);
    expect(readable(cloud.sweeper)).toEqual([false, false, false]);
  });

  it.each([
    ["grantRead", [true, false, false, false]],
    ["grantStart", [true, true, true, false]],
    ["grantControl", [true, true, true, true]],
  ])("lets a caller with %s do just that", async (grant, expected) => {
    const role = cloud.template.ofType("AWS::IAM::Role").find(({ id }) => id.startsWith(grant))!;
    const client = new ShardlineClient({
      url: cloud.apiUrl,
      credentials: { accessKeyId: role.id, secretAccessKey: "test" },
    });
    const errors = await Promise.all(
      [
        client.status("GET"),
        client.outline("unknown"),
        client.start({ job: "unknown" }),
        client.cancel("GET"),
      ].map((call) => call.catch((error) => error)),
    );
    // A RequestError comes from the function, so the gateway let that call through.
    expect(errors.map(({ name }) => name === "RequestError")).toEqual(expected);
  });
});
