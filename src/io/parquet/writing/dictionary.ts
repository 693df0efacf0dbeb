import { randomInt } from "node:crypto";
import { ByteSink } from "../../../core/byte-sink.js";

/** Random, so that no input can be made to collide. The order of the entries doesn't depend on it. */
const SEED = randomInt(2 ** 31);

let hashes = new Int32Array(0);

/**
 * The distinct values of a chunk, in the plain encoding, each at least four bytes long. It compares their bytes:
 * that is several times as fast as a `Map`, keeps no strings alive, and tells -0 from 0.
 */
export class Dictionary {
  size = 0;
  /** Where each entry starts in `values`, and then where the last ends. */
  private starts = new Int32Array(8);
  /** Pairs of a hash and its entry's index plus one, or zeros. At most half are in use. */
  private slots = new Int32Array(32);
  /** Leaves as many of a hash's top bits as choose a slot. */
  private shift = 28;

  constructor(private readonly values: ByteSink) {}

  /** Beyond `values`. */
  get heldBytes(): number {
    return this.starts.byteLength + this.slots.byteLength;
  }

  /** Where the entries end in `values`, and the values that `intern` hasn't seen begin. */
  get end(): number {
    return this.starts[this.size]!;
  }

  /**
   * Takes in the values that follow the entries, and closes them up so that only new ones stay. `places` says where each
   * ends, and is given its index instead. Looking up many at once lets the processor wait for their memory together.
   */
  intern(places: Int32Array): void {
    const { view } = this.values;
    if (hashes.length < places.length) hashes = new Int32Array(places.length);
    hashAll(view, this.end, places, hashes);
    for (let value = 0, start = this.end; value < places.length; value++) {
      const end = places[value]!;
      places[value] = this.indexOf(view, start, end, hashes[value]!);
      start = end;
    }
    this.values.length = this.end;
  }

  /** The values that these indexes stand for, written out in full. */
  expand(indexes: Int32Array): ByteSink {
    const { values, starts } = this;
    const plain = new ByteSink(values.length);
    for (const index of indexes) plain.copy(values, starts[index]!, starts[index + 1]!);
    return plain;
  }

  private indexOf(view: DataView, start: number, end: number, hash: number): number {
    const { slots, starts } = this;
    // The last word may overlap the one before it.
    const last = end - 4 - start;
    for (let slot = (hash >>> this.shift) << 1; ; slot = (slot + 2) & (slots.length - 1)) {
      const index = slots[slot + 1]! - 1;
      if (index < 0) return this.insert(slot, hash, start, end);
      if (slots[slot] !== hash) continue;
      // Values of different lengths differ in their first word, which is the length.
      const other = starts[index]!;
      let at = 0;
      while (at < last && view.getInt32(start + at, true) === view.getInt32(other + at, true)) at += 4;
      if (at >= last && view.getInt32(start + last, true) === view.getInt32(other + last, true)) return index;
    }
  }

  private insert(slot: number, hash: number, start: number, end: number): number {
    const { bytes } = this.values;
    let to = this.end;
    if (to === start) to = end;
    else for (let from = start; from < end; from++) bytes[to++] = bytes[from]!;
    this.slots[slot] = hash;
    this.slots[slot + 1] = ++this.size;
    this.starts[this.size] = to;
    if (this.size + 1 === this.starts.length) this.grow();
    return this.size - 1;
  }

  private grow(): void {
    const { slots: old, starts } = this;
    this.starts = new Int32Array(2 * starts.length);
    this.starts.set(starts);
    const slots = new Int32Array(2 * old.length);
    this.slots = slots;
    this.shift--;
    for (let from = 0; from < old.length; from += 2) {
      if (old[from + 1] === 0) continue;
      let slot = (old[from]! >>> this.shift) << 1;
      while (slots[slot + 1] !== 0) slot = (slot + 2) & (slots.length - 1);
      slots[slot] = old[from]!;
      slots[slot + 1] = old[from + 1]!;
    }
  }
}

function hashAll(view: DataView, first: number, ends: Int32Array, into: Int32Array): void {
  const multiplier = 0x9e3779b1 | 0;
  const seed = SEED | 0;
  for (let value = 0, start = first; value < ends.length; start = ends[value++]!) {
    const last = ends[value]! - 4;
    let hash = seed ^ view.getInt32(last, true);
    for (let at = start; at < last; at += 4) {
      hash = Math.imul(hash, multiplier);
      hash ^= (hash >>> 15) ^ view.getInt32(at, true);
    }
    into[value] = Math.imul(hash, multiplier);
  }
}
