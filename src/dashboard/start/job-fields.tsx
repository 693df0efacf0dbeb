import type { ComponentChildren, VNode } from "preact";
import { useId, useState } from "preact/hooks";
import type { Settings } from "../../job/settings.js";
import type { JobOutline, ParamOutline } from "../../service/job-service.js";
import { type WriteMode, writeModes } from "../../service/write-modes.js";
import { Locations, Switch, TextField, useControl, useForm } from "./controls.js";
import { withValue } from "./draft.js";
import { asText, chosenMode, inputField, paramNames, takesOutput, unusedFields } from "./request.js";
import { modeWords, REJECTED_LABEL, settingWords } from "./words.js";

type Props = { readonly outline: JobOutline };
type SettingName = keyof typeof settingWords;

const NOT_FILES = "What the job's code expects, such as dynamodb://table. Some need none.";

/** The fields that follow from a job's definition. */
export function JobFields({ outline }: Props): VNode {
  const unused = unusedFields(useForm().draft, outline);
  const rest = (Object.keys(settingWords) as SettingName[]).filter(
    (name) => name !== "takeOver" && name !== "dryRun",
  );
  const settings = (names: readonly SettingName[]): VNode[] =>
    names.map((name) => <Setting key={name} name={name} outline={outline} />);
  const tuning = rest.splice(rest.indexOf("splitBytes"));
  return (
    <>
      {outline.name && unused.length > 0 && (
        <p class="callout paused">
          <bdi>{outline.name}</bdi> doesn't take what you gave for {unused.map(labelOf).join(", ")}, so that
          won't be sent.
        </p>
      )}
      {outline.inputs.map((input) => (
        <Locations
          key={inputField(input)}
          name={inputField(input)}
          label={labelOf(inputField(input))}
          hint={input.isFiles ? "A file, folder, glob, @list or s3:// location." : NOT_FILES}
          isFiles={input.isFiles}
        />
      ))}
      <OutputFields outline={outline} />
      {outline.modes.length > 0 && <Modes outline={outline} />}
      <Params outline={outline} />
      {settings(["dryRun"])}
      <Folded title="More options" fields={["id", "rejected", ...rest]}>
        <TextField name="id" label="Id" hint="One that no job has. By default, a new one." />
        <TextField
          name="rejected"
          label={REJECTED_LABEL}
          hint="A folder. By default, _rejected/ in the output."
        />
        {settings(rest)}
      </Folded>
      <Folded title="Tuning" fields={tuning}>
        {settings(tuning)}
      </Folded>
    </>
  );
}

/** It starts open if it holds something, so that a `limit` from an earlier run isn't sent unseen. */
function Folded(props: { title: string; fields: readonly string[]; children: ComponentChildren }): VNode {
  const { values } = useForm().draft;
  const [isOpen] = useState(props.fields.some((name) => values[name] || values[`settings.${name}`]));
  return (
    <details open={isOpen}>
      <summary>{props.title}</summary>
      <div class="columns">{props.children}</div>
    </details>
  );
}

function labelOf(field: string): string {
  return field
    .replace(/^input\.?/, "Input ")
    .replace(/^outputs?\.?/, "Output ")
    .replace(/^params\./, "")
    .trim();
}

function OutputFields({ outline }: Props): VNode {
  const named = outline.outputs.filter(({ name }) => name !== undefined);
  const folder = useForm().draft.values.output?.trim().replace(/\/?$/, "/");
  const ofOne = outline.outputs[0]?.isFiles ? "A folder or s3:// prefix." : NOT_FILES;
  const hint = named.length > 0 ? "A folder in which each output of files gets a subfolder." : ofOne;
  return (
    <>
      {takesOutput(outline) && <TextField name="output" label="Output" hint={hint} />}
      {named.map(({ name, isFiles }) => (
        <TextField
          key={name}
          name={`outputs.${name}`}
          label={`Output ${name}`}
          hint={isFiles ? "Only if it is to have a folder of its own." : NOT_FILES}
          fallback={isFiles && folder && folder !== "/" ? `${folder}${name}/` : undefined}
        />
      ))}
    </>
  );
}

