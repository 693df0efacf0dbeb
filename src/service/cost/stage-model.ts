import { DISK_MB, FREE_DISK_MB, LEAN_MB, ONE_CORE_MB } from "../../core/aws/lambda-sizes.js";
import { requestsToUpload } from "../../core/aws/part-plan.js";
import { sumTallies, type Tally } from "../../core/tally.js";
import { INLINE_BYTES } from "../../engine/checkpoints.js";
import { sliceMs, WATCH_EVERY_MS } from "../../engine/slice-timing.js";
import { AFTER_SHARD, EACH_SLICE, functionUsage } from "../../engine/usage-meter.js";
import { LARGEST_READ_BYTES } from "../../io/files/read-ahead.js";
import type { Settings } from "../../job/settings.js";
import { FEW_SHARDS } from "../../plan/documents.js";
import { budgetOf, partBytesOf, windowBytes } from "../../shuffle/budget.js";
import { MOST_LISTED_PARTITIONS } from "../../shuffle/runs/run-writer.js";
import { gainsFromStaging, PLANNED_SHARE, stagingSizes, USED_UP } from "../../shuffle/runs/staging.js";
import { OVERHEAD_BYTES } from "../../shuffle/sort/sort-buffer.js";
import { ASSUMED, MEASURED, secondsFor } from "./speeds.js";

/** About what these take as JSON: a run in a list, each of its offsets, and a sequence's place and forecast. */
const JSON_BYTES = { run: 140, offset: 8, place: 18, forecast: 70, item: 650 };
/** A reader that resumes starts with small reads. */
const READS_TO_START = 2;
const STAGING_BYTES = (DISK_MB - FREE_DISK_MB) * 2 ** 20;

export interface StageModel {
  readonly name: "map" | "merge" | "reduce" | "publish";
  readonly shards: number;
  readonly functionMb: number;
  /** For one shard. */
  readonly slices: number;
  readonly shardSeconds: number;
  /** How many objects of records one shard writes. */
  readonly objects: number;
  /** What one shard leaves for later stages, as JSON. */
  readonly resultBytes: number;
  /** Of all the shards. */
  readonly usage: Tally;
}

/** One shard's share of a stage, as the planner has tuned it. */
export interface ShardWork {
  readonly shards: number;
  readonly settings: Settings;
  readonly isLean: boolean | undefined;
  readonly cpuSeconds: number;
  readonly bytesIn: number;
  readonly bytesOut: number;
}

export interface Mapping extends ShardWork {
  readonly files: number;
  readonly recordsOut: number;
  /** 0 for a job that doesn't sort. */
  readonly partitions: number;
  readonly isRange: boolean;
}

export function modelMap(work: Mapping): StageModel {
  const { bytesIn, bytesOut, files, partitions, isRange, settings } = work;
  const seconds = secondsFor(MEASURED.map, work.cpuSeconds, bytesIn + bytesOut, functionMbOf(work));
  const fullSlices = (seconds * 1000) / sliceMs(settings);
  const slices = Math.max(1, Math.ceil(fullSlices));
  const budget = budgetOf(settings);
  const buffers = (bytesOut + OVERHEAD_BYTES * work.recordsOut) / budget.bufferBytes;
  // Each slice ends with a run that is only part full.
  const each = buffers / Math.max(1, fullSlices);
  const runs = (slices - 1) * Math.ceil(each) + Math.max(1, Math.ceil(buffers - (slices - 1) * each));
  const objects = partitions === 0 ? slices : runs;
  const samples = isRange ? slices : 0;
  const resultBytes = (objects + Math.sign(samples)) * runJsonBytes(isRange ? 0 : partitions);
  return modelStage("map", work, {
    slices,
    seconds,
    objects,
    resultBytes,
    checkpointBytes: resultBytes,
    // The plan and a page of it, then each file's head and its range.
    reads:
      (work.shards > FEW_SHARDS ? 2 * slices : 0) +
      2 * Math.ceil(files) +
      (slices - 1) * READS_TO_START +
      Math.floor(bytesIn / LARGEST_READ_BYTES) +
      Math.max(0, samples - 1),
    writes:
      objects *
        requestsToUpload(
          bytesOut / objects,
          partitions === 0 ? undefined : partBytesOf(budget, STAGING_BYTES),
        ) +
      samples,
  });
}

