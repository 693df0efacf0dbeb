import { defineJob, text } from "../../../src/index.js";
import type { Settings } from "../../../src/job/settings.js";
import { sizeJob } from "../../../src/plan/sizing.js";
import { traitsOf } from "../../../src/plan/stage-traits.js";
import { MEASURED } from "../../../src/service/cost/speeds.js";
import { type JobShape, modelJob } from "../../../src/service/cost/usage-model.js";

const LINE_BYTES = 100;
/** The line, its first ten characters as a key, and their tags and lengths. */
const RECORD_BYTES = 115;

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
  const speeds = MEASURED.bytesPerCpuSecond;
  const mappedRecords = bytes / LINE_BYTES;
  return modelJob({
    files: shards,
    bytes,
    shards,
    partitions,
    isRange: true,
    mappedBytes: mappedRecords * RECORD_BYTES,
    mappedRecords,
    outputBytes: bytes,
    cpuSeconds: { map: bytes / speeds.map, last: bytes / speeds.sort },
    traits: traitsOf(sort, sort.output, true),
    settings,
    concurrency,
    ...other,
  });
}
