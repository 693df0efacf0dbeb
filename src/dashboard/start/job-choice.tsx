import type { VNode } from "preact";
import { useEffect, useState } from "preact/hooks";
import { api } from "../common/api.js";
import { useControl, useForm } from "./controls.js";
import { withValue } from "./draft.js";

const MOST_BUTTONS = 12;

/** `onChosen` waits until the name is whole, since reading a job's fields runs its file's top-level code. */
export function JobChoice({ onChosen }: { onChosen(job: string): void }): VNode {
  const { draft, change } = useForm();
  const { attributes, notes } = useControl("job", "The path of a job file, or the name of a deployed job.");
  const [known, setKnown] = useState<readonly string[]>([]);
  // Without the list a job can still be typed, and whatever is wrong with the server is said then.
  useEffect(
    () =>
      void api.catalog().then(
        ({ items }) => setKnown(items),
        () => {},
      ),
    [],
  );
  const job = draft.values.job ?? "";
  const type = (text: string): void => change((old) => withValue(old, "job", text));
  const pick = (text: string): void => {
    type(text);
    onChosen(text);
  };
  return (
    <div class="field">
      <label for={attributes.id}>Job</label>
      <input
        {...attributes}
        type="text"
        list={`${attributes.id}-known`}
        aria-required
        value={job}
        onInput={({ currentTarget }) => type(currentTarget.value)}
        onChange={({ currentTarget }) => onChosen(currentTarget.value)}
        spellcheck={false}
      />
      <datalist id={`${attributes.id}-known`}>
        {known.map((name) => (
          <option key={name} value={name} />
        ))}
      </datalist>
      {notes}
      {known.length > 0 && (
        <ul class="chips" aria-label="Known jobs">
          {known.slice(0, MOST_BUTTONS).map((name) => (
            <li key={name}>
              <button type="button" aria-pressed={name === job.trim()} onClick={() => pick(name)}>
                {name}
              </button>
            </li>
          ))}
        </ul>
      )}
    </div>
  );
}
