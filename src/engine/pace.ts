import { type Gain, type JobItem, type ShardItem, type StageRecord, settingsOf } from "./items.js";
import { sliceMs } from "./slice-timing.js";

// Time is cut into periods, and each shard's item keeps what it gained in its last few. So one reading of the shards
// tells how fast a stage has gone lately, with no item or write of its own.

const SHORTEST_PERIOD_MS = 30_000;
const SLICES_PER_PERIOD = 3;
/** Two periods are measured, and the one before them says when the measurement starts. */
const PERIODS_KEPT = 3;

function periodMsOf(job: JobItem, stage: StageRecord): number {
  return Math.max(SHORTEST_PERIOD_MS, SLICES_PER_PERIOD * sliceMs(settingsOf(job, stage)));
}

/** Work from before a resume or a change of settings says nothing about the pace now. */
function gainsThatCount(job: JobItem, shard: ShardItem | undefined): Gain[] {
  return (shard?.gains ?? []).filter(([from]) => from >= Math.max(job.resumedAt, job.changedAt ?? 0));
}

/** The shard's gains, with that of the slice that has just taken it from `claimed` to `committed`. */
export function gainsAfter(
  job: JobItem,
  stage: StageRecord,
  claimed: ShardItem,
  committed: ShardItem,
): Gain[] {
  const periodOf = (at: number): number => Math.floor(at / periodMsOf(job, stage));
  const gains = gainsThatCount(job, claimed);
  const isSamePeriod = gains.length > 0 && periodOf(gains.at(-1)![1]) === periodOf(committed.updatedAt);
  const [from, , earlier] = isSamePeriod ? gains.pop()! : [claimed.updatedAt, 0, 0];
  const gain = Number((earlier + committed.progress - claimed.progress).toPrecision(6));
  return [...gains, [from, committed.updatedAt, gain] as const].slice(-PERIODS_KEPT);
}

/** The share of the stage that has lately been done in a millisecond. Undefined until a commit shows it. */
export function recentPace(
  job: JobItem,
  stage: StageRecord,
  shards: readonly (ShardItem | undefined)[],
  now: number,
): number | undefined {
  const periodMs = periodMsOf(job, stage);
  const gains = shards.flatMap((shard) => gainsThatCount(job, shard)).sort((a, b) => a[1] - b[1]);
  const latest = gains.at(-1)?.[1] ?? 0;
  const first = gains.findIndex(([, until]) => until >= (Math.floor(latest / periodMs) - 1) * periodMs);
  const gained = gains.slice(first).reduce((sum, [, , progress]) => sum + progress, 0);
  if (gained <= 0) return undefined;
  // From a commit to a commit, since running slices' work isn't known. Only a long silence counts as time lost.
  const start = gains[first - 1]?.[1] ?? gains.reduce((earliest, [from]) => Math.min(earliest, from), latest);
  const end = Math.max(latest, now - Math.max(latest - start, periodMs));
  return gained / stage.shards / Math.max(1, end - start);
}
