import fc from "fast-check";
import { expect, test, vi } from "vitest";
import { limits } from "../../src/core/limits.js";
import {
  mergeShardInput,
  partitionInput,
  planFirstPass,
  planNextPass,
} from "../../src/shuffle/merge/run-index.js";
import { ReadPool } from "../../src/shuffle/runs/read-pool.js";
import type { Run } from "../../src/shuffle/types.js";
import { listed, makeIo, planAfterMap, seeded, withDisk } from "./support.js";

const MiB = 2 ** 20;

/** Runs that exist only as descriptions. */
const described = (count: number, partitions: number, size: number): Run[] =>
  Array.from({ length: count }, (_, i) => ({ location: `${i}`, size, first: 0, end: partitions }));

const mergeShards = async (runs: number, partitions: number, size: number, mergeFanIn?: number) =>
  (await planAfterMap(makeIo({ partitions, mergeFanIn }), described(runs, partitions, size))).mergeShards;

test("merges only where the fan-in demands it or it saves many small reads", async () => {
  expect(await mergeShards(100, 100, 50 * MiB)).toBe(0);
  expect(await mergeShards(256, 8, 1000)).toBe(0);
  expect(await mergeShards(257, 8, 1000)).toBeGreaterThan(0);
  expect(await mergeShards(200, 5000, 1024 * MiB)).toBe(0);
  expect(await mergeShards(200, 5000, MiB)).toBeGreaterThan(0);
});

test("merges sooner where each read is billed", async () => {
  const runs = described(200, 200, 100 * MiB);
  const io = makeIo({ partitions: 200 });
  expect((await planAfterMap(io, runs)).mergeShards).toBe(0);
  expect((await planAfterMap(withDisk(io, 1), runs)).mergeShards).toBeGreaterThan(0);
});

test("refuses a fan-in that would need too many shards", async () => {
  expect(await mergeShards(2 * limits.shards, 10, 1024 * MiB, 2)).toBe(limits.shards);
  await expect(mergeShards(2 * limits.shards + 1, 10, 1000, 2)).rejects.toThrow("a higher `mergeFanIn`");
});

test("every partition gets every run once, in order, and no reader exceeds the fan-in", async () => {
  const shapes = fc.tuple(
    fc.nat(40),
    fc.integer({ min: 1, max: 24 }),
    fc.integer({ min: 2, max: 6 }),
    fc.nat(600),
  );
  const property = fc.asyncProperty(shapes, async ([count, partitions, mergeFanIn, size]) => {
    const io = makeIo({ partitions, mergeFanIn });
    const reads = new ReadPool(io);
    const first = described(count, partitions, size * MiB);
    let plan = await planAfterMap(io, first);
    const joined = async (input: ReturnType<typeof partitionInput>): Promise<Run> => {
      const { band, sequences } = await input;
      const runs = sequences.flat();
      expect(sequences.length).toBeLessThanOrEqual(mergeFanIn);
      expect(runs.filter((run) => run.first > band.first || run.end < band.end)).toEqual([]);
      const bytes = runs.reduce(
        (sum, run) => sum + (run.size * (band.end - band.first)) / (run.end - run.first),
        0,
      );
      return { ...band, location: runs.map((run) => run.location).join(), size: bytes };
    };
    while (plan.mergeShards > 0) {
      const shards = Array.from({ length: plan.mergeShards }, (_, i) =>
        joined(mergeShardInput(reads, plan, i, listed(first))),
      );
      plan = await planNextPass(
        io,
        plan,
        (await Promise.all(shards)).map((run) => [run]),
      );
    }
    for (let partition = 0; partition < partitions; partition++) {
      expect((await joined(partitionInput(reads, plan, partition))).location).toBe([...first.keys()].join());
    }
    await reads.close();
  });
  await fc.assert(property, seeded(60));
});

test("a million runs are planned without a look at any, and a merge shard asks only for its own", async () => {
  const io = makeIo({ partitions: 2000, mergeFanIn: 1000 });
  const mapped = vi.fn(async () => []);
  const plan = await planFirstPass(io, { runs: 1e6, bytes: 2e14, pieces: 2e9 }, mapped);
  expect(mapped).not.toHaveBeenCalled();
  expect(JSON.stringify(plan).length).toBeLessThan(300);
  await mergeShardInput(new ReadPool(io), plan, 7, mapped);
  expect(mapped.mock.calls).toEqual([[7000, 8000]]);
});

test("a reader loads only its own part of a later run index", async () => {
  const io = makeIo({ partitions: 10, mergeFanIn: 20 });
  const first = await planAfterMap(io, described(100_000, 10, MiB));
  const merged = described(first.mergeShards, 10, MiB).map((run) => [run]);
  const plan = await planNextPass(io, first, merged);
  const read = vi.spyOn(io.scratch.objects, "read");
  await mergeShardInput(new ReadPool(io), plan, 1, listed([]));
  const fetched = read.mock.calls.reduce((sum, [, range]) => sum + range!.end! - range!.start!, 0);
  expect(fetched).toBeLessThan((plan.manifest.size as number) / 100);
});
