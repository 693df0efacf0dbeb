import { setImmediate } from "node:timers/promises";
import fc from "fast-check";
import { expect, test, vi } from "vitest";
import { MemoryObjectStore } from "../../src/backends/memory/object-store.js";
import { DamagedDataError } from "../../src/core/errors.js";
import type { ReadOptions } from "../../src/core/object-store.js";
import type { Clock } from "../../src/core/ports.js";
import { Collector } from "../../src/shuffle/collector.js";
import { openPartition } from "../../src/shuffle/merge/cursor.js";
import { ReadPool } from "../../src/shuffle/runs/read-pool.js";
import type { ShuffleConfig } from "../../src/shuffle/types.js";
import { makeIo, mergeAll, type Pair, readPartition, seeded } from "./support.js";

/** Time moves only in `pass`. */
class ManualClock implements Clock {
  private time = 0;
  private readonly sleepers = new Map<() => void, number>();

  now = () => this.time;

  sleep(ms: number, signal?: AbortSignal) {
    return new Promise<void>((resolve, reject) => {
      const stop = () => reject(signal!.reason);
      signal?.addEventListener("abort", stop);
      this.sleepers.set(() => resolve(signal?.removeEventListener("abort", stop)), this.time + ms);
    });
  }

  async pass(ms: number) {
    for (const end = this.time + ms; this.time < end; await setImmediate()) {
      this.time += 10;
      for (const [wake, at] of this.sleepers) if (at <= this.time && this.sleepers.delete(wake)) wake();
    }
  }
}

/** A pool over a store whose reads take `latencyMs`. */
function slowPool(latencyMs: number) {
  const clock = new ManualClock();
  const aborter = new AbortController();
  const seen = { requests: 0, inFlight: 0, mostInFlight: 0, finished: 0 };
  const store = Object.assign(new MemoryObjectStore(), {
    async read(_: string, { signal }: ReadOptions = {}) {
      seen.mostInFlight = Math.max(seen.mostInFlight, ++seen.inFlight);
      seen.requests++;
      await clock.sleep(latencyMs, signal).finally(() => seen.inFlight--);
      return Buffer.of(7);
    },
  });
  const pool = new ReadPool(makeIo({}, store, clock, aborter.signal));
  const read = (count: number) =>
    Promise.allSettled(
      Array.from({ length: count }, () => pool.read("memory://run", 0, 1).then(() => seen.finished++)),
    );
  return { clock, aborter, seen, pool, read };
}

test("keeps a bounded number of reads in flight", async () => {
  const { clock, seen, read } = slowPool(30);
  void read(100);
  await clock.pass(300);
  expect(seen).toMatchObject({ finished: 100, requests: 100, mostInFlight: 14 });
});

test.each(["closed", "out of time"])("leaves nothing in flight once it is %s", async (how) => {
  const { aborter, seen, pool, read } = slowPool(Infinity);
  const outcomes = read(20);
  if (how === "closed") await pool.close();
  else aborter.abort();
  expect((await outcomes).filter(({ status }) => status === "rejected")).toHaveLength(20);
  await setImmediate();
  expect(seen).toMatchObject({ requests: 14, inFlight: 0 });
});

async function stored(config: Partial<ShuffleConfig>, runCount: number, pairsOf: (run: number) => Pair[]) {
  const io = makeIo(config);
  const runs = [];
  for (let run = 0; run < runCount; run++) {
    const collector = new Collector(io);
    for (const [key, value] of pairsOf(run)) collector.emit(key, value);
    runs.push((await collector.close()).runs);
  }
  const { plan } = await mergeAll(io, runs);
  return { io, plan, runs: runs.flat(), objects: io.scratch.objects };
}

/** Reads every record, and returns how far the bytes fetched ever got ahead of the values given out. */
async function mostBytesAhead(
  { io, plan, objects }: Awaited<ReturnType<typeof stored>>,
  recordBytes: number,
) {
  let ahead = 0;
  let most = 0;
  const read = objects.read.bind(objects);
  objects.read = (location, options) => {
    ahead += options!.end! - options!.start!;
    most = Math.max(most, ahead);
    return read(location, options);
  };
  const cursor = await openPartition(io, plan, 0, undefined);
  while (await cursor.advance()) {
    ahead -= recordBytes;
    await setImmediate();
  }
  await cursor.close();
  return most;
}

test("streams one key that has more values than fit in memory", async () => {
  const sortMemoryBytes = 100_000;
  const shuffled = await stored({ sortMemoryBytes, mergeFanIn: 10 }, 10, () =>
    Array(200).fill(["hot", "x".repeat(1000)]),
  );
  expect(await mostBytesAhead(shuffled, 1020)).toBeLessThan(sortMemoryBytes);
});

