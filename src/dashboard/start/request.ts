import type { Json } from "../../core/json.js";
import type { Settings } from "../../job/settings.js";
import type { JobOutline, JobStatus, LocationOutline, StartRequest } from "../../service/job-service.js";
import { type WriteMode, writeModes } from "../../service/write-modes.js";
import type { Draft } from "./draft.js";
import { modeSettings, settingWords } from "./words.js";

// Between the form's fields and a start request, in both directions.

/** Stands in until a job is chosen. Most jobs have these fields, so what is typed into them stays where it is. */
export const usualOutline: JobOutline = {
  name: "",
  inputs: [{ isFiles: true }],
  outputs: [{ isFiles: true }],
  params: [],
  takesOtherParams: false,
  modes: ["create", "overwrite", "append", "incremental"],
  settings: {},
};

export const inputField = ({ name }: LocationOutline): string =>
  name === undefined ? "input" : `input.${name}`;

/** Whether the job takes `output`: its only location, or the folder that holds those of several. */
export function takesOutput({ outputs }: JobOutline): boolean {
  return outputs.some(({ name, isFiles }) => name === undefined || isFiles);
}

/** The job's own parameters and, if its schema doesn't list them all, those that were added. */
export function paramNames({ values }: Draft, { params, takesOtherParams }: JobOutline): string[] {
  const added = takesOtherParams ? Object.keys(values).filter((field) => field.startsWith("params.")) : [];
  return [
    ...new Set([...params.map(({ name }) => name), ...added.map((field) => field.slice("params.".length))]),
  ];
}

function modeOf(settings: Settings): WriteMode {
  if (settings.overwrite) return settings.incremental ? "rebuild" : "overwrite";
  return (
    (["overwritePartitions", "incremental", "append"] as const).find((mode) => settings[mode]) ?? "create"
  );
}

export function chosenMode({ values }: Draft, { modes, settings }: JobOutline): WriteMode {
  return modes.find((mode) => mode === values.mode) ?? modeOf(settings);
}

function fieldsOf(draft: Draft, outline: JobOutline): string[] {
  return [
    ...outline.inputs.map(inputField),
    ...(takesOutput(outline) ? ["output"] : []),
    ...outline.outputs.flatMap(({ name }) => (name === undefined ? [] : `outputs.${name}`)),
    ...paramNames(draft, outline).map((name) => `params.${name}`),
  ];
}

/** Whether the form, as it is shown, has this job's fields and says truly what it will do to the output. */
export function isShown(draft: Draft, outline: JobOutline): boolean {
  const look = (one: JobOutline): string =>
    JSON.stringify([
      fieldsOf(draft, one),
      chosenMode(draft, one),
      one.settings.takeOver,
      one.settings.dryRun,
    ]);
  return look(outline) === look(draft.outline ?? usualOutline);
}

/** The fields that hold something, and that this job doesn't have. */
export function unusedFields(draft: Draft, outline: JobOutline): string[] {
  const used = fieldsOf(draft, outline);
  return Object.entries({ ...draft.values, ...draft.rows })
    .filter(([field, typed]) => /^(input|output|params)/.test(field) && [typed].flat().some(Boolean))
    .map(([field]) => field)
    .filter((field) => !used.includes(field));
}

/** What is left empty isn't sent, so the job's own defaults hold. */
export function requestOf(draft: Draft, outline: JobOutline): StartRequest {
  const text = (field: string): string | undefined => draft.values[field]?.trim() || undefined;
  const inputs = outline.inputs.map((input): [string | undefined, string | string[] | undefined] => {
    const locations = (draft.rows[inputField(input)] ?? []).map((row) => row.trim()).filter(Boolean);
    return [input.name, locations.length > 1 ? locations : locations[0]];
  });
  return {
    job: text("job") ?? "",
    id: text("id"),
    input: inputs[0]?.[0] === undefined ? inputs[0]?.[1] : objectOf(inputs),
    output: takesOutput(outline) ? text("output") : undefined,
    outputs: objectOf(outline.outputs.map(({ name }) => [name, name && text(`outputs.${name}`)])),
    rejected: text("rejected"),
    params: objectOf(paramNames(draft, outline).map((name) => [name, paramOf(draft, name)])),
    settings: settingsOf(draft, outline),
  };
}

function paramOf({ values, copied = {} }: Draft, name: string): Json | undefined {
  const text = values[`params.${name}`];
  return Object.hasOwn(copied, name) && asText(copied[name]!) === text ? copied[name] : text || undefined;
}

function settingsOf(draft: Draft, outline: JobOutline): Settings | undefined {
  const mode = chosenMode(draft, outline);
  const chosen: Settings = writeModes[mode];
  const ofMode = modeSettings
    .filter((name) => mode !== modeOf(outline.settings) && !chosen[name] !== !outline.settings[name])
    .map((name) => [name, chosen[name] ?? false] as const);
  const others = Object.entries(settingWords).map(([name, { kind }]): [string, Json | undefined] => {
    const text = draft.values[`settings.${name}`]?.trim();
    // The switch isn't shown under another mode.
    if (name === "takeOver" && !chosen.overwrite)
      return [name, outline.settings.takeOver ? false : undefined];
    if (!text) return [name, undefined];
    if (typeof kind === "boolean") return [name, text === "true"];
    // Text that isn't a number is sent as it is, to be refused with the other mistakes.
    return [name, Number.isFinite(Number(text)) ? Number(text) : text];
  });
  return objectOf<Json>([...ofMode, ...others]);
}

/** Without the entries that have no name or no value, and undefined if that leaves none. */
function objectOf<T>(
  entries: readonly (readonly [string | undefined, T | undefined])[],
): Record<string, T> | undefined {
  const given = entries.filter(([name, value]) => name !== undefined && value !== undefined);
  return given.length > 0 ? Object.fromEntries(given) : undefined;
}

export function asText(value: Json): string {
  return typeof value === "string" ? value : JSON.stringify(value);
}

/** The request of a job that has run, less its id. */
export function draftOf({ request, overrides }: JobStatus, outline: JobOutline): Draft {
  const { job, input = {}, output, outputs = {}, rejected, params = {} } = request;
  const under = (root: string, values: object): [string, Json][] =>
    Object.entries(values).map(([name, value]) => [`${root}.${name}`, value]);
  // A subfolder of `output` must follow when that is changed.
  const ownOutputs = Object.entries(outputs).filter(([name, location]) => location !== `${output}${name}/`);
  const values: [string, Json | undefined][] = [
    ...Object.entries({ job, output, rejected, mode: modeOf({ ...outline.settings, ...overrides }) }),
    ...under("outputs", Object.fromEntries(ownOutputs)),
    ...under("params", params),
    ...under("settings", overrides),
  ];
  const isOne = typeof input === "string" || Array.isArray(input);
  const rows = isOne ? [[inputField(outline.inputs[0]!), input]] : under("input", input);
  return {
    values: Object.fromEntries(
      values.flatMap(([field, value]) => (value === undefined ? [] : [[field, asText(value)]])),
    ),
    rows: Object.fromEntries(rows.map(([field, locations]) => [field, [locations].flat()])),
    outline,
    copied: params,
  };
}
