import { ONE_CORE_MB, RUNTIME_MB } from "../../core/aws/lambda-sizes.js";
import { requestsToDraft } from "../../core/aws/part-plan.js";
import { sumTallies, type Tally } from "../../core/tally.js";
import { INLINE_BYTES } from "../../engine/checkpoints.js";
import { sliceMs } from "../../engine/slice-timing.js";
import { EACH_SLICE, functionUsage } from "../../engine/usage-meter.js";
import { READ_AHEAD_BYTES } from "../../io/files/read-ahead.js";
import type { Settings } from "../../job/settings.js";
import { publishShards } from "../../plan/sizing.js";
import type { JobTraits, Traits } from "../../plan/stage-traits.js";
import { tune } from "../../plan/tuning.js";
import { budgetOf } from "../../shuffle/budget.js";
import { planPass, savesReads } from "../../shuffle/merge/merge-plan.js";
import { strideOf } from "../../shuffle/runs/key-index.js";
import { MOST_LISTED_PARTITIONS } from "../../shuffle/runs/run-writer.js";
import { storageUsage } from "./prices.js";
import { ASSUMED, MEASURED, stageSeconds } from "./speeds.js";
import {
  itemBytesOf,
  modelMap,
  modelMerging,
  modelStage,
  type ShardWork,
  type StageModel,
} from "./stage-model.js";

/** Planning, collecting, committing, announcing and cleaning, which take a slice each, and their few requests. */
const OTHER_STAGES = { slices: 5, objectReads: 20, objectWrites: 15 };
const OBJECTS_PER_LISTING = 1000;

/** What the model needs to know of a job. */
export interface JobShape {
  readonly files: number;
  readonly bytes: number;
  readonly shards: number;
  /** 0 for a job that doesn't sort. */
  readonly partitions: number;
  readonly isRange: boolean;
  /** What the mappers emit. */
  readonly mappedBytes: number;
  readonly mappedRecords: number;
  readonly outputBytes: number;
  /** The work of the map stage, and of the sort or reduce stage, on one core and with the SDK's. */
  readonly cpuSeconds: { readonly map: number; readonly last: number };
  readonly traits: JobTraits;
  readonly settings: Settings;
  /** How many slices run at once. */
  readonly concurrency: number;
}

export interface JobModel {
  readonly stages: readonly (StageModel & { readonly seconds: number })[];
  readonly usage: Tally;
}

/** What a job of this shape asks of AWS, with the stages, functions and sizes that the real planners would choose. */
export function modelJob(shape: JobShape): JobModel {
  const { files, bytes, shards, partitions, isRange, mappedBytes, outputBytes } = shape;
  const map = modelMap({
    ...shardWork(shape, shape.traits.map, shards, shape.cpuSeconds.map, bytes, mappedBytes),
    files: files / shards,
    recordsOut: shape.mappedRecords / shards,
    partitions,
    isRange,
  });
  const writing = [map, ...(partitions === 0 ? [] : mergingStages(shape, map))];
  const stages = [...writing, modelPublish(shape, writing.at(-1)!)].map((stage) => ({
    ...stage,
    seconds: stageSeconds(stage.shards, stage.shardSeconds, shape.concurrency),
  }));

  // A stage's objects pile up while it runs, and go when the next has read them.
  const storage = writing.map((stage, index) => {
    const stored = index === writing.length - 1 ? outputBytes : mappedBytes;
    return sumTallies([
      storageUsage(stored, stages[index]!.seconds / 2 + stages[index + 1]!.seconds),
      // One step reads the stage's results, and a later one lists its objects to delete them.
      oneShardStage({
        objectReads:
          stage.shards * (Number(stage.resultBytes > INLINE_BYTES) + Number(index === 0 && isRange)),
        objectWrites: Math.ceil((stage.shards * (stage.objects + stage.slices)) / OBJECTS_PER_LISTING) + 1,
        stateReadUnits: (2 * stage.shards * itemBytesOf(stage.resultBytes)) / 4096,
      }),
    ]);
  });
  const { slices, ...requests } = OTHER_STAGES;
  const others = [
    ...Array<Tally>(slices - 1).fill(oneShardStage({})),
    { ...requests, objectWrites: requests.objectWrites + Math.ceil(files / OBJECTS_PER_LISTING) },
  ];
  return { stages, usage: sumTallies([...stages.map(({ usage }) => usage), ...storage, ...others]) };
}

