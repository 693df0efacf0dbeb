import { ByteSink } from "../../core/byte-sink.js";
import { fromJsonBytes, type JsonObject, toJsonBytes } from "../../core/json.js";
import { budgetOf } from "../budget.js";
import { beginBlock, checkVersion, endBlock, FORMAT_VERSION, openBlock } from "../runs/blocks.js";
import { locateSections, writeIndex } from "../runs/offset-index.js";
import type { ReadPool } from "../runs/read-pool.js";
import type { Band, Run, RunSequence, ShuffleIo } from "../types.js";
import {
  type MergePass,
  planPass,
  type RunTotals,
  savesReads,
  shareHolding,
  shareOf,
  totalsOf,
} from "./merge-plan.js";

/** Small JSON. With `mergeShards` at 0, partitions can be read. */
export type ShufflePlan = {
  /** A `RunIndex` or a `FirstMerge`, under the key that stored jobs have for it. */
  manifest: JsonObject;
  mergeShards: number;
};

/** What one reader merges. */
export interface MergeInput {
  readonly band: Band;
  /** In input order. */
  readonly sequences: readonly RunSequence[];
}

/** The mappers' runs in input order, from number `first` up to `end`. */
export type MappedRuns = (first: number, end: number) => Promise<Run[]>;

type Layout = {
  readonly version: number;
  readonly partitions: number;
  readonly bands: number;
  readonly splits: number;
  readonly groups: number;
};

/** Describes the stored run index, which has a section for each group in each band: a list of sequences. */
type RunIndex = Layout & { readonly location: string; readonly size: number };

/** The first merge stage has no stored index. Its groups are shares of the mappers' runs, which may be millions. */
type FirstMerge = Layout & { readonly runs: number };

/** Decides what comes after the map stage. It asks for the runs only if reducers can read them as they are. */
export async function planFirstPass(
  io: ShuffleIo,
  totals: RunTotals,
  mapped: MappedRuns,
): Promise<ShufflePlan> {
  const { partitions } = io.config;
  const { runs, bytes } = totals;
  const isWorthIt = savesReads(totals, io.staging !== undefined);
  const pass = planPass({ partitions, bands: 1, sequences: runs, bytes }, budgetOf(io.config), isWorthIt);
  if (!pass) return storeIndex(io, [(await mapped(0, runs)).map((run) => [run])], undefined);
  const manifest: FirstMerge = { version: FORMAT_VERSION, partitions, bands: 1, ...pass, runs };
  return { manifest, mergeShards: pass.splits * pass.groups };
}

/** Decides what comes after the merge stage that ran `plan`, and stores which runs each of its shards reads. */
export function planNextPass(
  io: ShuffleIo,
  plan: ShufflePlan,
  runsByShard: readonly RunSequence[],
): Promise<ShufflePlan> {
  const sequencesByBand = mergedSequences(layoutOf(plan), runsByShard);
  const unmerged = {
    partitions: io.config.partitions,
    bands: sequencesByBand.length,
    sequences: Math.max(...sequencesByBand.map((sequences) => sequences.length)),
    bytes: totalsOf(runsByShard.flat()).bytes,
  };
  return storeIndex(io, sequencesByBand, planPass(unmerged, budgetOf(io.config)));
}

export async function mergeShardInput(
  reads: ReadPool,
  plan: ShufflePlan,
  shard: number,
  mapped: MappedRuns,
): Promise<MergeInput> {
  const layout = layoutOf(plan);
  const { partitions, bands, splits, groups } = layout;
  const number = Math.floor(shard / groups);
  const band = shareOf(number, bands * splits, partitions);
  if ("runs" in layout) {
    const { first, end } = shareOf(shard % groups, groups, layout.runs);
    return { band, sequences: (await mapped(first, end)).map((run) => [run]) };
  }
  const section = Math.floor(number / splits) * groups + (shard % groups);
  return { band, sequences: await readSection(reads, layout, section) };
}

export async function partitionInput(
  reads: ReadPool,
  plan: ShufflePlan,
  partition: number,
): Promise<MergeInput> {
  if (plan.mergeShards > 0) throw new Error("A partition can't be read until the merge stages have run.");
  const index = layoutOf(plan) as RunIndex;
  const section = shareHolding(partition, index.bands, index.partitions);
  return {
    band: { first: partition, end: partition + 1 },
    sequences: await readSection(reads, index, section),
  };
}

function layoutOf(plan: ShufflePlan): RunIndex | FirstMerge {
  const layout = plan.manifest as RunIndex | FirstMerge;
  checkVersion(layout.version, "location" in layout ? layout.location : "The plan of the merge");
  return layout;
}

/** A merge shard's runs count as one sequence however many slices wrote them, so every stage leaves fewer. */
function mergedSequences({ bands, splits }: Layout, runsByShard: readonly RunSequence[]): RunSequence[][] {
  return cut(runsByShard, bands * splits).map((sequences) =>
    sequences.filter((sequence) => sequence.length > 0),
  );
}

function cut(sequences: readonly RunSequence[], count: number): RunSequence[][] {
  return Array.from({ length: count }, (_, index) => {
    const { first, end } = shareOf(index, count, sequences.length);
    return sequences.slice(first, end);
  });
}

async function storeIndex(
  { scratch, config }: ShuffleIo,
  sequencesByBand: readonly RunSequence[][],
  pass: MergePass | undefined,
): Promise<ShufflePlan> {
  const { splits, groups } = pass ?? { splits: 1, groups: 1 };
  const sink = new ByteSink();
  const offsets = [0];
  for (const sequences of sequencesByBand.flatMap((all) => cut(all, groups))) {
    const offset = beginBlock(sink);
    sink.append(toJsonBytes(sequences));
    endBlock(sink, offset, { offset, partition: 0, preview: false, compress: true });
    offsets.push(sink.length);
  }
  writeIndex(sink, offsets);
  const location = scratch.newLocation("run-index");
  await scratch.objects.write(location, sink.written());
  const bands = sequencesByBand.length;
  const layout = { version: FORMAT_VERSION, partitions: config.partitions, bands, splits, groups };
  const manifest: RunIndex = { ...layout, location, size: sink.length };
  return { manifest, mergeShards: pass ? bands * splits * groups : 0 };
}

async function readSection(reads: ReadPool, index: RunIndex, section: number): Promise<RunSequence[]> {
  const { location, bands, groups } = index;
  const { start, end } = await locateSections(reads, index, bands * groups, section, section + 1);
  const block = openBlock(await reads.read(location, start, end), location, start);
  return fromJsonBytes(block.bytes.subarray(0, block.end));
}
