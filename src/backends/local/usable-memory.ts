import { totalmem } from "node:os";

/** What the estimates of all running slices may add up to. It heeds a container's limit. */
export const usableMemoryBytes: number = Math.floor(
  0.8 * Math.min(totalmem(), process.constrainedMemory() || Number.POSITIVE_INFINITY),
);
