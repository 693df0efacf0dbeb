import type { VNode } from "preact";
import type { JobStatus } from "../../service/job-service.js";
import { stateOf } from "../../service/status/labels.js";
import {
  formatBytes,
  formatClock,
  formatCompact,
  formatDollars,
  formatDuration,
  formatNumber,
  formatPercent,
  msBetween,
} from "../common/format.js";
import { Bar } from "../common/parts.js";

function Figure({ name, value, note }: { name: string; value: string; note?: string | false }): VNode {
  return (
    <div>
      <dt>{name}</dt>
      <dd class="value">{value}</dd>
      <dd class="muted">{note}</dd>
    </div>
  );
}

function Calls({ calls, cap }: { calls: NonNullable<JobStatus["calls"]>; cap: number | undefined }): VNode {
  return (
    <>
      <Figure
        name="Calls in flight"
        value={formatNumber(calls.inFlight)}
        note={cap !== undefined && `of ${formatNumber(cap)} allowed`}
      />
      <Figure name="Calls a second" value={formatCompact(calls.perSecond)} />
      <Figure name="Call retries" value={formatNumber(calls.retries)} />
      <Figure name="Throttled" value={formatDuration(calls.throttledMs)} note="over all shards" />
    </>
  );
}

/** Of a chain, the first job's: later ones read what earlier ones wrote. */
function RecordsRead({ job }: { job: JobStatus }): VNode {
  const plan = job.stages[0]!;
  const map = job.stages.find(({ name }) => name === plan.name.replace(/plan$/, "map"));
  const { recordsIn = 0, bytesIn } = map?.statistics ?? {};
  const inputBytes = plan.statistics.bytesIn;
  const isWhole = map?.status === "done" && job.limit === undefined;
  const { recordsPerSecond } = job.request.settings ?? {};
  const notes = [
    map && map.name !== "map" && `by ${map.name}`,
    inputBytes &&
      `${isWhole ? "from" : bytesIn ? `${formatBytes(bytesIn)} of` : "the input is"} ${formatBytes(inputBytes)}`,
    recordsPerSecond !== undefined && !job.cleaned && `at most ${formatCompact(recordsPerSecond)}/s`,
  ];
  return (
    <Figure name="Records read" value={formatCompact(recordsIn)} note={notes.filter(Boolean).join(" · ")} />
  );
}

function Rejected({ job: { rejected, uncommittedRejects = 0, request, stages } }: { job: JobStatus }): VNode {
  const total = rejected + uncommittedRejects;
  const { maxBadRecords = 0 } = request.settings ?? {};
  // Each job of a chain may have a budget of its own, and the total is the whole chain's.
  const isChain = stages[0]!.name !== "plan";
  const allowed = formatNumber(maxBadRecords);
  const note = isChain
    ? `maxBadRecords is ${allowed}`
    : `${total > maxBadRecords ? "past the" : "of"} ${allowed} allowed`;
  return (
    <Figure name="Rejected" value={formatNumber(total)} note={(maxBadRecords > 0 || total > 0) && note} />
  );
}

function Skipped({ files, titleLines }: NonNullable<JobStatus["skipped"]>): VNode {
  return (
    <>
      {files > 0 && (
        <Figure name="Skipped files" value={formatNumber(files)} note='named with "." or "_" first' />
      )}
      {titleLines > 0 && (
        <Figure name="Skipped lines" value={formatNumber(titleLines)} note="above CSV headers" />
      )}
    </>
  );
}

export function Overview({ job }: { job: JobStatus }): VNode {
  const { secondsLeft } = job;
  return (
    <section class="card overview" aria-label="Overview">
      <dl>
        <Figure
          name="Progress"
          value={formatPercent(job.progress)}
          note={job.status !== "succeeded" && job.stage && `at ${job.stage}`}
        />
        <Figure
          name="Elapsed"
          value={formatDuration(msBetween(job.createdAt, job.endedAt))}
          note={job.endedAt && `ended ${formatClock(job.endedAt)}`}
        />
        <Figure
          name="Time left"
          value={secondsLeft === undefined ? "–" : formatDuration(Math.max(secondsLeft, 1) * 1000)}
          note={secondsLeft !== undefined && `in ${job.stage}, estimated`}
        />
        <RecordsRead job={job} />
        <Rejected job={job} />
        {job.skipped && <Skipped {...job.skipped} />}
        <Figure name="Cost" value={formatDollars(job.cost.dollars)} note="at AWS list prices" />
        {job.calls && <Calls calls={job.calls} cap={job.request.settings?.recordsInFlight} />}
      </dl>
      <Bar value={job.progress} state={stateOf(job)} label="The job's progress" />
    </section>
  );
}
