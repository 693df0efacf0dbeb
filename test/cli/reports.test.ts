import { readdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { ShardlineClient } from "../../src/api/client.js";
import { CommandRun, folderWith, outputText, shardline, until } from "../support/cli.js";
import { gatedInput, gatedJob, mapJob, numberLines, RUN, wordCount } from "./jobs.js";

const loggingJob = mapJob(`this.context.log("saw", line);
  fs.writeFileSync(this.context.logDir + "/dump.bin", Buffer.alloc(3 << 20, line));`);

function onlyFile(folder: string) {
  const files = readdirSync(folder, { recursive: true, withFileTypes: true }).filter((entry) =>
    entry.isFile(),
  );
  expect(files.map(({ name }) => name)).toEqual([expect.stringContaining("dump.bin")]);
  return readFileSync(join(files[0]!.parentPath, files[0]!.name));
}

async function serveIn(folder: string) {
  const server = new CommandRun(folder, "serve --port 0 --json");
  await until(() => server.stdout.endsWith("\n"));
  return { server, api: `--api ${server.json.url}` };
}

test("a terminal shows a stage's rate and time left before anything is committed", async () => {
  const job = mapJob(`if (fs.existsSync("slow")) await sleep(5); this.emit(line);`);
  const terminal = "process.stderr.isTTY = true;";
  const folder = folderWith({
    "job.ts": job,
    "in.txt": numberLines(50_000),
    slow: "",
    "terminal.cjs": terminal,
  });
  const env = { NODE_OPTIONS: "--require ./terminal.cjs", TERM: "xterm" };
  const run = new CommandRun(folder, `${RUN} --shards 1 --slice-seconds 3600`, env);
  await until(() => /map +[█░]{16} +\d+% +0\/1 +\S+ records +\S+\/s +.* left/.test(run.stderr));
  rmSync(join(folder, "slow"));
  expect((await run.ended).stderr).toMatch(/map +█{16} +100% +1\/1 +50k records/);
});

test("status shows stages, where the time went and the cost", async () => {
  const folder = folderWith({ "job.ts": wordCount, "in.txt": numberLines(20_000) });
  await shardline(folder, RUN);
  const { stdout } = await shardline(folder, "status j");
  expect(stdout).toMatch(/^map +done +1\/1 +100% +20,000 /m);
  expect(stdout).toMatch(/^Time .*reading \d+%, user code \d+%, sorting \d+%, writing \d+%/m);
  expect(stdout).toMatch(/^Cost .*\$0\.\d+ at AWS list prices/m);
});

test("logs prints entries, picks an event and fetches log files whole", async () => {
  const folder = folderWith({ "job.ts": loggingJob, "in.txt": "a\n" });
  await shardline(folder, RUN);
  expect((await shardline(folder, "logs j --event saw --files got")).stdout).toMatch(
    /^\S+Z {2}map\/0 {2}saw {2}a\n$/,
  );
  expect(onlyFile(join(folder, "got")).equals(Buffer.alloc(3 << 20, "a"))).toBe(true);
});

test("logs --follow prints each entry once as it comes, and ends with the job", async () => {
  const job = mapJob(
    `while (line === "1" && fs.existsSync("hold")) await sleep(20); this.context.log("saw", line);`,
  );
  const folder = folderWith({ "job.ts": job, "in.txt": numberLines(3), hold: "" });
  const run = new CommandRun(folder, `${RUN} --slice-records 1`);
  await until(() => run.stderr.includes("Running job j"));
  const logs = new CommandRun(folder, "logs j --follow --event saw --json");
  await until(() => logs.stdout.includes("saw"));
  rmSync(join(folder, "hold"));
  const lines = (await logs.ended).stdout.trim().split("\n");
  expect(lines.map((line) => JSON.parse(line).message)).toEqual(["0", "1", "2"]);
});

test("plan sizes a job without writing, and runs its code only when asked", async () => {
  const job = mapJob(`console.log("mapped"); this.emit(line);`);
  const folder = folderWith({ "job.ts": job, "in/a.txt": "a\nb\n", "in/b.txt": "c\n" });
  const plan = await shardline(folder, "plan job.ts --input in --output out --json");
  expect(plan.json).toMatchObject({ files: 2, bytes: 6, shards: 1, forecast: { records: 3 } });
  expect(plan.stderr).toBe("");

  const timed = await shardline(folder, "plan job.ts --input in --run-user-code");
  expect(timed.stdout).toMatch(/^Input +2 files, 6 B$/m);
  expect(timed.stderr).toContain("mapped");
  expect(readdirSync(folder).sort()).toEqual(["in", "job.ts"]);
});

test("a dry run shows a sample and writes nothing", async () => {
  const folder = folderWith({ "job.ts": mapJob("this.emit(line.toUpperCase());"), "in.txt": "sample\n" });
  const run = await shardline(folder, `${RUN} --dry-run`);
  expect([run.code, run.stderr]).toEqual([0, expect.stringContaining("SAMPLE")]);
  expect(readdirSync(folder)).not.toContain("out");
});

test("every command works through --api, on jobs that serve runs", async () => {
  const files = { "job.ts": gatedJob, "logs.ts": loggingJob, "in.txt": gatedInput, "a.txt": "a\n", slow: "" };
  const folder = folderWith(files);
  const { api } = await serveIn(folder);
  const elsewhere = folderWith({});
  const call = async (command: string) => (await shardline(elsewhere, `${command} ${api} --json`)).json;

  expect(await call(`${RUN} --detach`)).toMatchObject({ id: "j", status: "running" });
  expect(await call("pause j")).toMatchObject({ status: "paused" });
  expect((await call("set j --max-concurrency 1")).request.settings.maxConcurrency).toBe(1);
  await call("run job.ts -i in.txt -o other --id k --detach");
  expect(await call("cancel k")).toMatchObject({ status: "cancelled" });
  rmSync(join(folder, "slow"));
  expect(await call("resume j")).toMatchObject({ status: "succeeded", counters: { lines: 3000 } });
  expect(outputText(join(folder, "out"))).toBe(gatedInput);
  expect(await call("clean j")).toMatchObject({ cleaned: true });
  expect(await call("status k --wait")).toMatchObject({ status: "cancelled", settled: true });

  await call("run logs.ts -i a.txt -o logged --id l");
  expect((await call("logs l --event saw --files got")).items).toMatchObject([{ message: "a" }]);
  expect(onlyFile(join(elsewhere, "got")).length).toBe(3 << 20);
  expect((await call("list")).items).toMatchObject([{ id: "l" }, { id: "k" }, { id: "j" }]);
  expect((await shardline(elsewhere, `status nope ${api}`)).code).toBe(2);
  expect(readdirSync(elsewhere)).toEqual(["got"]);
});

test("Ctrl-C stops watching a job through --api, and pauses the jobs of serve", async () => {
  const folder = folderWith({ "job.ts": gatedJob, "in.txt": gatedInput, slow: "" });
  const { server, api } = await serveIn(folder);
  const run = new CommandRun(folder, `${RUN} ${api}`);
  await until(() => run.stderr.includes("Running job j"));
  run.signal("SIGINT");
  expect((await run.ended).stderr).toContain(`shardline status j --wait ${api}`);
  expect((await shardline(folder, "status j --json")).json.status).toBe("running");

  server.signal("SIGINT");
  expect([(await server.ended).code, server.stderr]).toEqual([
    0,
    expect.stringContaining("shardline resume j"),
  ]);
  expect((await shardline(folder, "status j --json")).json.status).toBe("paused");
});

test("serve outlives a job file that exits as it loads, or leaves a promise to fail", async () => {
  const job = mapJob("this.emit(line);");
  const folder = folderWith({
    "exits.ts": `console.error("Set MY_KEY."); process.exit(1);\n${job}`,
    "rejects.ts": `void Promise.reject(new Error("no database"));\n${job}`,
  });
  const { server } = await serveIn(folder);
  const client = new ShardlineClient({ url: server.json.dashboardUrl });
  await expect(client.outline("exits.ts")).rejects.toThrow(/exits.ts ended the process.*Set MY_KEY/s);
  await expect(client.start({ job: "rejects.ts" })).rejects.toThrow("input is missing");
  expect((await client.list()).items).toEqual([]);
  await until(() => server.stderr.includes("no database"));
});
