import type { StandardSchemaV1 } from "@standard-schema/spec";
import { JobFailureError } from "../../core/errors.js";
import { limits } from "../../core/limits.js";
import { preview } from "../../core/preview.js";
import { sameName } from "../column-names.js";
import type { FilePosition } from "../files/blocks.js";
import type { InputFile } from "../files/input-file.js";
import { FIRST_READ_BYTES } from "../files/read-ahead.js";
import { readBlocks, type Syntax } from "../files/read-blocks.js";
import { AnyLineEnd } from "../files/terminator.js";
import { type Batch, Unreadable } from "../input.js";
import { describeInvalid } from "../lines/charset.js";
import { inspectText, sizeOfLine, type TextFile } from "../lines/text-file.js";
import { validateRead } from "../schema.js";
import type { JsonSchema } from "../schema-fields.js";
import { without } from "../writing/rows.js";
import { describeUnclosed } from "./doubtful-rows.js";
import { findTopRow, type TopRow } from "./find-header.js";
import { type CsvOptions, dialectOf } from "./options.js";
import { parseRows } from "./parse-rows.js";
import { buildByHeader, buildByPosition, type RowBuilder, type Wanted } from "./row-builder.js";
import { LINE_END, RowScanner } from "./row-scanner.js";
import { seekRow } from "./seek-row.js";

/** The top row, and what else the top of the file says. */
interface Top extends TopRow {
  /** The file's bytes and lines up to where its records start. */
  readonly preamble: Buffer;
  readonly lines: number;
  /** The lines above the top row that aren't blank. */
  readonly titleLines: number;
  /** Whether the first rows hold a quote. */
  readonly hasQuotes: boolean;
}

/** The rows of a file's range. `shape` is what the job's schema takes. */
export async function* readCsv(
  file: InputFile,
  position: FilePosition | undefined,
  options: CsvOptions,
  taken: JsonSchema,
): AsyncGenerator<Batch<unknown, FilePosition>> {
  const { schema } = options;
  const { columns, shape } = withoutFolderFields(file.folderFields, options, taken);
  const text = await inspectCsv(file, options);
  const top = await readTop(
    file,
    text,
    options,
    columns ?? shape.required ?? Object.keys(shape.properties ?? {}),
  );
  if (!top) return;

  const { dialect, preamble, titleLines } = top;
  // Spreadsheets save with semicolons where the comma is the decimal mark.
  const decimal = options.decimal ?? (dialect.delimiter === ";" ? undefined : ".");
  const wanted: Wanted = { columns, shape, decimal };
  const builder =
    options.header === false ? buildByPosition(top, wanted) : buildByHeader(file.location, top, wanted);
  if (schema && options.header !== false)
    await checkAgainstSchema(file.location, top, builder, schema, shape);

  const seemsUnquoted = !top.hasQuotes && options.quote === undefined;
  const table = { file, text, dialect, header: top.row, first: preamble.length, seemsUnquoted };
  const syntax: Syntax = {
    first: { offset: preamble.length, line: top.lines + 1 },
    describeUnended: (bytes) => describeUnclosed(text.charset.decodeLoosely(bytes), dialect),
    seek: () => seekRow(table),
    parse: (window) => parseRows(table, builder, window),
    sizeOf: (bytes) => sizeOfLine(text, bytes),
    original: (bytes) => ({
      bytes: text.terminator.ended(bytes),
      extension: extensionOf(dialect.delimiter),
      ...(preamble.length > 0 && { header: preamble }),
    }),
  };
  if (titleLines > 0 && file.start === 0 && !position)
    yield { records: [], titleLines, positionAt: () => syntax.first };
  yield* readBlocks(file, syntax, position);
}