function mergingStages(shape: JobShape, map: StageModel): StageModel[] {
  const { mappedBytes: bytes, partitions, isRange, traits } = shape;
  const last = shardWork(shape, traits.last, partitions, shape.cpuSeconds.last, bytes, shape.outputBytes);
  const budget = budgetOf(last.settings);
  const runs = map.shards * map.objects;
  const stages: StageModel[] = [];
  for (let [bands, sequences] = [1, runs]; ; ) {
    const before = stages.at(-1);
    const isWorthIt = !before && savesReads({ runs, bytes, pieces: runs * partitions }, true);
    const pass = planPass({ partitions, bands, sequences, bytes }, budget, isWorthIt);
    const splits = pass?.splits ?? partitions / bands;
    // A merge shard's slices each write a run of some of its partitions, and neighbouring runs share one.
    const runsEach = before?.objects ?? 1;
    const isListed = (before || !isRange) && partitions / bands / runsEach <= MOST_LISTED_PARTITIONS;
    const reading = {
      recordBytes: bytes / Math.max(1, shape.mappedRecords),
      runsPerSequence: 1 + (runsEach - 1) / splits,
      looksUp: splits > 1 && !isListed,
      listingReads: 2 + Number(isRange && !before),
      queriedUnits: 0,
      overshootBytes: isRange && !before && splits > 1 ? strideBytes(bytes / runs, budget.blockBytes) : 0,
    };
    if (!pass) return [...stages, modelMerging("reduce", { ...last, ...reading, sequences, partitions: 0 })];

    bands *= splits;
    const shards = bands * pass.groups;
    const cpuSeconds = bytes / MEASURED.merging.bytesPerCpuSecond;
    // The first merge reads the results of the map shards that wrote its runs.
    const mappers = before ? 0 : map.shards / pass.groups + 1;
    stages.push(
      modelMerging("merge", {
        ...shardWork(shape, traits.merge, shards, cpuSeconds, bytes, bytes),
        ...reading,
        listingReads: reading.listingReads + (map.resultBytes > INLINE_BYTES ? mappers : 0),
        queriedUnits: Math.ceil((mappers * itemBytesOf(map.resultBytes)) / 4096),
        sequences: sequences / pass.groups,
        partitions: partitions / bands,
      }),
    );
    sequences = pass.groups;
  }
}

/** The bytes between two entries of a run's key index, each of which is about 20 bytes. */
function strideBytes(runBytes: number, blockBytes: number): number {
  return Math.min(runBytes, blockBytes * strideOf((20 * runBytes) / blockBytes, blockBytes));
}

function modelPublish({ outputBytes }: JobShape, writer: StageModel): StageModel {
  const files = writer.shards;
  const shards = publishShards(files, outputBytes);
  const piece = { location: "", size: Math.ceil(outputBytes / files / writer.objects) };
  // One more request completes each draft.
  const writes = ((requestsToDraft(Array(writer.objects).fill(piece)) + 1) * files) / shards;
  const seconds = outputBytes / shards / ASSUMED.copiedBytesPerSecond;
  const slices = Math.max(1, Math.ceil((seconds * 1000) / sliceMs({})));
  const shard = {
    slices,
    seconds,
    objects: 0,
    resultBytes: 0,
    checkpointBytes: 0,
    reads: 2 * slices,
    writes: writes + 1,
  };
  return modelStage("publish", { shards, settings: {}, isLean: false }, shard);
}

function shardWork(
  { settings: given }: JobShape,
  traits: Traits,
  shards: number,
  cpuSeconds: number,
  bytesIn: number,
  bytesOut: number,
): ShardWork {
  const work = { ...traits, bytes: bytesIn, otherBytes: READ_AHEAD_BYTES };
  const { settings, isLean } = tune(work, given, (ONE_CORE_MB - RUNTIME_MB) * 2 ** 20);
  const share = { cpuSeconds: cpuSeconds / shards, bytesIn: bytesIn / shards, bytesOut: bytesOut / shards };
  return { shards, settings: { ...settings, ...given }, isLean, ...share };
}

/** It reads the job a few times and writes it twice, as its own stage and the one before it end. */
function oneShardStage(requests: Tally): Tally {
  const running = functionUsage(ASSUMED.sliceOverheadSeconds, ONE_CORE_MB * 2 ** 20);
  return sumTallies([EACH_SLICE, running, { stateReadUnits: 8, stateWriteUnits: 10 }, requests]);
}
