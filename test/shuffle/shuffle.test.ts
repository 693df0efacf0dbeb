import fc from "fast-check";
import { expect, test } from "vitest";
import type { Key } from "../../src/core/key.js";
import { encodeKey } from "../../src/shuffle/encoding/keys.js";
import { openPartition } from "../../src/shuffle/merge/cursor.js";
import type { ShuffleConfig, Sorter } from "../../src/shuffle/types.js";
import {
  collect,
  compareKeys,
  keys,
  makeIo,
  mapShards,
  mergeAll,
  type Pair,
  readPartition,
  seeded,
  shuffle,
  withDisk,
} from "./support.js";

const join = (a: unknown, b: unknown) => `${a},${b}`;
const plainSorter: Sorter = ({ count, compare }) => Array.from({ length: count }, (_, i) => i).sort(compare);
const jsonCodec = {
  encode: (value: unknown) => Buffer.from(JSON.stringify(value)),
  decode: (bytes: Uint8Array) => JSON.parse(Buffer.from(bytes).toString()),
};
const maybe = <T>(...values: T[]) => fc.constantFrom(undefined, ...values);

const jobs = fc.record({
  pool: fc.array(keys, { minLength: 1, maxLength: 30, size: "max" }),
  shards: fc.array(fc.array(fc.tuple(fc.nat(), fc.nat(), fc.nat(20)), { maxLength: 60, size: "max" }), {
    maxLength: 5,
  }),
  partitioning: fc.constantFrom("hash", "range", "custom"),
  sliceRecords: fc.constantFrom(Infinity, 3, 17),
  diskBytes: maybe(3100, 100_000),
  options: fc.record({
    partitions: fc.constantFrom(1, 2, 3, 4, 5, 80),
    groupBy: maybe(1),
    order: maybe<ShuffleConfig["order"]>("descending", ["ascending", "descending"], ["descending"]),
    combine: maybe(join),
    codec: maybe(undefined, jsonCodec),
    sorter: maybe(undefined, plainSorter),
    compress: fc.boolean(),
    bufferFactor: maybe(0.1, 1),
    sortMemoryBytes: maybe(1024, 4096),
    mergeFanIn: maybe(2, 3),
  }),
});

test("gives what a stable sort in memory gives, under any settings and slicing", async () => {
  const property = fc.asyncProperty(
    jobs,
    async ({ pool, shards, partitioning, sliceRecords, diskBytes, options }) => {
      const { partitions, groupBy, order, combine } = options;
      const pick = (index: number) => pool[index % pool.length]!;
      const isTuple = groupBy || Array.isArray(order);
      let serial = 0;
      const input = shards.map((shard) =>
        shard.map(([first, second, kind]): Pair => {
          const value = kind === 0 ? `${serial++}`.padEnd(700, "x") : kind < 10 ? serial++ : `v${serial++}`;
          return [isTuple ? [pick(first), pick(second % 3)] : pick(first), value];
        }),
      );
      const groupOf = (key: Key) => (groupBy ? (key as Key[]).slice(0, groupBy) : key);
      const byLength = (group: Key, count: number) => encodeKey(group).length % count;
      const partition = partitioning === "custom" ? byLength : partitioning;
      const plain = makeIo({ ...options, partition });
      const mapped = await mapShards(diskBytes ? withDisk(plain, diskBytes) : plain, input, 2 * sliceRecords);
      const { plan, io } = await mergeAll(mapped.io, mapped.runs, sliceRecords);

      const expected: Pair[] = [];
      for (const [key, value] of input.flat().sort(([a], [b]) => compareKeys(a, b, order))) {
        const merges = combine && expected.length > 0 && compareKeys(expected.at(-1)![0], key) === 0;
        expected.push([key, merges ? combine(expected.pop()![1], value) : value]);
      }
      const all: Pair[] = [];
      const groups: string[] = [];
      for (let index = 0; index < partitions; index++) {
        const { pairs, groupStarts } = await readPartition(io, plan, index, sliceRecords);
        const names = pairs.map(([key]) => Buffer.from(encodeKey(groupOf(key))).toString("hex"));
        expect(groupStarts).toEqual(names.map((name, i) => name !== names[i - 1]));
        expect(pairs).toEqual(pairs.toSorted(([a], [b]) => compareKeys(a, b, order)));
        if (partition === byLength) {
          expect(pairs.filter(([key]) => byLength(groupOf(key), partitions) !== index)).toEqual([]);
        }
        groups.push(...new Set(names));
        all.push(...pairs);
      }
      expect(new Set(groups).size).toBe(groups.length);
      if (partitioning !== "range") all.sort(([a], [b]) => compareKeys(a, b, order));
      expect(all).toEqual(expected);
    },
  );
  await fc.assert(property, seeded(150));
});

