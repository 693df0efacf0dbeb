import type { Ports } from "../../../src/core/ports.js";
import type { EnginePolicy } from "../../../src/engine/policy.js";
import type { Job } from "../../../src/job/definition.js";
import { createRunner, type Runner } from "../../../src/runner/runner.js";
import type { Host } from "../../../src/service/host.js";
import type { JobService } from "../../../src/service/job-service.js";
import { memoryDisk } from "../../support/memory-disk.js";
import { World } from "./world.js";

const DAY_MS = 86_400_000;
export const WORK_FOLDER = "s3://work/";

export function awsPolicy(capacity: number): EnginePolicy {
  return {
    capacity,
    backOffMs: 2_000,
    idleMs: 60_000,
    billedMemoryBytes: 1769 * 2 ** 20,
    objectLifetimeMs: 14 * DAY_MS,
    itemLifetimeMs: 90 * DAY_MS,
  };
}

interface Options extends Pick<Host, "announce"> {
  readonly capacity: number;
  readonly timeoutMs: number | undefined;
  readonly jobs: readonly Job[];
}

/** A world whose processes run the real runner. */
export class Deployment extends World {
  private readonly runnerOn: (ports: Ports) => Runner;

  constructor(seed: number, { capacity, timeoutMs, jobs, announce }: Options) {
    const host: Omit<Host, "ports"> = {
      policy: awsPolicy(capacity),
      catalog: {
        async load(name) {
          const job = jobs.find((candidate) => candidate.name === name);
          return job && { job, codeHash: "simulated", filesFolder: "." };
        },
      },
      workFolder: WORK_FOLDER,
      logFolder: "s3://logs/",
      maxMemoryBytes: 3008 * 2 ** 20,
      stagingDisk: memoryDisk(64 * 1024),
      resolveLocation: (location) => location,
      announce,
    };
    const runnerOn = (ports: Ports): Runner => createRunner({ ...host, ports });
    super(seed, { policy: host.policy, timeoutMs, engineOn: (ports) => runnerOn(ports).engine });
    this.runnerOn = runnerOn;
  }

  /** One call of the API, on the runner that has that job. */
  ask<T>(work: (jobs: JobService) => Promise<T>, jobId?: string): Promise<T> {
    return this.command((ports) => work(this.runnerOn(ports).jobs), jobId);
  }
}
