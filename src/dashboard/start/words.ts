import type { Settings } from "../../job/settings.js";
import type { WriteMode } from "../../service/write-modes.js";
import { limitFields } from "../common/fields.js";

export interface Words {
  readonly label: string;
  readonly hint?: string;
}

export const modeWords: Record<WriteMode, Words> = {
  create: { label: "New output", hint: "The folder must be empty or new." },
  overwrite: { label: "Overwrite", hint: "Replace the output of an earlier job." },
  overwritePartitions: {
    label: "Overwrite partitions",
    hint: "Replace those that this job writes, and keep the others.",
  },
  append: { label: "Append", hint: "Add files to the output." },
  incremental: {
    label: "Incremental",
    hint: "Append, from only the input files that the output doesn't yet contain.",
  },
  rebuild: { label: "Rebuild", hint: "Overwrite an incremental output, from all of the input." },
};

/** The settings that make up a write mode. */
export const modeSettings = ["overwrite", "overwritePartitions", "append", "incremental"] as const;

export interface SettingWords extends Words {
  /** Absent for a number. A switch has its default. */
  readonly kind?: boolean | readonly string[];
}

const limits = Object.fromEntries(limitFields.map(({ name, ...words }) => [name, words])) as Record<
  (typeof limitFields)[number]["name"],
  Words
>;
const bySize = "By default, from the input's size.";

/** In the form's order. */
export const settingWords: Record<Exclude<keyof Settings, (typeof modeSettings)[number]>, SettingWords> = {
  takeOver: { label: "Take over", hint: "Also remove the files that no Shardline job wrote.", kind: false },
  dryRun: { label: "Dry run", hint: "Send nothing to the output, and log a sample.", kind: false },
  limit: { label: "First records only", hint: "How many of each input to try the job on." },
  shards: { label: "Map shards", hint: bySize },
  partitions: { label: "Partitions", hint: bySize },
  ...limits,
  splitBytes: { label: "Bytes for each map shard", hint: bySize },
  targetFileBytes: { label: "Bytes in each output file", hint: "A rough size." },
  inputMode: {
    label: "Input depth",
    hint: "One file, a folder, or a folder tree.",
    kind: ["file", "flat", "deep"],
  },
  sortMemoryBytes: { label: "Bytes for sorting", hint: "Memory in each slice." },
  mergeFanIn: { label: "Runs merged at once" },
  sliceSeconds: { label: "Seconds between commits" },
  sliceRecords: { label: "Records between commits" },
  sliceTimeoutSeconds: { label: "Slice timeout", hint: "In seconds." },
  maxSliceRetries: { label: "Retries of a slice" },
  maxShardRetries: { label: "Restarts of a shard" },
  maxRecordRetries: { label: "Retries of a record" },
  recordTimeoutSeconds: { label: "Record timeout", hint: "In seconds." },
  lockInput: { label: "Lock the input", hint: "Fail if a file changes while the job runs.", kind: true },
  acceptTouchedInput: {
    label: "Accept touched input",
    hint: "Read a touched file if its size is the same.",
    kind: false,
  },
};

export const REJECTED_LABEL = "Rejected records";

const labels = new Map<string, string>([
  ...Object.entries({ ...modeWords, ...settingWords }).map(([name, { label }]) => [name, label] as const),
  ["rejected", REJECTED_LABEL],
]);

/** What the API and the usual schemas say, and what the form says in its place. */
const REWORDINGS: readonly (readonly [RegExp, string])[] = [
  [/^Invalid input: expected \w+, received undefined.*/, "Fill this in."],
  [/^Invalid input: expected int\b.*/, "Enter a whole number."],
  [/^Invalid input: expected (number|bigint)\b.*/, "Enter a number, such as 1500."],
  [/^Invalid input: expected array\b.*/, 'Enter a list in JSON, such as ["a", "b"].'],
  [/^Invalid input: expected (object|record)\b.*/, 'Enter an object in JSON, such as {"a": 1}.'],
  [/^Invalid option: .*/, "Choose one from the list."],
  [/^Too small: expected number to be >=(\S+?)\.?$/, "Enter $1 or more."],
  [/^Too small: expected number to be >(\S+?)\.?$/, "Enter more than $1."],
  [/^Too big: expected \w+ to be <=(\S+?)\.?$/, "Enter $1 or less."],
  [/^Too big: expected number to be <(\S+?)\.?$/, "Enter less than $1."],
  [/^\S+ is missing: (\S+ needs files to read)\./, "Give a location: $1."],
  [
    /^maxBadRecords needs a place .*/s,
    "Bad records are allowed, and the job has no output folder to hold them. Name a folder.",
  ],
  [/, or \S+=location\.$/, ", or one of its own."],
  [/ \(--[\w\- ]+\)/g, ""],
];

/** A refusal's message for showing beside `field`: without the field's path, and with labels for settings and flags. */
export function inFormWords(message: string, field: string): string {
  const prefix = [`${field}: `, `${field}.`].find((start) => message.startsWith(start)) ?? "";
  return REWORDINGS.reduce((text, [said, meant]) => text.replace(said, meant), message.slice(prefix.length))
    .replace(/`(\w+)`/g, (code, name) => (labels.has(name) ? `“${labels.get(name)}”` : code))
    .replace(/^(it|there) /, (word) => word[0]!.toUpperCase() + word.slice(1));
}
