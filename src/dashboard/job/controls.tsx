import type { ComponentChildren, VNode } from "preact";
import { useEffect, useId, useLayoutEffect, useRef, useState } from "preact/hooks";
import type { JobStatus } from "../../service/job-service.js";
import { stateOf } from "../../service/status/labels.js";
import { api, type CallError } from "../common/api.js";
import { Field, limitFields, numberOf, textOf } from "../common/fields.js";
import { useAction } from "../common/hooks.js";
import { Alert } from "../common/parts.js";
import { inFormWords } from "../start/words.js";

interface ControlsProps {
  readonly job: JobStatus;
  onChange(job: JobStatus): void;
}

/** Longer than two presses of a key that were meant as one, and than it takes to see that a button has changed. */
const settleMs = 600;

/** Whether `state` changed a moment ago, so that a press may have been meant for the buttons as they were. */
function useJustChanged(state: string): boolean {
  const [settled, setSettled] = useState(state);
  useEffect(() => {
    const timer = setTimeout(() => setSettled(state), settleMs);
    return (): void => clearTimeout(timer);
  }, [state]);
  return settled !== state;
}

/** A double click's second half, or a held key's repeat, would land on whatever the first press put there. */
function dropRepeat(event: MouseEvent | KeyboardEvent): void {
  const isRepeat = "repeat" in event ? event.repeat && event.key === "Enter" : event.detail > 1;
  if (!isRepeat) return;
  event.preventDefault();
  event.stopPropagation();
}

export function Controls({ job, onChange }: ControlsProps): VNode {
  const [dialog, setDialog] = useState<"limits" | "cancel" | "clean">();
  const { busy, error, run } = useAction();
  const state = stateOf(job);
  const isHeld = useJustChanged(state) || busy;
  const act = (action: "pause" | "resume" | "clean", body?: object): void => {
    if (!isHeld) void run(async () => onChange(await api.act(job.id, action, body)));
  };

  const running = state === "running";
  const live = job.status === "running" || job.status === "paused";
  const codeChanged = !running && job.notice?.includes("--accept-changed-code");
  const shared = { onChange, onClose: (): void => setDialog(undefined) };
  return (
    <div class="contents" onClickCapture={dropRepeat} onKeyDownCapture={dropRepeat}>
      <div class="buttons">
        {!job.cleaned && (
          <>
            {/* One button for both, so that it keeps the focus. */}
            <button
              type="button"
              class={running ? undefined : "primary"}
              aria-disabled={isHeld}
              onClick={() => act(running ? "pause" : "resume")}
            >
              {running ? "Pause" : "Resume"}
            </button>
            {codeChanged && (
              <button
                type="button"
                aria-disabled={isHeld}
                onClick={() => act("resume", { acceptChangedCode: true })}
              >
                Resume with the changed code
              </button>
            )}
            <button type="button" onClick={() => setDialog("limits")}>
              Rate and limits
            </button>
            <button type="button" class="danger" onClick={() => setDialog(live ? "cancel" : "clean")}>
              {live ? "Cancel job" : "Clean up"}
            </button>
          </>
        )}
        {job.cleaned && job.stalled && (
          <button type="button" aria-disabled={isHeld} onClick={() => act("clean")}>
            Finish cleaning up
          </button>
        )}
      </div>
      <Alert error={error} />
      {dialog === "limits" && <LimitsDialog {...shared} job={job} />}
      {dialog === "cancel" && (
        <Dialog
          {...shared}
          title="Cancel this job?"
          verb="Cancel job"
          danger
          submit={() => api.act(job.id, "cancel")}
        >
          {() => (
            <p>Its work so far is deleted, and it can't be resumed. To stop it for a while, pause it.</p>
          )}
        </Dialog>
      )}
      {dialog === "clean" && (
        <Dialog
          {...shared}
          title="Clean up this job?"
          verb="Clean up"
          danger
          submit={() => api.act(job.id, "clean")}
        >
          {() => <p>Its work so far is deleted, and it can't be resumed. Its status and log stay.</p>}
        </Dialog>
      )}
    </div>
  );
}

function LimitsDialog({ job, ...shared }: ControlsProps & { onClose(): void }): VNode {
  const [settings = {}] = useState(job.request.settings);
  const submit = (form: FormData): Promise<JobStatus> => {
    const edited = limitFields.filter(({ name }) => numberOf(form, `settings.${name}`) !== settings[name]);
    const change = edited.map(({ name }) => [name, numberOf(form, `settings.${name}`) ?? null]);
    return api.changeSettings(job.id, { ...Object.fromEntries(change), rejected: textOf(form, "rejected") });
  };
  return (
    <Dialog {...shared} title="Rate and limits" verb="Apply" submit={submit}>
      {(error) => (
        <>
          <p class="muted">An empty field goes back to the job's default.</p>
          {limitFields.map((field) => (
            <Field
              {...field}
              key={field.name}
              name={`settings.${field.name}`}
              type="number"
              initial={settings[field.name]}
              error={error}
            />
          ))}
          {!job.dryRun &&
            (!job.rejectedFolder || job.rejectedFolder === job.request.rejected) &&
            !job.request.output?.endsWith("/") && (
              <Field
                name="rejected"
                label="Folder for bad records"
                hint="Needed to allow any, as the job has no output folder."
                initial={job.rejectedFolder}
                error={error}
              />
            )}
        </>
      )}
    </Dialog>
  );
}

interface DialogProps {
  readonly title: string;
  readonly verb: string;
  readonly danger?: boolean;
  children(error: CallError | undefined): ComponentChildren;
  submit(form: FormData): Promise<JobStatus>;
  onChange(job: JobStatus): void;
  onClose(): void;
}

function Dialog({ title, verb, danger, children, submit, onChange, onClose }: DialogProps): VNode {
  const id = useId();
  const dialog = useRef<HTMLDialogElement>(null);
  const { busy, error, run } = useAction();
  useLayoutEffect(() => dialog.current!.showModal(), []);
  const onSubmit = (event: SubmitEvent): void => {
    event.preventDefault();
    const form = new FormData(event.target as HTMLFormElement);
    void run(async () => {
      onChange(await submit(form));
      dialog.current?.close();
    });
  };
  return (
    <dialog ref={dialog} aria-labelledby={id} onClose={onClose}>
      <form onSubmit={onSubmit}>
        <h2 id={id}>{title}</h2>
        {children(error)}
        <Alert error={error?.field ? new Error(inFormWords(error.message, error.field)) : error} />
        <div class="buttons">
          <button type="button" onClick={() => dialog.current!.close()}>
            Back
          </button>
          <button type="submit" class={danger ? "danger" : "primary"} aria-disabled={busy}>
            {verb}
          </button>
        </div>
      </form>
    </dialog>
  );
}
