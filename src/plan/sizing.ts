import { JobFailureError } from "../core/errors.js";
import { limits } from "../core/limits.js";
import type { Part } from "../io/input.js";
import type { Settings } from "../job/settings.js";

// All the parts of an input are laid end to end, each with a weight, and a shard is an interval of that line.
// A divisible part is cut where an interval ends; any other belongs to the interval in which it starts.
// Nothing here depends on the machine, so a job has the same shards everywhere.

const MiB = 2 ** 20;
const SMALLEST_SHARD = 1 * MiB;
const LARGEST_SHARD = 128 * MiB;
/** Enough to keep a laptop's cores busy to the end. */
const SHARDS_BEFORE_GROWING = 16;
const MOST_DEFAULT_SHARDS = 10_000;
const MOST_DEFAULT_PARTITIONS = 2_000;
/** Opening a file costs about as much as reading this many bytes. */
const BYTES_PER_OPEN = 64 * 1024;
const PUBLISHING = { filesPerShard: 32, mostShards: 1000 };

export type PartSize = Pick<Part, "size" | "divisible">;

export interface Scale {
  /** Every part weighs at least `floor`. One that can't be cut weighs at most `cap`. */
  readonly floor: number;
  readonly cap: number;
}

export interface Sizing extends Scale {
  readonly shards: number;
  readonly partitions: number;
  /** Each shard's share of `weight`. Not always whole. */
  readonly width: number;
  readonly weight: number;
}

export function weightOf({ size, divisible }: PartSize, { floor, cap }: Scale): number {
  if (size === undefined) return cap;
  return Math.max(floor, divisible ? size : Math.min(size, cap));
}

export function sizeJob(parts: readonly PartSize[], given: Settings): Sizing {
  const settings = given.limit === undefined ? given : { partitions: 1, ...given, shards: 1 };
  const cut =
    settings.shards === undefined ? cutByBytes(parts, settings.splitBytes) : cutInto(parts, settings.shards);
  const bytes = sum(parts, (part) => part.size ?? LARGEST_SHARD);
  const partitions = settings.partitions ?? Math.min(defaultCount(bytes), MOST_DEFAULT_PARTITIONS);
  return { ...cut, partitions };
}

export function publishShards(files: number, bytes: number): number {
  const wanted = Math.ceil(Math.max(files / PUBLISHING.filesPerShard, bytes / LARGEST_SHARD));
  return Math.max(1, Math.min(wanted, files, PUBLISHING.mostShards));
}

type Cut = Omit<Sizing, "partitions">;

function cutByBytes(parts: readonly PartSize[], splitBytes: number | undefined): Cut {
  const floor = Math.ceil(Math.min(BYTES_PER_OPEN, (splitBytes ?? LARGEST_SHARD) / 2048));
  const known = sum(parts, ({ size }) => (size === undefined ? 0 : Math.max(size, floor)));
  const width =
    splitBytes ?? Math.max(floor, Math.ceil(known / Math.min(defaultCount(known), MOST_DEFAULT_SHARDS)));
  const scale = { floor, cap: width };
  const weight = sum(parts, (part) => weightOf(part, scale));
  // A part that can't be cut belongs to the shard in which it starts. If the last part is one, no shard is needed
  // for the rest of its weight.
  const last = parts.at(-1);
  const reach = last && !last.divisible ? weight - weightOf(last, scale) + 1 : weight;
  const shards = Math.max(1, Math.ceil(reach / width));
  if (shards <= limits.shards) return { ...scale, shards, width, weight };
  if (splitBytes === undefined) return cutInto(parts, MOST_DEFAULT_SHARDS);
  throw new JobFailureError(
    `splitBytes of ${splitBytes} would make ${shards} shards, and the limit is ${limits.shards}. Raise it.`,
  );
}

function cutInto(parts: readonly PartSize[], shards: number): Cut {
  const known = sum(parts, (part) => part.size ?? 0);
  const oneEach = parts.length <= shards && parts.every((part) => !part.divisible);
  const scale = { floor: 1, cap: oneEach ? 1 : Math.max(1, Math.ceil(known / shards)) };
  const weight = sum(parts, (part) => weightOf(part, scale));
  return { ...scale, shards, width: weight / shards, weight };
}

function defaultCount(bytes: number): number {
  const whileSmall = Math.min(Math.ceil(bytes / SMALLEST_SHARD), SHARDS_BEFORE_GROWING);
  return Math.max(1, whileSmall, Math.ceil(bytes / LARGEST_SHARD));
}

function sum(parts: readonly PartSize[], amountOf: (part: PartSize) => number): number {
  return parts.reduce((total, part) => total + amountOf(part), 0);
}
