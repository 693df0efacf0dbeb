import { expect, test, vi } from "vitest";
import { openPartition } from "../../src/shuffle/merge/cursor.js";
import { makeIo, mapShards, mergeAll, type Pair, readPartition, withDisk } from "./support.js";

const RUNS = 20;
const VALUE = "v".repeat(100);
const scattered = (run: number, i: number) => Math.imul(run * 100_000 + i + 1, 0x9e3779b1) >>> 0;
const sorted = (run: number, i: number) => run * 100_000 + i;

/** 4.5 MB, for a reader whose memory has room for windows of 2.4 KB and which plans 1.5 MB a slice. */
async function written(keyOf: (run: number, i: number) => number) {
  const shards = Array.from({ length: RUNS }, (_, run) =>
    Array.from({ length: 2000 }, (_, i): Pair => [keyOf(run, i), VALUE]),
  );
  // Blocks are small, and the buffer holds a whole shard.
  const mapped = await mapShards(makeIo({ sortMemoryBytes: 2 ** 20, mergeFanIn: 256 }), shards);
  const { plan } = await mergeAll(mapped.io, mapped.runs);
  const io = { ...mapped.io, config: { ...mapped.io.config, sortMemoryBytes: 128 * 1024 } };
  const read = vi.spyOn(io.scratch.objects, "read");
  const fetched = () => read.mock.calls.reduce((sum, [, range]) => sum + range!.end! - range!.start!, 0);
  const bytes = mapped.runs.flat().reduce((sum, run) => sum + run.size, 0);
  const keys = shards.flat().map(([key]) => key as number);
  return { io, plan, read, fetched, bytes, keys: keys.sort((a, b) => a - b) };
}

test.each([
  ["scattered", scattered, 1.15],
  ["sorted already", sorted, 1.6],
])("reads keys that are %s in slices that fetch little twice", async (_, keyOf, mostShare) => {
  const { io, plan, fetched, bytes, keys } = await written(keyOf);
  const staged = withDisk(io, 4e6);
  const { pairs, slices } = await readPartition(staged, plan, 0);
  expect(pairs.map(([key]) => key)).toEqual(keys);
  expect(slices).toBeGreaterThan(2);
  expect(fetched()).toBeLessThan(mostShare * bytes);
  expect(staged.disk.openFiles).toBe(0);
});

test("a slice that ends early makes the next fetch little more than it used", async () => {
  const { io, plan, fetched, bytes } = await written(scattered);
  await readPartition(withDisk(io, 4e6), plan, 0, 4000);
  expect(fetched()).toBeLessThan(1.6 * bytes);
});

test("a reader that can't stop goes on within its disk", async () => {
  const { io, plan, keys } = await written(sorted);
  const cursor = await openPartition(withDisk(io, 400_000), plan, 0);
  const found = [];
  while (await cursor.advance()) found.push(cursor.key());
  await cursor.close();
  expect(found).toEqual(keys);
});

test("a slice that is due as it opens fetches only a window of each run", async () => {
  const { io, plan, fetched, bytes } = await written(scattered);
  const staged = withDisk(io, 4e6);
  staged.staging.endSlice();
  const cursor = await openPartition(staged, plan, 0);
  expect(await cursor.advance()).toBe(true);
  await cursor.close();
  expect(fetched()).toBeLessThan(bytes / 50);
});

test("a slice gets somewhere even if opening its runs takes all that it planned", async () => {
  const shards = Array.from({ length: RUNS }, (_, run) =>
    Array.from({ length: 30 }, (_, i): Pair => [`${scattered(run, i)}${"k".repeat(2000)}`, null]),
  );
  const { io, runs } = await mapShards(makeIo({ sortMemoryBytes: 2 ** 20 }), shards);
  const { plan } = await mergeAll(io, runs);
  const small = { ...io, config: { ...io.config, sortMemoryBytes: 4096 } };
  const { pairs, slices } = await readPartition(withDisk(small, 4e6), plan, 0);
  expect(pairs).toHaveLength(30 * RUNS);
  expect(slices).toBeLessThan(20);
});

test("closes its file when a read fails", async () => {
  const { io, plan, read } = await written(scattered);
  const staged = withDisk(io, 4e6);
  const real =
    read.getMockImplementation() ?? Object.getPrototypeOf(io.scratch.objects).read.bind(io.scratch.objects);
  read.mockImplementation((location, range) =>
    location.endsWith("run-7") ? Promise.reject(new Error("no such run")) : real(location, range),
  );
  await expect(openPartition(staged, plan, 0)).rejects.toThrow("no such run");
  expect(staged.disk.openFiles).toBe(0);
});
