import { createHash } from "node:crypto";
import type { z } from "zod";
import { type Mistake, messageOf, RequestError } from "../core/errors.js";
import { limits } from "../core/limits.js";
import type { NewJob } from "../engine/job-transitions.js";
import { chainOf, type Link, shapeOf } from "../job/chain.js";
import type { Job } from "../job/definition.js";
import { checkDryRun } from "../job/dry-run.js";
import { NAME_PATTERN, NAME_RULE } from "../job/names.js";
import { checkParams } from "../job/params.js";
import { type Settings, type SettingsChange, settingsChangeSchema, settingsSchema } from "../job/settings.js";
import type { LoadedJob } from "../plan/catalog.js";
import { JOB_FORMAT, type JobSpec } from "../plan/spec.js";
import { openingStages } from "../plan/stage-kinds.js";
import { checkMode } from "../table/modes.js";
import { saveValue } from "../worker/saved-state.js";
import type { Host } from "./host.js";
import type { StartRequest } from "./job-service.js";
import { resolveLocations } from "./locations.js";
import { Mistakes } from "./mistakes.js";

/**
 * Checks a start request against the job's code, and turns it into what the engine stores. Reads no data.
 * `key` is that of `StartOptions`.
 */
export async function prepareJob(host: Host, request: StartRequest, key?: string): Promise<NewJob> {
  const mistakes = new Mistakes();
  const job = await draftJob(host, request, await loadJob(host, request.job), mistakes, key);
  mistakes.refuseIfAny();
  return job;
}

/** Goes on past each mistake, without the value that has it. The result is fit to start only if there was none. */
export async function draftJob(
  host: Host,
  request: StartRequest,
  { job, codeHash, filesReadDryRun, checkRequest }: LoadedJob,
  mistakes: Mistakes,
  key?: string,
): Promise<NewJob> {
  if (request.id !== undefined && !NAME_PATTERN.test(request.id))
    mistakes.add("id", `The id must be ${NAME_RULE}.`);
  if (Buffer.byteLength(JSON.stringify(request)) > limits.requestBytes) {
    const message = `The request is over ${limits.requestBytes / 1024} KiB. Pass large values as a file.`;
    throw new RequestError("invalid", message, "params");
  }
  checkRequest?.(request);
  const chain = chainOf(job);
  const given = soundSettings(request.settings ?? {}, mistakes);
  // In a chain, a job's own `partitions` wins: more for a heavy first step must not split a final top ten.
  const { partitions, ...overriding } = given;
  const settings = chain.length > 1 ? overriding : given;
  const shared = chain.length > 1 && partitions !== undefined ? { partitions } : {};
  const defaults = chain.map((link) => ({ ...shared, ...defaultSettings(link.job, chain) }));
  const effective = defaults.map((own) => ({ ...own, ...settings }));
  const dryRun = effective.at(-1)!.dryRun === true;
  if (dryRun) mistakes.from(() => checkDryRun(job, filesReadDryRun));
  const { sources, ...locations } = resolveLocations(host, chain, request, dryRun, mistakes);
  // Rejected records would have gone into the output.
  if (!mistakes.has("output"))
    for (const own of effective) mistakes.from(() => checkSettings(own, locations.rejectedFolder));
  mistakes.from(() => checkMode(chain, effective));

  const schemas = chain.map((link) => link.job.params);
  const params = await checkParams(schemas, request.params ?? {}).catch((error) => mistakes.note(error));
  const steps = chain.map((link, index) => ({
    name: link.job.name,
    params: saveParams(params?.[index], link.job),
    sources: sources[index]!,
    shape: shapeOf(link.job),
  }));
  const spec: JobSpec = {
    format: JOB_FORMAT,
    job: request.job,
    codeHash,
    params: request.params,
    ...locations,
    steps,
    ...shared,
    startKey: key,
  };
  const { input, output, outputs, rejected } = locations;
  return {
    id:
      request.id ??
      `${job.name.slice(0, 80)}-${(key ? fingerprint(key) : host.ports.random.token()).slice(0, 10)}`,
    name: job.name,
    fingerprint: fingerprint([request.job, input, outputs ?? output, rejected, request.params ?? {}, given]),
    spec,
    settings,
    ...openingStages(chain, defaults, host.announce !== undefined),
  };
}

export async function loadJob(host: Host, reference: string): Promise<LoadedJob> {
  const loaded = await host.catalog.load(reference);
  if (!loaded) throw new RequestError("invalid", `There is no job ${JSON.stringify(reference)}.`, "job");
  return loaded;
}

export function parseSettingsChange(change: unknown): SettingsChange {
  return parseSettings(settingsChangeSchema, change, "settings");
}

/** Leaves out settings that are `undefined`, so that they don't hide a default. */
function parseSettings<T extends object>(schema: z.ZodType<T>, given: unknown, root: string): T {
  const { data, error } = schema.safeParse(given);
  if (data) return Object.fromEntries(Object.entries(data).filter(([, value]) => value !== undefined)) as T;
  throw RequestError.of(
    error!.issues.flatMap((issue) => {
      const at = (problem: string, ...names: string[]): Mistake => {
        const field = [root, ...issue.path, ...names].join(".");
        return { field, message: `${field}: ${problem}.` };
      };
      if (issue.code !== "unrecognized_keys") return at(issue.message);
      return issue.keys.map((name) =>
        at(
          name in settingsSchema.shape ? "it is fixed when the job starts" : "there is no such setting",
          name,
        ),
      );
    }),
  );
}

/** Those of the given settings that have no mistake. */
function soundSettings(given: Settings, mistakes: Mistakes): Settings {
  const parse = (settings: object): Settings | undefined =>
    mistakes.from(() => parseSettings(settingsSchema, settings, "settings"));
  const isSound = ([name]: [string, unknown]): boolean => !mistakes.has(`settings.${name}`);
  return parse(given) ?? parse(Object.fromEntries(Object.entries(given).filter(isSound))) ?? {};
}

export function checkSettings(settings: Settings, rejectedFolder: string | undefined): void {
  if (settings.maxBadRecords && !rejectedFolder && !settings.dryRun) {
    const message =
      "maxBadRecords needs a place for the rejected records, and the job has no output folder. " +
      "Name one with `rejected` (--rejected).";
    throw new RequestError("invalid", message, "rejected");
  }
}

/** If any job of a chain asks for a dry run, all of it is one. */
function defaultSettings(job: Job, chain: readonly Link[]): Settings {
  const dry = chain.some((link) => link.job.settings?.dryRun === true);
  return parseSettings(
    settingsSchema,
    { ...job.settings, ...(dry && { dryRun: true }) },
    `${job.name}'s settings`,
  );
}

function saveParams(params: unknown, job: Job): string {
  try {
    return saveValue(params, "params", job.classes);
  } catch (error) {
    throw new RequestError("invalid", messageOf(error), "params");
  }
}

/** The same for two requests that differ only in the order of their keys. */
function fingerprint(value: unknown): string {
  const sorted = (_key: string, part: unknown): unknown =>
    typeof part === "object" && part !== null && !Array.isArray(part)
      ? Object.fromEntries(Object.entries(part).sort(([a], [b]) => (a < b ? -1 : 1)))
      : part;
  return createHash("sha256").update(JSON.stringify(value, sorted)).digest("hex").slice(0, 32);
}