/** What the file itself must have. With no header, the names are also its cells' order. */
function withoutFolderFields(
  fields: readonly string[],
  { columns, header }: CsvOptions,
  shape: JsonSchema,
): Pick<Wanted, "columns" | "shape"> {
  if (fields.length === 0) return { columns, shape };
  const isOwn = (name: string): boolean => !fields.includes(name);
  const properties =
    header === false && shape.properties ? without(shape.properties, fields) : shape.properties;
  return {
    columns: columns?.filter(isOwn),
    shape: {
      ...shape,
      properties: properties as JsonSchema["properties"],
      required: shape.required?.filter(isOwn),
    },
  };
}

/** The delimiter that reading with no options would find. */
export async function delimiterOf(file: InputFile): Promise<string | undefined> {
  return (await readTop(file, await inspectCsv(file, {}), {}, []))?.dialect.delimiter;
}

async function inspectCsv(file: InputFile, { encoding }: CsvOptions): Promise<TextFile> {
  const inspected = await inspectText(file, encoding);
  return { ...inspected, terminator: new AnyLineEnd(inspected.charset.encode("\n")) };
}

export function extensionOf(delimiter: string | undefined): string {
  return delimiter === "\t" ? ".tsv" : ".csv";
}

/** Undefined for a file with no rows. */
async function readTop(
  file: InputFile,
  text: TextFile,
  options: CsvOptions,
  expected: readonly string[],
): Promise<Top | undefined> {
  const { charset, bom, terminator } = text;
  for (let length = FIRST_READ_BYTES; ; length *= 8) {
    const sample = await file.sample(length);
    const atEnd = sample.length < length;
    const rest = sample.subarray(bom.length);
    const bytes = rest.subarray(0, terminator.wholeLines({ bytes: rest, within: rest.length || 1, atEnd }));
    const lines = charset.decodeLoosely(bytes);
    const found = findTopRow(file.location, lines, options, expected);
    if (found) {
      const count = options.header === false ? found.row.line : found.row.endLine;
      const above = bytes.subarray(0, terminator.index(bytes)(0, count).end);
      if (charset.decode(above) === undefined) {
        throw new JobFailureError(
          `${file.location}, in the header: ${describeInvalid(charset, above, bom.length)}`,
        );
      }
      const titles = lines.split(LINE_END, found.row.line);
      return {
        ...found,
        preamble: sample.subarray(0, bom.length + above.length),
        lines: count,
        titleLines: titles.filter((line) => line.replaceAll(found.dialect.delimiter, "").trim() !== "")
          .length,
        hasQuotes: bytes.includes('"', above.length),
      };
    }
    // With no row found, the text is all blank, or its first row runs past its end.
    const dialect = dialectOf(options, options.delimiter ?? ",");
    const scanner = new RowScanner(lines.split(LINE_END).slice(options.skipLines).join("\n"), dialect);
    while (scanner.next());
    if (atEnd && !scanner.unfinished) return undefined;
    if (atEnd || length >= limits.recordBytes) {
      const hint = describeUnclosed(lines, dialect);
      throw new JobFailureError(`${file.location}: its first row doesn't end. ${hint}`);
    }
  }
}

/** A top row with none of the schema's names is no header, and every row under it would be bad or empty. */
async function checkAgainstSchema(
  location: string,
  { row, below: [first] }: TopRow,
  builder: RowBuilder,
  schema: StandardSchemaV1,
  { properties = {}, required = [], additionalProperties }: JsonSchema,
): Promise<void> {
  const names = Object.keys(properties);
  if (names.length === 0 || names.some((name) => row.cells.some((cell) => sameName(cell, name)))) return;
  // A schema may take other names than it describes, as one that renames fields first does.
  const mayTakeOthers = required.length > 0 || Boolean(additionalProperties);
  if (mayTakeOthers && first) {
    const [record] = await validateRead(schema, [
      builder.build([...first.cells], { quoted: false, marked: false }),
    ]);
    if (!(record instanceof Unreadable)) return;
  }
  throw new JobFailureError(
    `${location}, line ${row.line + 1}: the header has none of the schema's fields ${preview(names)}; it has ` +
      `${preview(row.cells)}. If the file has no header, set \`header: false\`. If its header is further down, ` +
      "move it to the top, or set `skipLines` to drop what is above it.",
  );
}
