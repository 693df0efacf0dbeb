import type { Memory } from "../../core/byte-sink.js";
import { fieldEnd, fieldStart, sharedLength } from "../encoding/bytes.js";
import { radixSort } from "../sort/radix-sort.js";
import { type KeySample, weightAt } from "./key-sample.js";

/**
 * Where each partition after the first begins, as the start of an encoded key in hex. A sample with few distinct keys
 * gives fewer boundaries, and the last partitions stay empty.
 */
export function chooseBoundaries(sample: KeySample, partitions: number): string[] {
  const { memory, starts } = sample.entries();
  if (starts.length === 0) return [];
  const { records } = radixSort(memory.view, starts, new Uint16Array(starts.length), 1);
  const keys: number[] = [];
  const weights: number[] = [];
  for (const entry of records) {
    if (keys.length === 0 || !isSameKey(memory.view, keys.at(-1)!, entry)) {
      keys.push(entry);
      weights.push(0);
    }
    weights[keys.length - 1]! += Math.max(weightAt(memory.view, entry), sample.leastWeight);
  }
  return cutsOf(weights, partitions).map((cut) => shortestAbove(memory, keys[cut - 1]!, keys[cut]!));
}

/** The indices at which to cut the weights into stretches, of which the heaviest is as light as it can be. */
function cutsOf(weights: readonly number[], count: number): number[] {
  const total = weights.reduce((sum, weight) => sum + weight, 0);
  const limit = leastLimit(weights, total, count);
  // Filling from the end gives the earliest that each stretch may stop, if those after it are to keep to the limit.
  const earliest = fullStretches(weights.toReversed(), limit).map((cut) => weights.length - cut);
  const cuts: number[] = [];
  let [next, left] = [0, total];
  for (let after = count - 1; after > 0; after--) {
    // Sharing out what remains keeps one very common key from using up several partitions.
    const even = left / (after + 1);
    let taken = 0;
    const wantsNext = (): boolean =>
      next < (earliest[after - 1] ?? 0) ||
      (taken + weights[next]! / 2 <= even && taken + weights[next]! <= limit);
    do taken += weights[next++]!;
    while (next < weights.length && wantsNext());
    if (next === weights.length) break;
    cuts.push(next);
    left -= taken;
  }
  return cuts;
}

/** To a thousandth of the mean, the least limit under which `count` stretches hold all. One weight alone may pass it. */
function leastLimit(weights: readonly number[], total: number, count: number): number {
  let [low, high] = [total / count, (2 * total) / count];
  for (let step = 0; step < 10; step++) {
    const middle = (low + high) / 2;
    if (fullStretches(weights, middle).length < count) high = middle;
    else low = middle;
  }
  return high;
}

/** The cuts that make each stretch as long as the limit allows. */
function fullStretches(weights: readonly number[], limit: number): number[] {
  const cuts: number[] = [];
  for (let index = 0, taken = 0; index < weights.length; index++) {
    if (taken > 0 && taken + weights[index]! > limit) {
      cuts.push(index);
      taken = 0;
    }
    taken += weights[index]!;
  }
  return cuts;
}

function isSameKey(view: DataView, a: number, b: number): boolean {
  const size = fieldEnd(view, a) - a;
  return sharedLength(view, a, view, b, size) === size;
}

/** The shortest start of the key at `high` that sorts after the one at `low`. */
function shortestAbove({ bytes, view }: Memory, low: number, high: number): string {
  const start = fieldStart(view, high);
  const shared = sharedLength(view, fieldStart(view, low), view, start, fieldEnd(view, high) - start);
  return bytes.toString("hex", start, start + shared + 1);
}
