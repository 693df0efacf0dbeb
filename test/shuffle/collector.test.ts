import { setImmediate } from "node:timers/promises";
import fc from "fast-check";
import { expect, test, vi } from "vitest";
import { MemoryObjectStore } from "../../src/backends/memory/object-store.js";
import { JobFailureError } from "../../src/core/errors.js";
import { Collector } from "../../src/shuffle/collector.js";
import { openPartition } from "../../src/shuffle/merge/cursor.js";
import type { ShuffleConfig } from "../../src/shuffle/types.js";
import { collect, makeIo, mergeAll, type Pair, readPartition, seeded, shuffle } from "./support.js";

const sum = (a: unknown, b: unknown) => (a as number) + (b as number);
const addInto = (a: unknown, b: unknown) =>
  Object.assign(a as object, { n: (a as { n: number }).n + (b as { n: number }).n });
const numbered = (count: number) => Array.from({ length: count }, (_, i): Pair => [i, "value"]);

function fill(collector: Collector): void {
  for (let i = 0; !collector.full; i++) collector.emit(i, "value");
}

/** Uploads whose writes wait for `gate`, or for their signal. */
function gatedStore(gate: Promise<void>) {
  const store = new MemoryObjectStore();
  const upload = store.upload.bind(store);
  const aborted = vi.fn();
  store.upload = (location, signal) => {
    const inner = upload(location, signal);
    const stopped = new Promise((resolve) => signal!.addEventListener("abort", resolve));
    const write = (chunk: Uint8Array) => Promise.race([gate, stopped]).then(() => inner.write(chunk));
    return { write, close: inner.close, abort: async () => aborted() };
  };
  return { store, aborted };
}

test("no records make no runs", async () => {
  expect(await collect(makeIo({ combine: sum }), [])).toEqual([]);
});

test.each([undefined, addInto])(
  "changing a key or value after emit changes nothing (combine: %o)",
  async (combine) => {
    function* reusing(): Iterable<Pair> {
      const [key, value] = [[0], { n: 0 }];
      for (const n of [1, 2]) yield [key.fill(n), Object.assign(value, { n })];
      value.n = 3;
    }
    expect(await shuffle(makeIo({ combine }), reusing())).toEqual([
      [
        [[1], { n: 1 }],
        [[2], { n: 2 }],
      ],
    ]);
  },
);

test("one object under two keys gives two totals, with a combiner that mutates", async () => {
  const one = { n: 1 };
  const pairs = [..."ababa"].map((key): Pair => [key, one]);
  expect(await shuffle(makeIo({ combine: addInto }), pairs)).toEqual([
    [
      ["a", { n: 3 }],
      ["b", { n: 2 }],
    ],
  ]);
  expect(one).toEqual({ n: 1 });
});

test("the combiner keeps any number, and a value may change type", async () => {
  const values = fc.oneof(fc.double(), fc.constantFrom(2 ** 52 - 1, 2 ** 52, 2 ** 52 + 1, "text", null));
  const pairs = fc.array(fc.tuple(fc.nat(3), values), { minLength: 1 });
  const property = fc.asyncProperty(pairs, async (list) => {
    const last = [...new Map(list)].sort(([a], [b]) => a - b);
    expect(await shuffle(makeIo({ combine: (_, b) => b }), list)).toEqual([last]);
  });
  await fc.assert(property, seeded(100));
});

test("combined values that stay small never spill, and those that grow do", async () => {
  const sortMemoryBytes = 20_000;
  const many = (value: unknown) => Array.from({ length: 3000 }, (): Pair => ["key", value]);
  expect(await collect(makeIo({ sortMemoryBytes, combine: addInto }), many({ n: 1 }))).toHaveLength(1);
  const growing = await collect(makeIo({ sortMemoryBytes, combine: sum }), many("x".repeat(50)));
  expect(Math.max(...growing.map((run) => run.size))).toBeLessThan(sortMemoryBytes / 2);
});

test("bufferFactor sets how much gathers before a spill", async () => {
  const runs = (bufferFactor: number) =>
    collect(makeIo({ sortMemoryBytes: 50_000, bufferFactor }), numbered(1000));
  expect(await runs(1)).toHaveLength(1);
  expect(await runs(0.25)).toHaveLength(4);
});

