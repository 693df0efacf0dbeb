import { JobFailureError } from "../core/errors.js";
import type { JsonObject } from "../core/json.js";
import { type JobItem, type Stage, settingsOf } from "../engine/items.js";
import type { Locations } from "../job/definition.js";
import type { Settings } from "../job/settings.js";

/** The version of the spec, the facts, and every checkpoint and object that the stages write. */
export const JOB_FORMAT = 2;

/** One job of a chain. A job that reads no other's result is a chain of one. */
type StepSpec = {
  readonly name: string;
  /** What the job's schema returned, saved. */
  readonly params: string;
  /** For each source, its location, or the earlier step whose result it reads. */
  readonly sources: readonly (Locations | number)[];
  /** The parts of the definition that stored work depends on. Changed code must keep them. */
  readonly shape: string;
};

/** What is fixed when a job starts. */
export type JobSpec = {
  readonly format: number;
  readonly job: string;
  readonly codeHash: string;
  readonly input?: Locations | Readonly<Record<string, Locations>>;
  readonly output?: string;
  /** For a job of `outputs()`, the location of each that has one. `output` is then only what was given. */
  readonly outputs?: Readonly<Record<string, string>>;
  readonly rejected?: string;
  readonly params?: JsonObject;
  /** The folders that the job publishes into, and so claims. The output's comes first. */
  readonly folders: readonly string[];
  /** The folder in which rejected records go, if there is one. */
  readonly rejectedFolder?: string;
  readonly steps: readonly StepSpec[];
  /** A chain's `partitions`, as given at the start. It isn't among the job's settings, since each step's own wins. */
  readonly partitions?: number;
  /** The key of the start that made the job. */
  readonly startKey?: string;
};

export function specOf(job: JobItem): JobSpec {
  const spec = job.spec as JobSpec;
  // Format 2 only adds to format 1.
  if (spec.format !== 1 && spec.format !== JOB_FORMAT) {
    throw new JobFailureError(
      `Job ${job.id} is in format ${spec.format}, and this Shardline reads up to ${JOB_FORMAT}. Upgrade it.`,
    );
  }
  return spec;
}

export function settingsIn({ job, stage }: { readonly job: JobItem; readonly stage: Stage }): Settings {
  return settingsOf(job, stage);
}

/** The `limit` under which any job of the chain ran. If there is one, the output isn't a whole result. */
export function limitOf(job: JobItem): number | undefined {
  return job.stages.map((stage) => settingsIn({ job, stage }).limit).find((limit) => limit !== undefined);
}

/** Only an Input or Output knows whether it needs a location, and it says so by asking for one. */
export function requireLocation(
  location: string,
  job: string,
  role: "input" | "output",
  name?: string,
): string {
  if (location !== "") return location;
  if (name !== undefined)
    throw new JobFailureError(
      `${job} needs a location for its ${role} ${name}. Start it again with --${role} ${name}=...`,
    );
  throw new JobFailureError(`${job} needs an ${role} location. Start it again with \`${role}\` (--${role}).`);
}
