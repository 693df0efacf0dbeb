import type { VNode } from "preact";
import type { JobStatus } from "../../service/job-service.js";
import { forgetDraft } from "./draft.js";

/** A click starts from the job's request afresh, where Back and a reload keep what was changed since. */
export function RunAgain({ job }: { job: JobStatus }): VNode {
  return (
    <a
      class="button again"
      href={`#/start?from=${encodeURIComponent(job.id)}`}
      onClick={() => forgetDraft(job.id)}
    >
      Run again
    </a>
  );
}