test("compress makes runs smaller, and is off by default", async () => {
  const [plain] = await collect(makeIo(), numbered(1000));
  const [packed] = await collect(makeIo({ compress: true }), numbered(1000));
  expect(packed!.size).toBeLessThan(plain!.size / 2);
});

test.each([undefined, sum])("a refused record leaves nothing behind (combine: %o)", async (combine) => {
  const io = makeIo({ combine, partition: (key) => (key === "lost" ? -1 : 0) });
  const collector = new Collector(io);
  collector.emit("a", 1);
  expect(() => collector.emit(["b", {} as never], 1)).toThrow("key[1]");
  expect(() => collector.emit("b", [1, () => {}])).toThrow("value[1]");
  expect(() => collector.emit("lost", 1)).toThrow("partition");
  collector.emit("c", 2);
  const { plan } = await mergeAll(io, [(await collector.close()).runs]);
  expect((await readPartition(io, plan, 0)).pairs).toEqual([
    ["a", 1],
    ["c", 2],
  ]);
});

test.each<[Partial<ShuffleConfig>, string]>([
  [{ partition: () => -1 }, "returned -1 for the key 'second'"],
  [{ partition: () => 1.5 }, "returned 1.5 for the key 'second'"],
  [
    { partition: (_, count) => count },
    "returned 4 for the key 'second'. It must return a whole number from 0 to 3",
  ],
  [{ groupBy: 1 }, "it is 'second', but `groupBy: 1` needs an array"],
  [{ groupBy: 1, combine: sum }, "it is 'second', but `groupBy: 1` needs an array"],
  [{ codec: { encode: () => "text" as never, decode: () => 0 } }, "`shuffle.codec.encode` returned a string"],
  [{ combine: async () => 0 }, "combine(a, b) can't be stored: it is an instance of Promise"],
  [{ sorter: () => [0] }, "returned 1 indices for 3 records"],
  [{ sorter: () => [1, 0, 3] }, "returned the index 3"],
  [{ sorter: () => [1, 1, 1] }, "returned record 1 before 1"],
  [{ sorter: () => [1, 2, 0] }, "returned record 2 before 0"],
])("fails the job on a wrong answer from the user's code (%#)", async (config, message) => {
  const pairs = ["second", "first", "second"].map((key): Pair => [key, 1]);
  const outcome = collect(makeIo({ partitions: 4, partition: () => 0, ...config }), pairs);
  await expect(outcome).rejects.toThrow(JobFailureError);
  await expect(outcome).rejects.toThrow(message);
});

test("a sorter may order records by their keys' bytes", async () => {
  const io = makeIo({
    sorter: ({ count, keyAt }) => [...Array(count).keys()].sort((a, b) => Buffer.compare(keyAt(a), keyAt(b))),
  });
  expect(await shuffle(io, numbered(20).reverse())).toEqual([numbered(20)]);
});

test("a codec carries class instances", async () => {
  class Money {
    constructor(readonly cents: number) {}
  }
  const io = makeIo({
    codec: {
      encode: (money) => Uint8Array.of((money as Money).cents),
      decode: (bytes) => new Money(bytes[0]!),
    },
    combine: (a, b) => new Money((a as Money).cents + (b as Money).cents),
  });
  const pair: Pair = ["k", new Money(2)];
  expect(await shuffle(io, [pair, pair], [pair])).toStrictEqual([[["k", new Money(6)]]]);
});

test("catching an error from combine loses no other record's number", async () => {
  const io = makeIo({ combine: vi.fn(sum).mockImplementationOnce(() => JSON.parse("{")) });
  const collector = new Collector(io);
  let accepted = 0;
  for (let i = 0; i < 200; i++) {
    try {
      collector.emit("key", 1);
      accepted++;
    } catch {}
  }
  const { plan } = await mergeAll(io, [(await collector.close()).runs]);
  expect(accepted).toBe(199);
  expect((await readPartition(io, plan, 0)).pairs).toEqual([["key", 199]]);
});

