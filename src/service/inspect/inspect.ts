import type { Json } from "../../core/json.js";
import { asFolder, type ObjectStore } from "../../core/object-store.js";
import { delimiterOf } from "../../io/csv/read-csv.js";
import type { FileFormat } from "../../io/file-format.js";
import type { FileSpec } from "../../io/files/file-spec.js";
import { InputFile } from "../../io/files/input-file.js";
import { type Part, type ReadContext, Unreadable } from "../../io/input.js";
import { text } from "../../io/lines/text.js";
import { partitionOf } from "../../io/partitions/folder-names.js";
import type { Column } from "../../io/writing/encoding.js";
import { toJsonLine } from "../../slice/json-line.js";
import { manifestOf } from "../../table/manifest.js";
import {
  type CsvDialect,
  csvDialectOf,
  type FormatName,
  formatByContent,
  formatByName,
  formatNamed,
} from "./find-format.js";
import { columnsOfSample } from "./sampled-types.js";

const MOST_FILES = 100_000;
/** Columns that no manifest gives are taken from this many rows of this many files, spread over the listing. */
const SAMPLED_FILES = 5;
const SAMPLED_ROWS = 200;
const NAMED_FILES = 100;

/** What lies at a location. It is all JSON. */
export interface Inspection {
  readonly location: string;
  /** The location, ending in "/", if it is a folder rather than a file or a glob. */
  readonly folder: string | null;
  /** Of most of the files. Everything below is about those alone. */
  readonly format: FormatName;
  readonly otherFormats: readonly FormatName[];
  /** Only for CSV. */
  readonly dialect?: CsvDialect;
  readonly files: number;
  readonly bytes: number;
  /** False if there were too many files to list, or to list in time, so that the figures are those of the first ones. */
  readonly isComplete: boolean;
  /** Up to 100. A name is relative to `folder`, if there is one. */
  readonly firstFiles: readonly { readonly name: string; readonly bytes: number }[];
  /** From the manifest, if the location is a job's output. */
  readonly writtenBy: { readonly job: string; readonly records: number } | null;
  /** Those inside the files, typed in the words of Parquet's `types` option. */
  readonly columns: readonly Column[];
  /** Whether they were found in a few files, which others may add to. */
  readonly areColumnsSampled: boolean;
  readonly partitionBy: readonly Column[];
  readonly partitions: readonly { readonly folder: string; readonly files: number; readonly bytes: number }[];
  /** The first records, as a job would get them. A bigint or a Date is text here, and bytes are base64. */
  readonly rows: readonly Json[];
  /** Why some of the rows that were looked at can't be read. */
  readonly problems: readonly string[];
}

export interface InspectOptions {
  readonly rows: number;
  /** By default, what the files' names or first bytes say. */
  readonly format?: FormatName;
  /** After this long, the files listed so far stand for all. By default, only their number is bounded. */
  readonly listingMs?: number;
  readonly signal: AbortSignal;
}

type File = Part<FileSpec>;

/** Describes a file, folder or glob, given by its absolute location. It lists the files and reads a little of a few. */
export async function inspectLocation(
  objects: ObjectStore,
  location: string,
  { rows: wanted, format: chosen, listingMs = Number.POSITIVE_INFINITY, signal }: InspectOptions,
): Promise<Inspection> {
  const context: ReadContext = {
    location,
    params: undefined,
    lockInput: true,
    objects,
    signal,
    count() {},
    async throttle() {},
  };
  const { all, isComplete } = await listSome(context, performance.now() + listingMs);
  const { format, files, otherFormats } = chosen
    ? { format: chosen, files: all, otherFormats: [] }
    : await byFormat(context, all);
  const folder = all.every(({ name }) => name.startsWith(asFolder(location))) ? asFolder(location) : null;
  const manifest = folder === null ? undefined : await manifestOf(objects, folder);
  const { schema } = manifest ?? {};

  const stored = format === "csv" && schema?.dialect ? csvDialectOf(schema.dialect) : undefined;
  const names =
    stored?.header === false && schema!.columns.length > 0
      ? schema!.columns.map(({ name }) => name)
      : undefined;
  const reader = formatNamed(format, { ...stored, columns: names });
  const filled = files.filter(({ size }) => size !== 0);
  const problems: string[] = [];
  const rows: unknown[] = [];
  for (const file of filled.slice(0, Math.max(wanted, SAMPLED_FILES))) {
    if (rows.length < wanted)
      rows.push(...(await readTop(context, reader, file, wanted - rows.length, problems)));
  }

  const partitions = partitionsOf(files);
  const partitionBy = partitionColumnsOf(files);
  const areColumnsSampled = !schema?.columns.length;
  const found = areColumnsSampled
    ? await sampleColumns(context, format, reader, spread(filled))
    : schema.columns;
  return {
    location,
    folder,
    format,
    otherFormats,
    ...(format === "csv" && { dialect: stored ?? (await findDialect(context, filled[0])) }),
    files: files.length,
    bytes: files.reduce((total, { spec }) => total + spec.size, 0),
    isComplete,
    firstFiles: files
      .slice(0, NAMED_FILES)
      .map(({ name, spec }) => ({ name: name.slice(folder?.length), bytes: spec.size })),
    writtenBy: manifest ? { job: manifest.job, records: manifest.records } : null,
    columns: found.filter(({ name }) => !partitionBy.some((column) => column.name === name)),
    areColumnsSampled,
    partitionBy,
    partitions,
    rows: rows.map((row) => JSON.parse(toJsonLine(row, (bytes) => Buffer.from(bytes).toString("base64")))),
    problems,
  };
}

