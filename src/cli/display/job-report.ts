import { distFolder } from "../../job-files/package-folder.js";
import { costOf, storageUsage } from "../../service/cost/prices.js";
import type { JobError, JobStatus, RejectedRecord, StageStatus } from "../../service/job-service.js";
import { caveatsOf, labelsOf, stateOf } from "../../service/status/labels.js";
import { labelledTimes } from "../../service/status/time-uses.js";
import type { Backend } from "../backend.js";
import {
  byteSize,
  dollars,
  duration,
  exactCount,
  exactSum,
  percent,
  plural,
  secondsBetween,
} from "./quantities.js";
import { callFacts, isWorthShowing } from "./stages.js";
import { indent, oneLine, table } from "./text.js";

const activities = {
  reading: "reading",
  code: "user code",
  sorting: "sorting",
  writing: "writing",
  throttled: "throttled",
};

/** How a job stands, for the end of a run. */
export function briefReport(status: JobStatus, backend: Backend): string {
  const hasOutput = status.status === "succeeded" && !status.dryRun;
  const facts = [
    ...(hasOutput ? outputFacts(status) : []),
    ...rejections(status),
    ...skips(status.skipped),
    ...callRows(status),
  ];
  return paragraphs(headline(status), table(facts), counters(status), ...trouble(status, backend));
}

/** What `status` reads beside the job's status. */
export interface Details {
  /** Rows for a table of facts. */
  readonly outliers: readonly string[][];
  readonly rejects: readonly RejectedRecord[];
}

export function fullReport(status: JobStatus, { outliers, rejects }: Details, backend: Backend): string {
  const { job, input, settings = {} } = status.request;
  const inputs =
    typeof input === "string" || Array.isArray(input)
      ? [input].flat()
      : Object.entries(input ?? {}).flatMap(([name, given]) =>
          [given].flat().map((location) => `${name}=${location}`),
        );
  const facts = [
    ["Job", job],
    ...inputs.map((location) => ["Input", location]),
    ...(status.dryRun ? [] : outputFacts(status)),
    ["Settings", pairs(settings).join(", ")],
    ["Started", status.createdAt],
    ...rejections(status),
    ...skips(status.skipped),
    ...callRows(status),
    ["Time", whereTimeWent(status)],
    [
      "Cost",
      `${dollars(status.cost.dollars)} at AWS list prices${backend.local ? ", had it run there" : ""}`,
    ],
    ["Usage", usage(status)],
    ["Temporary", temporaryObjects(status, backend)],
  ];
  const heading = [
    "Stage",
    "Status",
    "Shards",
    "Progress",
    "Records in",
    "Records out",
    "Read",
    "Written",
    "Time",
  ];
  return paragraphs(
    headline(status),
    table(facts.filter(([, value]) => value)),
    table([heading, ...status.stages.filter(isWorthShowing).map(stageRow)], [2, 3, 4, 5, 6, 7, 8]),
    table(outliers),
    counters(status),
    firstRejects(rejects),
    ...trouble(status, backend),
  );
}

function headline(job: JobStatus): string {
  const { status, stage, progress, secondsLeft, createdAt, endedAt } = job;
  const labels = labelsOf(job);
  const id = labels.length > 0 ? `${job.id} (${labels.join(", ")})` : job.id;
  const took = duration(secondsBetween(createdAt, endedAt));
  if (status === "succeeded") return `Job ${id} succeeded in ${took}.`;
  if (status === "failed") return `Job ${id} failed after ${took}.`;
  if (status === "cancelled") return `Job ${id} was cancelled.`;
  const left = secondsLeft === undefined ? "" : ` About ${duration(secondsLeft)} left in this stage.`;
  return `Job ${id} is ${stateOf(job)} at ${stage}, ${percent(progress)} done.${left}`;
}

function stageRow({
  name,
  status,
  shards,
  shardsDone,
  progress,
  statistics,
  ...times
}: StageStatus): string[] {
  const show = (amount: number | undefined, format: (amount: number) => string): string =>
    amount ? format(amount) : "";
  const isTimed = times.startedAt && (times.endedAt || status === "running");
  return [
    name,
    status,
    `${shardsDone}/${shards}`,
    percent(progress),
    show(statistics.recordsIn, exactCount),
    show(statistics.recordsOut, exactCount),
    show(statistics.bytesIn, byteSize),
    show(statistics.bytesOut, byteSize),
    isTimed ? duration(secondsBetween(times.startedAt!, times.endedAt)) : "",
  ];
}

function whereTimeWent({ stages }: JobStatus): string {
  const uses = labelledTimes(stages, activities);
  const allMs = uses.reduce((sum, { ms }) => sum + ms, 0);
  if (allMs === 0) return "";
  const shares = uses.map(({ label, ms }) => `${label} ${Math.round((100 * ms) / allMs)}%`);
  return `${duration(allMs / 1000)} over all shards: ${shares.join(", ")}`;
}