test("holds one large record at a time, not one for each run", async () => {
  const large = "x".repeat(200_000);
  const shuffled = await stored({ sortMemoryBytes: 100_000 }, 20, (run) => [
    [run, large],
    [run + 20, large],
  ]);
  expect(await mostBytesAhead(shuffled, large.length)).toBeLessThan(2 * large.length);
});

test("advance makes no promise while its bytes are at hand", async () => {
  const { io, plan } = await stored({}, 2, (run) => [[run, 1]]);
  const cursor = await openPartition(io, plan, 0, undefined);
  expect([cursor.advance(), cursor.advance(), cursor.advance()]).toEqual([true, true, false]);
  await cursor.close();
});

test("a read that fails ahead of the merge is reported when its bytes are needed", async () => {
  const { io, plan, objects } = await stored({ sortMemoryBytes: 1024 }, 1, () =>
    Array(500).fill(["k", "value"]),
  );
  const read = objects.read.bind(objects);
  vi.spyOn(objects, "read").mockImplementation((location, options) =>
    options!.start! > 2000 ? Promise.reject(new Error("connection reset")) : read(location, options),
  );
  await expect(readPartition(io, plan, 0)).rejects.toThrow("connection reset");
});

const damageable = (compress: boolean) =>
  stored({ partitions: 3, sortMemoryBytes: 1024, compress }, 2, (run) =>
    Array.from(
      { length: 24 },
      (_, i): Pair => [`key${i}`, i === 9 ? "large".repeat(60) : `value ${run} ${i}`.repeat(3)],
    ),
  );

const readAll = ({ io, plan }: Awaited<ReturnType<typeof stored>>) =>
  Promise.all([0, 1, 2].map((partition) => readPartition(io, plan, partition)));

test.each([false, true])(
  "a flipped bit in any byte of a run is detected (compress: %s)",
  async (compress) => {
    const shuffled = await damageable(compress);
    const { location } = shuffled.runs[0]!;
    const intact = await shuffled.objects.read(location);
    for (let at = 0; at < intact.length; at++) {
      await shuffled.objects.write(location, intact.with(at, intact[at]! ^ (1 << (at % 8))));
      await expect(readAll(shuffled), `byte ${at}`).rejects.toThrow(DamagedDataError);
    }
  },
);

test("a run of many partitions has an index, in which a flipped bit is detected", async () => {
  const partitions = 70;
  const { io, plan, objects, runs } = await stored({ partitions, partition: (key) => key as number }, 1, () =>
    Array.from({ length: partitions }, (_, i): Pair => [i, "value"]),
  );
  const { location } = runs[0]!;
  const intact = await objects.read(location);
  expect((await readPartition(io, plan, 33)).pairs).toEqual([[33, "value"]]);
  const index = intact.length - 12 * (partitions + 1);
  for (let at = index; at < intact.length; at++) {
    await objects.write(location, intact.with(at, intact[at]! ^ (1 << (at % 8))));
    const partition = Math.min(Math.floor((at - index) / 12), partitions - 1);
    await expect(readPartition(io, plan, partition), `byte ${at}`).rejects.toThrow(DamagedDataError);
  }
});

test("a run or run index with bytes lost, added or moved gives an error or the right records", async () => {
  const shuffled = await damageable(false);
  const { objects, runs, plan } = shuffled;
  const expected = await readAll(shuffled);
  const locations = fc.constantFrom(runs[0]!.location, plan.manifest.location as string);
  const property = fc.asyncProperty(
    locations,
    fc.nat(),
    fc.nat(),
    fc.uint8Array(),
    async (location, a, b, added) => {
      const intact = await objects.read(location);
      const [head, tail] = [intact.subarray(0, a % intact.length), intact.subarray(b % (intact.length + 1))];
      await objects.write(location, Buffer.concat([head, added, tail]));
      const outcome = await readAll(shuffled).catch((error) => error);
      await objects.write(location, intact);
      if (!(outcome instanceof DamagedDataError)) expect(outcome).toEqual(expected);
    },
  );
  await fc.assert(property, seeded(300));
});

test("refuses a plan of another format", async () => {
  const { io, plan } = await stored({}, 1, () => [[1, 1]]);
  const later = { ...plan, manifest: { ...plan.manifest, version: 2 } };
  await expect(openPartition(io, later, 0, undefined)).rejects.toThrow("has shuffle format 2");
});
