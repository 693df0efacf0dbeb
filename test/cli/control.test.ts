import { existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { CommandRun, folderWith, outputText, shardline, until } from "../support/cli.js";
import { gatedInput, gatedJob, mapJob, RUN, startGatedJob, temporaryObjects } from "./jobs.js";

const mapped = (status: { stages: { name: string; statistics: { recordsIn?: number } }[] }) =>
  status.stages.find(({ name }) => name === "map")?.statistics.recordsIn ?? 0;

async function pausedJob() {
  const { folder, run } = await startGatedJob();
  await shardline(folder, "pause j");
  await run.ended;
  rmSync(join(folder, "slow"));
  return { folder, run };
}

async function expectToFinish(folder: string, command: string) {
  const run = await shardline(folder, `${command} --json`);
  expect(run.json).toMatchObject({ status: "succeeded", counters: { lines: 3000 } });
  expect(outputText(join(folder, "out"))).toBe(gatedInput);
}

describe("Ctrl-C", () => {
  test("commits the running slices, pauses, and prints the command that resumes", async () => {
    const { folder, run } = await startGatedJob("--json --state-dir it's");
    run.signal("SIGINT");
    await run.ended;
    expect([run.code, run.json.status]).toEqual([1, "paused"]);
    expect(mapped(run.json)).toBeGreaterThan(0);
    expect(run.stderr).toContain(`To go on: shardline resume j --state-dir 'it'\\''s'`);

    rmSync(join(folder, "slow"));
    await expectToFinish(folder, "resume j --state-dir it's");
  });

  test("leaves at once the second time, though a record is stuck", async () => {
    const job = mapJob(`fs.writeFileSync("mapping", ""); while (fs.existsSync("stuck")); this.emit(line);`);
    const folder = folderWith({ "job.ts": job, "in.txt": "a\n", stuck: "" });
    const run = new CommandRun(folder, RUN);
    await until(() => existsSync(join(folder, "mapping")));
    await until(() => {
      run.signal("SIGINT");
      return run.code !== null;
    });
    expect([run.code, run.stderr]).toEqual([1, expect.stringContaining("shardline resume j")]);

    rmSync(join(folder, "stuck"));
    expect((await shardline(folder, "resume j")).code).toBe(0);
    expect(outputText(join(folder, "out"))).toBe("a\n");
  });
});

describe("from another terminal", () => {
  test("pause stops the run, and the same run command goes on", async () => {
    const { folder, run } = await pausedJob();
    expect([run.code, run.json.status]).toEqual([1, "paused"]);
    expect(mapped(run.json)).toBeGreaterThan(0);
    await expectToFinish(folder, `${RUN} --shards 2 --slice-seconds 3600`);
  });

  test("set reaches slices that are already running", async () => {
    const { folder } = await startGatedJob();
    await shardline(folder, "set j --slice-records 1");
    await until(async () => mapped((await shardline(folder, "status j --json")).json) > 4);
    const reset = await shardline(folder, "set j --slice-records default --json");
    expect(reset.json.request.settings).not.toHaveProperty("sliceRecords");
  });

  test("cancel ends the run, with one postprocess and nothing left", async () => {
    const { folder, run } = await startGatedJob();
    const cancel = await shardline(folder, "cancel j --json");
    expect([cancel.code, cancel.json]).toMatchObject([0, { status: "cancelled", settled: true }]);
    expect([(await run.ended).code, run.json.status]).toEqual([1, "cancelled"]);
    expect(readFileSync(join(folder, "postprocessed"), "utf8")).toBe("x");
    expect(temporaryObjects(folder)).toEqual([]);
    expect(existsSync(join(folder, "out"))).toBe(false);
  });

  test("cancel doesn't wait for a record that never returns", async () => {
    const folder = folderWith({
      "job.ts": mapJob(`fs.writeFileSync("mapping", ""); for (;;);`),
      "in.txt": "a\n",
    });
    const run = new CommandRun(folder, `${RUN} --json`);
    await until(() => existsSync(join(folder, "mapping")));
    expect((await shardline(folder, "cancel j --json")).json.settled).toBe(true);
    expect((await run.ended).json.status).toBe("cancelled");
  });

  test("a second runner shares the job, and finishes it when the first is killed", async () => {
    const { folder, run } = await startGatedJob();
    const second = new CommandRun(folder, "resume j --json");
    await until(() => second.stderr.includes("Running job j"));
    run.signal("SIGKILL");
    rmSync(join(folder, "slow"));
    expect((await second.ended).json).toMatchObject({ status: "succeeded", counters: { lines: 3000 } });
    expect(outputText(join(folder, "out"))).toBe(gatedInput);
  });
});

describe("with no runner alive", () => {
  test("status and list say so, and cancel runs the closing stages itself", async () => {
    const { folder, run } = await startGatedJob();
    expect((await shardline(folder, "status j")).stdout).not.toContain("No process is running");
    run.signal("SIGKILL");
    await run.ended;
    expect((await shardline(folder, "status j")).stdout).toMatch(
      /No process is running.*shardline resume j/s,
    );
    expect((await shardline(folder, "list --status stalled --name COP --since 1h")).stdout).toMatch(
      /^j +copy +stalled +map/m,
    );
    expect((await shardline(folder, "status j --wait")).code).toBe(1);

    expect((await shardline(folder, "cancel j --json")).json).toMatchObject({
      status: "cancelled",
      settled: true,
    });
    expect(readFileSync(join(folder, "postprocessed"), "utf8")).toBe("x");
  });

  test("cleaning j1 leaves j10 able to resume", async () => {
    const job = mapJob(
      `if (line === "b" && fs.existsSync("broken")) throw new Error("broken"); this.emit(line);`,
    );
    const folder = folderWith({ "job.ts": job, "in.txt": "a\nb\n", broken: "" });
    const fail = (id: string) =>
      shardline(folder, `run job.ts -i in.txt -o ${id} --id ${id} --slice-records 1 --max-slice-retries 0`);
    await fail("j10");
    const ofJ10 = temporaryObjects(folder);
    await fail("j1");
    expect(temporaryObjects(folder).length).toBeGreaterThan(ofJ10.length);

    expect((await shardline(folder, "clean j1")).code).toBe(0);
    expect(temporaryObjects(folder)).toEqual(ofJ10);
    rmSync(join(folder, "broken"));
    expect((await shardline(folder, "resume j10")).code).toBe(0);
    expect(outputText(join(folder, "j10"))).toBe("a\nb\n");
  });

  test("resume can raise the budget that failed the job", async () => {
    const job = mapJob(`if (line === "b") this.context.reject(line, "not wanted"); else this.emit(line);`);
    const folder = folderWith({ "job.ts": job, "in.txt": "a\nb\n" });
    expect((await shardline(folder, RUN)).code).toBe(1);
    const resumed = await shardline(folder, "resume j --max-bad-records 1 --json");
    expect(resumed.json).toMatchObject({ status: "succeeded", rejected: 1 });
  });
});

describe("a job file that", () => {
  const edited = gatedJob.replace("this.emit(line)", 'this.emit("edited")');

  test("changed pauses a resumed run until the change is accepted", async () => {
    const { folder } = await pausedJob();
    writeFileSync(join(folder, "job.ts"), edited);
    const refused = await shardline(folder, "resume j --json");
    expect([refused.code, refused.json.status]).toEqual([1, "paused"]);
    expect(refused.stderr).toContain("shardline resume j --accept-changed-code");

    expect((await shardline(folder, "resume j --accept-changed-code")).code).toBe(0);
    expect(outputText(join(folder, "out"))).toMatch(/^0\n.*edited\n$/s);
  });

  test("is edited during a run doesn't reach it, even in a new process", async () => {
    const job = mapJob(
      `
      if (!fs.existsSync("done")) {
        fs.writeFileSync("done", "");
        fs.writeFileSync("job.ts", fs.readFileSync("job.ts", "utf8").replaceAll("first", "second"));
        fs.writeFileSync("side.txt", "second");
        process.exit(1);
      }
      this.emit("first " + fs.readFileSync(this.context.localDir + "/side.txt"));`,
      { keys: 'files: ["side.txt"]' },
    );
    const folder = folderWith({ "job.ts": job, "in.txt": "a\n", "side.txt": "first" });
    await shardline(folder, RUN);
    expect(outputText(join(folder, "out"))).toBe("first first\n");
  });

  test("is gone leaves a job that can be cancelled and cleaned", async () => {
    const { folder } = await pausedJob();
    rmSync(join(folder, "job.ts"));
    expect((await shardline(folder, "resume j --json")).json.status).toBe("paused");
    expect((await shardline(folder, "cancel j --json")).json).toMatchObject({
      status: "cancelled",
      settled: true,
    });
    expect((await shardline(folder, "clean j")).code).toBe(0);
    expect(temporaryObjects(folder)).toEqual([]);
  });
});
