import fc from "fast-check";
import { MemoryObjectStore } from "../../src/backends/memory/object-store.js";
import type { Key } from "../../src/core/key.js";
import type { ObjectStore } from "../../src/core/object-store.js";
import { type Clock, systemClock } from "../../src/core/ports.js";
import { Collector } from "../../src/shuffle/collector.js";
import type { Resumption } from "../../src/shuffle/merge/band-reader.js";
import { openPartition } from "../../src/shuffle/merge/cursor.js";
import { totalsOf } from "../../src/shuffle/merge/merge-plan.js";
import {
  mergeShardInput,
  planFirstPass,
  planNextPass,
  type ShufflePlan,
} from "../../src/shuffle/merge/run-index.js";
import { SortWorker } from "../../src/shuffle/merge/sort-worker.js";
import { chooseBoundaries } from "../../src/shuffle/ranges/boundaries.js";
import { KeySample, type StoredSample } from "../../src/shuffle/ranges/key-sample.js";
import type { Run, ShuffleConfig, ShuffleIo } from "../../src/shuffle/types.js";
import { memoryDisk } from "../support/memory-disk.js";

export type Pair = readonly [Key, unknown];

export const seeded = (numRuns: number) => ({ seed: 20_000 + numRuns, numRuns });

const viaJson = <T>(value: T): T => JSON.parse(JSON.stringify(value));

export function makeIo(
  config: Partial<ShuffleConfig> = {},
  objects: ObjectStore = new MemoryObjectStore(),
  clock: Clock = systemClock,
  signal = new AbortController().signal,
): ShuffleIo {
  let count = 0;
  return {
    config: { partitions: 1, partition: "hash", ...config },
    scratch: { objects, signal, newLocation: (label) => `memory://${label}-${count++}` },
    clock,
  };
}

/** The same with a disk. The helpers below end a slice when it asks, and then call `beginSlice`. */
export function withDisk(io: ShuffleIo, bytes: number) {
  const disk = memoryDisk(bytes);
  let isDue = false;
  const makingDue = (due: boolean) => () => {
    isDue = due;
  };
  const staging = { disk, sliceMs: 1e6, isDue: () => isDue, endSlice: makingDue(true) };
  return { ...io, disk, staging, beginSlice: makingDue(false) };
}

type SlicedIo = ShuffleIo & { beginSlice?(): void };

async function collectSlice(io: ShuffleIo, pairs: Iterable<Pair>, sample?: KeySample) {
  const collector = new Collector(io, sample);
  for (const [key, value] of pairs) {
    collector.emit(key, value);
    if (collector.full) await collector.drain();
  }
  return viaJson(await collector.close());
}

export async function collect(io: ShuffleIo, pairs: Iterable<Pair>): Promise<Run[]> {
  return (await collectSlice(io, pairs)).runs;
}

function inSlices(pairs: Iterable<Pair>, size: number): Iterable<Pair>[] {
  if (size === Infinity) return [pairs];
  const all = [...pairs];
  return Array.from({ length: Math.ceil(all.length / size) }, (_, i) => all.slice(i * size, (i + 1) * size));
}

/** A map stage. Under range partitions, the `io` that it returns has the boundaries. */
export async function mapShards<Io extends ShuffleIo>(
  io: Io,
  shards: Iterable<Pair>[],
  sliceRecords = Infinity,
) {
  const sampleOf = (seed: number) =>
    io.config.partition === "range" ? new KeySample(io, { seed }) : undefined;
  const whole = sampleOf(0);
  const runs: Run[][] = [];
  for (const [shard, pairs] of shards.entries()) {
    let stored: StoredSample | undefined;
    runs.push([]);
    for (const slicePairs of inSlices(pairs, sliceRecords)) {
      const sample = sampleOf(shard);
      if (stored) await sample!.absorb([stored]);
      const slice = await collectSlice(io, slicePairs, sample);
      runs[shard]!.push(...slice.runs);
      stored = slice.sample;
    }
    if (stored) await whole!.absorb([stored]);
  }
  const boundaries = whole && chooseBoundaries(whole, io.config.partitions);
  return { runs, io: { ...io, config: { ...io.config, boundaries } } };
}

export const listed = (runs: Run[]) => async (first: number, end: number) => runs.slice(first, end);

export const planAfterMap = (io: ShuffleIo, runs: Run[]) => planFirstPass(io, totalsOf(runs), listed(runs));

