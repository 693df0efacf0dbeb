import { mapToRest } from "../../core/map-to-rest.js";
import { budgetOf, windowBytes } from "../budget.js";
import { boundaryOf } from "../runs/key-index.js";
import { READS_IN_FLIGHT, ReadPool } from "../runs/read-pool.js";
import { bytesIn, type Located, overlap, type Place, SequenceReader } from "../runs/sequence-reader.js";
import { gainsFromStaging, Staging } from "../runs/staging.js";
import type { Band, RunSequence, ShuffleIo } from "../types.js";
import { CombiningMerge } from "./combining-merge.js";
import { Merge, type RecordSource } from "./merge.js";
import type { MergeInput } from "./run-index.js";

/** Plain JSON: a place in each sequence being merged. */
export type CursorPosition = readonly Place[];

/** Plain JSON: what a slice that read through its disk has learnt for the next. Any records come out without it. */
export type Forecast = readonly (readonly [bytes: number, located?: Located])[];

export interface Resumption {
  readonly position?: CursorPosition;
  readonly forecast?: Forecast;
}

/** The merged, and if need be combined, records of one band, with the reads that fetch them. */
export class BandReader {
  /** Time spent waiting for storage. */
  waitMs = 0;
  /** Shows the current record. */
  readonly records: RecordSource;

  private constructor(
    private readonly io: ShuffleIo,
    readonly band: Band,
    private readonly reads: ReadPool,
    private readonly staging: Staging | undefined,
    private readonly readers: readonly SequenceReader[],
  ) {
    const { combine, codec } = io.config;
    const merge = new Merge(readers);
    this.records = combine ? new CombiningMerge(merge, combine, codec) : merge;
  }

  static async open(
    io: ShuffleIo,
    findInput: (reads: ReadPool) => Promise<MergeInput>,
    { position, forecast }: Resumption,
  ): Promise<BandReader> {
    const started = io.clock.now();
    const reads = new ReadPool(io);
    let staging: Staging | undefined;
    try {
      const { band, sequences: all } = await findInput(reads);
      const { boundaries } = io.config;
      // Fewer boundaries than partitions leave the last ones empty.
      const sequences = boundaries && band.first > boundaries.length ? [] : sequencesIn(band, all);
      const keys = boundaries && {
        low: boundaryOf(boundaries[band.first - 1]),
        high: boundaryOf(boundaries[band.end - 1]),
      };
      const budget = budgetOf(io.config);
      const bytes = sequences.flat().reduce((total, run) => total + bytesIn(run, band), 0);
      if (io.staging && gainsFromStaging(budget, bytes, io.staging.disk.bytes)) {
        const shares = forecast?.map(([share]) => share);
        staging = new Staging(reads, io.staging, io.clock, budget, sequences.length, shares);
      }
      const window = staging?.sizes.windowBytes ?? windowBytes(budget, sequences.length);
      const readers = sequences.map((sequence, i) => {
        const options = { keys, source: staging?.sources[i], located: forecast?.[i]?.[1] ?? undefined };
        return new SequenceReader(reads, sequence, band, window, position?.[i] ?? [0, 0, 0], options);
      });
      await mapToRest(readers, READS_IN_FLIGHT, moveToFirst);
      staging?.noteOpened();
      const reader = new BandReader(io, band, reads, staging, readers);
      reader.waitMs = io.clock.now() - started;
      return reader;
    } catch (error) {
      await reads.close();
      staging?.close();
      throw error;
    }
  }

  /** Finishes a `records.step()` that returned undefined. */
  async stepAfterWaiting(): Promise<boolean> {
    const { clock } = this.io;
    for (;;) {
      const started = clock.now();
      await this.records.fill();
      this.waitMs += clock.now() - started;
      const found = this.records.step();
      if (found !== undefined) return found;
    }
  }

  /** From 0 to 1. */
  progress(): number {
    let done = 0;
    let total = 0;
    for (const reader of this.readers) {
      const progress = reader.progress();
      done += progress.done;
      total += progress.total;
    }
    return total === 0 ? 1 : Math.min(1, done / total);
  }

  forecast(): Forecast | undefined {
    return this.staging?.forecast().map((bytes, i) => [bytes, this.readers[i]!.located]);
  }

  async close(): Promise<void> {
    await this.reads.close();
    this.staging?.close();
  }
}

function sequencesIn(band: Band, sequences: readonly RunSequence[]): RunSequence[] {
  return sequences
    .map((sequence) =>
      sequence.filter((run) => {
        const { first, end } = overlap(run, band);
        return first < end;
      }),
    )
    .filter((sequence) => sequence.length > 0);
}

async function moveToFirst(reader: SequenceReader): Promise<void> {
  while (!reader.next()) await reader.fill();
}
