import { defineJob, text } from "../../../src/index.js";
import type { Settings } from "../../../src/job/settings.js";
import { sizeJob } from "../../../src/plan/sizing.js";
import { traitsOf } from "../../../src/plan/stage-traits.js";
import { MEASURED } from "../../../src/service/cost/speeds.js";
import { type JobShape, modelJob } from "../../../src/service/cost/usage-model.js";

const LINE_BYTES = 100;
/** A shuffled record is the line, its first ten characters as a key, and their tags and lengths. */
export const RECORD_BYTES_PER_BYTE = 115 / LINE_BYTES;

/** The benchmark's sort. */
export const sort = defineJob({
  name: "sort",
  input: text(),
  extractKey: (line) => line.slice(0, 10),
  partition: "range",
  output: text(),
});

/** Sorting `bytes`, by the model that `shardline plan` uses. */
export function modelSort(
  bytes: number,
  concurrency: number,
  settings: Settings = {},
  other?: Partial<JobShape>,
) {
  const { shards, partitions } = sizeJob([{ size: bytes, divisible: true }], settings);
  return modelJob({
    files: shards,
    bytes,
    shards,
    partitions,
    isRange: true,
    mappedBytes: bytes * RECORD_BYTES_PER_BYTE,
    mappedRecords: bytes / LINE_BYTES,
    outputBytes: bytes,
    cpuSeconds: {
      map: bytes / MEASURED.map.bytesPerCpuSecond,
      last: bytes / MEASURED.merging.bytesPerCpuSecond,
    },
    traits: traitsOf(sort, sort.output, true),
    settings,
    concurrency,
    ...other,
  });
}
