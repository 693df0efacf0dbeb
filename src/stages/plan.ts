import { JobFailureError } from "../core/errors.js";
import type { Stage } from "../engine/items.js";
import type { Commit, Postponement } from "../engine/program.js";
import { placeDocument } from "../plan/documents.js";
import { type InputPlan, makePlan } from "../plan/input-plan.js";
import { FINISHED } from "../plan/stage-results.js";
import { traitsOf } from "../plan/stage-traits.js";
import type { Step } from "../plan/step.js";
import { checkTargets } from "../plan/targets.js";
import { USUAL_SORT_BYTES } from "../shuffle/budget.js";
import { createReaders } from "../slice/loops/shard-reader.js";
import { OutputSink } from "../slice/output-sink.js";
import type { SliceScope } from "../slice/scope.js";
import type { SliceContext } from "../slice/slice-context.js";
import type { Supervisor } from "../slice/supervisor.js";
import { skipsConsumed } from "../table/modes.js";
import { FoldingReducer, Reducer } from "../worker/reducers.js";
import { WorkerState } from "../worker/saved-state.js";
import type { Worker } from "../worker/worker.js";
import { checkInputCount, checkOutputs, type OutputFacts, outputFactsOf } from "./check-outputs.js";
import { type Describing, describeInputs } from "./describe-inputs.js";
import { runHook, supervised } from "./hooks.js";
import { type Listing, listParts, NOTHING_LISTED } from "./list-parts.js";
import { memoryNeeded } from "./memory.js";

const WAIT_FOR_OUTPUT_MS = 500;

/** The checkpoint. Only the first job of a chain has `identities`, and only if 0.1.0 didn't begin its plan. */
type Planning = Listing & Partial<Pick<OutputFacts, "identities">> & { readonly describing?: Describing };

/** Checks the job and its output, lists its input over as many slices as that takes, and lays out its stages. */
export async function plan(scope: SliceScope): Promise<Commit | Postponement> {
  const { step, slice } = scope;
  if (outputFactsOf(slice.job)?.nothingNew) return FINISHED;
  let before: Planning = slice.checkpoint ? JSON.parse(slice.checkpoint) : NOTHING_LISTED;
  if (slice.checkpoint === undefined && step.number === 0) {
    const identities = await checkOutputs(step.chain.at(-1)!, slice, scope.machine);
    if (!identities) return { postponedUntil: slice.clock.now() + WAIT_FOR_OUTPUT_MS };
    before = { ...before, identities };
  }
  return supervised(scope, (context, supervisor) => planSlice(scope, before, context, supervisor));
}

async function planSlice(
  scope: SliceScope,
  before: Planning,
  context: SliceContext,
  supervisor: Supervisor,
): Promise<Commit> {
  const { step, slice, log } = scope;
  const last = step.chain.at(-1)!;
  if (slice.checkpoint === undefined && step.number === 0) await supervisor.follow(() => checkChain(step));

  const { identities } = before;
  const listing = await supervisor.follow(() => listParts(scope, before));
  if (listing.source < step.job.sources.length) {
    return { checkpoint: JSON.stringify({ ...listing, identities } satisfies Planning), done: false };
  }
  checkInputCount(last, listing.count);
  if (identities && listing.count === 0 && skipsConsumed(last.settings)) {
    log.add("stage", "The output already contains every input file, so there is nothing to do.");
    return {
      ...FINISHED,
      sequel: { facts: { output: { identities, nothingNew: true } satisfies OutputFacts } },
    };
  }
  const describing = await describeInputs(step, slice, listing.pages, before.describing);
  if (describing.pages < listing.pages.length) {
    return {
      checkpoint: JSON.stringify({ ...listing, identities, describing } satisfies Planning),
      done: false,
    };
  }

  const input = await makePlan(slice.scratch, listing.pages, step.inputSettings, describing.described);
  const facts = step.withFacts({
    plan: await placeDocument(slice, "plan", input, Math.max(input.shards, input.partitions)),
    partitions: input.partitions,
  });
  return {
    ...FINISHED,
    statistics: {
      parts: input.partCount,
      bytesIn: input.bytes,
      ...(listing.skipped && { skippedFiles: listing.skipped }),
    },
    sequel: {
      stages: stagesFor(scope, input, context, supervisor),
      facts: { ...facts, ...(identities && { output: { identities } }) },
    },
  };
}

/** Every job of a chain is checked before the first does any work. */
async function checkChain({ spec, chain: steps }: Step): Promise<void> {
  for (const { job, params, settings } of steps) {
    await runHook(() => job.checkConfig?.({ params, settings, input: spec.input, output: spec.output }));
  }
  await checkTargets(steps.at(-1)!);
}

function stagesFor(
  scope: SliceScope,
  { shards, partitions, bytes, divisible }: InputPlan,
  context: SliceContext,
  supervisor: Supervisor,
): Stage[] {
  const { step, slice } = scope;
  const { job } = step;
  const { maxMemoryBytes } = scope.machine;
  const create = (WorkerClass: (new () => Worker) | undefined): Worker[] => {
    if (!WorkerClass) return [];
    // This also refuses a reducer's #private fields now, rather than after the whole map stage.
    const { worker } = new WorkerState(WorkerClass, undefined, job.classes, (made) =>
      supervisor.adopt(made).setContext(context),
    );
    const method = worker instanceof Reducer ? "reduce" : worker instanceof FoldingReducer ? "add" : "map";
    if (!(method in worker)) throw new JobFailureError(`${WorkerClass.name} needs a \`${method}\` method.`);
    return [worker];
  };
  const mapping = [...create(job.mapper), ...createReaders(step, slice, context.counted.count)];
  const { writer } = new OutputSink(scope, context);
  for (const part of [...mapping, writer]) supervisor.adopt(part);
  const before = job.preprocess ? [step.stage("preprocess")] : [];
  if (job.phases === "map") {
    const memoryBytes = memoryNeeded(maxMemoryBytes, "map", [...mapping, writer], 0);
    return [...before, step.stage("map", { sharesCalls: true, shards, memoryBytes }), step.stage("collect")];
  }

  const sorting = step.settings.sortMemoryBytes ?? USUAL_SORT_BYTES;
  const last = job.phases === "map-sort" ? "sort" : "reduce";
  const mapWork = {
    ...traitsOf(job, step.output, divisible).map,
    bytes: step.inputSettings.limit === undefined ? bytes : 0,
    otherBytes: memoryNeeded(maxMemoryBytes, "map", mapping, sorting) - sorting,
  };
  const lastBytes = memoryNeeded(
    maxMemoryBytes,
    last,
    [...create(last === "reduce" ? job.reducer : undefined), writer],
    sorting,
  );
  return [
    ...before,
    { ...step.sortingStage("map", mapWork, scope.machine), sharesCalls: true, shards },
    ...(job.midprocess ? [step.stage("midprocess")] : []),
    step.stage("shuffle", { memoryBytes: sorting }),
    step.stage(last, { shards: partitions, memoryBytes: lastBytes }),
    step.stage("collect"),
  ];
}