/** Runs merge stages until none is left, with a fresh worker for each slice. Its `io` is for reading the partitions. */
export async function mergeAll(first: SlicedIo, runsByShard: Run[][], sliceRecords = Infinity) {
  let io = first;
  let plan = viaJson(await planAfterMap(io, runsByShard.flat()));
  let stages = 0;
  for (; plan.mergeShards > 0; stages++) {
    const merged: Run[][] = [];
    for (let shard = 0; shard < plan.mergeShards; shard++) {
      let worker = new SortWorker();
      const slice = () => {
        io.beginSlice?.();
        return worker.merge(
          io,
          (reads) => mergeShardInput(reads, plan, shard, listed(runsByShard.flat())),
          (records) => records >= sliceRecords || io.staging?.isDue() === true,
        );
      };
      while (!(await slice()).done) worker = Object.assign(new SortWorker(), viaJson(worker));
      merged.push(worker.runs);
    }
    plan = viaJson(await planNextPass(io, plan, merged));
    io = { ...io, config: { ...io.config, boundaries: undefined } };
  }
  return { plan, stages, io };
}

/** Reopens the cursor from its position after every `sliceRecords` records. */
export async function readPartition(
  io: SlicedIo,
  plan: ShufflePlan,
  partition: number,
  sliceRecords = Infinity,
) {
  const pairs: Pair[] = [];
  const groupStarts: boolean[] = [];
  let from: Resumption = {};
  let slices = 0;
  for (let more = true; more; slices++) {
    io.beginSlice?.();
    const cursor = await openPartition(io, plan, partition, from);
    try {
      more = await cursor.advance();
      if (more && slices === 0) groupStarts.push(true);
      for (let count = 0; more && count < sliceRecords && (count === 0 || !io.staging?.isDue()); count++) {
        pairs.push([cursor.key(), cursor.value()]);
        more = await cursor.advance();
        if (more) groupStarts.push(cursor.startsGroup);
      }
      from = viaJson({ position: cursor.position(), forecast: cursor.forecast() });
    } finally {
      await cursor.close();
    }
  }
  return { pairs, groupStarts, slices };
}

/** Each partition's records, after a whole shuffle of the shards' records. */
export async function shuffle(first: ShuffleIo, ...shards: Iterable<Pair>[]): Promise<Pair[][]> {
  const mapped = await mapShards(first, shards);
  const { plan, io } = await mergeAll(mapped.io, mapped.runs);
  const partitions = [];
  for (let i = 0; i < io.config.partitions; i++) partitions.push((await readPartition(io, plan, i)).pairs);
  return partitions;
}

const awkwardUnits = [..."\0\x01\x02ab\x7f\x80é\xff\u07ff\u0800\ud7ff\ue000\uffff😀", "\ud83d", "\ude00"];

export const strings = fc.oneof(
  fc.string({ unit: fc.constantFrom(...awkwardUnits), maxLength: 5 }),
  fc.string({ unit: fc.constantFrom("a", "b"), maxLength: 14 }),
  fc.string({ unit: "binary", maxLength: 30, size: "max" }),
  fc
    .tuple(fc.integer({ min: 245, max: 260 }), fc.string({ maxLength: 2 }))
    .map(([n, end]) => "p".repeat(n) + end),
);

export const keys: fc.Arbitrary<Key> = fc.letrec<{ key: Key }>((tie) => ({
  key: fc.oneof(
    { maxDepth: 3 },
    strings,
    strings,
    fc.oneof(fc.integer({ min: -3, max: 3 }), fc.double()).map((number) => number + 0),
    fc.oneof(fc.bigInt({ min: -300n, max: 300n }), fc.bigInt()),
    fc.constantFrom(null, true, false),
    fc.date({ noInvalidDate: true }),
    fc.array(fc.constantFrom(0, 1, 2, 127, 254, 255), { maxLength: 5 }).map((bytes) => Buffer.from(bytes)),
    { weight: 2, arbitrary: fc.array(tie("key"), { maxLength: 3 }) },
  ),
})).key;

function rank(key: Key): number {
  const kinds = [
    key === null,
    typeof key === "boolean",
    typeof key === "number",
    typeof key === "bigint",
    key instanceof Date,
    typeof key === "string",
    key instanceof Uint8Array,
    true,
  ];
  return kinds.indexOf(true);
}

/** The order of keys, written plainly. */
export function compareKeys(a: Key, b: Key, order?: ShuffleConfig["order"]): number {
  const whole = typeof order === "object" && !Array.isArray(a) ? order[0] : order;
  if (whole === "descending") return compareKeys(b, a);
  if (rank(a) !== rank(b)) return Math.sign(rank(a) - rank(b));
  if (Number.isNaN(a) || Number.isNaN(b)) return Number(Number.isNaN(a)) - Number(Number.isNaN(b));
  const parts = (key: Key) =>
    typeof key === "string" ? [...key].map((point) => point.codePointAt(0)!) : [...(key as Key[])];
  if (rank(a) < rank("")) return a! < b! ? -1 : a! > b! ? 1 : 0;
  const [left, right] = [parts(a), parts(b)];
  for (let i = 0; i < Math.min(left.length, right.length); i++) {
    const sign = compareKeys(
      left[i]!,
      right[i]!,
      Array.isArray(a) && typeof order === "object" ? order[i] : undefined,
    );
    if (sign !== 0) return sign;
  }
  return Math.sign(left.length - right.length);
}