function usage({ cost }: JobStatus): string {
  const used = (...names: string[]): number =>
    Math.round(names.reduce((sum, name) => sum + (cost.usage[name] ?? 0), 0));
  return [
    `${exactCount(Number((cost.usage.gbSeconds ?? 0).toFixed(1)))} GB-seconds`,
    plural(used("invocations"), "invocation"),
    plural(used("objectReads", "objectWrites"), "object request"),
    plural(used("stateReadUnits", "stateWriteUnits"), "table unit"),
    plural(used("messages"), "message"),
  ].join(", ");
}

function temporaryObjects({ temporaryBytes, status }: JobStatus, { local }: Backend): string {
  if (temporaryBytes === 0) return "";
  const daily = costOf(storageUsage(temporaryBytes, 86_400)).dollars;
  const price = local || daily < 0.01 ? "" : `, at ${dollars(daily)} a day`;
  return `${byteSize(temporaryBytes)} kept${status === "failed" ? " for a resume" : ""}${price}`;
}

function outputFacts({ request: { output, outputs } }: JobStatus): string[][] {
  return (outputs ? pairs(outputs) : output ? [output] : []).map((location) => ["Output", location]);
}

function rejections({ rejected, uncommittedRejects = 0, rejectedFolder, status }: JobStatus): string[][] {
  const total = rejected + uncommittedRejects;
  const place = status === "succeeded" && rejectedFolder ? `, in ${rejectedFolder}` : "";
  const uncommitted = uncommittedRejects > 0 ? `, ${exactCount(uncommittedRejects)} not committed` : "";
  return total > 0 ? [["Rejected", `${plural(total, "record")}${uncommitted}${place}`]] : [];
}

function firstRejects(rejects: readonly RejectedRecord[]): string {
  const lines = rejects.map(({ place, reason }) => oneLine(`${place}: ${reason}`));
  return lines.length > 0 ? `First rejected records\n${indent(lines.join("\n"))}` : "";
}

function callRows(status: JobStatus): string[][] {
  const facts = callFacts(status);
  return facts.length > 0 ? [["Calls", facts.join(", ")]] : [];
}

/** Rows for a table of facts. `where` says how much of the input was looked at for titles, if not all. */
export function skips(skipped: JobStatus["skipped"], where = ""): string[][] {
  const { files = 0, titleLines = 0 } = skipped ?? {};
  return [
    ...(files > 0 ? [["Skipped", `${plural(files, "file")}, for a name that starts with "." or "_"`]] : []),
    ...(titleLines > 0
      ? [["Titles", `${plural(titleLines, "line")} skipped above CSV headers${where}`]]
      : []),
  ];
}

function counters(status: JobStatus): string {
  const rows = Object.entries(status.counters).map(([name, amount]) => [name, exactSum(amount)]);
  return rows.length > 0 ? `Counters\n${indent(table(rows, [1]))}` : "";
}

function trouble(status: JobStatus, backend: Backend): string[] {
  const { error, notice = "" } = status;
  return [error ? failure(error) : "", caveatsOf(status).join("\n"), notice, nextSteps(status, backend)];
}

function failure({ stage, shard, record, name, message, stack = "" }: JobError): string {
  const frames = stack
    .split("\n")
    .filter((frame) => frame && !frame.includes(distFolder) && !/[ (]node:/.test(frame));
  const place = record && !message.startsWith(record) ? [`Record: ${oneLine(record)}`] : [];
  const lines = [...place, `${name}: ${message}`, ...frames];
  return `In stage ${stage}, shard ${shard}:\n${indent(lines.join("\n"))}`;
}

export function nextSteps(status: JobStatus, { commandLine }: Backend): string {
  const { id } = status;
  const resume = commandLine("resume", id);
  if (status.status === "failed" && !status.cleaned) {
    // A job that failed in planning has no work to keep, so there is no advice to resume it.
    if (status.stages[0]?.status !== "done") return "";
    const folder = status.rejectedFolder || status.dryRun ? [] : ["--rejected", "FOLDER"];
    const goOn =
      status.error?.name === "BadRecordError"
        ? [
            "To set bad records aside and go on:",
            commandLine("resume", id, "--max-bad-records", "N", ...folder),
          ]
        : status.error?.name === "ObjectChangedError"
          ? ["If the file's content is the same:", commandLine("resume", id, "--accept-touched-input")]
          : ["To go on from the last commits:", resume];
    return table([
      goOn,
      ["After changing the job's code:", commandLine("resume", id, "--accept-changed-code")],
      ["To give up and delete its work:", commandLine("clean", id)],
    ]);
  }
  if (status.status === "paused" && status.notice?.includes("accept-changed-code")) {
    return `To go on with the new code: ${commandLine("resume", id, "--accept-changed-code")}`;
  }
  if (status.status === "paused" || stateOf(status) === "stalled") return `To go on: ${resume}`;
  return status.stalled ? `To finish cleaning up: ${commandLine("clean", id)}` : "";
}

function pairs(values: object): string[] {
  return Object.entries(values).map(([name, value]) => `${name}=${value}`);
}

function paragraphs(...texts: string[]): string {
  return texts.filter(Boolean).join("\n\n");
}