async function listSome(
  { location, objects, signal }: ReadContext,
  until: number,
): Promise<{ all: File[]; isComplete: boolean }> {
  const context = {
    location,
    objects,
    signal,
    params: undefined,
    shards: undefined,
    inputMode: "deep",
    partitionColumnsOf: async (folder: string) => (await manifestOf(objects, folder))?.schema?.partitions,
  } as const;
  const all: File[] = [];
  let cursor: Json | undefined;
  do {
    const page = await text().list(context, cursor);
    for (const part of page.parts) all.push(part);
    cursor = page.cursor;
  } while (
    cursor !== undefined &&
    all.length < MOST_FILES &&
    (all.length === 0 || performance.now() < until)
  );
  return { all, isComplete: cursor === undefined };
}

async function byFormat(
  context: ReadContext,
  all: readonly File[],
): Promise<{ format: FormatName; files: File[]; otherFormats: FormatName[] }> {
  const unnamed = all.find(({ name, size }) => size !== 0 && !formatByName(name));
  const sniffed = (unnamed && (await opened(context, unnamed, formatByContent))) ?? "text";
  const groups = new Map<FormatName, File[]>();
  for (const file of all) {
    const format = formatByName(file.name) ?? sniffed;
    (groups.get(format) ?? groups.set(format, []).get(format)!).push(file);
  }
  const [most, ...others] = [...groups].sort(([, a], [, b]) => b.length - a.length);
  return { format: most![0], files: most![1], otherFormats: others.map(([format]) => format) };
}

/** Undefined for an empty file. */
async function opened<T>(
  context: ReadContext,
  part: File,
  use: (file: InputFile) => Promise<T>,
): Promise<T | undefined> {
  const options = { position: undefined, anyBytes: false, indexed: true };
  const file = await InputFile.open(context, { part, start: 0, end: part.spec.size }, options);
  try {
    return file && (await use(file));
  } finally {
    await file?.close();
  }
}

async function readTop(
  context: ReadContext,
  format: FileFormat<unknown, never>,
  part: File,
  most: number,
  problems: string[] = [],
): Promise<unknown[]> {
  const records: unknown[] = [];
  let seen = 0;
  const reader = format.createReader({ ...context, sampling: true });
  for await (const batch of reader.read({ part, start: 0, end: part.spec.size }, undefined)) {
    for (const [index, record] of batch.records.entries()) {
      if (record instanceof Unreadable)
        problems.push(`${batch.placeOf?.(index) ?? part.name}: ${record.reason}`);
      else records.push(record);
      if (++seen === most) return records;
    }
  }
  return records;
}

/** The first, the last and a few between. */
function spread(files: readonly File[]): File[] {
  const places = Array.from({ length: SAMPLED_FILES }, (_, n) =>
    Math.round((n * (files.length - 1)) / (SAMPLED_FILES - 1)),
  );
  return [...new Set(places)].flatMap((place) => files[place] ?? []);
}

async function sampleColumns(
  context: ReadContext,
  name: FormatName,
  format: FileFormat<unknown, never>,
  files: readonly File[],
): Promise<Column[]> {
  if (name !== "parquet")
    return columnsOfSample(
      (await Promise.all(files.map((file) => readTop(context, format, file, SAMPLED_ROWS)))).flat(),
    );
  const { columnsOfFile } = await import("../../io/parquet/reading/read-parquet.js");
  const columns = (await Promise.all(files.map((file) => opened(context, file, columnsOfFile)))).flatMap(
    (some) => some ?? [],
  );
  return [...new Map(columns.map((column) => [column.name, column])).values()];
}

async function findDialect(context: ReadContext, file: File | undefined): Promise<CsvDialect> {
  return { delimiter: (file && (await opened(context, file, delimiterOf))) ?? "," };
}

function partitionsOf(files: readonly File[]): Inspection["partitions"] {
  const byFolder = new Map<string, { folder: string; files: number; bytes: number }>();
  for (const { spec } of files) {
    if (!spec.partition) continue;
    const { folder } = spec.partition;
    const { files: count = 0, bytes = 0 } = byFolder.get(folder) ?? {};
    byFolder.set(folder, { folder, files: count + 1, bytes: bytes + spec.size });
  }
  return [...byFolder.values()];
}

function partitionColumnsOf(files: readonly File[]): Column[] {
  const types = new Map<string, Json>();
  for (const { partition } of files.map(({ spec }) => spec)) {
    for (const name of Object.keys(partitionOf(partition?.folder ?? "")))
      types.set(name, partition!.types?.[name] ?? "string");
  }
  return [...types].map(([name, type]) => ({ name, type }));
}
