import { ONE_CORE_MB } from "../core/aws/lambda-sizes.js";

/** How one deployment runs every job. A cap that is absent doesn't apply. */
export interface EnginePolicy {
  /** How many slices the backend runs at once. */
  readonly capacity: number;
  /** The wait before a first retry. It doubles with each further one. */
  readonly backOffMs: number;
  /** How long a shard may sit untouched before the sweeper takes its wake-up for lost. */
  readonly idleMs: number;
  /** The memory that an invocation is priced at, unless it says otherwise. */
  readonly billedMemoryBytes: number;
  /** A job fails after running this long since it was started or last resumed. */
  readonly maxRunMs?: number;
  /** A job fails when one shard has committed this many slices since the job was started or last resumed. */
  readonly maxSlicesPerShard?: number;
  /** How long temporary objects are sure to last. No job runs or resumes past this age. */
  readonly objectLifetimeMs?: number;
  /** How long after a job's start its items may be deleted. Longer than `objectLifetimeMs`. */
  readonly itemLifetimeMs?: number;
}

/** For backends on one machine, where failures are rarely outages and nothing expires. */
export function localPolicy(capacity: number): EnginePolicy {
  return { capacity, backOffMs: 50, idleMs: 5_000, billedMemoryBytes: ONE_CORE_MB * 2 ** 20 };
}
