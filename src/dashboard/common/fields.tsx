import type { VNode } from "preact";
import { useEffect, useId, useRef } from "preact/hooks";
import type { Settings } from "../../job/settings.js";
import type { CallError } from "./api.js";

interface FieldProps {
  /** The field's path, as a refusal names it. */
  readonly name: string;
  readonly label: string;
  readonly hint?: string;
  readonly type?: "number";
  readonly initial?: string | number;
  readonly error: CallError | undefined;
}

export function Field({ name, label, hint, type, initial, error }: FieldProps): VNode {
  const id = useId();
  const input = useRef<HTMLInputElement>(null);
  const refused = error?.field === name;
  useEffect(() => {
    if (!refused) return;
    input.current!.closest("details")?.setAttribute("open", "");
    input.current!.focus();
  }, [refused]);
  return (
    <div class="field">
      <label for={id}>{label}</label>
      <input
        {...(type === "number" ? { type, step: "any", min: 0 } : { type: "text" })}
        ref={input}
        id={id}
        name={name}
        defaultValue={String(initial ?? "")}
        spellcheck={false}
        aria-invalid={refused}
        aria-describedby={`${id}-hint`}
      />
      <small id={`${id}-hint`}>{hint}</small>
    </div>
  );
}

/** The settings that are worth changing while a job runs. */
export const limitFields = [
  {
    name: "recordsPerSecond",
    label: "Records a second",
    hint: "For the whole job, however many shards it has.",
  },
  {
    name: "recordsInFlight",
    label: "Calls in flight",
    hint: "The most calls of map under way in the whole job.",
  },
  { name: "maxConcurrency", label: "Shards at once", hint: "The most that run at the same time." },
  { name: "maxBadRecords", label: "Bad records allowed", hint: "Past this many, the job fails." },
] as const satisfies { name: keyof Settings; label: string; hint: string }[];

/** Undefined for a field left empty. */
export function textOf(form: FormData, name: string): string | undefined {
  return String(form.get(name) ?? "").trim() || undefined;
}

export function numberOf(form: FormData, name: string): number | undefined {
  const text = textOf(form, name);
  return text === undefined ? undefined : Number(text);
}
