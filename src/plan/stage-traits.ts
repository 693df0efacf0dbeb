import { Lifecycle } from "../core/lifecycle.js";
import { FileFormat } from "../io/file-format.js";
import type { Output } from "../io/output.js";
import type { Job } from "../job/definition.js";
import type { SortingWork } from "./tuning.js";

export type Traits = Pick<SortingWork, "isLight" | "mayRunLong">;

/** What the planner may assume of each stage that sorts or merges. */
export interface JobTraits {
  readonly map: Traits;
  readonly merge: Traits;
  readonly last: Traits;
}

/**
 * A worker of the user's keeps the function and the slices that it was written for: it may hold a slice's records until
 * `endSlice`. A reducer without that hook gets long slices, since each one opens all of its runs again.
 */
export function traitsOf(
  job: Job,
  output: Output<unknown> | undefined,
  isInputDivisible: boolean,
): JobTraits {
  const { combine, shuffle, mapper, sources } = job;
  const reducer = job.phases === "map-sort" ? undefined : job.reducer;
  const isPlain = !combine && !shuffle?.codec && !shuffle?.compress && !shuffle?.sorter;
  const onlyReads = !mapper && sources.every(({ input }) => input instanceof FileFormat);
  const table = output instanceof FileFormat ? output.tableFormat() : undefined;
  const writesText = table !== undefined && !table.compression && !table.encoding.indexed;
  const endsSlices = reducer !== undefined && reducer.prototype.endSlice !== Lifecycle.prototype.endSlice;
  return {
    // A file that can't be cut is compressed or slow to parse.
    map: { isLight: onlyReads && isPlain && isInputDivisible, mayRunLong: onlyReads },
    merge: { isLight: isPlain, mayRunLong: true },
    last: {
      isLight: !reducer && isPlain && writesText,
      mayRunLong: !endsSlices && output?.writesFiles === true,
    },
  };
}
