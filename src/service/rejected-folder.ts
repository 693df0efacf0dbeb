import { messageOf, RequestError } from "../core/errors.js";
import { asFolder } from "../core/object-store.js";
import type { JobItem } from "../engine/items.js";
import { type JobSpec, settingsIn, specOf } from "../plan/spec.js";
import { outputFactsOf } from "../stages/check-outputs.js";
import type { Host } from "./host.js";
import { overlap } from "./locations.js";

const invalid = (message: string): RequestError => new RequestError("invalid", message, "rejected");

/** The spec of a started job that has no place for rejected records, with `location` as that place. */
export function withRejectedFolder(host: Host, job: JobItem, location: string): JobSpec {
  const spec = specOf(job);
  const folder = resolveFolder(host, location);
  if (folder === spec.rejectedFolder) return spec;
  // A folder that was named after planning is first looked at in `collect`. If it is refused there, another may be named.
  const isUnused =
    job.status === "failed" &&
    outputFactsOf(job)?.identities.length === 0 &&
    !job.stages.some((stage) => stage.irreversible && stage.startedAt !== undefined);
  if (spec.rejectedFolder && !isUnused) {
    const message = `The rejected records of job ${job.id} go to ${spec.rejectedFolder}, and that can't be changed now.`;
    throw new RequestError("conflict", message, "rejected");
  }
  const inputs = spec.steps.flatMap(({ sources }) => sources.flat());
  const read = inputs.find(
    (input) => typeof input === "string" && input && overlap(input.replace(/^@/, ""), folder),
  );
  if (read) throw invalid(`The rejected folder ${folder} overlaps the input ${read}. Choose another.`);
  const { dryRun } = settingsIn({ job, stage: job.stages[0]! });
  return { ...spec, rejected: folder, rejectedFolder: folder, folders: dryRun ? [] : [folder] };
}

function resolveFolder(host: Host, location: string): string {
  if (typeof location !== "string" || location === "") throw invalid("rejected: it must name a folder.");
  try {
    return asFolder(host.resolveLocation(location, true));
  } catch (error) {
    throw invalid(`rejected: ${messageOf(error)}`);
  }
}
