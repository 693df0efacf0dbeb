import { machineObjects, resolveFiles } from "../../backends/local/machine-objects.js";
import type { Json } from "../../core/json.js";
import type { ObjectStore } from "../../core/object-store.js";
import { sumTallies, type Tally } from "../../core/tally.js";
import type { Part } from "../../io/input.js";
import { chainOf, mapChain } from "../../job/chain.js";
import type { Job } from "../../job/definition.js";
import type { Settings } from "../../job/settings.js";
import { storedValues } from "../../job/stored-values.js";
import type { LoadedJob } from "../../plan/catalog.js";
import { listContextOf } from "../../plan/list-context.js";
import { sizeJob } from "../../plan/sizing.js";
import type { JobSpec } from "../../plan/spec.js";
import { kindOf } from "../../plan/stage-kinds.js";
import { traitsOf } from "../../plan/stage-traits.js";
import { costOf } from "../../service/cost/prices.js";
import { MEASURED } from "../../service/cost/speeds.js";
import { type JobShape, modelJob } from "../../service/cost/usage-model.js";
import type { Cost, JobStatus, StageStatus, StartRequest } from "../../service/job-service.js";
import { prepareJob } from "../../service/start-request.js";
import { type NewInputs, newInputsOf } from "../../table/consumed-inputs.js";
import { tableOf } from "../../table/manifest.js";
import { restoreValue } from "../../worker/saved-state.js";
import { JobFailedError } from "../execute.js";
import { createInProcessRunner } from "../in-process.js";
import { SampledInput } from "./sampled-input.js";

export interface Estimate {
  readonly files: number;
  readonly bytes: number;
  /** Title lines are counted only in the sample. */
  readonly skipped?: JobStatus["skipped"];
  /** Map and reduce shards, of those jobs of a chain that read from outside it. */
  readonly shards: number;
  readonly partitions: number;
  /** Absent if the input doesn't say how large it is. */
  readonly forecast?: {
    readonly sampledBytes: number;
    /** If not, the figures leave the user's code out, and suppose that every record goes on unchanged. */
    readonly ranUserCode: boolean;
    readonly records: number;
    /** On one core like this machine's. */
    readonly workSeconds: number;
    /** With `concurrency` slices at once, and under the job's own limits. */
    readonly seconds: number;
    readonly concurrency: number;
    readonly cost: Cost;
  };
}

export interface EstimateOptions {
  /** Runs the mapper and reducer on the sample, as a dry run. Hooks never run. */
  readonly runUserCode: boolean;
  /** How many slices could run at once. */
  readonly capacity: number;
}

