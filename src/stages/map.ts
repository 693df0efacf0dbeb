import type { Key } from "../core/key.js";
import type { Task } from "../engine/program.js";
import type { AnyMapper, Job } from "../job/definition.js";
import { loadDocument } from "../plan/documents.js";
import { type InputPlan, type Interval, shardInterval, sourceInterval } from "../plan/input-plan.js";
import { KeyTypes } from "../plan/key-types.js";
import { shuffleIoOf } from "../plan/shuffle-setup.js";
import { finishWith, mappedShard, type StoredRuns } from "../plan/stage-results.js";
import type { Step } from "../plan/step.js";
import { mapLoopFor } from "../slice/loops/flight-loop.js";
import type { MapLoop } from "../slice/loops/map-loop.js";
import { finishWriting, OutputSink, type OutputState } from "../slice/output-sink.js";
import type { SliceScope } from "../slice/scope.js";
import { ShuffleSink } from "../slice/shuffle-sink.js";
import {
  checkpointOf,
  type SliceSetting,
  settingOf,
  type WorkerParts,
  WorkerTask,
} from "../slice/worker-task.js";
import { MapOnlyMapper, Mapper } from "../worker/mappers.js";

class PassOn extends MapOnlyMapper<unknown, unknown> {
  map(record: unknown): void {
    this.emit(record);
  }
}

function mapperOf(job: Job): Pick<WorkerParts<AnyMapper, unknown>, "WorkerClass" | "route"> {
  const { mapper = PassOn, extractKey, phases } = job;
  if (mapper.prototype instanceof Mapper) return { WorkerClass: mapper, route: { keyed: true } };
  return { WorkerClass: mapper, route: phases === "map" ? {} : { extractKey } };
}

/** Under `limit` the one shard reads the start of each source, so that a join has something from each side. */
function limitedIntervals(step: Step, plan: InputPlan): Interval[] | undefined {
  const { limit } = step.inputSettings;
  if (limit === undefined) return undefined;
  return step.job.sources.map(({ upstream }, index) => ({
    ...sourceInterval(plan, index),
    limit: upstream ? undefined : limit,
  }));
}

export async function mapTask(scope: SliceScope): Promise<Task> {
  const { step, slice } = scope;
  const plan = await loadDocument<InputPlan>(slice.scratch, step.facts.plan);
  const intervals = limitedIntervals(step, plan) ?? [shardInterval(plan, slice.shard)];
  const openLoop: OpenLoop = ({ context }, position) =>
    new (mapLoopFor(step))(step, slice, context.counted.count, plan, intervals, position);
  return step.job.phases === "map"
    ? mapIntoOutput(scope, openLoop)
    : mapIntoShuffle(scope, openLoop, plan.bytes);
}

type OpenLoop = (setting: SliceSetting, position: string | undefined) => MapLoop;

function mapIntoOutput(scope: SliceScope, openLoop: OpenLoop): Task {
  const committed = checkpointOf<OutputState, string>(scope.slice);
  const setting = settingOf(scope, committed.rejects);
  const loop = openLoop(setting, committed.position);
  const sink = new OutputSink(scope, setting.context, committed.sink);
  const parts = { ...mapperOf(scope.step.job), loop, sink, finish: finishWriting };
  return new WorkerTask(setting, parts, committed.worker);
}

function mapIntoShuffle(scope: SliceScope, openLoop: OpenLoop, inputBytes: number): Task {
  const { job } = scope.step;
  const { shard, stage } = scope.slice;
  const committed = checkpointOf<StoredRuns, string>(scope.slice);
  const setting = settingOf(scope, committed.rejects);
  const loop = openLoop(setting, committed.position);
  const { WorkerClass, route } = mapperOf(job);
  const types = job.sources.length > 1 ? new KeyTypes(job.groupBy, committed.notes) : undefined;
  const onKey = (key: Key): void => {
    const { current } = setting.context;
    if (current) types!.note(loop.sourceOf(current), key);
  };
  const parts: WorkerParts<AnyMapper, StoredRuns> = {
    WorkerClass,
    loop,
    route: types ? { ...route, onKey } : route,
    sink: new ShuffleSink(
      shuffleIoOf(scope),
      { seed: shard, inputBytes, shards: stage.shards },
      committed.sink,
    ),
    keyTypes: types && (() => types.toJSON()),
    finish: (runs, rejects) => finishWith(mappedShard, { runs, rejects, keyTypes: types?.toJSON() }),
  };
  return new WorkerTask(setting, parts, committed.worker);
}
