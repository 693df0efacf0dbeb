import pMap from "p-map";
import type { Sequel, Stage } from "../engine/items.js";
import type { Commit } from "../engine/program.js";
import { placeDocument, storeDocument } from "../plan/documents.js";
import { itemsOf } from "../plan/growing-list.js";
import { KeyTypes, type KeyTypesBySource } from "../plan/key-types.js";
import { shuffleIoOf } from "../plan/shuffle-setup.js";
import { settingsIn } from "../plan/spec.js";
import { kindOf, stepNumberOf } from "../plan/stage-kinds.js";
import {
  FINISHED,
  hookEmits,
  mappedShard,
  mergedShard,
  resultsOf,
  type StoredRuns,
  totalsIn,
} from "../plan/stage-results.js";
import { traitsOf } from "../plan/stage-traits.js";
import type { StepFacts } from "../plan/step.js";
import { USUAL_SORT_BYTES } from "../shuffle/budget.js";
import { addTotals, NO_RUNS, type RunTotals, totalsOf } from "../shuffle/merge/merge-plan.js";
import { planFirstPass, planNextPass, type ShufflePlan } from "../shuffle/merge/run-index.js";
import { chooseBoundaries } from "../shuffle/ranges/boundaries.js";
import { KeySample, type StoredSample } from "../shuffle/ranges/key-sample.js";
import type { Run, ShuffleIo } from "../shuffle/types.js";
import { checkRejectedTotal } from "../slice/rejects.js";
import type { SliceScope } from "../slice/scope.js";
import { ShuffleSink } from "../slice/shuffle-sink.js";
import { decodeEmits } from "./hooks.js";
import { mappedRuns, type RunDirectory } from "./mapped-runs.js";

/** How many map shards' results are held at once. */
const SHARDS_AT_ONCE = 250;

/** The checkpoint of the first shuffle stage: what the map shards that it has been through come to. */
interface Survey {
  readonly counts: readonly number[];
  readonly totals: RunTotals;
  readonly keyTypes?: KeyTypesBySource;
  readonly sample?: StoredSample;
}

/** Plans how the runs of the stage before are read, and adds a merge stage if one is needed. */
export async function planShuffle(scope: SliceScope): Promise<Commit> {
  const { step, slice } = scope;
  const merged = step.finished("merge");
  if (!merged) return afterMap(scope);
  const runs = await resultsOf(slice, merged, mergedShard);
  const readers = tuneReaders(scope, totalsOf(runs.flat()).bytes);
  const shuffle = await planNextPass(shuffleIoOf(scope, readers.last), step.facts.shuffle!, runs);
  return { ...FINISHED, sequel: sequelOf(scope, readers, { shuffle }) };
}

async function afterMap(scope: SliceScope): Promise<Commit> {
  const { step, slice } = scope;
  checkRejectedTotal(step);
  const io = shuffleIoOf(scope);
  const { partition, partitions } = io.config;
  // A job that 0.1.0 has sampled has its boundaries already.
  const sample = partition === "range" && !step.facts.boundaries ? new KeySample(io, { seed: 0 }) : undefined;
  const survey = await surveyShards(scope, sample);
  const { shards } = step.finished("map")!;
  if (survey.counts.length < shards) {
    const checkpoint = JSON.stringify({ ...survey, sample: await sample?.save() } satisfies Survey);
    return { checkpoint, done: false, progress: survey.counts.length / shards };
  }

  const preprocess = await hookRuns(scope, io, "preprocess", sample);
  const midprocess = await hookRuns(scope, io, "midprocess", sample);
  const totals = totalsOf([...preprocess, ...midprocess], survey.totals);
  const directory: RunDirectory = { preprocess, counts: survey.counts, midprocess };
  const readers = tuneReaders(scope, totals.bytes);
  const shuffle = await planFirstPass(shuffleIoOf(scope, readers.last), totals, (first, end) =>
    mappedRuns(scope, directory, first, end),
  );
  const { mergeShards } = shuffle;
  const boundaries = sample && chooseBoundaries(sample, partitions);
  const facts = {
    shuffle,
    ...(boundaries && { boundaries: await placeDocument(slice, "boundaries", boundaries, mergeShards) }),
    ...(mergeShards > 0 && { mapped: await storeDocument(slice.scratch, "mapped", directory) }),
  };
  return { ...FINISHED, sequel: sequelOf(scope, readers, facts) };
}

