import pMap from "p-map";
import type { Json } from "../core/json.js";
import type { Scratch } from "../core/object-store.js";
import type { Part, PartRange } from "../io/input.js";
import type { Settings } from "../job/settings.js";
import { loadDocument } from "./documents.js";
import { type PartSize, type Sizing, sizeJob, weightOf } from "./sizing.js";

/** Some consecutive parts of one source: in a document, or in place if they are few. */
export interface PartsPage {
  readonly source: number;
  readonly parts: string | readonly Part<unknown>[];
}

/** A job's input, pinned. A shard reads only the pages that its interval touches. */
export interface InputPlan extends Sizing {
  readonly pages: readonly (PartsPage & {
    readonly firstPart: number;
    readonly from: number;
    readonly to: number;
  })[];
  readonly partCount: number;
  readonly bytes: number;
  readonly divisible: boolean;
  /** For each source, what `Input.describe` made of its parts, or null. Absent if that is null for all. */
  readonly described?: readonly Json[];
}

/** A stretch of the plan's weight, of which at most `limit` records are read. */
export interface Interval {
  readonly from: number;
  readonly to: number;
  readonly limit?: number;
}

export interface PlannedRange extends PartRange<unknown> {
  readonly source: number;
  /** The part's number in the whole plan. */
  readonly number: number;
  /** The stretch of weight that it covers. */
  readonly from: number;
  readonly to: number;
}

export async function makePlan(
  scratch: Scratch,
  pages: readonly PartsPage[],
  settings: Settings,
  described: readonly Json[] = [],
): Promise<InputPlan> {
  const sizesOf = async (page: PartsPage): Promise<PartSize[]> =>
    (await partsOf(scratch, page)).map(({ size, divisible }) => ({ size, divisible }));
  const sizes = await pMap(pages, sizesOf, { concurrency: 16 });
  const all = sizes.flat();
  const sizing = sizeJob(all, settings);
  let firstPart = 0;
  let from = 0;
  const placed = pages.map((page, index) => {
    const to = sizes[index]!.reduce((total, part) => total + weightOf(part, sizing), from);
    const entry = { ...page, firstPart, from, to };
    firstPart += sizes[index]!.length;
    from = to;
    return entry;
  });
  const bytes = all.reduce((total, part) => total + (part.size ?? 0), 0);
  return {
    ...sizing,
    pages: placed,
    partCount: all.length,
    bytes,
    divisible: all.some((part) => part.divisible),
    ...(described.some((source) => source !== null) && { described }),
  };
}

export function shardInterval(plan: InputPlan, shard: number): Interval {
  const edge = (index: number): number =>
    index === plan.shards ? plan.weight : Math.floor(index * plan.width);
  return { from: edge(shard), to: edge(shard + 1) };
}

export function sourceInterval(plan: InputPlan, source: number): Interval {
  const pages = plan.pages.filter((page) => page.source === source);
  return { from: pages[0]?.from ?? 0, to: pages.at(-1)?.to ?? 0 };
}

/** Walks a plan's ranges. It keeps the last page, since neighbouring intervals share pages. */
export class PlanWalker {
  private loaded: { page: PartsPage; parts: readonly Part<unknown>[] } | undefined;

  constructor(
    private readonly scratch: Scratch,
    private readonly plan: InputPlan,
  ) {}

  /** The interval's ranges, a page at a time, leaving out the parts before `firstPart`. */
  async *rangesIn(interval: Interval, firstPart: number): AsyncGenerator<PlannedRange[]> {
    for (const [index, page] of this.plan.pages.entries()) {
      const endPart = this.plan.pages[index + 1]?.firstPart ?? this.plan.partCount;
      if (page.to <= interval.from || page.from >= interval.to || endPart <= firstPart) continue;
      if (this.loaded?.page !== page) this.loaded = { page, parts: await partsOf(this.scratch, page) };
      const ranges: PlannedRange[] = [];
      const described = this.plan.described?.[page.source] ?? undefined;
      let from = page.from;
      for (const [offset, part] of this.loaded.parts.entries()) {
        const to = from + weightOf(part, this.plan);
        const share = shareOf(part, from, to, interval);
        const number = page.firstPart + offset;
        // The spread comes last on purpose. Otherwise V8 gives each range a hidden class of its own, and
        // recompiles the code that reads them.
        if (share && number >= firstPart)
          ranges.push({ part, source: page.source, number, described, ...share });
        from = to;
      }
      yield ranges;
    }
  }
}

function shareOf(
  { size = 0, divisible }: Part<unknown>,
  from: number,
  to: number,
  interval: Interval,
): Pick<PlannedRange, "start" | "end" | "from" | "to"> | undefined {
  // A part smaller than the floor weighs more than its size. It isn't worth cutting.
  if (!divisible || to - from !== size) {
    return from >= interval.from && from < interval.to ? { start: 0, end: size, from, to } : undefined;
  }
  const shared = { from: Math.max(from, interval.from), to: Math.min(to, interval.to) };
  return shared.from < shared.to
    ? { start: shared.from - from, end: shared.to - from, ...shared }
    : undefined;
}

export async function partsOf(scratch: Scratch, { parts }: PartsPage): Promise<readonly Part<unknown>[]> {
  return typeof parts === "string" ? loadDocument(scratch, parts) : parts;
}
