import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { JobStatus, Page, RejectedRecord } from "../../service/job-service.js";
import { api } from "../common/api.js";
import { formatNumber } from "../common/format.js";
import { usePolling } from "../common/hooks.js";
import { Alert, Card } from "../common/parts.js";

const batchSize = 100;

export function RejectsCard({ job }: { job: JobStatus }): VNode | null {
  const total = job.rejected + (job.uncommittedRejects ?? 0);
  const [wanted, setWanted] = useState(batchSize);
  const [{ items, next }, setRead] = useState<Page<RejectedRecord>>({ items: [] });
  const error = usePolling(
    async (stale) => {
      let read = total > 0 ? await api.rejects(job.id) : { items: [] };
      while (read.next && read.items.length < wanted) {
        const more = await api.rejects(job.id, read.next);
        read = { items: [...read.items, ...more.items], next: more.next };
      }
      if (!stale.aborted) setRead(read);
      return undefined;
    },
    // Once a batch is full, a deployment isn't billed for reading it again at each new reject.
    [next !== undefined && !job.settled ? "full" : total, job.settled, job.status, wanted],
  );
  if (total === 0) return null;
  const shown = Math.min(items.length, total);
  return (
    <Card title="Rejected records" aside={`${formatNumber(shown)} of ${formatNumber(total)} shown`}>
      <Alert error={error} />
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll it */}
      <section class="log rejects" tabIndex={0} aria-label="Rejected records, by shard" hidden={shown === 0}>
        <ol>
          {items.slice(0, shown).map(({ stage, shard, place, reason, committed }, row) => (
            <li key={row}>
              <span class="muted">
                {stage}/{shard}
              </span>
              <span>
                {place}: {reason} {!committed && <span class="event retrying">(not committed)</span>}
              </span>
            </li>
          ))}
        </ol>
        {next && (
          <button type="button" class="link" onClick={() => setWanted(items.length + batchSize)}>
            Show more
          </button>
        )}
      </section>
      <p class="note">
        {!next && shown > 0 && shown < total && "Only each shard's first are listed. "}
        {fateOfRejects(job)}
      </p>
    </Card>
  );
}

function fateOfRejects({ status, cleaned, dryRun, rejectedFolder }: JobStatus): string {
  if (dryRun) return "A dry run writes them nowhere.";
  if (status === "succeeded") return `All of them are in ${rejectedFolder}.`;
  if (cleaned) return "The job can't go on, so it won't write them out.";
  if (!rejectedFolder) return "The job has no folder for them yet.";
  return `When the job succeeds, all of them are in ${rejectedFolder}.`;
}
