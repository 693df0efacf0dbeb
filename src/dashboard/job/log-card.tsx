import type { VNode } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { JobStatus, LogEntry } from "../../service/job-service.js";
import { api } from "../common/api.js";
import { formatBytes, formatClock, formatNumber, plural } from "../common/format.js";
import { useAction } from "../common/hooks.js";
import { Alert, Card } from "../common/parts.js";
import { useLog } from "./use-log.js";

/** Each search reads the whole log, so it waits for a pause in the typing. */
const typingMs = 250;

export function LogCard({ job }: { job: JobStatus }): VNode {
  const [filter, setFilter] = useState("");
  const typing = useRef<number>(undefined);
  const filterBox = (
    <input
      type="search"
      placeholder="Filter"
      aria-label="Filter the log"
      maxLength={200}
      onInput={({ currentTarget: { value } }) => {
        clearTimeout(typing.current);
        typing.current = window.setTimeout(() => setFilter(value.trim()), typingMs);
      }}
    />
  );
  return (
    <Card title="Log" aside={filterBox}>
      <Matches key={filter} job={job} filter={filter} />
    </Card>
  );
}

function Matches({ job, filter }: { job: JobStatus; filter: string }): VNode {
  const { entries, atEnd, error, readOn } = useLog(job, filter);
  return (
    <>
      <Alert error={error} />
      {atEnd && entries.length === 0 && (
        <p class="muted">{filter ? "No entry matches." : "Nothing has been logged."}</p>
      )}
      <Entries jobId={job.id} entries={entries} />
      {!atEnd && !readOn && !error && <p class="note">Reading the log…</p>}
      {readOn && (
        <p class="note">
          The first {plural(entries.length, "entry", "entries")} {filter && "that match "}have been read.{" "}
          <button type="button" class="link" onClick={readOn}>
            Read on
          </button>
        </p>
      )}
    </>
  );
}

const rowsAtOnce = 200;

function Entries({ jobId, entries }: { jobId: string; entries: readonly LogEntry[] }): VNode {
  const box = useRef<HTMLElement>(null);
  // While the user reads further up, the first row stays put, or the text would move under their eyes.
  const [heldFrom, setHeldFrom] = useState<number>();
  const newest = Math.max(entries.length - rowsAtOnce, 0);
  const from = Math.min(heldFrom ?? newest, newest);
  useLayoutEffect(() => {
    if (heldFrom === undefined) box.current!.scrollTop = box.current!.scrollHeight;
  }, [entries, heldFrom]);
  const onScroll = (): void => {
    const { scrollTop, scrollHeight, clientHeight } = box.current!;
    setHeldFrom(scrollHeight - scrollTop - clientHeight < 8 ? undefined : from);
  };
  return (
    <section
      class="log"
      ref={box}
      // biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll it
      tabIndex={0}
      aria-label="Log entries, oldest first"
      hidden={entries.length === 0}
      onScroll={onScroll}
    >
      {from > 0 && (
        <button type="button" class="link" onClick={() => setHeldFrom(Math.max(from - rowsAtOnce, 0))}>
          Show earlier entries ({formatNumber(from)} more)
        </button>
      )}
      <ol>
        {entries.slice(from).map(({ at, stage, shard, event, message, file }, row) => (
          <li key={from + row}>
            <time dateTime={at}>{formatClock(at)}</time>
            <span class="muted">
              {stage}/{shard}
            </span>
            <span class={event === "retry" || event === "rejected" ? "event retrying" : "event"}>
              {event}
            </span>
            <span>{file ? <FileLink jobId={jobId} file={file} /> : message}</span>
          </li>
        ))}
      </ol>
    </section>
  );
}

function FileLink({ jobId, file }: { jobId: string; file: NonNullable<LogEntry["file"]> }): VNode {
  const { busy, error, run } = useAction();
  const download = async (): Promise<void> => {
    const parts: ArrayBuffer[] = [];
    for (let start = 0; start < file.size; ) {
      const part = await api.logFile(jobId, file.path, start);
      if (part.byteLength === 0)
        throw new Error(`${file.path} ends after ${start} of its ${file.size} bytes.`);
      parts.push(part);
      start += part.byteLength;
    }
    const href = URL.createObjectURL(new Blob(parts, { type: "application/octet-stream" }));
    Object.assign(document.createElement("a"), { href, download: file.path.split("/").at(-1) }).click();
    URL.revokeObjectURL(href);
  };
  return (
    <>
      <button type="button" class="link" aria-disabled={busy} onClick={() => run(download)}>
        {file.path}
      </button>{" "}
      {formatBytes(file.size)}
      <Alert error={error} />
    </>
  );
}
