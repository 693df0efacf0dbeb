import { type ComponentChildren, createContext, type VNode } from "preact";
import { useContext, useId, useLayoutEffect, useRef } from "preact/hooks";
import { type ChangeDraft, type Draft, withValue } from "./draft.js";
import type { Words } from "./words.js";

export interface FormState {
  readonly draft: Draft;
  readonly change: ChangeDraft;
  /** What to say beside each control that has a mistake, by the control's name. */
  readonly mistakes: ReadonlyMap<string, ComponentChildren>;
  /** Drops the mistakes of these controls. */
  forget(isStale: (name: string) => boolean): void;
}

export const FormContext = createContext<FormState | undefined>(undefined);
export const useForm = (): FormState => useContext(FormContext)!;

interface ControlProps extends Words {
  readonly name: string;
}

interface Control {
  readonly attributes: { id: string; name: string; "aria-invalid": boolean; "aria-describedby": string };
  /** The mistake and the hint, to go below the control. */
  readonly notes: VNode;
}

export function useControl(name: string, hint?: string): Control {
  const id = useId();
  const mistake = useForm().mistakes.get(name);
  return {
    attributes: { id, name, "aria-invalid": mistake !== undefined, "aria-describedby": `${id}-notes` },
    notes: (
      <div id={`${id}-notes`} class="notes">
        {mistake && <p class="mistake">{mistake}</p>}
        {hint && <small>{hint}</small>}
      </div>
    ),
  };
}

interface TextProps extends ControlProps {
  /** What holds if the field is left empty. */
  readonly fallback?: string;
  /** Makes it a list to choose from. */
  readonly choices?: readonly string[];
  /** A number is typed into a text field too: a field for numbers would drop what it can't read. */
  readonly isNumber?: boolean;
  readonly required?: boolean;
}

export function TextField({ name, label, hint, fallback, choices, isNumber, required }: TextProps): VNode {
  const { draft, change } = useForm();
  const { attributes, notes } = useControl(name, hint);
  const value = draft.values[name] ?? "";
  const onInput = ({ target }: Event): void =>
    change((old) => withValue(old, name, (target as HTMLInputElement).value));
  const shared = { ...attributes, value, onInput, "aria-required": required };
  return (
    <div class="field">
      <label for={attributes.id}>{label}</label>
      {choices ? (
        <select {...shared}>
          <option value="">{fallback ? `Default: ${fallback}` : required ? "Choose…" : "Not set"}</option>
          {[...new Set([...choices, value])].filter(Boolean).map((choice) => (
            <option key={choice} value={choice}>
              {choice}
            </option>
          ))}
        </select>
      ) : (
        <input
          {...shared}
          type="text"
          inputMode={isNumber ? "decimal" : undefined}
          placeholder={fallback}
          spellcheck={false}
        />
      )}
      {notes}
    </div>
  );
}

export function Switch({ name, label, hint, fallback }: ControlProps & { fallback: boolean }): VNode {
  const { draft, change } = useForm();
  const { attributes, notes } = useControl(name, hint);
  const isOn = draft.values[name] ? draft.values[name] === "true" : fallback;
  const toggle = (): void => change((old) => withValue(old, name, isOn === fallback ? String(!isOn) : ""));
  return (
    <div class="choice">
      <input {...attributes} type="checkbox" checked={isOn} onChange={toggle} />
      <label for={attributes.id}>{label}</label>
      {notes}
    </div>
  );
}

/** The locations of one input of files, a row for each. */
export function Locations({ name, label, hint, isFiles }: ControlProps & { isFiles: boolean }): VNode {
  const { draft, change, forget } = useForm();
  const rows = draft.rows[name]?.length ? draft.rows[name] : [""];
  const fieldset = useRef<HTMLFieldSetElement>(null);
  const toFocus = useRef<number | undefined>(undefined);
  useLayoutEffect(() => {
    if (toFocus.current !== undefined) fieldset.current!.querySelectorAll("input")[toFocus.current]?.focus();
    toFocus.current = undefined;
  });
  const set = (changed: readonly string[], focused?: number): void => {
    toFocus.current = focused;
    change((old) => ({ ...old, rows: { ...old.rows, [name]: changed } }));
  };
  const remove = (row: number): void => {
    // The rows below move up, away from their mistakes.
    forget((control) => rows.some((_, other) => other >= row && control === `${name}[${other}]`));
    set(rows.toSpliced(row, 1), Math.max(row - 1, 0));
  };
  return (
    <fieldset class="field" ref={fieldset}>
      <legend>{label}</legend>
      {rows.map((location, row) => (
        <LocationRow
          key={row}
          name={`${name}[${row}]`}
          label={rows.length > 1 ? `${label}, location ${row + 1}` : label}
          value={location}
          onInput={(text) => set(rows.with(row, text))}
          onRemove={rows.length > 1 ? () => remove(row) : undefined}
        />
      ))}
      <small>
        {hint}{" "}
        {isFiles && (
          <button type="button" class="link" onClick={() => set([...rows, ""], rows.length)}>
            Add a location<span class="unseen"> to {label}</span>
          </button>
        )}
      </small>
    </fieldset>
  );
}

interface RowProps extends ControlProps {
  readonly value: string;
  onInput(text: string): void;
  readonly onRemove: (() => void) | undefined;
}

function LocationRow({ name, label, value, onInput, onRemove }: RowProps): VNode {
  const { attributes, notes } = useControl(name);
  return (
    <>
      <div class="row">
        <input
          {...attributes}
          type="text"
          aria-label={label}
          value={value}
          onInput={({ currentTarget }) => onInput(currentTarget.value)}
          spellcheck={false}
        />
        {onRemove && (
          <button type="button" class="link" aria-label={`Remove ${label}`} onClick={onRemove}>
            Remove
          </button>
        )}
      </div>
      {notes}
    </>
  );
}
