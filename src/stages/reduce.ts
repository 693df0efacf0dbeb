import type { Task } from "../engine/program.js";
import { Outputs } from "../io/outputs.js";
import type { AnyReducer } from "../job/definition.js";
import { openRuns } from "../plan/shuffle-setup.js";
import { slicePartBytes } from "../shuffle/budget.js";
import type { ShuffleIo } from "../shuffle/types.js";
import { CopyLoop, FoldLoop, ReduceLoop, type ReducePosition } from "../slice/loops/reduce-loops.js";
import { finishWriting, OutputSink, type OutputState } from "../slice/output-sink.js";
import type { SliceScope } from "../slice/scope.js";
import { checkpointOf, settingOf, WorkerTask } from "../slice/worker-task.js";
import { FoldingReducer } from "../worker/reducers.js";
import { Worker } from "../worker/worker.js";

class NoReducer extends Worker {}

/** The last phase of a job that sorts: its reducer, or for "map-sort" a copy of each value. */
export async function reduceTask(scope: SliceScope): Promise<Task> {
  const { step, slice } = scope;
  const io = await openRuns(scope);
  const committed = checkpointOf<OutputState, ReducePosition>(slice);
  const setting = settingOf(scope, committed.rejects);
  const partition = [io, step.facts.shuffle!, slice.shard, committed.position] as const;
  const sink = new OutputSink(withLargeParts(scope, io), setting.context, committed.sink);
  const writing = { sink, finish: finishWriting };
  if (step.job.phases === "map-sort") {
    const loop = new CopyLoop(...partition);
    return new WorkerTask(setting, { WorkerClass: NoReducer, loop, ...writing }, committed.worker);
  }
  const WorkerClass = step.job.reducer!;
  const Loop = WorkerClass.prototype instanceof FoldingReducer ? FoldLoop : ReduceLoop;
  const loop = new Loop(...partition);
  return new WorkerTask<AnyReducer, OutputState>(
    setting,
    { WorkerClass, loop, ...writing },
    committed.worker,
  );
}

/** The disk has room for the parts of one upload, which a merge stage would use for its run. */
function withLargeParts(scope: SliceScope, io: ShuffleIo): SliceScope {
  const { step, slice } = scope;
  if (step.output instanceof Outputs) return scope;
  return { ...scope, slice: { ...slice, scratch: { ...slice.scratch, partBytes: slicePartBytes(io) } } };
}
