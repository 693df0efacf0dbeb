import type { VNode } from "preact";
import type { JobStatus } from "../../service/job-service.js";
import { caveatsOf } from "../../service/status/labels.js";
import { FailureText } from "../common/parts.js";

/** What the user must know before believing the figures: why the job stopped, and how its result falls short. */
export function Callouts({ job }: { job: JobStatus }): VNode {
  const { error, notice, cleaned, rejectedFolder, dryRun } = job;
  const caveats = caveatsOf(job);
  return (
    <>
      {notice && <p class="callout paused">{notice}</p>}
      {caveats.length > 0 && <p class="callout pending">{caveats.join("\n")}</p>}
      {error && (
        <section class="callout failed" aria-label="Error">
          <h2>
            Failed in {error.stage}, shard {error.shard}
          </h2>
          <FailureText failure={error} />
          {error.name === "BadRecordError" && !cleaned && (
            <p class="advice">
              To set bad records aside and go on, allow more{" "}
              {!rejectedFolder && !dryRun && "and name a folder for them "}
              under <strong>Rate and limits</strong>, then resume.
            </p>
          )}
        </section>
      )}
    </>
  );
}
