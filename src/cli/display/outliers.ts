import type { ShardStatus } from "../../service/job-service.js";
import { type Comparison, compareSizes, compareWork } from "../../service/status/outliers.js";
import { byteSize, duration, exactCount } from "./quantities.js";

const SHOWN = 3;
/** Skew in less than this costs no time, so it isn't worth a line. */
const LEAST_SKEWED_BYTES = 1e6;

/** Rows for a table of facts: the shards of one stage that worked far longer than most, or are far larger. */
export function outlierRows(stage: string, shards: readonly ShardStatus[]): string[][] {
  const skew = (statistic: "bytesIn" | "bytesOut", verb: string): string[][] => {
    const sizes = compareSizes(shards, statistic);
    const outliers = sizes.outliers.filter(({ whole }) => whole >= LEAST_SKEWED_BYTES);
    return rows("Skew", `${stage} ${verb}`, { ...sizes, outliers }, byteSize);
  };
  return [
    ...rows("Stragglers", `${stage} works`, compareWork(shards), (ms) => duration(ms / 1000)),
    ...skew("bytesIn", "reads"),
    ...skew("bytesOut", "writes"),
  ];
}

function rows(
  name: string,
  subject: string,
  { median = 0, outliers }: Comparison,
  format: (amount: number) => string,
): string[][] {
  if (outliers.length === 0) return [];
  const worst = outliers
    .slice(0, SHOWN)
    .map(({ shard, soFar, whole }) => `${whole > soFar ? "about " : ""}${format(whole)} in shard ${shard}`);
  const rest = outliers.length > SHOWN ? ` and ${exactCount(outliers.length - SHOWN)} more` : "";
  return [[name, `${subject} ${worst.join(", ")}${rest}; the median is ${format(median)}`]];
}
