import { closingAfter } from "../../core/errors.js";
import { Worker } from "../../worker/worker.js";
import { budgetOf } from "../budget.js";
import { boundaryOf, isBefore } from "../runs/key-index.js";
import type { ReadPool } from "../runs/read-pool.js";
import { RunWriter } from "../runs/run-writer.js";
import { UploadQueue } from "../runs/upload-queue.js";
import type { Run, ShuffleIo } from "../types.js";
import { BandReader, type CursorPosition, type Forecast } from "./band-reader.js";
import type { MergeInput } from "./run-index.js";

export interface MergeSlice {
  readonly done: boolean;
  /** Of the whole shard, from 0 to 1. */
  readonly progress: number;
  /** The rest is of this slice alone. */
  readonly records: number;
  readonly bytesIn: number;
  readonly bytesOut: number;
}

/** Merges adjacent sorted runs into longer ones, where there are too many for reducers to read. */
export class SortWorker extends Worker {
  /** One for each slice so far. Read one after another, they are in order. */
  runs: Run[] = [];
  private position: CursorPosition | undefined = undefined;
  private forecast: Forecast | undefined = undefined;

  /** Runs one slice: at least one record, then more until `shouldEnd`, given the count so far, says so. */
  async merge(
    io: ShuffleIo,
    findInput: (reads: ReadPool) => Promise<MergeInput>,
    shouldEnd: (records: number) => boolean,
  ): Promise<MergeSlice> {
    const uploads = new UploadQueue(io, budgetOf(io.config).backlogBytes.merging);
    const band = await BandReader.open(io, findInput, { position: this.position, forecast: this.forecast });
    const mergeBand = async (): Promise<MergeSlice> => {
      const source = band.records;
      const writer = new RunWriter(io, uploads);
      // Under range partitions, the first merge is where each record learns its own.
      const { boundaries } = io.config;
      let range = band.band.first;
      let rangeEnd = boundaryOf(boundaries?.[range]);
      let records = 0;
      let bytesIn = 0;
      let more = source.step() ?? (await band.stepAfterWaiting());
      while (more) {
        if (writer.hasChunk) await writer.flush();
        const { memory, start, end } = source;
        while (rangeEnd && !isBefore(memory.view, start, rangeEnd))
          rangeEnd = boundaryOf(boundaries![++range]);
        writer.add(boundaries ? range : source.partition, memory, start, end);
        bytesIn += end - start;
        more = source.step() ?? (await band.stepAfterWaiting());
        if (shouldEnd(++records)) break;
      }
      const written = records > 0 ? [writer.end()] : [];
      await uploads.finish();
      this.forecast = band.forecast();
      this.runs.push(...written);
      this.position = source.places();
      const bytesOut = written[0]?.size ?? 0;
      return { done: !more, progress: more ? band.progress() : 1, records, bytesIn, bytesOut };
    };
    return closingAfter(mergeBand, () => band.close()).catch(async (error) => {
      await uploads.abort();
      throw error;
    });
  }
}