export interface Merging extends ShardWork {
  readonly sequences: number;
  readonly recordBytes: number;
  /** How many of each sequence's runs hold some of the shard's records. */
  readonly runsPerSequence: number;
  /** Whether it takes a request to find the shard's records in a run. */
  readonly looksUp: boolean;
  /** The reads with which each slice learns what its runs are. */
  readonly listingReads: number;
  readonly queriedUnits: number;
  /** For the mappers' runs under range partitions: how much more than its own records a reader fetches of each. */
  readonly overshootBytes: number;
  /** The partitions that it writes runs of. 0 for a reducer. */
  readonly partitions: number;
}

export function modelMerging(name: "merge" | "reduce", work: Merging): StageModel {
  const { bytesIn, bytesOut, sequences, runsPerSequence, settings, overshootBytes } = work;
  const budget = budgetOf(settings);
  const isStaged = gainsFromStaging(budget, bytesIn, STAGING_BYTES);
  const { slices, reads, wastedBytes } = isStaged ? stagedReads(work) : windowedReads(work);
  const transferredBytes = bytesIn + wastedBytes + 2 * sequences * overshootBytes + bytesOut;
  const seconds =
    secondsFor(MEASURED.merging, work.cpuSeconds, transferredBytes, functionMbOf(work)) +
    slices * firstPartSeconds(settings, bytesIn, bytesOut / slices);
  const lookUps = work.looksUp ? runsPerSequence + (isStaged ? 0 : slices - 1) : 0;
  const resultBytes = slices * runJsonBytes(work.partitions / slices);
  return modelStage(name, work, {
    slices,
    seconds,
    objects: slices,
    resultBytes,
    queriedUnits: work.queriedUnits,
    checkpointBytes: resultBytes + sequences * (JSON_BYTES.place + (isStaged ? JSON_BYTES.forecast : 0)),
    reads: sequences * (reads + lookUps + runsPerSequence - 1) + slices * work.listingReads,
    writes: slices * requestsToUpload(bytesOut / slices, partBytesOf(budget, STAGING_BYTES, bytesIn)),
  });
}

/** A merging slice sends nothing until its first part is whole, and so ends that much later. */
export function firstPartSeconds(settings: Settings, shardBytesIn: number, sliceBytesOut: number): number {
  const partBytes = partBytesOf(budgetOf(settings), STAGING_BYTES, shardBytesIn);
  return Math.min(sliceBytesOut, partBytes) / ASSUMED.linkBytesPerSecond;
}

/** `reads` is for each sequence. `wastedBytes` are fetched by one slice, and again by the next. */
type Reading = { readonly slices: number; readonly reads: number; readonly wastedBytes: number };

function windowedReads(work: Merging): Reading {
  const { bytesIn, sequences, settings } = work;
  const slices = Math.max(1, Math.ceil((unsliced(work) * 1000) / sliceMs(settings)));
  const most = windowBytes(budgetOf(settings), sequences);
  const window = Math.min(most, bytesIn / sequences);
  const repeated = 2 * (slices - 1);
  const reads = Math.ceil((bytesIn / sequences + work.overshootBytes) / most) + repeated;
  return { slices, reads, wastedBytes: repeated * sequences * window };
}

