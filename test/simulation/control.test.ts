import { describe, expect, test } from "vitest";
import type { ShardItem } from "../../src/engine/items.js";
import { activeStage } from "../../src/engine/job-transitions.js";
import { batches, defineJob, MapOnlyMapper, type Settings, text } from "../../src/index.js";
import type { SettingsChange } from "../../src/job/settings.js";
import { Deployment } from "./world/deployment.js";
import { Process } from "./world/process.js";

interface Scenario {
  /** How many records each shard has. */
  readonly shards: readonly number[];
  readonly settings: Settings;
  readonly recordMs?: number;
  readonly batchSize?: number;
  readonly changes?: readonly (readonly [second: number, SettingsChange])[];
  /** The seconds at which to ask how long is left. */
  readonly looks?: readonly number[];
  readonly capacity?: number;
}

/** Runs a job that calls an outside service for each record. Times are seconds from the job's start. */
async function run({
  shards,
  settings,
  recordMs = 0,
  batchSize,
  changes = [],
  looks = [],
  capacity = 100,
}: Scenario) {
  const calls: number[] = [];
  const running: { at: number; count: number }[] = [];
  const now = () => (world.time.now - start) / 1000;
  let inCall = 0;

  class Calls extends MapOnlyMapper<string | string[]> {
    async map(given: string | string[]) {
      for (const _ of [given].flat()) calls.push(now());
      running.push({ at: now(), count: ++inCall });
      if (recordMs > 0) await Process.current.sleep(recordMs * (0.5 + world.dice.fraction()));
      inCall--;
    }
  }
  // A shard is a whole file, whatever its size.
  const files = text();
  const input = Object.assign(Object.create(files) as typeof files, {
    async list(...given: Parameters<typeof files.list>) {
      const { parts } = await files.list(...given);
      return { parts: parts.map((part) => ({ ...part, divisible: false })) };
    },
  });
  const job = defineJob<string | string[]>({
    name: "calls",
    input: batchSize ? batches(input, batchSize) : input,
    mapper: Calls,
  });

  const world = new Deployment(1, { capacity, timeoutMs: 300_000, jobs: [job] });
  const start = world.time.now;
  let billedSeconds = 0;
  let failures = 0;
  world.on("handled", (process) => (billedSeconds += (world.time.now - process.startedAt) / 1000));
  world.on("item", (item) => (failures += (item as ShardItem).failures ?? 0));
  for (const [index, records] of shards.entries()) {
    await world.objects.write(`s3://data/${1000 + index}`, Buffer.from("record\n".repeat(records)));
  }
  const request = {
    job: "calls",
    id: "j",
    input: "s3://data/",
    settings: { ...settings, shards: shards.length },
  };
  const asked = [world.ask((jobs) => jobs.start(request))];
  for (const [second, change] of changes) {
    world.time.after(second * 1000, () => asked.push(world.ask((jobs) => jobs.changeSettings("j", change))));
  }
  const estimates: number[] = [];
  for (const second of looks) {
    const look = async () => estimates.push((await world.ask((jobs) => jobs.status("j"))).secondsLeft!);
    world.time.after(second * 1000, () => void look());
  }
  world.keepSweeping(() => !activeStage(world.job("j")!));
  await world.time.run();
  await Promise.all(asked);

  expect(world.job("j")!.status).toBe("succeeded");
  expect(failures).toBe(0);
  expect(calls).toHaveLength(shards.reduce((total, records) => total + records));
  return {
    billedSeconds,
    estimates,
    lastCallAt: calls.at(-1)!,
    rate: (from = calls[0]!, to = calls.at(-1)!) =>
      calls.filter((at) => at >= from && at < to).length / (to - from),
    mostAtOnce: (from = 0, to = Number.POSITIVE_INFINITY) =>
      Math.max(...running.filter(({ at }) => at >= from && at < to).map(({ count }) => count)),
  };
}

const even = (records: number, shards = 16) => Array<number>(shards).fill(records);

function expectWithinTenth(rate: number, wanted: number) {
  expect(rate).toBeGreaterThanOrEqual(wanted * 0.9);
  expect(rate).toBeLessThanOrEqual(wanted * 1.1);
}

