import type { ComponentChildren, VNode } from "preact";
import { useId } from "preact/hooks";
import type { Tally } from "../../core/tally.js";
import type { Failure, JobSummary, StageStatus } from "../../service/job-service.js";
import { type JobState, labelsOf } from "../../service/status/labels.js";
import { formatCounter } from "./format.js";

export const jobLink = (id: string): string => `#/jobs/${encodeURIComponent(id)}`;

type State = JobState | StageStatus["status"];

const check = "m3.5 8.5 3 3 6-7";
const icons: Record<State, string> = {
  pending: "M8 4.5a3.5 3.5 0 1 0 0 7 3.5 3.5 0 0 0 0-7",
  running: "M5 3.5v9L12.5 8z",
  paused: "M5.5 4v8m5-8v8",
  stalled: "M8 3.5v5.5m0 3.2v.1",
  stopped: "M4.5 4.5h7v7h-7z",
  done: check,
  succeeded: check,
  failed: "m4.5 4.5 7 7m0-7-7 7",
  cancelled: "M8 3a5 5 0 1 0 0 10A5 5 0 0 0 8 3M4.5 11.5l7-7",
};

export function StateIcon({ state }: { state: State }): VNode {
  return (
    <svg class={`icon ${state}`} viewBox="0 0 16 16" aria-hidden="true">
      <path d={icons[state]} />
    </svg>
  );
}

export function Badge({ status }: { status: JobState }): VNode {
  return (
    <span class={`badge ${status}`}>
      <StateIcon state={status} />
      {status}
    </span>
  );
}

export function Labels({ job }: { job: JobSummary }): VNode {
  return (
    <>
      {labelsOf(job).map((label) => (
        <span key={label} class="label">
          {label}
        </span>
      ))}
    </>
  );
}

export function Bar({ value, state, label }: { value: number; state: State; label: string }): VNode {
  return <progress class={state} value={value} aria-label={label} />;
}

export function Card(props: {
  title: string;
  aside?: ComponentChildren;
  children: ComponentChildren;
}): VNode {
  const id = useId();
  return (
    <section class="card" aria-labelledby={id}>
      <header>
        <h2 id={id}>{props.title}</h2>
        {props.aside && <div class="aside">{props.aside}</div>}
      </header>
      {props.children}
    </section>
  );
}

export type Fact = readonly [name: string, value: string];

export function counterFacts(counters: Tally): Fact[] {
  return Object.entries(counters).map(([name, count]) => [name, formatCounter(count)]);
}

export function Facts({
  facts,
  look = "rows",
}: {
  facts: readonly Fact[];
  look?: "rows" | "code" | "inline";
}): VNode {
  return (
    <dl class={`facts ${look}`}>
      {facts.map(([name, value]) => (
        <div key={name}>
          <dt>{name}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  );
}

export function Alert({ error }: { error: Error | undefined }): VNode | null {
  if (!error) return null;
  return (
    <p class="callout failed" role="alert">
      {error.message}
    </p>
  );
}

export function FailureText({ failure }: { failure: Failure }): VNode {
  // A stack starts by repeating the name and the message.
  const frames = failure.stack?.replace(`${failure.name}: ${failure.message}\n`, "");
  return (
    <div class="failure">
      <p>
        <strong>{failure.name}:</strong> {failure.message}
      </p>
      {failure.record && (
        <p class="record">
          <span class="muted">Record</span> <code>{failure.record}</code>
        </p>
      )}
      {frames && (
        <pre>
          {frames.split("\n").map((frame, line) => (
            <div key={line} class={/node_modules|node:/.test(frame) ? "muted" : undefined}>
              {frame.trim()}
            </div>
          ))}
        </pre>
      )}
    </div>
  );
}
