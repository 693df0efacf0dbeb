import { Engine } from "../engine/engine.js";
import type { Slice, Task } from "../engine/program.js";
import type { Host } from "../service/host.js";
import type { JobService } from "../service/job-service.js";
import { Jobs } from "../service/jobs.js";
import { readStatus } from "../service/status/describe-job.js";
import { giveProcessTo } from "../slice/debug-aids.js";
import { mapReduceProgram } from "../stages/map-reduce.js";

export interface Runner {
  /** For people and programs that start and watch jobs. */
  readonly jobs: JobService;
  /** For whatever receives the queue's wake-ups. */
  readonly engine: Engine;
}

export function createRunner(host: Host): Runner {
  const announce = async ({ job, ledger, clock }: Slice): Promise<void> =>
    host.announce?.(await readStatus(ledger, job, clock.now()));
  const program = mapReduceProgram(host, announce);
  const task = (slice: Slice): Promise<Task> => {
    if (host.sliceProcess === "own") giveProcessTo(slice);
    return program.task(slice);
  };
  return {
    jobs: new Jobs(host),
    engine: new Engine(host.ports, host.policy, { task }, host.workFolder),
  };
}
