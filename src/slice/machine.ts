import type { StagingDisk } from "../core/staging-disk.js";

/** What a slice needs to know of the place where it runs. */
export interface Machine {
  /** Where files from `context.logDir` go, apart from the temporary objects. Ends in "/". */
  readonly logFolder: string;
  /** Where slices make their `localDir` and `logDir`. By default, the system's temporary folder. */
  readonly scratchFolder?: string;
  /** Absent where the temporary objects are on this machine anyway. */
  readonly stagingDisk?: StagingDisk;
  /**
   * Whether a slice has its process to itself, which decides how work that the user's code didn't await is found.
   * Without it none is looked for, as in a simulation, which can't wait in real time.
   */
  readonly sliceProcess?: "own" | "shared";
  /** For tests of a job: a call that is throttled or retried goes on at once. */
  readonly skipsWaits?: boolean;
  /** Whether no process is running the job. Absent where the backend takes such a job up again by itself. */
  isAbandoned?(jobId: string): boolean;
  /** The most that a stage may estimate that it needs. */
  readonly maxMemoryBytes: number;
  /** Where slices share one machine's memory, what each can have when as many run as may. */
  readonly memoryShareBytes?: number;
  /**
   * Gives a location from a start request, or from a list of inputs, its one absolute spelling, or throws an Error that
   * says why it isn't allowed. `isFiles` is false for one that only its Input or Output understands, such as a table.
   */
  resolveLocation(location: string, isFiles: boolean): string;
}
