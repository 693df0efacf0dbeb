import { costOf } from "../../../src/service/cost/prices.js";
import type { JobModel } from "../../../src/service/cost/usage-model.js";
import { importBundled } from "../bundle.js";
import { AWS } from "./aws-limits.js";
import { modelSort } from "./model.js";
import type * as Runs from "./runs.js";
import { shortcomingsOf } from "./targets.js";

/** Prints the runs of docs/scale.md. Returns whether they met every target. */
export async function reportScale(): Promise<boolean> {
  const { sortRun, planRun } = await importBundled<typeof Runs>("scale/runs.ts");
  const show = <Report>(title: string, report: Report): Report => {
    console.log(title);
    console.dir(report, { depth: 3, breakLength: 110 });
    return report;
  };
  show("Planning a million objects", await planRun(1_000_000));
  const small = show("Sorting 1,000 by 200", await sortRun(1000, 200));
  const large = show("Sorting 10,000 by 2,000", await sortRun(10_000, 2000));
  const missed = shortcomingsOf(large, small);
  console.log(missed.length === 0 ? "Every target is met." : `Missed: ${missed.join("; ")}.`);
  return missed.length === 0;
}

/** Prints the model's table of docs/scale.md, as Markdown. */
export function reportModel(): void {
  const rounded = (value: number): string => Number(value.toPrecision(3)).toLocaleString("en-US");
  const row = (label: string, cellOf: (sort: JobModel) => number | string, concurrency = 1000): void => {
    const cells = [1e11, 1e12, 1e14].map((bytes) => cellOf(modelSort(bytes, concurrency)));
    console.log(
      `| ${[label, ...cells.map((cell) => (typeof cell === "number" ? rounded(cell) : cell))].join(" | ")} |`,
    );
  };
  const each = (name: "shards" | "functionMb" | "slices") => (sort: JobModel) =>
    sort.stages
      .slice(0, -1)
      .map((stage) => stage[name])
      .join(", ");
  const minutes = ({ stages }: JobModel, readsPerSecond = Number.POSITIVE_INFINITY): number =>
    stages.reduce(
      (total, { seconds, usage }) => total + Math.max(seconds, usage.objectReads! / readsPerSecond),
      0,
    ) / 60;
  const dollars =
    (...names: string[]) =>
    ({ usage }: JobModel) =>
      costOf(Object.fromEntries(Object.entries(usage).filter(([name]) => names.includes(name)))).dollars;

  console.log("| Modelled, at concurrency 1,000 | 100 GB | 1 TB | 100 TB |\n| --- | --- | --- | --- |");
  row("Shards: map, each merge stage, sort", each("shards"));
  row("Their functions, MB", each("functionMb"));
  row("Slices in a shard", each("slices"));
  row("Minutes", (sort) => minutes(sort));
  row("The same, held to one S3 prefix's rate", (sort) => minutes(sort, AWS.perSecond["objects reads"]));
  row("Invocations, and messages", ({ usage }) => usage.invocations!);
  row("GB-seconds", ({ usage }) => usage.gbSeconds!);
  row("S3 reads", ({ usage }) => usage.objectReads!);
  row("S3 writes", ({ usage }) => usage.objectWrites!);
  row("DynamoDB write units", ({ usage }) => usage.stateWriteUnits!);
  row("$ for Lambda", dollars("gbSeconds", "diskGbSeconds", "invocations"));
  row("$ for requests to S3", dollars("objectReads", "objectWrites"));
  row("$ for temporary storage", dollars("storedGbHours"));
  row("Dollars", ({ usage }) => costOf(usage).dollars);
  row("At the default concurrency of 100: minutes", (sort) => minutes(sort), 100);
  row("At the default concurrency of 100: $ in all", ({ usage }) => costOf(usage).dollars, 100);
}
