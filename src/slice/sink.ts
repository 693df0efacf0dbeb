import type { TextTaker } from "../core/byte-sink.js";
import type { Key } from "../core/key.js";
import type { Lifecycle } from "../core/lifecycle.js";
import type { Tally } from "../core/tally.js";

/** Where one slice's emits go. `State` is JSON, and is kept in the checkpoint. */
export interface Sink<State = unknown> extends Partial<TextTaker> {
  readonly allowSliceRetry: boolean;
  /** While true, the loop awaits `drain` before the next record. */
  readonly full: boolean;
  /** Time in `drain` and `close` is reported under this name. */
  readonly timeName: "sortMs" | "writeMs";
  /** Whether `drain` may have records mapped again: see `RecordOrigin`. */
  readonly mapsAgain?: boolean;
  /** The job's output's writer, if the emits go to one. */
  readonly writer?: Lifecycle;
  open?(first: boolean): Promise<void>;
  /** An output ignores the key. */
  put(key: Key, value: unknown): void;
  drain(): Promise<void>;
  /** Once this resolves, everything that was put is stored. `beforeEndHooks` is awaited before the writer's. */
  close(done: boolean, beforeEndHooks: () => Promise<void>): Promise<{ state: State; statistics?: Tally }>;
  abort?(): Promise<void>;
}