/** Lists a job's input and times a sample of it, in memory. Nothing is written. */
export async function estimateJob(
  loaded: LoadedJob,
  request: StartRequest,
  options: EstimateOptions,
): Promise<Estimate> {
  const objects = machineObjects({});
  const dryRequest = { ...request, job: loaded.job.name, settings: { ...request.settings, dryRun: true } };
  // The request is checked as a dry run of only the code that the sample will run.
  const hookless = { ...loaded.job, preprocess: undefined, midprocess: undefined, postprocess: undefined };
  const checked = options.runUserCode ? hookless : { ...hookless, mapper: undefined, reducer: undefined };
  const { host } = createInProcessRunner({ catalog: { load: async () => ({ ...loaded, job: checked }) } });
  const spec = (await prepareJob(host, dryRequest)).spec as JobSpec;

  const newInputs = newInputsOf(
    {
      output: loaded.job.output,
      outputLocation: spec.output ?? "",
      spec,
      settings: { ...loaded.job.settings, ...request.settings },
    },
    objects,
  );
  const estimate = { files: 0, bytes: 0, shards: 0, partitions: 0 };
  let skippedFiles = 0;
  let isDivisible = false;
  const samples = new Map<string, SampledInput>();
  for (const [step, { job }] of chainOf(loaded.job).entries()) {
    const settings = { ...job.settings, ...request.settings };
    const listed = await Promise.all(
      job.sources.map((_, source) => listAll(objects, job, spec, step, source, settings, newInputs)),
    );
    for (const [source, { input, upstream }] of job.sources.entries()) {
      if (!upstream) samples.set(`${job.name}/${source}`, new SampledInput(input, listed[source]!.parts));
    }
    if (job.sources.every((source) => source.upstream)) continue;
    const parts = listed.flatMap((source) => source.parts);
    for (const source of listed) skippedFiles += source.skipped;
    const { shards, partitions } = sizeJob(parts, settings);
    isDivisible ||= parts.some((part) => part.divisible);
    estimate.files += parts.length;
    estimate.bytes += parts.reduce((total, part) => total + (part.size ?? 0), 0);
    estimate.shards += shards;
    estimate.partitions += job.phases === "map" ? 0 : partitions;
  }

  const sampled = mapChain(loaded.job, (job) => sampledJob(job, samples, options.runUserCode));
  const stages = await runSample({ ...loaded, job: sampled }, { ...dryRequest, input: spec.input });
  const amounts = [...samples.values()].map((sample) => sample.bytes);
  const sampledBytes = amounts.reduce<number>((total, bytes) => total + (bytes ?? Number.NaN), 0);
  const skipped = {
    files: skippedFiles,
    titleLines: sumTallies(stages.map((stage) => stage.statistics)).titleLines ?? 0,
  };
  const listed = { ...estimate, ...((skipped.files > 0 || skipped.titleLines > 0) && { skipped }) };
  if (!(sampledBytes > 0)) return listed;
  const settings = { ...loaded.job.settings, ...request.settings };
  const { job } = loaded;
  const shuffling = { traits: traitsOf(job, job.output, isDivisible), isRange: job.partition === "range" };
  return { ...listed, forecast: forecast(estimate, shuffling, stages, sampledBytes, settings, options) };
}

async function listAll(
  objects: ObjectStore,
  job: Job,
  spec: JobSpec,
  step: number,
  source: number,
  { shards, inputMode = "deep" }: Settings,
  newInputs: NewInputs | undefined,
): Promise<{ parts: Part<unknown>[]; skipped: number }> {
  const { sources, params } = spec.steps[step]!;
  const location = sources[source]!;
  if (typeof location === "number") return { parts: [], skipped: 0 };
  const { signal } = new AbortController();
  const mayBeEmpty = await newInputs?.followsEarlierJob();
  const context = listContextOf(job.name, [location].flat(), {
    mayBeEmpty,
    resolveLocation: resolveFiles,
    partitionColumnsOf: async (folder: string) => (await tableOf(objects, folder))?.schema?.partitions,
    params: restoreValue(params, job.classes),
    shards,
    inputMode,
    objects,
    signal,
  });
  let skipped = 0;
  const parts: Part<unknown>[] = [];
  let cursor: Json | undefined;
  do {
    const page = await job.sources[source]!.input.list(context, cursor);
    for (const part of newInputs ? await newInputs.among(page.parts) : page.parts) parts.push(part);
    skipped += page.skipped ?? 0;
    cursor = page.cursor;
  } while (cursor !== undefined);
  return { parts, skipped };
}

function sampledJob(job: Job, samples: ReadonlyMap<string, SampledInput>, runUserCode: boolean): Job {
  const { name, params, classes, files, definedAt } = job;
  const sources = job.sources.map((source, index) => ({
    ...source,
    input: samples.get(`${name}/${index}`) ?? source.input,
  }));
  const common = { name, params, classes, files, definedAt, sources, output: storedValues };
  if (runUserCode) {
    const { mapper, reducer, extractKey, combine, groupBy, shuffle, phases } = job;
    // The user's code may call a service that the rate protects.
    const settings = { recordsPerSecond: job.settings?.recordsPerSecond, limit: job.settings?.limit };
    return { ...common, settings, mapper, reducer, extractKey, combine, groupBy, shuffle, phases };
  }
  let count = 0;
  // Multiplying by a large odd number scatters the keys, so that sorting has its usual work to do.
  const extractKey = (): number => Math.imul(++count, 0x9e3779b1);
  return job.phases === "map" ? { ...common, phases: "map" } : { ...common, phases: "map-sort", extractKey };
}

