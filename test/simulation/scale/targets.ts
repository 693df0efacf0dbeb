import { AWS } from "./aws-limits.js";
import type { sortRun } from "./runs.js";

type Report = Awaited<ReturnType<typeof sortRun>>;

/** The targets that a large sort misses. `small` shows what a shard costs when there are fewer. */
export function shortcomingsOf(large: Report, small: Report): string[] {
  const isLinear = (count: (report: Report) => number): boolean =>
    count(large) / large.shards <= (1.25 * count(small)) / small.shards;
  const targets = {
    "the output is exact": large.isExact,
    "no slice fails": large.failedSlices + large.failedWakeUps === 0,
    "no temporary object is left": large.objectsLeft === 0,
    "state requests grow linearly": isLinear(({ stateRequests }) => stateRequests),
    "state write units grow linearly": isLinear(({ units }) => units["state writes"]),
    "messages grow linearly": isLinear(({ messages }) => messages),
    "items stay under a tenth of their limit": large.largest.itemBytes < AWS.itemBytes / 10,
    "messages stay under a tenth of their limit": large.largest.messageBytes < AWS.messageBytes / 10,
  };
  return Object.entries(targets).flatMap(([target, isMet]) => (isMet ? [] : [target]));
}
