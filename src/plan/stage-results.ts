import pMap from "p-map";
import type { Scratch, StoredObject } from "../core/object-store.js";
import { loadCheckpoint } from "../engine/checkpoints.js";
import type { ShardItem, StageRecord } from "../engine/items.js";
import type { ShardRange } from "../engine/ledger.js";
import type { Commit, Slice } from "../engine/program.js";
import type { NamedFile, OutputFile } from "../io/output.js";
import type { Spill } from "../io/writing/spill.js";
import { type RunTotals, totalsOf } from "../shuffle/merge/merge-plan.js";
import type { StoredSample } from "../shuffle/ranges/key-sample.js";
import type { Run } from "../shuffle/types.js";
import { type GrowingList, itemsOf } from "./growing-list.js";
import type { KeyTypesBySource } from "./key-types.js";

// A checkpoint is a shard's own business. Its result is what it leaves for later stages, and takes the
// checkpoint's place in its last commit. The field names in the stored JSON are part of `JOB_FORMAT`.

/** How one kind of result is stored. The stage that makes it and those that read it share the type. */
export interface ResultFormat<T> {
  encode(result: T): string;
  decode(stored: string): T;
}

/** A file that a shard has built up, still in temporary objects. */
export interface PendingFile {
  /** Relative to the folder that it will be published in. */
  readonly name: string;
  readonly records: number;
  readonly pieces: GrowingList<StoredObject>;
}

/** What a shard has sorted, in input order. */
export interface StoredRuns extends GrowingList<Run> {
  /** Absent in `JOB_FORMAT` 1. */
  readonly totals?: RunTotals;
  /** Under range partitions. */
  readonly sample?: StoredSample;
}

export async function totalsIn(scratch: Scratch, runs: StoredRuns): Promise<RunTotals> {
  return runs.totals ?? totalsOf(await itemsOf(scratch, runs));
}

/** Of a map shard that emits into the shuffle. */
export interface MappedShard {
  readonly runs: StoredRuns;
  /** Only for a job with several inputs. */
  readonly keyTypes: KeyTypesBySource | undefined;
  readonly rejects: readonly PendingFile[];
}

/** What one shard wrote to one output. */
export interface Written {
  readonly records: number;
  readonly file?: OutputFile;
  readonly files?: readonly NamedFile[];
  /** The shard's last, if the output's files have yet to be assembled. */
  readonly spill?: Spill;
  /** For `outputs()`: what went to each. */
  readonly named?: Readonly<Record<string, Written>>;
}

/** Of a shard of the last phase. */
export interface WrittenShard extends Written {
  readonly rejects: readonly PendingFile[];
}

/** A hook's emits, each key and value encoded and in base64. They wait here until the shuffle stage sorts them. */
export type HookEmits = [key: string, value: string][];

export const mappedShard: ResultFormat<MappedShard> = {
  encode: ({ runs, keyTypes, rejects }) => JSON.stringify({ sink: runs, rejects, notes: keyTypes }),
  decode(stored) {
    const { sink, rejects, notes } = JSON.parse(stored);
    return { runs: sink, keyTypes: notes, rejects };
  },
};

export const writtenShard: ResultFormat<WrittenShard> = {
  encode: ({ rejects, ...sink }) => JSON.stringify({ sink, rejects }),
  decode(stored) {
    const { sink, rejects } = JSON.parse(stored);
    return { ...sink, rejects };
  },
};

/** Reads the one part that `mappedShard` and `writtenShard` have in common. */
export const shardRejects: Pick<ResultFormat<readonly PendingFile[]>, "decode"> = {
  decode: (stored) => JSON.parse(stored).rejects,
};

/** Of a merge shard: runs that are in order when read one after another. */
export const mergedShard: ResultFormat<readonly Run[]> = {
  encode: (runs) => JSON.stringify({ notes: runs }),
  decode: (stored) => JSON.parse(stored).notes,
};

export const hookEmits: ResultFormat<HookEmits> = { encode: JSON.stringify, decode: JSON.parse };

/** The last commit of a shard that leaves no result. */
export const FINISHED: Commit = { checkpoint: "{}", done: true };

/** The last commit of a shard that leaves `result`. */
export function finishWith<T>(format: ResultFormat<T>, result: T): Commit {
  return { checkpoint: format.encode(result), done: true };
}

/** The result of each of a finished stage's shards, or of those in `range`, in order. */
export async function resultsOf<T>(
  { ledger, job, scratch }: Pick<Slice, "ledger" | "job" | "scratch">,
  stage: StageRecord,
  format: Pick<ResultFormat<T>, "decode">,
  range?: ShardRange,
): Promise<T[]> {
  const load = async (item: ShardItem | undefined): Promise<T> =>
    format.decode(await loadCheckpoint(item!.checkpoint!, scratch.objects));
  return pMap(await ledger.allShards(job, stage, range), load, { concurrency: 16 });
}
