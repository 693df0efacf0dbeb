import { JobPauseError } from "../core/errors.js";
import type { Json, JsonObject } from "../core/json.js";
import type { JobItem, Stage, StageRecord } from "../engine/items.js";
import type { JobInput, Output } from "../io/output.js";
import { chainOf } from "../job/chain.js";
import type { Job } from "../job/definition.js";
import { filesFolderOf } from "../job/files-folders.js";
import type { Settings } from "../job/settings.js";
import { storedValues } from "../job/stored-values.js";
import type { ShufflePlan } from "../shuffle/merge/run-index.js";
import { restoreValue } from "../worker/saved-state.js";
import { changeSince, type JobCatalog, type LoadedJob } from "./catalog.js";
import type { Document } from "./documents.js";
import { type JobSpec, settingsIn, specOf } from "./spec.js";
import { kindOf, makeStage, type StageKind, stepNumberOf } from "./stage-kinds.js";
import { resultFolder } from "./temporary-objects.js";
import { type SortingWork, tune } from "./tuning.js";

/** What a step's stages leave for its later ones. */
export interface StepFacts {
  readonly plan: Document;
  readonly partitions: number;
  readonly boundaries?: Document;
  readonly shuffle?: ShufflePlan;
  /** For the first merge stage: where the mappers' runs are. */
  readonly mapped?: Document;
  /** The locations of the assemble stage's orders, and the deliveries that wait for its files. */
  readonly assembly?: { readonly shares: Document; readonly deliveries: Document };
  readonly publication?: Document;
}

export function factsOf(job: JobItem, step: number): StepFacts {
  return job.facts[`step${step}`] as unknown as StepFacts;
}

type MemoryRoom = { readonly maxMemoryBytes: number; readonly memoryShareBytes?: number };

/** Files and folders that a job lists in its `files`. */
export interface SideFiles {
  /** What the paths are relative to. */
  readonly folder: string;
  readonly paths: readonly string[];
}

/** One job of a started chain: its code, with what the start request and its earlier stages have settled. It does no I/O. */
export class Step {
  readonly spec: JobSpec;
  readonly job: Job;
  readonly settings: Settings;
  /** Restored for each slice, so that a change to them can't outlive it. */
  readonly params: unknown;
  readonly isLast: boolean;
  private readonly defaults: Settings;

  constructor(
    /** The whole chain's item, as the slice read it. */
    readonly item: JobItem,
    readonly number: number,
    private readonly loaded: LoadedJob,
    private readonly workFolder: string,
  ) {
    this.spec = specOf(item);
    this.job = chainOf(loaded.job)[number]!.job;
    // All of a step's stages carry the same default settings.
    const stage = item.stages.find((candidate) => stepNumberOf(candidate) === number)!;
    this.defaults = stage.settings ?? {};
    this.settings = settingsIn({ job: item, stage });
    this.params = restoreValue(this.spec.steps[number]!.params, this.job.classes);
    this.isLast = number === this.spec.steps.length - 1;
  }

  /** Pauses the job, rather than mix results, unless the code is what the job started with. */
  static async open(item: JobItem, number: number, catalog: JobCatalog, workFolder: string): Promise<Step> {
    const spec = specOf(item);
    const loaded = await catalog.load(spec.job);
    if (!loaded)
      throw new JobPauseError(`The code of ${spec.job} is gone. Put it back and resume, or cancel.`);
    const change = changeSince(spec.codeHash, loaded);
    if (change) {
      const what =
        change === "own"
          ? `The code of ${spec.job}`
          : `A package that ${spec.job} imports${spec.steps.length > 1 ? ", or a side file of its chain," : ""}`;
      throw new JobPauseError(
        `${what} has changed since this job started. Put it back and resume, ` +
          "resume with --accept-changed-code, or cancel.",
      );
    }
    return new Step(item, number, loaded, workFolder);
  }

  /** Every step of the chain, in running order. */
  get chain(): Step[] {
    return this.spec.steps.map((_, number) => new Step(this.item, number, this.loaded, this.workFolder));
  }

  get facts(): StepFacts {
    return factsOf(this.item, this.number);
  }

  /** For a `Sequel`: this step's facts, with these laid over them. */
  withFacts(facts: Partial<StepFacts>): JsonObject {
    return { [`step${this.number}`]: { ...this.facts, ...facts } as Json };
  }

  /** `limit` cuts what a chain reads from outside, never what one of its jobs hands to the next. */
  get inputSettings(): Settings {
    const { job, settings } = this;
    return job.sources.every((source) => source.upstream) ? { ...settings, limit: undefined } : settings;
  }

  get sideFiles(): SideFiles {
    const { filesFolder, earlierFilesFolders } = this.loaded;
    return { folder: filesFolderOf(this.job, filesFolder, earlierFilesFolders), paths: this.job.files };
  }

  /** The locations of each source. */
  get allSourceLocations(): string[][] {
    const { sources } = this.spec.steps[this.number]!;
    return sources.map((source) =>
      typeof source === "number" ? [this.resultFolder(source)] : [source].flat(),
    );
  }

  /** The first location of each source, which is all that a reader is told. */
  get sourceLocations(): string[] {
    return this.allSourceLocations.map(([first]) => first!);
  }

  get outsideInputs(): JobInput[] {
    return chainOf(this.loaded.job).flatMap(({ job }, step) =>
      job.sources.flatMap(({ input }, index) => {
        const given = this.spec.steps[step]!.sources[index]!;
        return typeof given === "number" ? [] : [given].flat().map((location) => ({ location, input }));
      }),
    );
  }

  get output(): Output<unknown> | undefined {
    return this.isLast ? this.job.output : storedValues;
  }

  get outputLocation(): string {
    return this.isLast ? (this.spec.output ?? "") : this.resultFolder(this.number);
  }

  /** A new stage of this step, for a `Sequel`. */
  stage(kind: StageKind, options?: Partial<Stage>): Stage {
    const prefix = this.isLast ? undefined : this.job.name;
    return makeStage(kind, { step: this.number, prefix, settings: this.defaults }, options);
  }

  /** A new stage that sorts or merges, with the memory, function and slices that suit its size. */
  sortingStage(kind: StageKind, work: SortingWork, room: MemoryRoom): Stage {
    const tuning = tune(work, this.settings, room.memoryShareBytes ?? room.maxMemoryBytes);
    return this.stage(kind, { ...tuning, settings: { ...tuning.settings, ...this.defaults } });
  }

  /** This step's latest finished stage of any of these kinds. */
  finished(...kinds: StageKind[]): StageRecord | undefined {
    return this.item.stages.findLast(
      (stage) =>
        stage.endedAt !== undefined && stepNumberOf(stage) === this.number && kinds.includes(kindOf(stage)),
    );
  }

  private resultFolder(step: number): string {
    return resultFolder(this.workFolder, this.item, step);
  }
}
