import { hasEnded } from "../engine/job-transitions.js";
import type { Commit, Postponement, Program, Slice, Task } from "../engine/program.js";
import { specOf } from "../plan/spec.js";
import { kindOf, type StageKind, stepNumberOf } from "../plan/stage-kinds.js";
import { FINISHED } from "../plan/stage-results.js";
import { Step } from "../plan/step.js";
import { DISCARDING, storedStatistics } from "../plan/temporary-objects.js";
import type { SliceScope } from "../slice/scope.js";
import { SliceLog } from "../slice/slice-log.js";
import { assemble } from "./assembly/assemble.js";
import { clean, tidyOutputs } from "./clean.js";
import { collect } from "./collect.js";
import { discardSpent } from "./discard.js";
import { emittingHook, postprocess, postprocessAfterEnd } from "./hooks.js";
import { commitManifests } from "./manifest.js";
import { mapTask } from "./map.js";
import { merge } from "./merge.js";
import { plan } from "./plan.js";
import { publish } from "./publish.js";
import { reduceTask } from "./reduce.js";
import { planShuffle } from "./shuffle.js";
import type { StageHost } from "./stage-host.js";

type OpenTask = (scope: SliceScope) => Promise<Task>;

const repeatable = (run: () => Promise<Commit | Postponement>): Task => ({ allowSliceRetry: true, run });
const simple =
  (run: (scope: SliceScope) => Promise<Commit | Postponement>): OpenTask =>
  async (scope) =>
    repeatable(() => run(scope));

// Only 0.1.0 planned an `unpublish` stage. What it would delete now goes in the swap.
const publishing = { unpublish: async () => FINISHED, publish, manifest: commitManifests };

const tasks: Record<Exclude<StageKind, keyof typeof publishing | "announce" | "clean">, OpenTask> = {
  plan: simple(plan),
  preprocess: simple(emittingHook),
  // Only 0.1.0 planned it. The shuffle stage chooses the boundaries that it would have.
  sample: simple(async () => FINISHED),
  map: mapTask,
  midprocess: simple(emittingHook),
  shuffle: simple(planShuffle),
  merge: simple(merge),
  sort: reduceTask,
  reduce: reduceTask,
  collect: simple(collect),
  assemble: simple(assemble),
  postprocess: simple(async (scope) => {
    await tidyOutputs(scope.slice);
    return postprocess(scope, "succeeded");
  }),
};

/** Tells the world how the slice's job has ended. */
type Announce = (slice: Slice) => Promise<void>;

/** MapReduce, as stages for the engine. */
export function mapReduceProgram(host: StageHost, announce: Announce): Program {
  return {
    async task(slice) {
      if (hasEnded(slice.job)) return repeatable(() => close(host, slice, announce));
      const kind = kindOf(slice.stage);
      if (kind in publishing) return repeatable(() => publishing[kind as keyof typeof publishing](slice));
      if (kind === "postprocess" && !(await host.catalog.load(specOf(slice.job).job))) {
        return repeatable(async () => FINISHED);
      }
      if (DISCARDING.includes(kind) && slice.number === 0 && !(await discardSpent(slice, host.workFolder))) {
        return repeatable(async () => ({ postponedUntil: slice.clock.now() }));
      }
      const step = await Step.open(slice.job, stepNumberOf(slice.stage)!, host.catalog, host.workFolder);
      const log = new SliceLog(slice, step.job.log);
      const task = await tasks[kind as keyof typeof tasks]({ step, slice, log, machine: host });
      return { allowSliceRetry: task.allowSliceRetry, run: () => runLogged(task, slice, log) };
    },
  };
}

async function runLogged(
  task: Task,
  { stage, shard, number, stored }: Slice,
  log: SliceLog,
): Promise<Commit | Postponement> {
  if (shard === 0 && number === 0)
    log.add("stage", `${stage.name}: ${stage.shards} ${stage.shards === 1 ? "shard" : "shards"}`);
  const result = await task.run().catch(async (error) => {
    await log.settle().catch(() => {});
    throw error;
  });
  await log.settle();
  if ("postponedUntil" in result) return result;
  return { ...result, statistics: { ...result.statistics, ...storedStatistics(stored) } };
}

async function close(host: StageHost, slice: Slice, announce: Announce): Promise<Commit | Postponement> {
  const kind = kindOf(slice.stage);
  if (kind === "clean") return clean(slice, host.workFolder);
  if (kind === "postprocess") return postprocessAfterEnd(host, slice);
  await announce(slice);
  return FINISHED;
}
