import { messageOf } from "../../../core/errors.js";
import { preview } from "../../../core/preview.js";
import { compileRecord } from "../../compile-record.js";
import { alternatives, type JsonSchema } from "../../schema-fields.js";
import { isRow } from "../../writing/rows.js";
import type { FileColumn, FileLeaf } from "../file/schema.js";
import type { ColumnType } from "../types/column-type.js";
import { type Conversion, converterOf } from "./conversion.js";
import type { Rows } from "./group-reader.js";
import type { Stretch } from "./leaf-reader.js";

// Puts leaves back together into records. See file/schema.ts for what the levels mean.

/** A field of the records: its name as the job spells it, and its column, unless the file lacks it. */
export interface Selected {
  readonly name: string;
  readonly column: FileColumn | undefined;
}

export interface Assembled {
  readonly records: Record<string, unknown>[];
  /** By row, why a value couldn't be given exactly. Its record has it as it was stored. */
  readonly faults: ReadonlyMap<number, string>;
}

/** How far one leaf of a batch has been read. */
class Cursor {
  entry = 0;
  value = 0;
  constructor(readonly stretch: Stretch) {}
}

interface Batch {
  /** By the leaf's index in the file. */
  readonly cursors: readonly Cursor[];
  readonly count: number;
  row: number;
  readonly faults: Map<number, string>;
}

/** Gives a column's next value. */
type Next = (batch: Batch) => unknown;

/** Gives a top-level column's value for each row. */
type All = (batch: Batch) => readonly unknown[];

/** Makes records of rows. It throws only if the levels are damaged. */
export function assemblerOf(fields: readonly Selected[], conversion: Conversion): (rows: Rows) => Assembled {
  const { inner, optional } = fieldsOf(fields, conversion);
  const columns = fields.map((field, index) => allOf(field, inner[index]!));
  const make = compileRecord<(readonly unknown[])[], number>(
    fields.map(({ name }) => name),
    (field) => `from[${field}][other]`,
  );
  return ({ count, stretches }) => {
    const cursors = stretches.map((stretch) => new Cursor(stretch));
    const batch: Batch = { cursors, count, row: 0, faults: new Map() };
    const values = columns.map((all) => all(batch));
    const records = new Array<Record<string, unknown>>(count);
    for (let row = 0; row < count; row++) records[row] = make(values, row);
    if (optional.length > 0) for (const record of records) dropNulls(record, optional);
    return { records, faults: batch.faults };
  };
}

function allOf({ name, column }: Selected, conversion: Conversion): All {
  const next = column ? nextOf(column, conversion, name) : () => null;
  const leaf = column?.kind === "leaf" ? column.leaves[0]! : undefined;
  const isAsStored = leaf !== undefined && converterOf(leaf.type, conversion) === undefined;
  return (batch) => {
    const stored = leaf && batch.cursors[leaf.index]!.stretch.values;
    // Most columns have no nulls, and need no conversion.
    if (stored?.length === batch.count && (isAsStored || (isString(leaf!) && areStrings(stored))))
      return stored;
    const values = new Array<unknown>(batch.count);
    for (batch.row = 0; batch.row < batch.count; batch.row++) values[batch.row] = next(batch);
    return values;
  };
}

function isString({ type }: FileLeaf): boolean {
  return type.isText === true && type.family === "text";
}

/** Text that isn't UTF-8 is stored as bytes. */
function areStrings(values: readonly unknown[]): boolean {
  for (let index = 0; index < values.length; index++) if (typeof values[index] !== "string") return false;
  return true;
}

