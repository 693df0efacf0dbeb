import type { ComponentChildren, VNode } from "preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import type { JobOutline, JobStatus } from "../../service/job-service.js";
import { api, CallError } from "../common/api.js";
import { formatDate } from "../common/format.js";
import { useAction, usePolling, useTitle } from "../common/hooks.js";
import { Alert, jobLink } from "../common/parts.js";
import { FormContext } from "./controls.js";
import { type ChangeDraft, type Draft, emptyDraft, useDraft } from "./draft.js";
import { JobChoice } from "./job-choice.js";
import { JobFields } from "./job-fields.js";
import { focusMistake, placeMistakes } from "./mistakes.js";
import { draftOf, isShown, requestOf, usualOutline } from "./request.js";

/** `from` is the id of a job to run again. */
export function StartPage({ from }: { from: string | undefined }): VNode {
  const [draft, change] = useDraft(from);
  const title = from === undefined ? "Start a job" : "Run again";
  useTitle(title);
  const error = usePolling(async () => {
    if (draft || from === undefined) return undefined;
    const job = await api.status(from);
    const outline = await api.outline(job.request.job).catch(() => usualOutline);
    change(() => draftOf(job, outline));
    return undefined;
  }, []);
  return (
    <div class="narrow">
      <div class="heading">
        <h1>{title}</h1>
        {from !== undefined && (
          <p class="muted">
            A new job, from the request of <JobLink id={from} />
          </p>
        )}
      </div>
      <Alert error={error} />
      {(draft || from === undefined) && <StartForm draft={draft ?? emptyDraft} change={change} />}
    </div>
  );
}

type Mistakes = ReadonlyMap<string, ComponentChildren>;

const NO_ANSWER =
  "The job may or may not have started. Press Start again to find out: that won't run it twice.";

function StartForm({ draft, change }: { draft: Draft; change: ChangeDraft }): VNode {
  const form = useRef<HTMLFormElement>(null);
  const { busy, run } = useAction();
  const [mistakes, setMistakes] = useState<Mistakes>(new Map());
  const [refusals, setRefusals] = useState(0);
  const [cleared, setCleared] = useState<Draft>();
  const wanted = useRef("");
  useLayoutEffect(() => focusMistake(form.current!), [refusals]);

  const placed = (error: CallError): Mistakes => placeMistakes(error.mistakes, form.current!);
  const refuse = (found: Mistakes): void => {
    setMistakes(found);
    setRefusals((count) => count + 1);
  };
  const readOutline = async (job: string): Promise<JobOutline> => {
    wanted.current = job;
    const outline = await api.outline(job);
    if (wanted.current === job) change((old) => ({ ...old, outline }));
    return outline;
  };
  const choose = (text: string): void => {
    const job = text.trim();
    setCleared(undefined);
    setMistakes(new Map());
    if (job)
      readOutline(job).catch((error) => wanted.current === job && form.current && setMistakes(placed(error)));
  };
  useEffect(() => choose(draft.values.job ?? ""), []);

  const start = async (): Promise<Mistakes | undefined> => {
    const job = draft.values.job?.trim();
    if (!job) return new Map([["job", "Choose a job."]]);
    // Read again, since its file may have been mended since the last try.
    const outline = await readOutline(job);
    if (!isShown(draft, outline))
      return new Map([
        ["job", "This job has other fields than those that were shown. Check them, then start it."],
      ]);

    const startKey = draft.startKey ?? crypto.randomUUID();
    // An empty row isn't sent, and would put a mistake's row number out.
    const filled = ({ rows }: Draft): Draft["rows"] =>
      Object.fromEntries(
        Object.entries(rows).map(([field, all]) => [field, all.filter((row) => row.trim())]),
      );
    change((old) => ({ ...old, rows: filled(old), startKey }));
    const request = requestOf(draft, outline);
    const id = request.id ?? `${outline.name.slice(0, 80)}-${startKey.slice(-10)}`;
    const reply = await api.start({ ...request, id }, startKey).catch((error: CallError) => error);
    if (reply instanceof CallError && !reply.isRefusal)
      return new Map([["", `${reply.message}\n${NO_ANSWER}`]]);
    if (reply instanceof CallError && reply.kind !== "conflict") return placed(reply);

    change((old) => ({ ...old, startKey: undefined }));
    if (reply instanceof CallError || reply.repeated)
      return usedId(await api.status(id), request.id !== undefined);
    // The user may have gone to another page meanwhile.
    if (form.current) location.hash = jobLink(id);
    return undefined;
  };
  const submit = (event: SubmitEvent): void => {
    event.preventDefault();
    void run(async () => {
      const found = await start().catch(placed);
      if (found) refuse(found);
    });
  };
  const forget = (isStale: (name: string) => boolean): void =>
    setMistakes((old) => new Map([...old].filter(([name]) => !name || !isStale(name))));
  const edited = ({ target }: Event): void => {
    forget((name) => name === (target as HTMLInputElement).name);
    setCleared(undefined);
  };
  const clearOrUndo = (): void => {
    change(({ startKey }) => ({ ...(cleared ?? emptyDraft), startKey }));
    setCleared(cleared ? undefined : draft);
    setMistakes(new Map());
    wanted.current = "";
  };

  return (
    <form class="card" ref={form} onSubmit={submit} onInput={edited} autocomplete="off">
      <FormContext.Provider value={{ draft, change, mistakes, forget }}>
        <JobChoice onChosen={choose} />
        <JobFields outline={draft.outline ?? usualOutline} />
      </FormContext.Provider>
      {mistakes.has("") && (
        <p class="callout failed" role="alert" tabIndex={-1}>
          {mistakes.get("")}
        </p>
      )}
      <div class="buttons">
        <button type="button" class="apart" onClick={clearOrUndo}>
          {cleared ? "Undo the clearing" : "Clear the form"}
        </button>
        <button type="submit" class="primary" aria-disabled={busy}>
          Start
        </button>
      </div>
    </form>
  );
}

/** An id that wasn't typed can have been taken only by this form's own last Start, whose reply was lost. */
function usedId({ id, status, createdAt }: JobStatus, wasTyped: boolean): Mistakes {
  const link = <JobLink id={id} />;
  const ofTyped = (
    <>
      This id is taken by {link}, from {formatDate(createdAt)} ({status}). Nothing was started. Choose another
      id, or leave it empty.
    </>
  );
  const ofLost = (
    <>
      Your last Start did make a job, {link}, without the changes that you have made since. Press Start again
      only if you want a second one.
    </>
  );
  return new Map([wasTyped ? ["id", ofTyped] : ["", ofLost]]);
}

function JobLink({ id }: { id: string }): VNode {
  return (
    <a class="link" href={jobLink(id)}>
      {id}
    </a>
  );
}
