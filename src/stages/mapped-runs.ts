import pMap from "p-map";
import { itemsOf } from "../plan/growing-list.js";
import { mappedShard, resultsOf } from "../plan/stage-results.js";
import type { Run } from "../shuffle/types.js";
import type { SliceScope } from "../slice/scope.js";

/** Where to find the mappers' runs. In input order they are the first hook's, each shard's, and the second hook's. */
export interface RunDirectory {
  readonly preprocess: readonly Run[];
  /** How many each map shard wrote. */
  readonly counts: readonly number[];
  readonly midprocess: readonly Run[];
}

/** The runs from number `first` up to `end`. It reads the results of only the shards that wrote those. */
export async function mappedRuns(
  { step, slice }: SliceScope,
  { preprocess, counts, midprocess }: RunDirectory,
  first: number,
  end: number,
): Promise<Run[]> {
  let [from, start] = [0, preprocess.length];
  while (from < counts.length && start + counts[from]! <= first) start += counts[from++]!;
  let [to, stop] = [from, start];
  while (to < counts.length && stop < end) stop += counts[to++]!;

  const shards = await resultsOf(slice, step.finished("map")!, mappedShard, { from, to });
  const runs = await pMap(shards, (shard) => itemsOf(slice.scratch, shard.runs), { concurrency: 16 });
  const within = (list: readonly Run[], at: number): Run[] =>
    list.slice(Math.max(0, first - at), Math.max(0, end - at));
  return [...within(preprocess, 0), ...within(runs.flat(), start), ...within(midprocess, stop)];
}