test("a 1 KB buffer and a fan-in of 2 take several merge stages to the same output", async () => {
  const pairs = Array.from({ length: 400 }, (_, i): Pair => [`k${(i * 7) % 50}`, i]);
  const io = makeIo({ sortMemoryBytes: 1024, mergeFanIn: 2 });
  const { plan, stages } = await mergeAll(io, [await collect(io, pairs)]);
  expect(stages).toBeGreaterThanOrEqual(3);
  expect([(await readPartition(io, plan, 0)).pairs]).toEqual(await shuffle(makeIo(), pairs));
});

test("merging ends after as many stages when every slice writes one record", async () => {
  const io = makeIo({ mergeFanIn: 2 });
  const runs = [];
  for (let i = 0; i < 8; i++)
    runs.push(
      await collect(
        io,
        [3, 1, 2].map((key) => [key, i]),
      ),
    );
  const { plan, stages } = await mergeAll(io, runs, 1);
  expect(stages).toBe(2);
  expect((await readPartition(io, plan, 0, 1)).pairs).toEqual(
    [1, 2, 3].flatMap((key) => runs.map((_, i) => [key, i])),
  );
});

test("merge stages combine, so later ones have less to read", async () => {
  const io = makeIo({ mergeFanIn: 2, combine: join });
  const runs = [];
  for (const letter of "abcd") runs.push(await collect(io, [["key", letter]]));
  const { plan } = await mergeAll(io, runs);
  const uncombined = { ...io, config: { ...io.config, combine: undefined } };
  expect((await readPartition(uncombined, plan, 0)).pairs).toEqual([
    ["key", "a,b"],
    ["key", "c,d"],
  ]);
});

test("keeps a record larger than the buffer that comes first in its slice", async () => {
  const large = "x".repeat(3_000_000);
  const pairs: Pair[] = [
    ["b", large],
    ["a", 1],
  ];
  expect(await shuffle(makeIo({ sortMemoryBytes: 1024 }), pairs)).toEqual([pairs.toReversed()]);
});

test.each([undefined, join])(
  "keeps awkward keys distinct and in natural order (combine: %o)",
  async (combine) => {
    const ordered = [-1, 1, 2, 10, "", "1", "__proto__", "a", "a\0b", "constructor", ["a"], ["a", ""]];
    const pairs = ordered.map((key, i): Pair => [key, i]);
    expect(await shuffle(makeIo({ combine }), pairs.toReversed())).toEqual([pairs]);
  },
);

test("a shuffle of no records has empty partitions", async () => {
  expect(await shuffle(makeIo({ partitions: 3 }))).toEqual([[], [], []]);
  expect(await shuffle(makeIo({ partitions: 2, partition: "range" }), [], [])).toEqual([[], []]);
});

test("the hash spreads keys that differ little", async () => {
  for (const keyOf of [(i: number) => i, (i: number) => `user-${i}`, (i: number) => [new Date(i * 1000)]]) {
    const pairs = Array.from({ length: 4000 }, (_, i): Pair => [keyOf(i), null]);
    for (const partition of await shuffle(makeIo({ partitions: 8 }), pairs)) {
      expect(Math.abs(partition.length - 500)).toBeLessThan(100);
    }
  }
});

test("a combined value is decoded afresh for each caller", async () => {
  const io = makeIo({ combine: (a, b) => [a, b].flat() });
  const { plan } = await mergeAll(io, [await collect(io, [["k", [1]]]), await collect(io, [["k", [2]]])]);
  const cursor = await openPartition(io, plan, 0, undefined);
  await cursor.advance();
  (cursor.value() as number[]).push(3);
  expect(cursor.value()).toEqual([1, 2]);
  await cursor.close();
});

test("progress follows the share of records read, and a position at the end stays there", async () => {
  const io = makeIo({ sortMemoryBytes: 100_000 });
  const pairs = Array.from({ length: 5000 }, (_, i): Pair => [(i * 7919) % 5000, "value"]);
  const { plan } = await mergeAll(io, [await collect(io, pairs)]);
  const cursor = await openPartition(io, plan, 0, undefined);
  for (let read = 0; await cursor.advance(); read++) expect(cursor.progress()).toBeCloseTo(read / 5000, 1);
  expect(cursor.progress()).toBe(1);
  const reopened = await openPartition(io, plan, 0, { position: cursor.position() });
  expect(await reopened.advance()).toBe(false);
  await Promise.all([cursor.close(), reopened.close()]);
});