/** Goes on from the checkpoint until the last shard, or until the slice is due. It lists no shard's runs. */
async function surveyShards({ step, slice }: SliceScope, sample: KeySample | undefined): Promise<Survey> {
  const before: Survey = slice.checkpoint ? JSON.parse(slice.checkpoint) : { counts: [], totals: NO_RUNS };
  const map = step.finished("map")!;
  const counts = [...before.counts];
  const types = new KeyTypes(step.job.groupBy, before.keyTypes);
  let { totals } = before;
  if (before.sample) await sample?.absorb([before.sample]);
  do {
    const from = counts.length;
    const to = Math.min(map.shards, from + SHARDS_AT_ONCE);
    const shards = await resultsOf(slice, map, mappedShard, { from, to });
    for (const { keyTypes = {} } of shards) types.merge(keyTypes);
    for (const own of await pMap(shards, ({ runs }) => totalsIn(slice.scratch, runs), { concurrency: 16 })) {
      counts.push(own.runs);
      totals = addTotals(totals, own);
    }
    await sample?.absorb(shards.map(({ runs }) => runs.sample!));
  } while (counts.length < map.shards && !slice.isDue(slice.clock.now()));
  if (counts.length === map.shards) types.check();
  return { counts, totals, keyTypes: types.toJSON() };
}

async function hookRuns(
  { step, slice }: SliceScope,
  io: ShuffleIo,
  hook: "preprocess" | "midprocess",
  sample: KeySample | undefined,
): Promise<Run[]> {
  const stage = step.finished(hook);
  if (!stage) return [];
  const [emits] = await resultsOf(slice, stage, hookEmits);
  const sink = new ShuffleSink(io, { seed: hook === "preprocess" ? -1 : -2 });
  let stored: StoredRuns;
  try {
    for (const [key, value] of decodeEmits(step, emits!)) {
      sink.put(key, value);
      if (sink.full) await sink.drain();
    }
    stored = (await sink.close()).state;
  } catch (error) {
    await sink.abort();
    throw error;
  }
  await sample?.absorb([stored.sample!]);
  return itemsOf(io.scratch, stored);
}

interface Readers {
  readonly merge: Stage;
  readonly last: NonNullable<Sequel["revised"]>;
}

/** Only now is it known how much there is to merge. */
function tuneReaders({ step, slice, machine }: SliceScope, bytes: number): Readers {
  const traits = traitsOf(step.job, step.output, false);
  const planned = slice.job.stages.find(
    (stage) => stepNumberOf(stage) === step.number && ["sort", "reduce"].includes(kindOf(stage)),
  )!;
  const { sortMemoryBytes = USUAL_SORT_BYTES } = settingsIn({ job: slice.job, stage: planned });
  const otherBytes = planned.memoryBytes! - sortMemoryBytes;
  const last = step.sortingStage(kindOf(planned), { bytes, otherBytes, ...traits.last }, machine);
  return {
    merge: step.sortingStage("merge", { bytes, otherBytes: 0, ...traits.merge }, machine),
    last: { ...last, id: planned.id, shards: planned.shards },
  };
}

function sequelOf(
  { step, slice }: SliceScope,
  readers: Readers,
  facts: Partial<StepFacts> & { shuffle: ShufflePlan },
): Sequel {
  const { mergeShards: shards } = facts.shuffle;
  const again = step.stage("shuffle", { memoryBytes: slice.stage.memoryBytes });
  return {
    stages: shards > 0 ? [{ ...readers.merge, shards }, again] : [],
    revised: readers.last,
    facts: step.withFacts(facts),
  };
}
