import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Command } from "commander";
import * as z from "zod";
import { absolutePath } from "../../backends/local/absolute-path.js";
import { poolSize } from "../../backends/local/process-pool.js";
import type { Estimate } from "../../runner/estimate/estimate-job.js";
import { skips } from "../display/job-report.js";
import { byteSize, dollars, duration, exactCount, plural, roughCount } from "../display/quantities.js";
import { terminal } from "../display/terminal.js";
import { table } from "../display/text.js";
import { addRequestOptions, type RequestOptions, requestOf } from "../request-options.js";
import { numberParser } from "../setting-options.js";

interface PlanOptions extends RequestOptions {
  readonly runUserCode?: boolean;
  readonly capacity: number;
  readonly json?: boolean;
}

export const planCommand: Command = addRequestOptions(
  new Command("plan")
    .description("show a job's files and shards, and estimate its time and cost; writes nothing")
    .argument("<job>", "a job file")
    .option("--run-user-code", "run the mapper and reducer on the sample, with whatever effects they have")
    .option("--capacity <n>", "how many slices can run at once", numberParser(z.int().positive()), poolSize)
    .option("--json", "print one JSON document on stdout"),
).action(async (file: string, options: PlanOptions) => {
  const request = requestOf(file, options);
  const { snapshotJob } = await import("../../job-files/snapshot-job.js");
  const { estimateJob } = await import("../../runner/estimate/estimate-job.js");
  const scratch = await mkdtemp(join(tmpdir(), "shardline-"));
  try {
    const { runUserCode = false, capacity } = options;
    const estimate = await estimateJob(await snapshotJob(absolutePath(file, "job"), scratch), request, {
      runUserCode,
      capacity,
    });
    if (options.json) terminal.printJson(estimate);
    else terminal.print(describe(estimate));
  } finally {
    await rm(scratch, { recursive: true, force: true });
  }
});

function describe({ files, bytes, skipped, shards, partitions, forecast }: Estimate): string {
  const size = [
    ["Input", `${plural(files, "file")}, ${byteSize(bytes)}`],
    ...skips(skipped, ", in the files sampled"),
    ["Shards", `${exactCount(shards)} to map${partitions > 0 ? `, ${plural(partitions, "partition")}` : ""}`],
  ];
  if (!forecast)
    return `${table(size)}\n\nThe input is empty or doesn't tell its size, so there is no estimate.`;

  const { records, seconds, concurrency, workSeconds, cost, sampledBytes, ranUserCode } = forecast;
  const figures = table([
    ...size,
    ["Records", `about ${roughCount(records)}`],
    [
      "Time",
      `about ${duration(seconds)}, ${concurrency} at a time (${duration(workSeconds)} of work in all)`,
    ],
    ["Cost", `${dollars(cost.dollars)} on AWS, at list prices`],
  ]);
  const leftOut =
    "\nIt leaves out your mapper and reducer, which may have effects: --run-user-code times them too.";
  return `${figures}\n\nThis is a rough estimate, from ${byteSize(sampledBytes)} timed on this machine.${ranUserCode ? "" : leftOut}`;
}
