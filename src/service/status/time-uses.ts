import type { Tally } from "../../core/tally.js";

// The dashboard bundles this file, so it imports only types.

/** Where the time of committed slices went, in milliseconds. Waits for `recordsPerSecond` are in none of these. */
export function timeUses(
  statistics: Tally,
): Record<"reading" | "code" | "sorting" | "writing" | "throttled", number> {
  const { readMs = 0, userMs = 0, sortMs = 0, writeMs = 0, throttledMs = 0 } = statistics;
  // A lone call that awaits `context.throttle` only waits. With calls in flight, the others work meanwhile.
  const throttled = "calls" in statistics ? 0 : Math.min(userMs, throttledMs);
  return { reading: readMs, code: userMs - throttled, sorting: sortMs, writing: writeMs, throttled };
}

export function workMsOf(statistics: Tally): number {
  const { reading, code, sorting, writing } = timeUses(statistics);
  return reading + code + sorting + writing;
}