async function runSample(loaded: LoadedJob, request: StartRequest): Promise<readonly StageStatus[]> {
  const runner = createInProcessRunner({ catalog: { load: async () => loaded }, concurrency: 1 });
  const { recordsPerSecond, limit } = request.settings ?? {};
  const once = { maxSliceRetries: 0, maxShardRetries: 0, maxBadRecords: Number.MAX_SAFE_INTEGER };
  const settings = {
    dryRun: true,
    shards: 1,
    partitions: 1,
    sliceSeconds: 3600,
    recordsPerSecond,
    limit,
    ...once,
  };
  try {
    const { id } = await runner.jobs.start({
      job: loaded.job.name,
      input: request.input,
      params: request.params,
      settings,
    });
    const status = await runner.wait(id);
    if (status.status !== "succeeded") throw new JobFailedError(status);
    return status.stages;
  } finally {
    await runner.close();
  }
}

function forecast(
  size: Omit<Estimate, "forecast">,
  shuffling: Pick<JobShape, "traits" | "isRange">,
  stages: readonly StageStatus[],
  sampledBytes: number,
  settings: Settings,
  { runUserCode, capacity }: EstimateOptions,
): Estimate["forecast"] {
  const { maxConcurrency = Number.POSITIVE_INFINITY, recordsPerSecond, limit } = settings;
  const all = sumTallies(stages.map((stage) => stage.statistics));
  const mapping = stages.filter((stage) => kindOf(stage) === "map");
  const sampledRecords = mapping[0]!.statistics.recordsIn ?? 0;
  const scale =
    limit !== undefined && sampledRecords >= limit
      ? 1
      : Math.min(size.bytes / sampledBytes, (limit ?? Number.POSITIVE_INFINITY) / sampledRecords);
  const scaled = (tally: Tally, ...names: string[]): number =>
    scale * names.reduce((total, name) => total + (tally[name] ?? 0), 0);
  const secondsIn = (tally: Tally): number => scaled(tally, "readMs", "userMs", "sortMs", "writeMs") / 1000;
  const workSeconds = secondsIn(all);
  const records = Math.round(scaled(mapping[0]!.statistics, "recordsIn"));
  const mapped = sumTallies(mapping.map((stage) => stage.statistics));
  const mapSeconds = secondsIn(mapped);
  const mappedBytes = scaled(mapped, "bytesOut");
  const outputBytes = scaled(
    stages.findLast((stage) => stage.statistics.recordsOut)?.statistics ?? {},
    "bytesOut",
  );
  // The sample ran in memory, with no SDK.
  const sdkSeconds = (bytesIn: number, bytesOut: number): number =>
    ((bytesIn + bytesOut) / 2) * MEASURED.sdkSecondsPerByte;
  const cpuSeconds = {
    map: mapSeconds + sdkSeconds(size.bytes, mappedBytes),
    last: workSeconds - mapSeconds + sdkSeconds(mappedBytes, outputBytes),
  };
  const work = { mappedBytes, mappedRecords: scaled(mapped, "recordsOut"), outputBytes, cpuSeconds };
  const concurrency = Math.min(capacity, maxConcurrency, size.shards);
  return {
    sampledBytes: Math.round(sampledBytes),
    ranUserCode: runUserCode,
    records,
    workSeconds,
    seconds: Math.max(workSeconds / concurrency, recordsPerSecond ? records / recordsPerSecond : 0),
    concurrency,
    cost: costOf(
      modelJob({ ...size, ...shuffling, ...work, settings, concurrency: Math.min(capacity, maxConcurrency) })
        .usage,
    ),
  };
}
