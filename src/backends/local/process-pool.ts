import { availableParallelism } from "node:os";
import type { WakeUp } from "../../core/queue.js";
import type { SliceRequest } from "./messages.js";
import { PoolProcess, type SliceEnd } from "./pool-process.js";
import { usableMemoryBytes } from "./usable-memory.js";
import type { QueuedWakeUp, WakeUpQueue } from "./wake-up-queue.js";

/**
 * A child's heap limit, unless its slice needs more. With a limit of 2 GiB or above, V8 lets the heap grow to several
 * times the live data before it collects.
 */
const USUAL_HEAP_BYTES = 1536 * 2 ** 20;
/**
 * How long a wake-up waits for an idle child before another is started. Starting one takes a tenth of a second, which
 * is longer than a small job's slices.
 */
const GROW_AFTER_MS = 30;
const MAX_FAILED_STARTS = 5;

export const poolSize: number = availableParallelism();

export interface RunningSlice extends QueuedWakeUp {
  readonly holder: string;
  readonly process: PoolProcess;
}

/** A job, as the pool sees it. */
export interface PoolClient {
  readonly queue: WakeUpQueue;
  /** How many slices may run even where there are fewer cores, because they mostly wait. */
  readonly waitingSlices?: number;
  request(wakeUp: WakeUp): SliceRequest;
  onProgress(slice: RunningSlice, progress: number, records: number): void;
  onSliceEnd(slice: RunningSlice, end: SliceEnd): void;
  /** Called when children keep dying as they start, so that no slice can run. */
  onBroken(cause: string): void;
}

/** Child processes that run slices: at most one for each core, and no more than fit in memory. */
export class ProcessPool {
  /** Set it before any child starts. There is then one child at a time, which waits for a debugger on this port. */
  debuggerPort: number | undefined;
  private readonly processes = new Set<PoolProcess>();
  private readonly clients = new Map<PoolClient, Set<RunningSlice>>();
  private growing: NodeJS.Timeout | undefined;
  private failedStarts = 0;

  constructor(
    /** A module that calls `serveSlices`. */
    private readonly entry: string,
    private readonly onOutput: (line: string) => void,
  ) {}

  /** Starts a child ahead of need, so that it loads while this process does. */
  warmUp(): void {
    if (this.processes.size === 0) this.spawn(USUAL_HEAP_BYTES);
  }

  add(client: PoolClient): void {
    this.clients.set(client, new Set());
    this.dispatch();
  }

  remove(client: PoolClient): void {
    for (const slice of this.running(client)) slice.process.kill();
    this.clients.delete(client);
  }

  running(client: PoolClient): RunningSlice[] {
    return [...(this.clients.get(client) ?? [])];
  }

  /** Hands due wake-ups to idle children, and starts more children if some are kept waiting. */
  dispatch(): void {
    for (let next = this.next(); next; next = this.next()) {
      const heapBytes = heapFor(next.queued.memoryBytes);
      const process = this.inState("idle").find((idle) => idle.heapBytes >= heapBytes);
      if (!process) {
        this.growing ??= setTimeout(() => this.grow(), GROW_AFTER_MS);
        return;
      }
      void this.run(next.client, next.queued, process);
    }
    clearTimeout(this.growing);
    this.growing = undefined;
  }

  async close(): Promise<void> {
    this.clients.clear();
    clearTimeout(this.growing);
    const processes = [...this.processes];
    for (const process of processes) process.kill();
    await Promise.all(processes.map((process) => process.gone));
  }

  /**
   * The wake-up to run next, from the job with the fewest slices running. If there isn't memory for it, smaller ones
   * wait too, so that it isn't starved.
   */
  private next(): { client: PoolClient; queued: QueuedWakeUp; room: number } | undefined {
    const waiting = [...this.clients].filter(([client]) => client.queue.dueCount > 0);
    const client = waiting.sort(([, a], [, b]) => a.size - b.size)[0]?.[0];
    const queued = client?.queue.peek();
    if (!client || !queued) return undefined;
    const running = [...this.clients.values()].flatMap((slices) => [...slices]);
    const freeBytes = usableMemoryBytes - running.reduce((sum, slice) => sum + slice.memoryBytes, 0);
    const fitting = Math.max(running.length === 0 ? 1 : 0, Math.floor(freeBytes / (queued.memoryBytes || 1)));
    const size = this.debuggerPort === undefined ? Math.max(poolSize, client.waitingSlices ?? 0) : 1;
    const room = Math.min(size - running.length, fitting, client.queue.dueCount);
    return room > 0 ? { client, queued, room } : undefined;
  }

  private grow(): void {
    this.growing = undefined;
    const next = this.next();
    if (!next) return;
    const heapBytes = heapFor(next.queued.memoryBytes);
    const free = this.inState("starting", "idle");
    for (const process of free) if (process.heapBytes < heapBytes) process.kill();
    for (let count = this.inState("starting", "idle").length; count < next.room; count++)
      this.spawn(heapBytes);
  }

  private async run(client: PoolClient, queued: QueuedWakeUp, process: PoolProcess): Promise<void> {
    const request = client.request(queued.wakeUp);
    const slice = { ...queued, holder: request.holder, process };
    const slices = this.clients.get(client)!;
    client.queue.remove(queued.wakeUp);
    slices.add(slice);
    // Moves the job to the end of the map, so that jobs take turns when there are more of them than cores.
    this.clients.delete(client);
    this.clients.set(client, slices);

    const end = await process.run(request, client.queue, (...news) => client.onProgress(slice, ...news));
    slices.delete(slice);
    if (this.clients.has(client)) client.onSliceEnd(slice, end);
    this.dispatch();
  }

  private spawn(heapBytes: number): void {
    let started = false;
    const process = new PoolProcess(this.entry, heapBytes, this.debuggerPort, {
      onOutput: this.onOutput,
      onReady: () => {
        started = true;
        this.failedStarts = 0;
        this.dispatch();
      },
      onDeath: (cause) => {
        this.processes.delete(process);
        if (!started && ++this.failedStarts > MAX_FAILED_STARTS + poolSize) {
          for (const client of this.clients.keys()) client.onBroken(cause);
        } else this.dispatch();
      },
    });
    this.processes.add(process);
  }

  private inState(...states: PoolProcess["state"][]): PoolProcess[] {
    return [...this.processes].filter((process) => states.includes(process.state));
  }
}

/** The estimate, with room for garbage. */
function heapFor(memoryBytes: number): number {
  return Math.max(USUAL_HEAP_BYTES, memoryBytes * 1.5);
}
