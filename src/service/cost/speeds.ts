import { ONE_CORE_MB } from "../../core/aws/lambda-sizes.js";

// docs/scale.md says where each of these comes from.

/** Measured by `npm run bench -- --parts shuffle`, on one core, for lines of 100 bytes that are sorted by their start. */
export const MEASURED = {
  /** Bytes that a CPU second takes through each stage, with the SDK's work on them. */
  bytesPerCpuSecond: { map: 100e6, merge: 100e6, sort: 100e6 },
  /** Of those seconds, what the SDK takes to fetch a byte and store another. */
  sdkSecondsPerByte: 1 / 400e6,
  /** The share of the shorter of computing and transferring that the longer doesn't hide. */
  unhidden: 0.5,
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

/** How long a function of this size takes over work that needs the CPU and the link. */
export function secondsFor(cpuSeconds: number, transferredBytes: number, functionMb: number): number {
  const computing = cpuSeconds / Math.min(1, functionMb / ONE_CORE_MB);
  const transferring = transferredBytes / ASSUMED.linkBytesPerSecond;
  return Math.max(computing, transferring) + MEASURED.unhidden * Math.min(computing, transferring);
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
