import { expect, test } from "vitest";
import { tune } from "../../src/plan/tuning.js";

const MiB = 2 ** 20;
const large = { bytes: 10_000 * MiB, otherBytes: 32 * MiB, isLight: true, mayRunLong: true };

test("a large stage gets more sort memory only where a slice has room for it", () => {
  expect(tune(large, {}, 600 * MiB).memoryBytes).toBe(544 * MiB);
  expect(tune(large, {}, 500 * MiB).memoryBytes).toBe(160 * MiB);
});

test("only slices that the planner lengthened may be shortened", () => {
  expect(tune(large, {}, 600 * MiB).mayShortenSlices).toBe(true);
  expect(tune(large, { sliceSeconds: 180 }, 600 * MiB).mayShortenSlices).toBeUndefined();
});
