import type { StagingDisk } from "../core/staging-disk.js";
import type { Stage } from "../engine/items.js";
import type { Slice } from "../engine/program.js";
import type { ShuffleIo } from "../shuffle/types.js";
import { loadDocument } from "./documents.js";
import { settingsIn } from "./spec.js";
import type { Step } from "./step.js";

interface Shuffling {
  readonly step: Step;
  readonly slice: Slice;
  readonly machine: { readonly stagingDisk?: StagingDisk };
}

/** The shuffle as the slices of `stage` use it. */
export function shuffleIoOf({ step, slice, machine }: Shuffling, stage: Stage = slice.stage): ShuffleIo {
  const { partition = "hash", groupBy, combine, shuffle, phases } = step.job;
  const { partitions } = step.facts;
  const { sortMemoryBytes, mergeFanIn } = settingsIn({ job: slice.job, stage });
  const { scratch, clock, timing } = slice;
  const { stagingDisk: disk } = machine;
  const mappedBytes = step.finished("map")?.statistics?.bytesOut;
  return {
    config: {
      ...shuffle,
      partitions,
      partition: partition === "range" && partitions === 1 ? "hash" : partition,
      dropsKeys: phases === "map-sort",
      groupBy,
      combine,
      sortMemoryBytes,
      mergeFanIn,
    },
    scratch,
    clock,
    staging: disk && {
      disk,
      mergedBytes: mappedBytes && mappedBytes / stage.shards,
      sliceMs: Math.max(1, timing.dueAt - clock.now()),
      isDue: () => slice.isDue(clock.now()),
      endSlice: slice.endEarly,
    },
  };
}

/** For a stage that reads runs. Those of a merge stage are cut into ranges already, and those of the mappers aren't. */
export async function openRuns(scope: Shuffling): Promise<ShuffleIo> {
  const { step, slice } = scope;
  const io = shuffleIoOf(scope);
  const { boundaries } = step.facts;
  if (boundaries === undefined || step.finished("merge")) return io;
  return {
    ...io,
    config: { ...io.config, boundaries: await loadDocument<string[]>(slice.scratch, boundaries) },
  };
}
