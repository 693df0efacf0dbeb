import type { Key } from "../core/key.js";
import type { Scratch } from "../core/object-store.js";
import type { Clock } from "../core/ports.js";
import type { StagingDisk } from "../core/staging-disk.js";

/** Turns a shuffled value into bytes and back. */
export interface Codec<V> {
  /** Called by `emit`, so it can't be async. The bytes are copied at once, and may be reused afterwards. */
  encode(value: V): Uint8Array;
  /** Gets its own copy of what `encode` returned, perhaps in another process, and must give back an equal value. */
  decode(bytes: Uint8Array): V;
}

/** Sorts one buffer of records. Keys are encoded, and the shuffle's merge relies on their byte order. */
export type Sorter = (records: {
  readonly count: number;
  keyAt(index: number): Uint8Array;
  /** Orders two records by partition, then key, then arrival. Never 0 for two different records. */
  compare(a: number, b: number): number;
}) => ArrayLike<number>;

/** How records are held between map and reduce: the `shuffle` key of `defineJob`. */
export interface ShuffleOptions<V = unknown> {
  /** Replaces the built-in value encoding, for instance to carry class instances. */
  readonly codec?: Codec<V>;
  /** Deflates sorted runs. Off by default: it pays only where records repeat a lot and storage is slow. */
  readonly compress?: boolean;
  /** Replaces the sorting algorithm. It returns the records' indices in order. */
  readonly sorter?: Sorter;
  /** The share of `sortMemoryBytes`, above 0 and at most 1, that gathers records before a spill. */
  readonly bufferFactor?: number;
  /** The order of keys. An array gives one direction for each part of a tuple key. Default "ascending". */
  readonly order?: Direction | readonly Direction[];
}

export type Direction = "ascending" | "descending";

/** A key's partition, from 0 to `count - 1`. It must give equal keys the same answer in every process. */
export type Partitioner<K = Key> = (key: K, count: number) => number;

/** Everything that decides where a record goes and how it is stored. The same in every stage of a job. */
export interface ShuffleConfig extends ShuffleOptions {
  readonly partitions: number;
  readonly partition: "hash" | "range" | Partitioner;
  /** What `chooseBoundaries` returned. Only for a stage that reads the mappers' runs under "range". */
  readonly boundaries?: readonly string[];
  /** Whether only the values reach the output, so that keys add nothing to a file's size. */
  readonly dropsKeys?: boolean;
  readonly groupBy?: number;
  readonly combine?: (a: unknown, b: unknown) => unknown;
  /** The `sortMemoryBytes` setting, or what the planner chose for the stage. */
  readonly sortMemoryBytes?: number;
  /** The `mergeFanIn` setting, if given: the most runs that one reader merges at once. */
  readonly mergeFanIn?: number;
}

export interface ShuffleIo {
  readonly config: ShuffleConfig;
  readonly scratch: Scratch;
  readonly clock: Clock;
  readonly staging?: StagingIo;
}

/** What a slice needs to read runs through its disk. */
export interface StagingIo {
  readonly disk: StagingDisk;
  /** For a shard that reads runs: an even share of what the mappers wrote. */
  readonly mergedBytes?: number;
  /** How long the slice is meant to last. */
  readonly sliceMs: number;
  isDue(): boolean;
  /** Makes the slice due now. */
  endSlice(): void;
}

/** The partitions from `first` up to, but not including, `end`. */
export type Band = { readonly first: number; readonly end: number };

/** One stored object of sorted records. Its band is the narrowest that holds them all. */
export type Run = Band & {
  readonly location: string;
  readonly size: number;
  /** Where each partition starts and the last ends, if they are few. Otherwise the object ends with an index. */
  readonly offsets?: readonly number[];
  /** Where its key index starts, if it was written before it could be cut into ranges. Its band is then the whole. */
  readonly keyIndex?: number;
};

/** Runs that, read one after another, are in order: all that one merge shard wrote, or a single spill. */
export type RunSequence = readonly Run[];
