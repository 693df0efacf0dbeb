import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { JobStatus, LogEntry } from "../../service/job-service.js";
import { api, type CallError } from "../common/api.js";
import { usePolling } from "../common/hooks.js";

/** A large job can log more than a page should hold, so the user asks for each further batch. */
const batchSize = 10_000;

export interface Log {
  readonly entries: readonly LogEntry[];
  /** Whether all that has been logged so far has been read. */
  readonly atEnd: boolean;
  readonly error: CallError | undefined;
  /** Present while entries are being left unread. */
  readOn?(): void;
}

/** The entries that match `filter`. For another filter, mount the component anew. */
export function useLog({ id, settled, endedAt }: JobStatus, filter: string): Log {
  const read = useRef<{ entries: LogEntry[]; tail?: string }>({ entries: [] });
  const [{ entries, atEnd }, setShown] = useState({ entries: read.current.entries, atEnd: false });
  const [wanted, setWanted] = useState(batchSize);
  // Shards store their entries side by side, so one can land behind the tail. A last reading finds it.
  useLayoutEffect(() => {
    if (settled) read.current = { entries: [] };
  }, [settled, endedAt]);
  const error = usePolling(
    async (stale) => {
      if (read.current.entries.length >= wanted) return undefined;
      const { items, next, tail } = await api.logs(id, read.current.tail, filter || undefined);
      if (stale.aborted) return undefined;
      read.current = { entries: [...read.current.entries, ...items], tail: next ?? tail };
      setShown({ entries: read.current.entries, atEnd: next === undefined });
      if (next !== undefined) return 0;
      return settled ? undefined : 2000;
    },
    [settled, endedAt, wanted],
  );
  const held = entries.length >= wanted && !(atEnd && settled);
  return {
    entries,
    atEnd,
    error,
    readOn: held ? (): void => setWanted(entries.length + batchSize) : undefined,
  };
}
