import { sep } from "node:path";
import { machineObjects, resolveFiles } from "../../backends/local/machine-objects.js";
import { poolSize } from "../../backends/local/process-pool.js";
import { Runners } from "../../backends/local/runners.js";
import type { StateFolder } from "../../backends/local/state-folder.js";
import { SqliteStateStore } from "../../backends/local/state-store.js";
import { usableMemoryBytes } from "../../backends/local/usable-memory.js";
import { type Ports, systemClock, systemRandom } from "../../core/ports.js";
import type { Queue } from "../../core/queue.js";
import { localPolicy } from "../../engine/policy.js";
import type { JobCatalog } from "../../plan/catalog.js";
import { createRunner, type Runner } from "../../runner/runner.js";

/** This process's connection to one state folder. The parent and its children each have one. */
export class LocalHost {
  private readonly ports: Omit<Ports, "queue">;

  constructor(
    readonly folder: StateFolder,
    /** Needed only where slices run. */
    private readonly scratchFolder?: string,
  ) {
    this.ports = {
      state: new SqliteStateStore(folder.database),
      objects: machineObjects({ pruneUnder: folder.work }),
      clock: systemClock,
      random: systemRandom,
    };
  }

  /** Two jobs from one file may be on different versions of it, so each gets a runner with its own catalog. */
  runner(queue: Queue, catalog: JobCatalog, isUnattended = (_id: string): boolean => false): Runner {
    return createRunner({
      ports: { ...this.ports, queue },
      catalog,
      policy: localPolicy(poolSize),
      workFolder: this.folder.work,
      logFolder: this.folder.logs,
      scratchFolder: this.scratchFolder,
      sliceProcess: "own",
      isAbandoned: (jobId) => !new Runners(this.folder.runners).runsElsewhere(jobId),
      isUnattended,
      preflight: async (host, request) =>
        (await import("../../service/preflight.js")).preflight(host, request),
      maxMemoryBytes: usableMemoryBytes,
      memoryShareBytes: usableMemoryBytes / poolSize,
      resolveLocation: (location, isFiles) =>
        isFiles ? this.apartFromState(resolveFiles(location)) : location,
    });
  }

  private apartFromState(path: string): string {
    const state = resolveFiles(this.folder.path);
    const isInside = `${path}${sep}`.startsWith(state + sep);
    // An input may hold the state folder if that is hidden (as `.shardline` is), since listing skips hidden folders.
    const isAround = state.startsWith(path + sep) && !/[\\/][._]/.test(state.slice(path.length));
    if (!isInside && !isAround) return path;
    throw new Error(`${path} overlaps the state folder, ${state}. Move one, or give another --state-dir.`);
  }
}
