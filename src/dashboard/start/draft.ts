import { useState } from "preact/hooks";
import type { JsonObject } from "../../core/json.js";
import type { JobOutline } from "../../service/job-service.js";

/** All that has been typed into the form. Fields go by their paths in a request, such as "params.top". */
export interface Draft {
  readonly values: Readonly<Record<string, string>>;
  /** The rows of each input's locations. */
  readonly rows: Readonly<Record<string, readonly string[]>>;
  /** The job whose fields are shown. */
  readonly outline?: JobOutline;
  /** The parameters of the job that is run again. Their text alone doesn't tell 5 from "5". */
  readonly copied?: JsonObject;
  /** The key of a start that may have made a job. Until that is known, each Start sends it again. */
  readonly startKey?: string;
}

export const emptyDraft: Draft = { values: {}, rows: {} };

export type ChangeDraft = (change: (draft: Draft) => Draft) => void;

/** The job that a draft is copied from, or nothing for a new job's. */
const storedAs = (from: string | undefined): string => `shardline-draft:${from ?? ""}`;

/** A draft outlives Back and a reload, but not its tab, since parameters may be secret. */
export function useDraft(from: string | undefined): [Draft | undefined, ChangeDraft] {
  const stored = (): Draft | undefined =>
    JSON.parse(sessionStorage.getItem(storedAs(from)) ?? "null") ?? undefined;
  const [draft, setDraft] = useState(stored);
  const change: ChangeDraft = (change) => {
    const changed = change(stored() ?? emptyDraft);
    sessionStorage.setItem(storedAs(from), JSON.stringify(changed));
    setDraft(changed);
  };
  return [draft, change];
}

export function forgetDraft(from: string): void {
  sessionStorage.removeItem(storedAs(from));
}

export function withValue(draft: Draft, field: string, text: string): Draft {
  return { ...draft, values: { ...draft.values, [field]: text } };
}
