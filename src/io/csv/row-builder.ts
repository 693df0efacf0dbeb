import { JobFailureError } from "../../core/errors.js";
import { preview } from "../../core/preview.js";
import { respell } from "../column-names.js";
import { compileRecord } from "../compile-record.js";
import { Unreadable } from "../input.js";
import { parseJson } from "../lines/exact-json.js";
import { alternatives, type JsonSchema } from "../schema-fields.js";
import type { TopRow } from "./find-header.js";
import { type DecimalMark, numberReader } from "./numbers.js";
import { type Cell, isEmpty, type RowScanner } from "./row-scanner.js";
import { filledWidth, type SampledRow, spareCells } from "./sample-rows.js";

const BOOLEANS = new Map(Object.entries({ true: true, false: false, 1: true, 0: false }));

/** What `build` gives for a header whose names come in another order, which would mix up every row below it. */
export const REORDERED_HEADER: unique symbol = Symbol("reordered header");

/** Makes the records of one file. */
export interface RowBuilder {
  /** The fewest cells that a row may have, if the columns are named. */
  readonly width: number | undefined;
  /** Whether a row has an allowed number of cells. */
  fits(cells: readonly Cell[]): boolean;
  /** Turns a row's cells into a record, or an `Unreadable`. */
  build(cells: Cell[], row: Pick<RowScanner, "quoted" | "marked">): unknown;
}

/** Undefined leaves the field out. */
type Convert = (cell: Cell) => unknown;

interface Field {
  readonly name: string;
  readonly column: number;
  readonly convert: Convert | undefined;
}

export interface Wanted {
  readonly columns: readonly string[] | undefined;
  /** What the job's schema takes. */
  readonly shape: JsonSchema;
  readonly decimal: DecimalMark;
}

/** For a file with no header. */
export function buildByPosition({ row }: TopRow, wanted: Wanted): RowBuilder {
  const { columns, shape } = wanted;
  const names = columns ?? (shape.properties && Object.keys(shape.properties));
  if (!names) return { width: undefined, fits: () => true, build: (cells) => cells };
  const build = assemble(names.map((name, column) => fieldOf(name, column, wanted)));
  const width = names.length;
  // If the first row ends with a delimiter, any row may.
  const most = filledWidth(row) <= width ? Math.max(row.cells.length, width) : width;
  const fits = (cells: readonly Cell[]): boolean =>
    cells.length === width ||
    (cells.length > width && cells.length <= most && !cells.slice(width).some(Boolean));
  return {
    width,
    fits,
    build: (cells) =>
      fits(cells)
        ? build(cells)
        : new Unreadable(`The row has ${countOf(cells)}, but ${width} columns are named.`),
  };
}

export function buildByHeader(location: string, { row: header, below }: TopRow, wanted: Wanted): RowBuilder {
  const { columns, shape } = wanted;
  const place = `${location}, line ${header.line + 1}`;
  const names = respell(
    header.cells.map((cell) => cell.trim()),
    columns ?? Object.keys(shape.properties ?? {}),
  );
  // Only the first column may have no name, as an index from pandas does. Others are a spreadsheet's margin.
  const isNamed = (name: string, column: number): boolean => name !== "" || column === 0;
  const columnOf = new Map<string, number>();
  for (const [column, name] of names.entries()) {
    if (!isNamed(name, column) || (columns && !columns.includes(name))) continue;
    if (columnOf.has(name)) {
      throw new JobFailureError(
        `${place}: the header names the column ${preview(name)} twice. Rename one, or leave it out of \`columns\`.`,
      );
    }
    columnOf.set(name, column);
  }
  const missing = columns?.find((name) => !columnOf.has(name));
  if (missing !== undefined) {
    throw new JobFailureError(
      `${place}: the header has no column ${preview(missing)}; it has ${preview(names)}. ` +
        "If the file has no header, set `header: false`.",
    );
  }

  const build = assemble(
    (columns ?? [...columnOf.keys()]).map((name) => fieldOf(name, columnOf.get(name)!, wanted)),
  );
  const unnamed = columns ? [] : [...names.keys()].filter((column) => !isNamed(names[column]!, column));
  const fewest = names.findLastIndex(isNamed) + 1;
  const most = names.length + spareCells(header, below);
  const fits = (cells: readonly Cell[]): boolean =>
    cells.length >= fewest &&
    (cells.length <= names.length || (cells.length <= most && !cells.slice(names.length).some(Boolean)));
  const theHeader = `the header on line ${header.line + 1}`;
  const ifTitle = `If line ${header.line + 1} is a title, set \`skipLines\`.`;
  const repeatOf = headerFinder(header.cells.slice(0, fewest), adviseIfData(header));
  return {
    width: fewest,
    fits,
    build(cells, { quoted, marked }) {
      if (!fits(cells)) {
        const advice =
          cells.length > most
            ? "If a cell holds the delimiter, put it in quotes."
            : quoted
              ? "If quotes are plain text in this file, set `quote: false`."
              : cells[0]?.startsWith("#")
                ? 'If it is a comment, set `comment: "#"`.'
                : "";
        return new Unreadable(
          `The row has ${countOf(cells)}, but ${theHeader} has ${names.length}. ${ifTitle} ${advice}`.trim(),
        );
      }
      for (const column of unnamed) {
        if (!cells[column]) continue;
        return new Unreadable(
          `Column ${column + 1} holds a value, but has no name in ${theHeader}. ${ifTitle}`,
        );
      }
      // In one column, the header's word may well be a value.
      return (fewest > 1 || marked ? repeatOf(cells) : undefined) ?? build(cells);
    },
  };
}

