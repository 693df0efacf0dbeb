import type { JobSummary, Status } from "../job-service.js";

// The dashboard bundles this file, so it imports only types.

export type JobState = Status | "stalled";

/** The one word for how a job stands. */
export function stateOf({ status, stalled }: Pick<JobSummary, "status" | "stalled">): JobState {
  return stalled && status === "running" ? "stalled" : status;
}

/** What sets a job apart from others in the same state. */
export function labelsOf({ status, cleaned, dryRun, limit }: JobSummary): string[] {
  return [
    ...(dryRun ? ["dry run"] : []),
    ...(limit === undefined ? [] : [`limit ${limit}`]),
    // Every job that succeeds or is cancelled is cleaned.
    ...(cleaned && status === "failed" ? ["cleaned"] : []),
  ];
}

/** What each label means for the job's result. */
export function caveatsOf({ status, cleaned, dryRun, limit }: JobSummary): string[] {
  return [
    dryRun && "This is a dry run: the job's code runs, and nothing goes to the output.",
    limit !== undefined &&
      `The job reads only up to record ${limit} of each input, so its result isn't a whole one.`,
    cleaned &&
      status === "failed" &&
      "The job was cleaned, so its work is gone and it can't be resumed. Start a new job.",
  ].filter((caveat) => typeof caveat === "string");
}
