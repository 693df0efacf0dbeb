import { ONE_CORE_MB } from "../../core/aws/lambda-sizes.js";

// docs/scale.md says where each of these comes from.

/**
 * Measured by `npm run bench -- --parts shuffle`, for lines of 100 bytes that are sorted by their start. Each is the worst
 * of its stage's trials.
 */
export const MEASURED = {
  map: { bytesPerCpuSecond: 110e6, unhidden: 0.15 },
  /** Of a sort stage. A merge stage does the same work, with blocks to write in place of lines. */
  merging: { bytesPerCpuSecond: 79e6, unhidden: 0.09 },
  /** Of those seconds, what S3 takes more than local files do, to fetch a byte and store another. */
  sdkSecondsPerByte: 1 / 400e6,
} as const;

/** Second-hand, or guessed. */
export const ASSUMED = {
  /** One function's link, for both directions together. */
  linkBytesPerSecond: 78e6,
  /** Round trips that a slice waits for, beside its transfers. */
  sliceOverheadSeconds: 0.2,
  /** All the copies that one publish slice has S3 make at once. */
  copiedBytesPerSecond: 1e9,
  /** A queue's trigger adds this many invocations a second. */
  rampPerSecond: 5,
} as const;

/**
 * How long a function of this size takes over work that needs the CPU and the link. `unhidden` is the share of the shorter
 * of the two that the longer doesn't hide.
 */
export function secondsFor(
  { unhidden }: { readonly unhidden: number },
  cpuSeconds: number,
  transferredBytes: number,
  functionMb: number,
): number {
  const computing = cpuSeconds / Math.min(1, functionMb / ONE_CORE_MB);
  const transferring = transferredBytes / ASSUMED.linkBytesPerSecond;
  return Math.max(computing, transferring) + unhidden * Math.min(computing, transferring);
}

/** The last shard starts once the others have had their turn, while the trigger ramps up from nothing. */
export function stageSeconds(shards: number, shardSeconds: number, concurrency: number): number {
  const { rampPerSecond } = ASSUMED;
  const most = Math.min(shards, concurrency);
  const rampSeconds = most / rampPerSecond;
  const before = (shards - 1) * shardSeconds;
  const duringRamp = (most * rampSeconds) / 2;
  const lastStart =
    before < duringRamp
      ? Math.sqrt((2 * before) / rampPerSecond)
      : rampSeconds + (before - duringRamp) / most;
  return lastStart + shardSeconds;
}
