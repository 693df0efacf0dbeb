import type { Commit } from "../engine/program.js";
import { loadDocument } from "../plan/documents.js";
import { openRuns } from "../plan/shuffle-setup.js";
import { finishWith, mergedShard } from "../plan/stage-results.js";
import { type MappedRuns, mergeShardInput } from "../shuffle/merge/run-index.js";
import { SortWorker } from "../shuffle/merge/sort-worker.js";
import { Pacer } from "../slice/pacer.js";
import type { SliceScope } from "../slice/scope.js";
import { WorkerState } from "../worker/saved-state.js";
import { mappedRuns, type RunDirectory } from "./mapped-runs.js";

interface MergeCheckpoint {
  /** The `SortWorker`, saved. */
  readonly worker?: string;
}

/** Merges one group of sorted runs into longer ones. It runs none of the user's code but `combine` and the codec. */
export async function merge(scope: SliceScope): Promise<Commit> {
  const { step, slice } = scope;
  const { clock } = slice;
  const committed: MergeCheckpoint = JSON.parse(slice.checkpoint ?? "{}");
  const state = new WorkerState(SortWorker, committed.worker);
  const pacer = new Pacer(slice, 0, () => 0);
  // The worker merges its first record without asking.
  pacer.admits(1);
  const shouldEnd = (): boolean => !pacer.admitsWithoutPause();

  const startedAt = clock.now();
  const { shuffle, mapped } = step.facts;
  const findRuns: MappedRuns = async (first, end) =>
    mappedRuns(scope, await loadDocument<RunDirectory>(slice.scratch, mapped!), first, end);
  const { done, progress, records, ...bytes } = await state.worker.merge(
    await openRuns(scope),
    (reads) => mergeShardInput(reads, shuffle!, slice.shard, findRuns),
    shouldEnd,
  );
  const statistics = { recordsIn: records, ...bytes, sortMs: clock.now() - startedAt };
  if (done) return { ...finishWith(mergedShard, state.worker.runs), statistics };
  return {
    checkpoint: JSON.stringify({ worker: state.save() } satisfies MergeCheckpoint),
    done,
    progress,
    statistics,
  };
}