function Modes({ outline }: Props): VNode {
  const { draft, change } = useForm();
  const { attributes, notes } = useControl("mode");
  const chosen = chosenMode(draft, outline);
  const option = (mode: WriteMode): VNode => {
    const id = `${attributes.id}-${mode}`;
    return (
      <div class="choice" key={mode}>
        <input
          {...attributes}
          id={id}
          type="radio"
          aria-invalid={attributes["aria-invalid"] && mode === chosen}
          aria-describedby={`${attributes["aria-describedby"]} ${id}-hint`}
          checked={mode === chosen}
          onChange={() => change((old) => withValue(old, "mode", mode))}
        />
        <label for={id}>{modeWords[mode].label}</label>
        <small id={`${id}-hint`}>{modeWords[mode].hint}</small>
      </div>
    );
  };
  return (
    <fieldset class="field">
      <legend>How to write</legend>
      {[...new Set([...outline.modes, chosen])].map(option)}
      {notes}
      {"overwrite" in writeModes[chosen] && <Setting name="takeOver" outline={outline} />}
    </fieldset>
  );
}

function Params({ outline }: Props): VNode | null {
  const names = paramNames(useForm().draft, outline);
  if (names.length === 0 && !outline.takesOtherParams) return null;
  return (
    <fieldset class="field">
      <legend>Parameters</legend>
      <div class="columns">
        {names.map((name) => (
          <Param
            key={name}
            {...(outline.params.find((param) => param.name === name) ?? { name, required: false })}
          />
        ))}
      </div>
      {outline.takesOtherParams && <NewParam />}
    </fieldset>
  );
}

const TYPE_WORDS = new Map([
  ["number", "A number."],
  ["integer", "A whole number."],
  ["array", "A list, in JSON."],
  ["object", "An object, in JSON."],
]);

function Param({ name, type = "", required, description, choices, default: fallback }: ParamOutline): VNode {
  const listed = choices ?? (type === "boolean" ? [true, false] : undefined);
  const hint = [required && "Required.", !listed && TYPE_WORDS.get(type), description]
    .filter(Boolean)
    .join(" ");
  return (
    <TextField
      name={`params.${name}`}
      label={name}
      hint={hint}
      required={required}
      choices={listed?.map(asText)}
      fallback={fallback === undefined ? undefined : asText(fallback)}
    />
  );
}

/** For a schema that can't list its parameters, or takes any. */
function NewParam(): VNode {
  const { change } = useForm();
  const [name, setName] = useState("");
  const id = useId();
  const add = (event: Event): void => {
    event.preventDefault();
    const field = `params.${name.trim()}`;
    if (field === "params.") return;
    const { form } = event.currentTarget as HTMLButtonElement;
    change((old) => withValue(old, field, old.values[field] ?? ""));
    setName("");
    requestAnimationFrame(() => (form!.elements.namedItem(field) as HTMLElement).focus());
  };
  return (
    <div class="field">
      <label for={id}>Another parameter's name</label>
      <div class="row">
        <input
          id={id}
          type="text"
          value={name}
          onInput={({ currentTarget }) => setName(currentTarget.value)}
          onKeyDown={(event) => event.key === "Enter" && add(event)}
          spellcheck={false}
        />
        <button type="button" class="link" onClick={add}>
          Add parameter
        </button>
      </div>
    </div>
  );
}

function Setting({ name, outline }: Props & { name: SettingName }): VNode {
  const { kind, ...words } = settingWords[name];
  const own: Settings[SettingName] = outline.settings[name];
  const field = { ...words, name: `settings.${name}` };
  if (typeof kind === "boolean") return <Switch {...field} fallback={Boolean(own ?? kind)} />;
  return <TextField {...field} choices={kind} isNumber fallback={own?.toString()} />;
}
