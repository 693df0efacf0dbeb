import type { Memory, TextTaker } from "../core/byte-sink.js";
import type { Key } from "../core/key.js";
import type { Clock } from "../core/ports.js";
import { emitSlot, type Worker } from "../worker/worker.js";
import type { Rejects } from "./rejects.js";
import type { Sink } from "./sink.js";
import type { SliceContext } from "./slice-context.js";

/** How the arguments of a worker's `emit` become a key and a value. By default there is a value and no key. */
export interface Route {
  /** The arguments are the key and the value. */
  readonly keyed?: boolean;
  readonly extractKey?: (record: unknown) => Key;
  /** Hears each key that the sink took. */
  readonly onKey?: (key: Key) => void;
}

const outletSlot = Symbol("outlet");
type Connected = Worker & { [outletSlot]?: Outlet };

/**
 * Takes one slice's emits to its sink. No closure lies on that path: V8 would build each slice's own into the
 * record loop, and have to compile the loop again for the next slice.
 */
export class Outlet implements TextTaker {
  emitted = 0;
  /** Time spent draining and closing the sink. */
  sinkMs = 0;
  readonly keyed: boolean;
  private readonly extractKey: Route["extractKey"];
  private readonly onKey: Route["onKey"];

  constructor(
    private readonly sink: Sink,
    route: Route,
    private readonly context: SliceContext,
    private readonly rejects: Rejects,
    private readonly clock: Clock,
  ) {
    this.keyed = route.keyed ?? false;
    this.extractKey = route.extractKey;
    this.onKey = route.onKey;
  }

  /** While true, `drain` must be awaited before the next record. */
  get full(): boolean {
    return this.sink.full || this.rejects.full;
  }

  get mapsAgain(): boolean {
    return this.sink.mapsAgain === true;
  }

  connect(worker: Worker): void {
    (worker as Connected)[outletSlot] = this;
    worker[emitSlot] = emitToOutlet;
    if (this.context.hasCallsInFlight) this.connectCalls(worker);
  }

  /** From here on, what a call in flight emits is held with that call. */
  connectCalls(worker: Worker): void {
    this.context.hasCallsInFlight = true;
    worker[emitSlot] = (first, second) => {
      const isHeld = this.context.holdWithCall("emit", (call) => call.emit(first, second));
      if (!isHeld) this.emit(first, second);
    };
  }

  /** Leaves nothing of ours among the fields that are saved. */
  disconnect(worker: Worker): void {
    worker[emitSlot] = () => this.context.isLate("emit");
    delete (worker as Connected)[outletSlot];
  }

  emit(first: unknown, second?: unknown): void {
    const { keyed, extractKey, onKey } = this;
    this.emitted++;
    this.context.effects++;
    try {
      const key = keyed ? (first as Key) : extractKey ? extractKey(first) : null;
      this.sink.put(key, keyed ? second : first);
      onKey?.(key);
    } catch (error) {
      this.context.fail(error);
    }
  }

  takeText(source: Memory, start: number, end: number): boolean {
    if (!this.sink.takeText?.(source, start, end)) return false;
    this.emitted++;
    return true;
  }

  async drain(drainsSink = this.sink.full): Promise<void> {
    // What goes wrong here concerns earlier records, so the error must not show the latest one.
    const { current } = this.context;
    this.context.current = undefined;
    await this.timed<unknown>(() => (drainsSink ? this.sink.drain() : this.rejects.flush()));
    this.context.current = current;
  }

  /** Counts the work's time as the sink's. */
  async timed<T>(work: () => Promise<T>): Promise<T> {
    const startedAt = this.clock.now();
    const result = await work();
    this.sinkMs += this.clock.now() - startedAt;
    return result;
  }
}

function emitToOutlet(this: Connected, first: unknown, second?: unknown): void {
  this[outletSlot]!.emit(first, second);
}