function nextOf(column: FileColumn, conversion: Conversion, label: string): Next {
  if (column.kind === "leaf") return leafOf(column, conversion, label);
  const { kind, members, definition, repetition, required } = column;
  const leaves = column.leaves.map(({ index }) => index);
  const first = leaves[0]!;
  const levelIn = ({ cursors }: Batch): number =>
    cursors[first]!.stretch.definitions![cursors[first]!.entry]!;
  const pass = ({ cursors }: Batch): null => {
    for (const leaf of leaves) cursors[leaf]!.entry++;
    return null;
  };
  if (kind === "struct") {
    const struct = structOf(members, conversion, label);
    return required ? struct : (batch) => (levelIn(batch) < definition ? pass(batch) : struct(batch));
  }

  const { common } = conversion;
  const shape = shapeIn(conversion);
  const member = (index: number, wanted: unknown, type: ColumnType | undefined): Next =>
    nextOf(
      members[index]!,
      { ...conversion, wanted: isRow(wanted) ? wanted : undefined, common: type },
      label,
    );
  const item = kind === "list" ? member(0, shape?.items, common?.item) : member(0, undefined, common?.key);
  const value = kind === "map" ? member(1, shape?.additionalProperties, common?.value) : undefined;
  const hasTextKeys = members[0]!.kind === "leaf" && members[0]!.leaves[0]!.type.isText;
  return (batch) => {
    const level = levelIn(batch);
    if (level < definition) return pass(batch);
    const items: unknown[] = [];
    const cursor = batch.cursors[first]!;
    if (level === definition) pass(batch);
    else {
      do items.push(value ? [item(batch), value(batch)] : item(batch));
      while (cursor.stretch.repetitions![cursor.entry] === repetition);
    }
    const pairs = items as [string, unknown][];
    return !value ? items : hasTextKeys ? Object.fromEntries(pairs) : new Map(pairs);
  };
}

function leafOf({ leaves }: FileColumn, conversion: Conversion, label: string): Next {
  const { index, definition, type } = leaves[0]!;
  const convert = converterOf(type, conversion);
  const keepsStrings = isString(leaves[0]!);
  return (batch) => {
    const cursor = batch.cursors[index]!;
    const { definitions, values } = cursor.stretch;
    const entry = cursor.entry++;
    if (definitions !== undefined && definitions[entry] !== definition) return null;
    const stored = values[cursor.value++]!;
    if (convert === undefined || (keepsStrings && typeof stored === "string")) return stored;
    try {
      return convert(stored);
    } catch (error) {
      if (!batch.faults.has(batch.row))
        batch.faults.set(batch.row, `Column ${preview(label)}: ${messageOf(error)}.`);
      return stored;
    }
  };
}

/** `label` names the top-level column in messages. */
function structOf(members: readonly FileColumn[], conversion: Conversion, label: string): Next {
  const { inner, optional } = fieldsOf(members, conversion);
  const nexts = members.map((member, index) => nextOf(member, inner[index]!, label));
  const make = compileRecord<Next[], Batch>(
    members.map(({ name }) => name),
    (field) => `from[${field}](other)`,
  );
  return (batch) => dropNulls(make(nexts, batch), optional);
}

/** Each field's own conversion, and the names that the schema has as optional but not nullable. */
function fieldsOf(
  fields: readonly { readonly name: string }[],
  conversion: Conversion,
): { inner: Conversion[]; optional: string[] } {
  const { properties = {}, required = [] } = shapeIn(conversion) ?? {};
  const common = new Map(conversion.common?.fields?.map((field) => [field.name, field]));
  const propertyOf = (name: string): JsonSchema | undefined =>
    Object.hasOwn(properties, name) ? properties[name] : undefined;
  const isNullable = (property: JsonSchema): boolean =>
    alternatives(property).some(({ type }) => type === "null");
  const names = fields.map(({ name }) => name);
  return {
    inner: names.map((name) => ({ ...conversion, wanted: propertyOf(name), common: common.get(name) })),
    optional: names.filter(
      (name) => propertyOf(name) && !required.includes(name) && !isNullable(properties[name]!),
    ),
  };
}

function dropNulls(struct: Record<string, unknown>, names: readonly string[]): Record<string, unknown> {
  for (const name of names) if (struct[name] === null) delete struct[name];
  return struct;
}

function shapeIn({ wanted = {} }: Conversion): JsonSchema | undefined {
  return alternatives(wanted).find(({ type }) => type !== "null");
}
