import { EventEmitter, once } from "node:events";
import { totalmem } from "node:os";
import { machineObjects, resolveFiles } from "../backends/local/machine-objects.js";
import { usableMemoryBytes } from "../backends/local/usable-memory.js";
import { MemoryQueue } from "../backends/memory/queue.js";
import { MemoryStateStore } from "../backends/memory/state-store.js";
import { type Ports, systemClock, systemRandom } from "../core/ports.js";
import type { Queue, WakeUp } from "../core/queue.js";
import { activeStage } from "../engine/job-transitions.js";
import { Ledger } from "../engine/ledger.js";
import { localPolicy } from "../engine/policy.js";
import type { Job } from "../job/definition.js";
import { earlierFilesFolders } from "../job/files-folders.js";
import type { JobCatalog } from "../plan/catalog.js";
import type { Host } from "../service/host.js";
import type { JobStatus } from "../service/job-service.js";
import { createRunner, type Runner } from "./runner.js";

/** Slices share one thread, so this only overlaps their waiting. */
const DEFAULT_CONCURRENCY = 4;

export interface InProcessOptions extends Partial<Omit<Host, "ports">> {
  readonly catalog: JobCatalog;
  /** By default, state and temporary objects are in memory, and inputs and outputs are wherever they are named. */
  readonly ports?: Partial<Omit<Ports, "queue">>;
  readonly concurrency?: number;
  /** Moves the clock on instead of waiting for a delayed wake-up. It needs a concurrency of 1. */
  readonly skipWaits?: boolean;
}

export interface InProcessRunner extends Runner {
  readonly host: Host;
  /** Resolves once the job is settled and none of its slices is running. */
  wait(id: string): Promise<JobStatus>;
  close(): Promise<void>;
}

/** Jobs that are started by their names. Their side files are found from `filesFolder`. */
export function catalogOf(jobs: readonly Job[], filesFolder: string = process.cwd()): JobCatalog {
  const loaded = jobs.map((job) => ({
    job,
    codeHash: "in-process",
    filesFolder,
    earlierFilesFolders: earlierFilesFolders(job, filesFolder),
  }));
  return {
    list: async () => jobs.map(({ name }) => name),
    async load(name) {
      return loaded.find(({ job }) => job.name === name);
    },
  };
}

/** The memory backend: the real engine, with every slice run in this process. */
export function createInProcessRunner(options: InProcessOptions): InProcessRunner {
  const {
    concurrency = DEFAULT_CONCURRENCY,
    workFolder = "memory://work/",
    ports,
    skipWaits,
    ...rest
  } = options;
  const changes = new EventEmitter().setMaxListeners(0);
  const running = new Set<WakeUp>();
  let handled = 0;
  let broken: { error: unknown } | undefined;

  const queue = new MemoryQueue(async (wakeUp) => {
    running.add(wakeUp);
    await runner.engine.handle(wakeUp, { holder: "this process" }).catch((error) => {
      broken = { error };
    });
    running.delete(wakeUp);
    handled++;
    changes.emit("handled");
  }, concurrency);

  const host: Host = {
    ports: {
      state: new MemoryStateStore(),
      objects: machineObjects({ pruneUnder: workFolder.startsWith("memory://") ? undefined : workFolder }),
      clock: systemClock,
      random: systemRandom,
      ...ports,
      ...(skipWaits ? withoutWaits(queue) : { queue }),
    },
    policy: localPolicy(concurrency),
    workFolder,
    logFolder: "memory://logs/",
    sliceProcess: "shared",
    skipsWaits: skipWaits,
    maxMemoryBytes: totalmem(),
    memoryShareBytes: usableMemoryBytes / concurrency,
    resolveLocation: (location, isFiles) =>
      isFiles && !location.startsWith("memory://") ? resolveFiles(location) : location,
    ...rest,
  };
  const runner = createRunner(host);
  const ledger = new Ledger(host.ports);

  async function wait(id: string): Promise<JobStatus> {
    for (;;) {
      const seen = handled;
      const job = await ledger.existingJob(id);
      if (broken) throw broken.error;
      if (!activeStage(job) && ![...running].some((wakeUp) => wakeUp.job === id))
        return runner.jobs.status(id);
      if (handled === seen) await once(changes, "handled");
    }
  }

  return { ...runner, host, wait, close: () => queue.close() };
}

function withoutWaits(queue: Queue): Pick<Ports, "queue" | "clock"> {
  let skippedMs = 0;
  return {
    clock: { ...systemClock, now: () => systemClock.now() + skippedMs },
    queue: {
      send(wakeUps, options) {
        skippedMs += options?.delayMs ?? 0;
        return queue.send(wakeUps);
      },
    },
  };
}
