import { describe, expect, it } from "vitest";
import { exactSum } from "../../src/cli/display/quantities.js";
import { systemClock } from "../../src/core/ports.js";
import { formatCounter } from "../../src/dashboard/common/format.js";
import { ShardFailureError } from "../../src/index.js";
import type { JobService, RejectedRecord, ShardStatus } from "../../src/service/job-service.js";
import { Jobs } from "../../src/service/jobs.js";
import { labelsOf, stateOf } from "../../src/service/status/labels.js";
import { compareWork } from "../../src/service/status/outliers.js";
import { workMsOf } from "../../src/service/status/time-uses.js";
import { gate, numbers } from "../jobs/harness.js";
import { copying } from "../jobs/sample-jobs.js";
import { runnerOf } from "./support.js";

async function allRejects(jobs: JobService, id: string, limit?: number) {
  const all: RejectedRecord[] = [];
  let cursor: string | undefined;
  do {
    const page = await jobs.rejects(id, { cursor, limit });
    all.push(...page.items);
    cursor = page.next;
  } while (cursor);
  return all;
}

describe("rejected records", () => {
  const rejecting = (count: number) => numbers(count).map((number) => `reject ${number}`);
  const reasons = (rejects: RejectedRecord[]) => rejects.map(({ reason }) => reason);

  it("are those of the attempts that committed, after a retry and a restart", async () => {
    const faults = [new Error("retry"), new ShardFailureError("restart")];
    const job = copying((line, { reject }) => {
      reject(line, `${line} with ${faults.length} faults to come`);
      if (line === "3" && faults.length > 0) throw faults.shift();
    });
    const { run, jobs } = runnerOf([job]);
    const { id } = await run(numbers(5), { settings: { shards: 1, sliceRecords: 2, maxBadRecords: 9 } });
    expect(reasons(await allRejects(jobs, id))).toEqual(
      numbers(5).map((line) => `${line} with 0 faults to come`),
    );
  });

  it("include those that used up the budget before a commit, and only once after a resume", async () => {
    const { run, jobs, wait } = runnerOf();
    const failed = await run(rejecting(6), { settings: { shards: 1, sliceRecords: 2, maxBadRecords: 3 } });
    expect(failed).toMatchObject({ rejected: 2, uncommittedRejects: 2 });
    const committed = async () => (await allRejects(jobs, failed.id)).map(({ committed }) => committed);
    expect(await committed()).toEqual([true, true, false, false]);

    await jobs.changeSettings(failed.id, { maxBadRecords: 6 });
    await jobs.resume(failed.id);
    expect(await wait(failed.id)).toMatchObject({ rejected: 6, uncommittedRejects: undefined });
    expect(await committed()).toEqual(Array(6).fill(true));
  });

  it("come in pages of any size, up to a hundred of a shard", async () => {
    const { run, jobs } = runnerOf();
    const spread = await run(rejecting(300), { settings: { shards: 120, maxBadRecords: 300 } });
    for (const limit of [7, 1000])
      expect(reasons(await allRejects(jobs, spread.id, limit))).toEqual(numbers(300));
    const one = await run(rejecting(150), { settings: { shards: 1, sliceRecords: 30, maxBadRecords: 300 } });
    expect(reasons(await allRejects(jobs, one.id))).toEqual(numbers(100));
  });

  it("keep the folder that the job was started with", async () => {
    const { run, jobs } = runnerOf();
    const { id } = await run(["reject this"]);
    await expect(jobs.changeSettings(id, { rejected: "memory://other/" })).rejects.toMatchObject({
      kind: "conflict",
    });
  });
});

it("counts each byte of the input in one shard, under any slicing", async () => {
  const { jobs, requestFor, wait } = runnerOf();
  const files = [numbers(500), ["a"], numbers(90)];
  for (const sliceRecords of [7, 1000]) {
    const { id } = await jobs.start({
      ...(await requestFor(...files)),
      settings: { shards: 3, sliceRecords },
    });
    const map = (await wait(id)).stages.find(({ name }) => name === "map")!;
    expect(map.statistics.bytesIn).toBe(files.flat().join("\n").length + 1);
  }
});

it("filters the whole log by any of an entry's text, in pages", async () => {
  const { run, jobs } = runnerOf();
  const lines = [...numbers(300).map((number) => `log line-${number}`), "file Dump.bin"];
  const { id } = await run(lines, { settings: { shards: 1, sliceRecords: 5 } });
  const first = await jobs.logs(id, { filter: "LINE-29", limit: 10 });
  const rest = await jobs.logs(id, { filter: "LINE-29", cursor: first.next });
  expect([first.items.length, rest.items.length, rest.next]).toEqual([10, 1, undefined]);
  expect((await jobs.logs(id, { filter: "/dump.bin" })).items).toMatchObject([{ event: "file" }]);
});

it("labels a dry run, a limit and a cleaned job, in the list too", async () => {
  const { run, jobs, wait } = runnerOf();
  await run(["a"]);
  await run(["a"], { settings: { dryRun: true, limit: 5 } });
  await wait((await jobs.clean((await run(["fail now"])).id)).id);
  expect((await jobs.list()).items.map(labelsOf).sort()).toEqual([[], ["cleaned"], ["dry run", "limit 5"]]);
});

it("calls a deployed job stalled only when no slice has been due or leased for minutes", async () => {
  const [begun, released] = [gate(), gate()];
  const job = copying(() => {
    begun.open();
    return released.opened;
  });
  const { jobs, host, requestFor } = runnerOf([job]);
  const { id } = await jobs.start({ ...(await requestFor(["a"])), settings: { sliceTimeoutSeconds: 900 } });
  await begun.opened;
  const after = (minutes: number) =>
    new Jobs({
      ...host,
      ports: { ...host.ports, clock: { ...systemClock, now: () => Date.now() + minutes * 60_000 } },
    });
  expect(stateOf(await after(19).status(id))).toBe("running");
  expect((await after(21).list()).items.map(stateOf)).toEqual(["stalled"]);
  expect((await after(21).shards(id)).items).toMatchObject([{ status: "waiting", runningMs: undefined }]);
  released.open();
});

describe("stragglers", () => {
  const stragglers = (...shards: Partial<ShardStatus>[]) =>
    compareWork(shards.map((given, shard) => ({ shard, progress: 1, ...given }) as ShardStatus)).outliers.map(
      ({ shard }) => shard,
    );
  const usual = { workMs: 10_000 };

  it("are found before any shard has finished", () => {
    const half = { workMs: 5000, progress: 0.5 };
    expect(stragglers(half, { workMs: 5000, progress: 0.12 }, half)).toEqual([1]);
  });

  it("include one that is stuck in its first slice", () => {
    expect(stragglers(usual, usual, { workMs: 0, runningMs: 30_000, progress: 0 })).toEqual([2]);
  });

  it("aren't judged by their first records, or by time spent throttled", () => {
    const throttled = { workMs: workMsOf({ userMs: 60_000, throttledMs: 50_000 }) };
    expect(stragglers(usual, usual, { workMs: 900, progress: 0.01 }, throttled)).toEqual([]);
  });
});

it.each([
  [0.004, "0.004"],
  [0.1 + 0.2, "0.3"],
  [1234.5678, "1,234.5678"],
  [2 ** 53 - 1, "9,007,199,254,740,991"],
])("shows a counter of %d as %s", (sum, shown) => {
  expect([formatCounter(sum), exactSum(sum)]).toEqual([shown, shown]);
});
