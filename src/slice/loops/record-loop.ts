import type { Lifecycle } from "../../core/lifecycle.js";
import type { Tally } from "../../core/tally.js";
import type { Worker } from "../../worker/worker.js";
import type { FieldSnapshot } from "../field-snapshot.js";
import type { Outlet } from "../outlet.js";
import type { Pacer } from "../pacer.js";
import type { RecordCalls } from "../record-calls.js";
import type { SliceContext } from "../slice-context.js";
import type { Supervisor } from "../supervisor.js";

/** What a record loop is given. */
export interface LoopTools {
  readonly context: SliceContext;
  readonly pacer: Pacer;
  readonly calls: RecordCalls;
  readonly outlet: Outlet;
  readonly supervisor: Supervisor;
  /** What the last slice's `LoopEnd` gave. */
  readonly carriedCalls: string | undefined;
  snapshot(): FieldSnapshot;
  /** The worker's fields as they would be saved now. Undefined if they can't be. */
  savedFields(): string | undefined;
}

export interface LoopEnd {
  readonly done: boolean;
  /** JSON. */
  readonly position?: unknown;
  readonly notBefore?: number;
  readonly recordsIn: number;
  /** The stored bytes that those records took up. */
  readonly bytesIn?: number;
  /** The location of calls that finished beyond `position`. */
  readonly carriedCalls?: string;
  readonly statistics?: Tally;
  /** Lines that readers skipped as titles. */
  readonly titleLines?: number;
  /** Time in the loop that wasn't the user's code. */
  readonly runnerMs: { readonly readMs: number };
}

/** Hands a worker its records until the slice is over. */
export interface RecordLoop<W extends Worker> {
  /** They open before the worker's hooks and close after them. */
  readonly readers: readonly Lifecycle[];
  /** The most input records in one call of the worker. */
  readonly largestWeight: number;
  run(worker: W, tools: LoopTools): Promise<LoopEnd>;
  progress(): number;
  /** Deletes the finished calls that the attempt stored, so that its retry makes them again. */
  discardStored?(): Promise<void>;
}
