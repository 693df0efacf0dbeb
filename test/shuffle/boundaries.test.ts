import fc from "fast-check";
import { expect, test } from "vitest";
import type { Key } from "../../src/core/key.js";
import { Collector } from "../../src/shuffle/collector.js";
import { KeySample } from "../../src/shuffle/ranges/key-sample.js";
import type { ShuffleConfig } from "../../src/shuffle/types.js";
import { makeIo, mapShards, type Pair, seeded, shuffle } from "./support.js";

const rangeIo = (partitions: number, config: Partial<ShuffleConfig> = {}) =>
  makeIo({ partitions, partition: "range", dropsKeys: true, ...config });

async function sizes(list: Key[], partitions: number): Promise<number[]> {
  const pairs = list.map((key): Pair => [key, null]);
  return (await shuffle(rangeIo(partitions), pairs)).map((records) => records.length);
}

const urls = (count: number, from = 0) =>
  Array.from({ length: count }, (_, i) => `https://example.com/${from + i}`);
const scatter = (i: number) => (Math.imul(i + 1, 0x9e3779b1) >>> 0).toString(36);
const overMean = (amounts: number[]) =>
  (Math.max(...amounts) * amounts.length) / amounts.reduce((sum, amount) => sum + amount);

test("cuts few records into equal parts", async () => {
  expect(await sizes(urls(100), 4)).toEqual([25, 25, 25, 25]);
});

test("a very common key takes one partition, and the other keys share the rest", async () => {
  expect(await sizes([...Array(70).fill("a"), ...urls(30)], 4)).toEqual([70, 10, 10, 10]);
});

test("too few distinct keys leave the last partitions empty", async () => {
  expect(await sizes(["a", "b", "b"], 4)).toEqual([1, 2, 0, 0]);
  expect(await sizes([], 4)).toEqual([0, 0, 0, 0]);
});

test("no cuts between whole keys would give a smaller largest partition", async () => {
  const least = (counts: number[], parts: number): number =>
    parts === 1 || counts.length === 1
      ? counts.reduce((sum, count) => sum + count)
      : Math.min(
          ...counts
            .slice(1)
            .map((_, i) => Math.max(least(counts.slice(0, i + 1), 1), least(counts.slice(i + 1), parts - 1))),
        );
  const shapes = fc.tuple(
    fc.array(fc.integer({ min: 1, max: 12 }), { minLength: 1, maxLength: 9 }),
    fc.integer({ min: 2, max: 4 }),
  );
  const property = fc.asyncProperty(shapes, async ([counts, parts]) => {
    const keys = counts.flatMap((count, key) => Array(count).fill(key));
    expect(Math.max(...(await sizes(keys, parts)))).toBe(least(counts, parts));
  });
  await fc.assert(property, seeded(150));
});

test("boundaries stay short for long keys", async () => {
  const pairs = ["a", "b"].map((letter): Pair => [letter.repeat(60_000), null]);
  expect((await mapShards(rangeIo(2), [pairs])).io.config.boundaries).toEqual(["0862"]);
});

const many = (count: number, pairOf: (i: number) => Pair) =>
  Array.from({ length: count }, (_, i) => pairOf(i));

test.each<[string, Pair[][]]>([
  [
    "even shards",
    many(4, () => ["", 0]).map((_, shard) => many(10_000, (i) => [scatter(4 * i + shard), "v"])),
  ],
  ["input that is sorted already", [many(20_000, (i) => [i, "v"]), many(20_000, (i) => [20_000 + i, "v"])]],
  [
    "one shard that emits nearly all",
    [many(50, (i) => [scatter(i), "v"]), many(40_000, (i) => [`z${i}`, "v"])],
  ],
  ["long values under the last keys", [many(30_000, (i) => [i, "v".repeat(i > 29_000 ? 500 : 5)])]],
  ["some records that repeat", [many(40_000, (i) => [i % 3 === 0 ? `m${i % 90}` : scatter(i), "v"])]],
])("no partition has over 1.25 times the mean of the bytes, with %s", async (_, shards) => {
  const partitions = await shuffle(rangeIo(8), ...shards);
  const bytes = partitions.map((pairs) => pairs.reduce((sum, [, value]) => sum + `${value}\n`.length, 0));
  expect(overMean(bytes)).toBeLessThan(1.25);
});

test("with `combine`, partitions have like numbers of keys, however often each is emitted", async () => {
  const words = many(60_000, (i) => [i % 2 === 0 ? `a${i % 10}` : scatter(i % 20_001), 1]);
  const combine = (a: unknown, b: unknown) => (a as number) + (b as number);
  const partitions = await shuffle(rangeIo(6, { combine }), words, words.slice(0, 9000));
  expect(overMean(partitions.map(({ length }) => length))).toBeLessThan(1.25);
});

test.each([undefined, (a: unknown) => a])(
  "boundaries depend on neither slices nor memory (combine: %o)",
  async (combine) => {
    const shards = [0, 1].map((shard) =>
      many(9000 + 6000 * shard, (i) => [scatter(i % 7000), "v".repeat(i % 9)]),
    );
    const boundaries = async (sortMemoryBytes: number | undefined, sliceRecords: number) =>
      (await mapShards(rangeIo(3, { combine, sortMemoryBytes }), shards, sliceRecords)).io.config.boundaries;
    const whole = await boundaries(undefined, Infinity);
    expect(whole).toHaveLength(2);
    expect(await boundaries(50_000, Infinity)).toEqual(whole);
    expect(await boundaries(undefined, 1700)).toEqual(whole);
  },
);

test("sampled keys that are longer than a block count once", async () => {
  const shards = [many(60, (i) => [`${i < 30 ? "a".repeat(400) : "b"}${i}`, "v"])];
  const boundaries = async (sortMemoryBytes: number | undefined) =>
    (await mapShards(rangeIo(3, { sortMemoryBytes }), shards, 10)).io.config.boundaries;
  expect(await boundaries(4096)).toEqual(await boundaries(undefined));
});

test("a shard that emits little keeps keys enough for all partitions, unless there are very many shards", async () => {
  const kept = async (shards: number) => {
    const io = rangeIo(80);
    const sample = new KeySample(io, { seed: 0, inputBytes: 1e12, shards });
    const collector = new Collector(io, sample);
    for (let key = 0; key < 70_000; key++) collector.emit(key, null);
    await collector.close();
    return sample.entries().starts.length;
  };
  expect(await kept(100)).toBeGreaterThanOrEqual(640 * 80);
  expect(await kept(10_000)).toBeLessThan(640 * 80);
});
