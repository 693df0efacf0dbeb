import type { Tally } from "../core/tally.js";
import { jobFolder, stageFolder } from "../engine/attempt.js";
import type { JobItem, StageRecord } from "../engine/items.js";
import { specOf } from "./spec.js";
import { kindOf, type StageKind, stepNumberOf } from "./stage-kinds.js";

// A finished shard never runs again, so what a stage has read can go as soon as that stage has ended. The next stage of
// one shard deletes it before its own work. `clean` deletes whatever is left.

/** The stages that delete what has been spent since the last of them. */
export const DISCARDING: readonly StageKind[] = ["plan", "shuffle", "collect"];
/** The labels of objects that only carry records from one stage of a job to the next. */
const PASSING_LABELS: readonly string[] = ["run", "sample", "spill"];

/** Temporary objects that one stage made, and that are spent at the same moment. */
export interface Stock {
  readonly maker: StageRecord;
  readonly kind: "passing" | "pieces" | "result";
  /** Undefined if only `clean` deletes them, as far as the job's stages are known. */
  readonly discarder: StageRecord | undefined;
}

export function stocksOf(job: JobItem): Stock[] {
  const { steps } = specOf(job);
  return job.stages.flatMap((maker, place): Stock[] => {
    const step = stepNumberOf(maker)!;
    const later = job.stages.slice(place + 1);
    const after = (reader: number, ...kinds: StageKind[]): StageRecord | undefined => {
      const last = later.findIndex(
        (stage) => stepNumberOf(stage) === reader && kinds.includes(kindOf(stage)),
      );
      return last < 0 ? undefined : later.slice(last + 1).find((stage) => DISCARDING.includes(kindOf(stage)));
    };
    if (kindOf(maker) === "publish") {
      const reader = steps.findLastIndex(({ sources }) => sources.includes(step));
      return reader < 0 ? [] : [{ maker, kind: "result", discarder: after(reader, "map") }];
    }
    return [
      { maker, kind: "passing", discarder: after(step, "merge", "sort", "reduce", "assemble") },
      // The last job's pieces stay, since its drafts may have to be made again.
      { maker, kind: "pieces", discarder: after(step, "publish") },
    ];
  });
}

/** What a slice adds to its shard's statistics for `bytesOf`, given the bytes that it stored under each label. */
export function storedStatistics(stored: Tally): Tally {
  const total = (labels: readonly string[]): number =>
    labels.reduce((sum, label) => sum + (stored[label] ?? 0), 0);
  const [storedBytes, passingBytes] = [total(Object.keys(stored)), total(PASSING_LABELS)];
  return { ...(storedBytes > 0 && { storedBytes }), ...(passingBytes > 0 && { passingBytes }) };
}

/** The statistics are its maker's. Objects that failed attempts left aren't counted. */
export function bytesOf({ kind }: Stock, { bytesOut = 0, storedBytes = 0, passingBytes = 0 }: Tally): number {
  return { passing: passingBytes, pieces: storedBytes - passingBytes, result: bytesOut }[kind];
}

/** The folder that holds the stock, and which of its objects are the stock's. */
export function placeOf(
  workFolder: string,
  job: JobItem,
  { maker, kind }: Stock,
): { folder: string; holds(location: string): boolean } {
  if (kind === "result")
    return { folder: resultFolder(workFolder, job, stepNumberOf(maker)!), holds: () => true };
  const labels = kind === "passing" ? PASSING_LABELS : ["output"];
  return {
    folder: stageFolder(workFolder, job, maker),
    holds: (location) => labels.some((label) => location.endsWith(`.${label}`)),
  };
}

/** Where a job of a chain publishes for the later ones. */
export function resultFolder(workFolder: string, job: JobItem, step: number): string {
  return `${jobFolder(workFolder, job)}result-${step}/`;
}
