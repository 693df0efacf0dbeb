import type { VNode } from "preact";
import { useRef, useState } from "preact/hooks";
import type { JobSummary, Page } from "../../service/job-service.js";
import { stateOf } from "../../service/status/labels.js";
import { api } from "../common/api.js";
import { formatDate, formatDuration, formatPercent, msBetween, plural } from "../common/format.js";
import { usePolling, useTitle } from "../common/hooks.js";
import { Alert, Badge, Bar, jobLink, Labels } from "../common/parts.js";
import { Filters } from "./filters.js";
import { linkTo, noteExit, type Place, placeIn, useReturn } from "./place.js";

const PAGE_JOBS = 50;
/** A search goes this far by itself, and then waits to be asked. */
const MOST_REQUESTS = 4;
const TYPING_MS = 250;

export function JobList({ query }: { query: URLSearchParams }): VNode {
  const [place, setPlace] = useState(() => placeIn(query));
  const [jobs, setJobs] = useState<Page<JobSummary>>();
  const pauseMs = useRef(0);
  useTitle("Jobs");
  useReturn(jobs !== undefined);
  const error = usePolling(
    async (stale) => {
      await new Promise((resolve) => setTimeout(resolve, pauseMs.current));
      if (stale.aborted) return undefined;
      const { requests, ...page } = await readPage(place, stale);
      if (!stale.aborted) setJobs(page);
      // A search may read ten times as many jobs as it shows, and a deployment bills for each.
      return place.name || place.status ? 10_000 * requests : 2000;
    },
    [place],
  );
  const filterBy = (change: Parameters<typeof linkTo>[0]): void => {
    const link = linkTo({ ...place, ...change, cursor: undefined });
    history.replaceState(null, "", link);
    pauseMs.current = "status" in change ? 0 : TYPING_MS;
    setPlace(placeIn(new URLSearchParams(link.slice("#/".length))));
  };
  const { cursor, ...filter } = place;
  const isFiltered = Object.keys(filter).length > 0;
  const hasNone = jobs?.items.length === 0 && !jobs.next && !cursor && !isFiltered;

  return (
    <>
      <div class="heading">
        <h1>Jobs</h1>
        <a class="button primary" href="#/start">
          New job
        </a>
      </div>
      <Filters filter={filter} onChange={filterBy} />
      <Alert error={error} />
      <p class="muted" aria-live="polite">
        {jobs && (isFiltered || cursor) && foundText(jobs, cursor !== undefined)}{" "}
        {isFiltered && (
          <a class="link" href="#/">
            Clear the filter
          </a>
        )}
      </p>
      {hasNone && (
        <div class="card empty">
          <h2>No jobs yet</h2>
          <p>Start one here, or from a terminal:</p>
          <pre>shardline run wordcount.ts --input books/ --output counts/</pre>
        </div>
      )}
      {jobs && jobs.items.length > 0 && <JobTable jobs={jobs.items} />}
      <div class="buttons pages">
        {cursor && (
          <a class="button" href={linkTo(filter)}>
            Newest jobs
          </a>
        )}
        {jobs?.next && (
          <a class="button" href={linkTo({ ...filter, cursor: jobs.next })} onClick={noteExit}>
            Older jobs
          </a>
        )}
      </div>
    </>
  );
}

/** The server's page is short if it has searched as far as one request may. */
async function readPage(place: Place, stale: AbortSignal): Promise<Page<JobSummary> & { requests: number }> {
  const items: JobSummary[] = [];
  let { cursor } = place;
  let requests = 0;
  do {
    const page = await api.list({ ...place, cursor, limit: PAGE_JOBS - items.length });
    items.push(...page.items);
    cursor = page.next;
  } while (++requests < MOST_REQUESTS && cursor && items.length < PAGE_JOBS && !stale.aborted);
  return { items, next: cursor, requests };
}

function foundText({ items, next }: Page<JobSummary>, isOlder: boolean): string {
  const count = `${items.length === 0 ? "No jobs" : plural(items.length, "job")}${next || isOlder ? " on this page" : ""}.`;
  return next && items.length < PAGE_JOBS ? `${count} Older jobs haven't been searched yet.` : count;
}

function JobTable({ jobs }: { jobs: readonly JobSummary[] }): VNode {
  return (
    <div class="card flush">
      <table class="jobs">
        <thead>
          <tr>
            <th scope="col">Job</th>
            <th scope="col">Status</th>
            <th scope="col">Progress</th>
            <th scope="col">Started</th>
            <th scope="col">Elapsed</th>
          </tr>
        </thead>
        <tbody>
          {jobs.map((job) => (
            <JobRow key={job.id} job={job} />
          ))}
        </tbody>
      </table>
    </div>
  );
}

function JobRow({ job }: { job: JobSummary }): VNode {
  return (
    <tr>
      <th scope="row">
        <a href={jobLink(job.id)} onClick={noteExit}>
          <bdi>{job.name}</bdi> <code>{job.id}</code>
        </a>
      </th>
      <td>
        <div class="state-cell">
          <Badge status={stateOf(job)} />
          <Labels job={job} />
        </div>
      </td>
      <td>
        <div class="progress-cell">
          <Bar value={job.progress} state={stateOf(job)} label="Progress" />
          <span>{formatPercent(job.progress)}</span>
          <span class="muted">{job.status !== "succeeded" && job.stage}</span>
        </div>
      </td>
      <td>{formatDate(job.createdAt)}</td>
      <td>{formatDuration(msBetween(job.createdAt, job.endedAt))}</td>
    </tr>
  );
}