describe("recordsPerSecond, over 16 shards", () => {
  test.each<[string, number, Omit<Scenario, "settings">]>([
    ["even shards", 100, { shards: even(600) }],
    ["a high rate", 2000, { shards: even(8000) }],
    ["a rate below one record a shard", 2, { shards: even(25) }],
    ["uneven shards", 100, { shards: [6000, 2000, ...even(50, 12), 1, 0] }],
    ["slow records", 60, { shards: even(300), recordMs: 200 }],
    ["batches", 100, { shards: even(1000), batchSize: 25, recordMs: 300 }],
    ["batches larger than a second's worth", 20, { shards: even(500), batchSize: 50 }],
  ])("holds to within a tenth with %s", async (_, recordsPerSecond, scenario) => {
    const { rate, lastCallAt } = await run({ ...scenario, settings: { recordsPerSecond } });
    expectWithinTenth(rate(), recordsPerSecond);
    const window = Math.max(20, (15 * (scenario.batchSize ?? 1)) / recordsPerSecond);
    for (let from = 0; from < lastCallAt; from += 5) {
      expect(rate(from, from + window)).toBeLessThanOrEqual(recordsPerSecond * 1.1);
    }
  });

  test("follows a change, up and down", async () => {
    const changes = [
      [60, { recordsPerSecond: 200 }],
      [120, { recordsPerSecond: 10 }],
      [240, { recordsPerSecond: null }],
    ] as const;
    const { rate, lastCallAt } = await run({
      shards: even(1500),
      settings: { recordsPerSecond: 50 },
      changes,
    });
    // A slice keeps the settings that it started with, for 10 seconds at most.
    expectWithinTenth(rate(1, 60), 50);
    expectWithinTenth(rate(72, 120), 200);
    expectWithinTenth(rate(132, 240), 10);
    expect(lastCallAt).toBeLessThan(255);
  });

  test("takes up a raised rate in seconds, though every shard was told to wait a minute", async () => {
    const { rate, lastCallAt } = await run({
      shards: even(10),
      settings: { recordsPerSecond: 0.001 },
      changes: [[10, { recordsPerSecond: 1000 }]],
    });
    expect(rate(10, 12)).toBeGreaterThan(10);
    expect(lastCallAt).toBeLessThan(20);
  });

  test("waits in delayed messages, not in billed sleep", async () => {
    const { rate, lastCallAt, billedSeconds } = await run({
      shards: even(3),
      settings: { recordsPerSecond: 1 / 60 },
    });
    expectWithinTenth(rate(), 1 / 60);
    expect(billedSeconds).toBeLessThan(lastCallAt / 20);
  });
});

describe("the time left", () => {
  test.each<[string, Scenario]>([
    ["all shards at once", { shards: even(800), recordMs: 500, settings: {}, looks: [25, 100, 200, 300] }],
    [
      "shards that take turns",
      { shards: even(100), recordMs: 500, settings: {}, capacity: 2, looks: [25, 100, 200, 300] },
    ],
    [
      "shards of one slice each",
      { shards: even(4, 400), recordMs: 1000, settings: { maxConcurrency: 4 }, looks: [25, 100, 200] },
    ],
    [
      "records that take minutes",
      { shards: even(12, 8), recordMs: 100_000, settings: {}, looks: [300, 600] },
    ],
    [
      "a lowered rate",
      {
        shards: even(1000),
        settings: { recordsPerSecond: 1000 },
        changes: [[12, { recordsPerSecond: 2 }]],
        looks: [30, 600],
      },
    ],
    [
      "a raised rate",
      {
        shards: even(1000),
        settings: { recordsPerSecond: 2 },
        changes: [[300, { recordsPerSecond: 50 }]],
        looks: [330, 450],
      },
    ],
    [
      "fewer shards at once",
      {
        shards: even(200),
        recordMs: 500,
        settings: {},
        changes: [[50, { maxConcurrency: 2 }]],
        looks: [100, 200],
      },
    ],
  ])("is close with %s", async (_, scenario) => {
    // A few commits a minute make a rough measure.
    const tolerance = (scenario.recordMs ?? 0) > 60_000 ? 0.5 : 0.25;
    const { estimates, lastCallAt } = await run(scenario);
    const ratios = scenario.looks!.map((second, look) => estimates[look]! / (lastCallAt - second));
    expect(ratios.filter((ratio) => !(Math.abs(ratio - 1) <= tolerance))).toEqual([]);
  });
});

describe("maxConcurrency", () => {
  const shards = Array.from({ length: 40 }, (_, shard) => 10 + ((shard * 37) % 90));

  test("is reached, and never passed", async () => {
    const { mostAtOnce } = await run({ shards, recordMs: 500, settings: { maxConcurrency: 5 } });
    expect(mostAtOnce()).toBe(5);
  });

  test.each([
    [8, 2],
    [7, 5],
    [5, 6],
    [2, 8],
    [undefined, 3],
  ])("goes from %s to %s without passing the larger", async (before, after) => {
    for (const second of [20, 45, 70]) {
      const { mostAtOnce } = await run({
        shards,
        recordMs: before ? 500 : 2_000,
        settings: { maxConcurrency: before, sliceSeconds: 10 },
        changes: [[second, { maxConcurrency: after }]],
      });
      expect(mostAtOnce()).toBeLessThanOrEqual(Math.max(before ?? shards.length, after));
      expect(mostAtOnce(second + 13)).toBe(after);
    }
  });
});
