import { setMaxListeners } from "node:events";
import type { ShuffleIo } from "../types.js";
import { damaged } from "./blocks.js";

export const READS_IN_FLIGHT = 14;

/** Runs range reads in parallel, in the order asked. */
export class ReadPool {
  /** Each call lets one more read go ahead. */
  private readonly waiting: (() => void)[] = [];
  private readonly reads = new Set<Promise<Uint8Array>>();
  private readonly stopper = new AbortController();
  private readonly signal: AbortSignal;

  constructor(private readonly io: ShuffleIo) {
    this.signal = AbortSignal.any([io.scratch.signal, this.stopper.signal]);
    setMaxListeners(0, this.signal);
  }

  /** Resolves to exactly the bytes asked for. */
  async read(location: string, start: number, end: number): Promise<Uint8Array> {
    const read = this.fetchInTurn(location, start, end);
    this.reads.add(read);
    try {
      return await read;
    } finally {
      this.reads.delete(read);
      this.waiting.shift()?.();
    }
  }

  /** Rejects the reads that are left, and waits for their requests to end. */
  async close(): Promise<void> {
    this.stopper.abort(new Error("The reader was closed."));
    await Promise.allSettled(this.reads);
  }

  private async fetchInTurn(location: string, start: number, end: number): Promise<Uint8Array> {
    const { signal } = this;
    if (this.reads.size >= READS_IN_FLIGHT) await new Promise<void>((goAhead) => this.waiting.push(goAhead));
    signal.throwIfAborted();
    const bytes = await this.io.scratch.objects.read(location, { start, end, signal });
    if (bytes.length !== end - start) throw damaged(location, start);
    return bytes;
  }
}
