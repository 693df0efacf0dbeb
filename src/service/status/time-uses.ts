import type { Tally } from "../../core/tally.js";

// The dashboard bundles this file, so it imports only types.

type Use = "reading" | "code" | "sorting" | "writing" | "throttled";

/** Where the time of committed slices went, in milliseconds. Waits for `recordsPerSecond` are in none of these. */
function timeUses(statistics: Tally): Record<Use, number> {
  const { readMs = 0, userMs = 0, sortMs = 0, writeMs = 0, throttledMs = 0 } = statistics;
  // A lone call that awaits `context.throttle` only waits. With calls in flight, the others work meanwhile.
  const throttled = "calls" in statistics ? 0 : Math.min(userMs, throttledMs);
  return { reading: readMs, code: userMs - throttled, sorting: sortMs, writing: writeMs, throttled };
}

/** All the stages' time for each use, in the order of `labels`. Throttling is listed only if there was some. */
export function labelledTimes(
  stages: readonly { readonly statistics: Tally }[],
  labels: Record<Use, string>,
): { label: string; ms: number }[] {
  const each = stages.map(({ statistics }) => timeUses(statistics));
  return (Object.keys(labels) as Use[]).flatMap((use) => {
    const ms = each.reduce((total, uses) => total + uses[use], 0);
    return use === "throttled" && ms === 0 ? [] : [{ label: labels[use], ms }];
  });
}

export function workMsOf(statistics: Tally): number {
  const { reading, code, sorting, writing } = timeUses(statistics);
  return reading + code + sorting + writing;
}