/** How to read a file in which a row of data spells the header's names. */
export function adviseIfData({ endLine }: SampledRow): string {
  return `If it is data, set \`header: false\` and \`skipLines: ${endLine}\`, and name every column in \`columns\`.`;
}

/** Tells a row that is the header again, in any letter case. */
function headerFinder(
  header: readonly string[],
  ifData: string,
): (cells: readonly Cell[]) => Unreadable | typeof REORDERED_HEADER | undefined {
  const normal = (cell: Cell): string => (cell ?? "").trim().toLowerCase();
  const names = header.map(normal);
  const sorted = JSON.stringify(names.toSorted());
  // Nearly every row is ruled out by the length and first letter of its first cell.
  const keyOf = (cell: string): number => ((cell.length << 7) | (cell.charCodeAt(0) & ~0x20 & 0x7f)) & 0xfff;
  const mayBeName = new Uint8Array(0x1000);
  for (const name of [...header, ...names]) mayBeName[keyOf(name)] = 1;
  return (cells) => {
    if (!mayBeName[keyOf(cells[0] ?? "")] || !names.includes(normal(cells[0]!))) return undefined;
    const found = cells.slice(0, names.length).map(normal);
    if (found.every((name, column) => name === names[column]))
      return new Unreadable(`The row repeats the header, as when files are joined. Remove it. ${ifData}`);
    return JSON.stringify(found.sort()) === sorted ? REORDERED_HEADER : undefined;
  };
}

function countOf(cells: readonly Cell[]): string {
  return cells.length === 1 ? "1 cell" : `${cells.length} cells`;
}

function assemble(fields: readonly Field[]): (cells: Cell[]) => unknown {
  const make = compileRecord<Cell[], readonly Field[]>(
    fields.map(({ name }) => name),
    (index) => {
      const { column, convert } = fields[index]!;
      return convert ? `other[${index}].convert(from[${column}])` : `from[${column}]`;
    },
  );
  const converted = fields.filter(({ convert }) => convert);
  if (converted.length === 0) return (cells) => make(cells, fields);
  return (cells) => {
    const record = make(cells, fields);
    for (const { name, column } of converted) {
      if (record[name] instanceof Unreadable) return record[name];
      if (isEmpty(cells[column] ?? "") && record[name] === undefined) delete record[name];
    }
    return record;
  };
}

/** A cell that can't be converted stays a string, for the schema to refuse by name. */
function fieldOf(name: string, column: number, { shape, decimal }: Wanted): Field {
  const { properties = {}, required = [] } = shape;
  if (!Object.hasOwn(properties, name)) return { name, column, convert: undefined };
  const types = alternatives(properties[name]!).map(({ type }) => type);
  const isText = types.includes("string");
  const parsers: ((cell: string) => unknown)[] = [];
  if (!isText && (types.includes("number") || types.includes("integer")))
    parsers.push(numberReader(name, decimal));
  if (!isText && types.includes("boolean")) parsers.push((cell) => BOOLEANS.get(cell.trim().toLowerCase()));
  if (!isText && (types.includes("array") || types.includes("object"))) parsers.push(toStructure);

  const isRequired = required.includes(name);
  const empty = isRequired && types.includes("null") ? null : isRequired && isText ? "" : undefined;
  const absent = types.includes("null") || isRequired ? null : undefined;
  const convert: Convert = (cell) => {
    if (cell === null) return absent;
    if (isText ? cell === "" : isEmpty(cell)) return empty;
    for (const parse of parsers) {
      const value = parse(cell);
      if (value !== undefined) return value;
    }
    return cell;
  };
  return { name, column, convert };
}

function toStructure(cell: string): unknown {
  try {
    return parseJson(cell);
  } catch {
    return undefined;
  }
}
