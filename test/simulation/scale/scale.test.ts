import { beforeAll, expect, test } from "vitest";
import { importBundled } from "../bundle.js";
import type * as Runs from "./runs.js";
import { shortcomingsOf } from "./targets.js";

// The full 10,000 by 2,000 takes too long for every test run: `npm run simulate -- scale` has it.
let runs: typeof Runs;
beforeAll(async () => {
  runs = await importBundled("scale/runs.ts");
});

test("a sort of 1,000 shards meets every target, with no more requests a shard than one of 300", async () => {
  const small = await runs.sortRun(300, 100);
  const large = await runs.sortRun(1000, 200);
  expect(large.stages.map(({ name }) => name)).toContain("merge");
  expect(large.throttled["objects reads"]).toBeGreaterThan(0);
  expect(shortcomingsOf(large, small)).toEqual([]);
});

test("a million small objects are planned in several slices, packed into shards, and cleaned up", async () => {
  const { stages, slices, largest, objectsLeft, failedSlices } = await runs.planRun(1_000_000);
  expect(stages[0]).toMatchObject({ name: "plan", parts: 1_000_000 });
  expect(stages[1]!.shards).toBeLessThan(1000);
  expect(slices).toBeGreaterThan(3);
  expect(largest.itemBytes).toBeLessThan(8 * 1024);
  expect({ objectsLeft, failedSlices }).toEqual({ objectsLeft: 0, failedSlices: 0 });
});
