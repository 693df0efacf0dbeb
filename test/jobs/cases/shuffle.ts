import { inspect } from "node:util";
import { expect, it } from "vitest";
import { z } from "zod";
import {
  defineJob,
  FoldingReducer,
  JobFailureError,
  type Key,
  Mapper,
  Reducer,
  text,
  type Values,
} from "../../../src/index.js";
import { gate, type Harness, numbers } from "../harness.js";
import { Lists, wordCount } from "../sample-jobs.js";

/** Emits the given pairs for the one line of its input. */
function emitting<K extends Key, V>(pairs: () => Iterable<[K, V]>) {
  return class Emitting extends Mapper<string, K, V> {
    map() {
      for (const [key, value] of pairs()) this.emit(key, value);
    }
  };
}

const base = { name: "shuffle", input: text(), output: text() };
const scattered = numbers(600).map((line) => String((Number(line) * 7919) % 1000).padStart(3, "0"));

export function shuffleCases(h: Harness) {
  it("gives the same output through several merge tiers, with each key's values in input order", async () => {
    const job = defineJob({ ...base, extractKey: (line) => line.at(-1)!, reducer: Lists });
    const lines = numbers(300);
    const result = await h.run(job, {
      lines,
      settings: { sortMemoryBytes: 1024, mergeFanIn: 2, shards: 2, partitions: 2 },
    });
    expect(result.stages.filter(({ name }) => name === "merge").length).toBeGreaterThan(1);
    expect(result.lines.sort()).toEqual(
      numbers(10).map((digit) => `${digit}:${lines.filter((line) => line.endsWith(digit))}`),
    );
  });

  it("keeps a record larger than the sort buffer", async () => {
    const lines = ["z".repeat(50_000), "a"];
    const result = await h.run(defineJob({ ...base, extractKey: (line) => line[0]! }), {
      lines,
      settings: { sortMemoryBytes: 1024 },
    });
    expect(result).toMatchObject({ lines: lines.toReversed(), files: ["_SUCCESS", "sorted_00000.txt"] });
  });

  it("writes sorted strings as it writes any others, whatever their length and characters", async () => {
    const lines = ["", "é", "€", "\0", "\v\t\x7f"].flatMap((odd) =>
      numbers(10).map((length) => "x".repeat(Number(length)) + odd),
    );
    const sorting = (values: string[], output = text()) =>
      h.run(
        defineJob({
          ...base,
          mapper: emitting(() => values.map((value, index) => [index, value])),
          phases: "map-sort",
          output,
        }),
        { lines: ["go"] },
      );
    expect(await sorting(lines)).toMatchObject({ lines, manifest: { records: lines.length } });
    expect((await sorting(["a"], text({ schema: z.string().toUpperCase() }))).lines).toEqual(["A"]);
    expect((await sorting(["a"], text({ encoding: "utf-16be" }))).lines[0]).toMatch(/\0a\0$/);
    for (const line of ["\n", "abc\ndefg", "abcd\nefghi"])
      expect((await sorting([line])).error!.message).toContain("its line feed");
  });

  it("keeps awkward keys distinct, in natural order", async () => {
    const keys: Key[] = [-1, 1, 2, 10, "", "1", "__proto__", "a\0b", "constructor", ["a"], ["a", ""]];
    class Show extends Reducer<Key, number, string> {
      reduce(key: Key) {
        this.emit(inspect(key));
      }
    }
    const mapper = emitting(() => keys.toReversed().map((key) => [key, 1]));
    const result = await h.run(defineJob({ ...base, mapper, reducer: Show, combine: (a, b) => a + b }), {
      lines: ["go"],
    });
    expect(result.lines).toEqual(keys.map((key) => inspect(key)));
  });

  it("gives independent totals for one object emitted under two keys, with a combiner that mutates", async () => {
    class Sums extends Reducer<string, { n: number }, string> {
      async reduce(key: string, values: Values<{ n: number }>) {
        this.emit(`${key}=${(await values.toArray()).map(({ n }) => n)}`);
      }
    }
    const shared = { n: 1 };
    const job = defineJob({
      ...base,
      mapper: emitting(() => ["a", "b", "a", "a"].map((key) => [key, shared])),
      combine: (a, b) => Object.assign(a, { n: a.n + b.n }),
      reducer: Sums,
    });
    expect((await h.run(job, { lines: numbers(2), settings: { sliceRecords: 1 } })).lines).toEqual([
      "a=6",
      "b=2",
    ]);
  });

  it("resumes a FoldingReducer inside a key that is larger than its memory", async () => {
    class Sum extends FoldingReducer<string, number, string> {
      total = 0;
      slices = new Set<number>();
      override beginKey() {
        this.total = 0;
        this.slices.clear();
      }
      add(value: number) {
        this.total += value;
        this.slices.add(this.context.slice);
      }
      override endKey(key: string) {
        this.emit(`${key}=${this.total} in ${this.slices.size}`);
      }
    }
    const mapper = emitting(() => numbers(20_001).map((n) => [n === "0" ? "last" : "hot", Number(n)]));
    const settings = { sortMemoryBytes: 16_384, sliceRecords: 5000, sliceSeconds: 600 };
    const result = await h.run(defineJob({ ...base, mapper, reducer: Sum }), { lines: ["go"], settings });
    expect(result.lines).toEqual(["hot=200010000 in 4", "last=0 in 1"]);
  });

  it("groups by a key's leading parts and orders the values by the rest", async () => {
    class Visits extends FoldingReducer<[string, number], string, string> {
      seen: string[] = [];
      add(page: string, [, at]: [string, number]) {
        this.seen.push(`${page}@${at}`);
      }
      override endKey([user]: [string, number]) {
        this.emit(`${user} ${this.seen.splice(0)}`);
      }
    }
    const mapper = emitting<[string, number], string>(() => [
      [["b", 2], "x"],
      [["a", 9], "y"],
      [["b", 10], "z"],
      [["a", 1], "w"],
    ]);
    const job = defineJob({
      ...base,
      mapper,
      reducer: Visits,
      groupBy: 1,
      shuffle: { order: ["ascending", "descending"] },
    });
    const result = await h.run(job, { lines: ["go"], settings: { partitions: 3, sliceRecords: 1 } });
    expect(result.lines.sort()).toEqual(["a y@9,w@1", "b z@10,x@2"]);
  });

  it("gives one order across all files with range partitions, and the same files under any slicing", async () => {
    const job = defineJob({ ...base, extractKey: (line) => line, partition: "range" });
    const settings = { shards: 3, partitions: 4 };
    const whole = await h.run(job, { lines: scattered, settings });
    const sliced = await h.run(job, { lines: scattered, settings: { ...settings, sliceRecords: 130 } });
    expect(whole.lines).toEqual(scattered.toSorted());
    for (const file of whole.byFile) expect(file.length).toBeGreaterThan(100);
    expect(sliced.byFile).toEqual(whole.byFile);
  });

  it("keeps one order across files when it is descending, with `combine`", async () => {
    const job = defineJob({
      ...wordCount,
      partition: "range",
      shuffle: { order: "descending", compress: true },
    });
    const result = await h.run(job, { lines: scattered, settings: { partitions: 2 } });
    expect(result).toMatchObject({
      counters: { lines: 600 },
      lines: scattered
        .toSorted()
        .toReversed()
        .map((word) => `${word}\t1`),
    });
  });

  it("runs the mapper once for each record, and sees a rare one that emits most", async () => {
    let calls = 0;
    class Rare extends Mapper<string, string, string> {
      map(line: string) {
        calls++;
        for (const n of numbers(line === "457" ? 6000 : 1)) this.emit(`${line}-${n}`, "value");
      }
    }
    const job = defineJob({ ...base, mapper: Rare, phases: "map-sort", partition: "range" });
    const result = await h.run(job, { lines: numbers(600), settings: { shards: 3, partitions: 5 } });
    expect(calls).toBe(600);
    for (const { length } of result.byFile) expect(length).toBeLessThan((1.25 * 6599) / 5);
  });

  it("keeps only the runs that a resume needs, and says how large they are", async () => {
    let isBroken = true;
    class Fragile extends Lists {
      override reduce(...group: Parameters<Lists["reduce"]>) {
        if (isBroken) throw new JobFailureError("not yet");
        return super.reduce(...group);
      }
    }
    const job = defineJob({
      ...base,
      extractKey: (line) => line.at(-1)!,
      reducer: Fragile,
      partition: "range",
    });
    const settings = { sortMemoryBytes: 4096, mergeFanIn: 3, shards: 2, partitions: 2 };
    const failed = await h.run(job, { lines: numbers(1000), settings });
    const lastMerge = failed.stages.findLast(({ name }) => name === "merge")!;
    const runs = (await h.temporaryObjects(failed)).filter((name) => /\.(run|sample)$/.test(name));
    expect(new Set(runs.map((name) => name.split("/").at(-2)))).toEqual(new Set([`${lastMerge.id}-merge`]));
    expect(failed.temporaryBytes / lastMerge.statistics.bytesOut!).toBeCloseTo(1.1, 0);

    isBroken = false;
    await h.jobs.resume(failed.id);
    expect(await h.finish(failed)).toMatchObject({ status: "succeeded", temporaryBytes: 0 });
  });

  it("places keys by a custom partitioner", async () => {
    const job = defineJob({ ...base, extractKey: Number, partition: (key, count) => key % count });
    expect((await h.run(job, { lines: numbers(5), settings: { partitions: 2 } })).byFile).toEqual([
      ["0", "2", "4"],
      ["1", "3"],
    ]);
  });

  it.each([-1, 1.5, 2])("names the key for which a partitioner returns %d", async (index) => {
    const job = defineJob({ ...wordCount, partition: () => index });
    const { error } = await h.run(job, { lines: ["culprit"], settings: { partitions: 2 } });
    expect(error!.message).toContain("culprit");
  });

  it("carries class instances through a custom codec and sorter", async () => {
    class Money {
      constructor(readonly cents: number) {}
    }
    class Show extends Reducer<string, Money, string> {
      async reduce(key: string, values: Values<Money>) {
        for await (const value of values) this.emit(`${key} ${inspect(value)}`);
      }
    }
    let sorted = 0;
    const job = defineJob({
      ...base,
      mapper: emitting(() => [
        ["b", new Money(2)],
        ["a", new Money(1)],
      ]),
      reducer: Show,
      shuffle: {
        codec: { encode: ({ cents }) => Uint8Array.of(cents), decode: ([cents]) => new Money(cents!) },
        sorter({ count, compare }) {
          sorted += count;
          return Array.from({ length: count }, (_, index) => index).sort(compare);
        },
      },
    });
    expect((await h.run(job, { lines: ["go"] })).lines).toEqual([
      "a Money { cents: 1 }",
      "b Money { cents: 2 }",
    ]);
    expect(sorted).toBe(2);
  });

  it("detects a flipped byte in a run", async () => {
    const [mapped, damaged] = [gate(), gate()];
    const midprocess = () => {
      mapped.open();
      return damaged.opened;
    };
    const started = await h.start(defineJob({ ...wordCount, midprocess }), {
      lines: scattered,
      settings: { maxSliceRetries: 0 },
    });
    await mapped.opened;
    const run = `${h.host.workFolder}${started.id}/${(await h.temporaryObjects(started)).find((name) => name.includes("-map/"))}`;
    const bytes = await h.host.ports.objects.read(run);
    bytes[bytes.length >> 1]! ^= 1;
    await h.host.ports.objects.write(run, bytes);
    damaged.open();
    expect(await h.finish(started)).toMatchObject({
      status: "failed",
      files: [],
      error: { name: "DamagedDataError" },
    });
  });

  it("stops after the map phase when asked, and writes the values", async () => {
    const job = defineJob({
      ...base,
      mapper: emitting(() => [
        [2, "b"],
        [1, "a"],
      ]),
      phases: "map",
    });
    expect(await h.run(job, { lines: ["go"] })).toMatchObject({
      lines: ["b", "a"],
      files: ["_SUCCESS", "mapped_00000_00000.txt"],
    });
  });
}
