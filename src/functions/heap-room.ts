import { PerformanceObserver } from "node:perf_hooks";
import { getHeapStatistics, setFlagsFromString } from "node:v8";

const SMALL_HEAP_BYTES = 64 * 2 ** 20;
const GROWTH_PERCENT = 300;
const V8_DECIDES = 0;

/**
 * V8 counts buffers towards the next full collection, and gives a small heap only a few megabytes of room, so a slice that
 * streams bytes would collect for every read. Lambda takes no flag that sets the room itself. So a small heap is let grow
 * severalfold, and a large one, which couldn't afford that, is left to V8.
 */
export function giveSmallHeapRoom(): void {
  let percent = V8_DECIDES;
  const adjust = (): void => {
    const wanted = getHeapStatistics().used_heap_size < SMALL_HEAP_BYTES ? GROWTH_PERCENT : V8_DECIDES;
    if (wanted !== percent) setFlagsFromString(`--heap-growing-percent=${wanted}`);
    percent = wanted;
  };
  adjust();
  new PerformanceObserver(adjust).observe({ type: "gc" });
}