test("numbers that wait to be folded keep their order among a key's other values", async () => {
  const pair = fc.tuple(fc.constantFrom("a", "b", "too long to pack"), fc.oneof(fc.nat(9), fc.constant("x")));
  const property = fc.asyncProperty(fc.array(pair, { maxLength: 300, size: "max" }), async (pairs) => {
    const expected = new Map<string, unknown>();
    const join = (a: unknown, b: unknown) => `${a},${b}`;
    for (const [key, value] of pairs)
      expected.set(key, expected.has(key) ? join(expected.get(key), value) : value);
    expect(new Map((await shuffle(makeIo({ combine: join }), pairs)).flat())).toEqual(expected);
  });
  await fc.assert(property, seeded(100));
});

test("a cursor can't go on past an error in combine", async () => {
  const io = makeIo({ combine: vi.fn(sum).mockImplementationOnce(() => JSON.parse("{")) });
  const { plan } = await mergeAll(io, [await collect(io, [["k", 1]]), await collect(io, [["k", 2]])]);
  const cursor = await openPartition(io, plan, 0, undefined);
  expect(() => cursor.advance()).toThrow(SyntaxError);
  expect(() => cursor.advance()).toThrow(SyntaxError);
  await cursor.close();
});

test("keeps records that are emitted while it drains", async () => {
  const io = makeIo({ sortMemoryBytes: 8192 });
  const collector = new Collector(io);
  const pairs = numbered(400);
  for (const [key, value] of pairs.slice(0, 300)) collector.emit(key, value);
  const draining = collector.drain();
  for (const [key, value] of pairs.slice(300)) collector.emit(key, value);
  await draining;
  const { plan } = await mergeAll(io, [(await collector.close()).runs]);
  expect((await readPartition(io, plan, 0)).pairs).toEqual(pairs);
});

test("mapping goes on while a run is stored, until the memory is used up", async () => {
  let open = () => {};
  const { store } = gatedStore(
    new Promise((resolve) => {
      open = resolve;
    }),
  );
  const collector = new Collector(makeIo({ sortMemoryBytes: 100_000 }, store));
  let drains = 0;
  const mapping = (async () => {
    for (; drains < 6; drains++) {
      fill(collector);
      await collector.drain();
    }
  })();
  for (let turn = 0; turn < 100; turn++) await setImmediate();
  expect(drains).toBeGreaterThan(0);
  expect(drains).toBeLessThan(3);
  open();
  await mapping;
  for (const { location, size } of (await collector.close()).runs)
    expect(await store.stat(location)).toMatchObject({ size });
});

test("a write that fails in the background fails close, and drops the upload", async () => {
  const gate = Promise.reject(new Error("disk full"));
  const { store, aborted } = gatedStore(gate);
  const collector = new Collector(makeIo({}, store));
  collector.emit(1, 1);
  await expect(collector.close()).rejects.toThrow("disk full");
  expect(aborted).toHaveBeenCalledOnce();
});

test("abort ends a stalled write, stores nothing and refuses more records", async () => {
  const { store, aborted } = gatedStore(new Promise(() => {}));
  const collector = new Collector(makeIo({ sortMemoryBytes: 100_000 }, store));
  fill(collector);
  await collector.drain();
  await collector.abort();
  expect(aborted).toHaveBeenCalledOnce();
  expect((await store.list("memory://", { deep: true })).objects).toEqual([]);
  expect(() => collector.emit(1, 1)).toThrow("after its slice had ended");
});

test("a run has one record a key, in input order, even where keys repeat too seldom for the table", async () => {
  const io = makeIo({ partitions: 2, combine: (a, b) => `${a},${b}` });
  const keyCount = 10_000;
  const pairs = Array.from(
    { length: 4 * keyCount },
    (_, i): Pair => [i % keyCount, Math.floor(i / keyCount)],
  );
  const { plan } = await mergeAll(io, [await collect(io, pairs)]);
  const uncombined = { ...io, config: { ...io.config, combine: undefined } };
  const partitions = await Promise.all([0, 1].map((partition) => readPartition(uncombined, plan, partition)));
  expect(partitions.flatMap((partition) => partition.pairs.map(([, value]) => value))).toEqual(
    Array(keyCount).fill("0,1,2,3"),
  );
});
