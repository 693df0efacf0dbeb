import type { Memory } from "../../core/byte-sink.js";
import { JobFailureError } from "../../core/errors.js";
import type { Key } from "../../core/key.js";
import { preview } from "../../core/preview.js";
import { fieldEnd, fieldStart, hashRange } from "../encoding/bytes.js";
import { groupEnd } from "../encoding/key-reader.js";
import type { Partitioner, ShuffleConfig } from "../types.js";

/** Decides each record's partition. Ranges aren't known yet, so with them all records are in one. */
export class Partitioning {
  readonly count: number;
  private readonly custom: Partitioner | undefined;
  private readonly hashes: boolean;
  private readonly groupBy: number;

  constructor({ partition, partitions, groupBy }: ShuffleConfig) {
    this.count = partition === "range" ? 1 : partitions;
    this.custom = typeof partition === "function" ? partition : undefined;
    this.hashes = partition === "hash" && partitions > 1;
    this.groupBy = groupBy ?? 0;
  }

  /** `field` is where `key` lies, encoded. */
  of(key: Key, { bytes, view }: Memory, field: number): number {
    if (!this.hashes) return this.custom === undefined ? 0 : this.ask(this.custom, key);
    const start = fieldStart(view, field);
    const end = this.groupBy > 0 ? groupEnd(bytes, start, this.groupBy) : fieldEnd(view, field);
    return (hashRange(view, start, end) >>> 1) % this.count;
  }

  private ask(partitioner: Partitioner, key: Key): number {
    const group = this.groupBy > 0 ? (key as readonly Key[]).slice(0, this.groupBy) : key;
    const partition = partitioner(group, this.count);
    if (Number.isInteger(partition) && partition >= 0 && partition < this.count) return partition;
    throw new JobFailureError(
      `\`partition\` returned ${preview(partition)} for the key ${preview(group)}. ` +
        `It must return a whole number from 0 to ${this.count - 1}.`,
    );
  }
}