function stagedReads(work: Merging): Reading {
  const { bytesIn, sequences, settings } = work;
  const sizes = stagingSizes(budgetOf(settings), sequences, STAGING_BYTES, sliceMs(settings));
  const inTime = (bytesIn * sliceMs(settings)) / 1000 / unsliced(work);
  let [slices, reads, wastedBytes] = [0, 0, 0];
  for (let left = bytesIn, planned = sizes.firstBytes; left > 0; slices++) {
    const fetched = Math.min(left, planned);
    // A slice ends when the first sequence runs out, which by chance is this much sooner than the average one would.
    const chance = Math.sqrt((4 * Math.log(sequences) * sequences * work.recordBytes) / planned);
    const lasting = planned * Math.max(USED_UP, 1 - chance) - 2 * sequences * sizes.windowBytes;
    const used = Math.min(left, inTime, Math.max(planned / 2, lasting));
    reads += Math.ceil(fetched / sequences / sizes.requestBytes);
    wastedBytes += fetched - used;
    left -= used;
    planned = Math.min(sizes.mostBytes, PLANNED_SHARE * inTime);
  }
  return { slices, reads, wastedBytes };
}

function unsliced(work: ShardWork): number {
  return secondsFor(MEASURED.merging, work.cpuSeconds, work.bytesIn + work.bytesOut, functionMbOf(work));
}

interface ShardModel extends Pick<StageModel, "slices" | "objects" | "resultBytes"> {
  readonly seconds: number;
  /** Of a slice that isn't the last. */
  readonly checkpointBytes: number;
  /** Requests to S3, without those for checkpoints. */
  readonly reads: number;
  readonly writes: number;
  /** What each slice reads of other shards' items. */
  readonly queriedUnits?: number;
}

export function modelStage(
  name: StageModel["name"],
  work: Pick<ShardWork, "shards" | "settings" | "isLean">,
  { slices, seconds, objects, resultBytes, checkpointBytes, reads, writes, queriedUnits = 0 }: ShardModel,
): StageModel {
  const { shards } = work;
  const functionMb = functionMbOf(work);
  const shardSeconds = seconds + slices * ASSUMED.sliceOverheadSeconds;
  const inObjects = checkpointBytes > INLINE_BYTES ? slices - 1 : 0;
  const looks = sliceMs(work.settings) > sliceMs({}) ? Math.floor((seconds * 1000) / WATCH_EVERY_MS) : 0;
  // A slice reads its job's item twice and its shard's once. It writes the shard's twice: as the last slice left it, and as
  // it leaves it.
  const itemUnits = (bytes: number): number => Math.ceil(itemBytesOf(bytes) / 1024);
  const each = sumTallies([
    scaled(EACH_SLICE, slices),
    AFTER_SHARD,
    functionUsage(shardSeconds, functionMb * 2 ** 20),
    {
      objectReads: reads + inObjects,
      objectWrites: writes + inObjects + Number(resultBytes > INLINE_BYTES),
      stateReadUnits: slices * (3 + queriedUnits) + looks,
      stateWriteUnits: itemUnits(0) + 2 * (slices - 1) * itemUnits(checkpointBytes) + itemUnits(resultBytes),
    },
  ]);
  return {
    name,
    shards,
    functionMb,
    slices,
    shardSeconds,
    objects,
    resultBytes,
    usage: scaled(each, shards),
  };
}

/** A shard's item, which holds its checkpoint or result if that is small. */
export function itemBytesOf(checkpointBytes: number): number {
  return JSON_BYTES.item + (checkpointBytes > INLINE_BYTES ? 0 : checkpointBytes);
}

function runJsonBytes(partitions: number): number {
  return JSON_BYTES.run + (partitions > MOST_LISTED_PARTITIONS ? 0 : JSON_BYTES.offset * partitions);
}

function functionMbOf({ isLean }: Pick<ShardWork, "isLean">): number {
  return isLean ? LEAN_MB : ONE_CORE_MB;
}

function scaled(tally: Tally, by: number): Tally {
  return Object.fromEntries(Object.entries(tally).map(([name, amount]) => [name, amount * by]));
}
