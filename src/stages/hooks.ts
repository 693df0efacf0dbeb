import { JobFailureError } from "../core/errors.js";
import type { MaybePromise } from "../core/json.js";
import type { Key } from "../core/key.js";
import { limits } from "../core/limits.js";
import { sumTallies, type Tally } from "../core/tally.js";
import type { Ending } from "../engine/items.js";
import { type Commit, type Slice, TaskFailure } from "../engine/program.js";
import { chainOf } from "../job/chain.js";
import type { HookContext } from "../job/definition.js";
import { specOf } from "../plan/spec.js";
import { kindOf } from "../plan/stage-kinds.js";
import { FINISHED, finishWith, type HookEmits, hookEmits } from "../plan/stage-results.js";
import { Step } from "../plan/step.js";
import { decodeKey, encodeKey } from "../shuffle/encoding/keys.js";
import { valueCodec } from "../shuffle/encoding/values.js";
import type { Codec } from "../shuffle/types.js";
import type { SliceScope } from "../slice/scope.js";
import { SliceContext } from "../slice/slice-context.js";
import { SliceLog } from "../slice/slice-log.js";
import { Supervisor } from "../slice/supervisor.js";
import type { StageHost } from "./stage-host.js";

const codecOf = ({ job }: Step): Codec<unknown> => job.shuffle?.codec ?? valueCodec;
const base64 = (bytes: Uint8Array): string => Buffer.from(bytes).toString("base64");

/** A hook's error fails the job at once, unless it asks for something else. */
export async function runHook(hook: () => MaybePromise<void>): Promise<void> {
  try {
    await hook();
  } catch (error) {
    throw new TaskFailure(error, { recovery: "fail-job" });
  }
}

/** `preprocess` or `midprocess`. The emits wait in its result, for the shuffle stage to sort. */
export async function emittingHook(scope: SliceScope): Promise<Commit> {
  const { step, slice } = scope;
  const name = kindOf(slice.stage) as "preprocess" | "midprocess";
  const emits: HookEmits = [];
  let bytes = 0;
  const emit = (key: Key, value: unknown): void => {
    if (step.job.phases === "map")
      throw new JobFailureError(`${name} emits into the shuffle, and this job has none.`);
    const encoded = [encodeKey(key), codecOf(step).encode(value)] as const;
    bytes += encoded[0].length + encoded[1].length + 16;
    if (bytes > limits.workerStateBytes) {
      throw new JobFailureError(
        `${name} may emit ${limits.workerStateBytes / 2 ** 20} MiB. Make the rest an input.`,
      );
    }
    emits.push([base64(encoded[0]), base64(encoded[1])]);
  };
  const emitting = (context: SliceContext): { emit: typeof emit } => ({
    emit(key, value) {
      try {
        if (!context.isLate("emit")) emit(key, value);
      } catch (error) {
        context.fail(error);
      }
    },
  });
  const counters = await withContext(scope, emitting, (context) => step.job[name]?.(context));
  return { ...finishWith(hookEmits, emits), counters, statistics: { recordsOut: emits.length } };
}

export function* decodeEmits(step: Step, emits: HookEmits): Generator<[Key, unknown]> {
  for (const [key, value] of emits) {
    yield [decodeKey(Buffer.from(key, "base64")), codecOf(step).decode(Buffer.from(value, "base64"))];
  }
}

/** Runs each job's `postprocess`, in the chain's order. */
export async function postprocess(
  { step: first, slice, machine }: Omit<SliceScope, "log">,
  status: Ending,
): Promise<Commit> {
  const outcome = { status, error: slice.job.error ?? null, counters: slice.job.counters };
  const added: Tally[] = [];
  for (const step of first.chain) {
    const log = new SliceLog(slice, step.job.log);
    const scope = { step, slice, log, machine };
    added.push(
      await withContext(
        scope,
        () => outcome,
        (context) => step.job.postprocess?.(context),
      ),
    );
    await log.settle();
  }
  return { ...FINISHED, counters: sumTallies(added) };
}

/** After a failure or a cancel it runs with whatever code is there now, and not at all if that is gone. */
export async function postprocessAfterEnd(host: StageHost, slice: Slice): Promise<Commit> {
  const { job } = slice;
  const spec = specOf(job);
  const loaded = await host.catalog.load(spec.job);
  const isSameJob = loaded && chainOf(loaded.job).length === spec.steps.length;
  const hookItselfFailed = job.error?.stage === "postprocess";
  if (!isSameJob || hookItselfFailed) return FINISHED;
  const step = new Step(job, 0, loaded, host.workFolder);
  // Its counts are dropped: they would change the counters of a job that has ended, and again after a resume.
  return { ...(await postprocess({ step, slice, machine: host }, job.status as Ending)), counters: {} };
}

async function withContext<Extra extends object>(
  scope: SliceScope,
  extra: (context: SliceContext) => Extra,
  hook: (context: HookContext<unknown> & Extra) => MaybePromise<void>,
): Promise<Tally> {
  return supervised(scope, async (context, supervisor) => {
    await supervisor.follow(() => runHook(() => hook(Object.assign(context, extra(context)))));
    return context.counted.toTally();
  });
}

/** For a stage that runs the user's code outside any worker. It resolves once all that the code started has ended. */
export function supervised<T>(
  scope: SliceScope,
  work: (context: SliceContext, supervisor: Supervisor) => Promise<T>,
): Promise<T> {
  const context = new SliceContext(scope, undefined);
  const supervisor = new Supervisor(scope, context);
  return supervisor.run(false, async () => {
    const result = await work(context, supervisor);
    context.close();
    await runHook(async () => void (await supervisor.settle()));
    return result;
  });
}
