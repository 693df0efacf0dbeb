import { isMap, isSet, isUint8Array } from "node:util/types";
import { JobFailureError } from "../../../core/errors.js";
import { isJsonNull } from "../../../core/exact-json-values.js";
import { limits } from "../../../core/limits.js";
import { dateOf, finerDigitsOf } from "../../../core/precise-date.js";
import { preview } from "../../../core/preview.js";
import { checkRecordSize } from "../../writing/refusals.js";
import { fieldOf, isRow } from "../../writing/rows.js";
import { byPlace, type ColumnType, type Field, kindOf, pathTo } from "./column-type.js";
import { unknownType } from "./declared.js";
import { valueOfJson } from "./json.js";
import { leafNamed } from "./leaves.js";
import { calledFor, seenIn, widen } from "./widening.js";

/** What a value counts for in a record's size, apart from its text or bytes. */
export const VALUE_BYTES = 8;
/** A writer takes a field that it meets later than its place to have moved, and asks the `Learner` again. */
const PAST_ANY_POSITION = 2 ** 24;

export function misfit(path: string, value: unknown, type: ColumnType): JobFailureError {
  if (value === null || value === undefined)
    return refusal(path, value, "is no value, but the column is required");
  const advice =
    typeof value !== "number"
      ? ""
      : type.leaf === "float"
        ? " Math.fround rounds a number to a float."
        : type.leaf?.startsWith("decimal")
          ? " A number is trusted with 15 digits; give more as a string, as the `exact` option of jsonl() does."
          : "";
  return refusal(path, value, `doesn't fit the column's type, ${kindOf(type)}`, advice);
}

export function refusal(path: string, value: unknown, problem: string, advice = ""): JobFailureError {
  return new JobFailureError(
    `parquet() can't write ${path.split(".", 8).join(".")}: ${preview(value)} ${problem}. ` +
      `Change the value, or give the column a type in \`types\`; "json" takes any shape.${advice}`,
  );
}

/** Only a `json` column can tell JSON's `null` from having no value. */
export function isNullIn(type: ColumnType, value: unknown): boolean {
  return value === null || value === undefined || (isJsonNull(value) && type.leaf !== "json");
}

export function isList(value: unknown): value is Iterable<unknown> {
  return Array.isArray(value) || isSet(value);
}

/** The pairs of a `Map` or a plain object. Undefined for anything else. */
export function entriesOf(value: unknown): Iterable<[unknown, unknown]> | undefined {
  return isMap(value) ? value : isRow(value) ? Object.entries(value) : undefined;
}

/** Widens a row's type until it holds each record that it is shown. It is the slow way to look at a record. */
export class Learner {
  /** Whether the last record changed the type. */
  changed = false;
  /** The size of the last record. */
  bytes = 0;
  private readonly indexes = new WeakMap<readonly Field[], Map<string, Field>>();

  constructor(
    /** Changed in place. */
    readonly type: ColumnType,
    /** The type of the input's rows, whose columns lend their types to those of the same names. */
    private readonly input: ColumnType | undefined,
    private readonly isWritten: (column: string) => boolean,
  ) {}

  /** Returns a copy of the record that later changes to it don't reach. Throws if no type can hold it. */
  learn(record: unknown): Record<string, unknown> {
    const { type } = this;
    const hasColumns = isRow(record) && (type.fields!.length > 0 || Object.keys(record).some(this.isWritten));
    if (!hasColumns) {
      throw new JobFailureError(
        `parquet() writes objects with fields, but got ${preview(record)}. Emit { value }.`,
      );
    }
    const isFirst = type.guess === true;
    this.changed = isFirst;
    this.bytes = 0;
    delete type.guess;
    const copy = this.struct(type, this.input, record, "", 0, isFirst);
    checkRecordSize(this.bytes);
    return copy;
  }

  private value(
    type: ColumnType,
    input: ColumnType | undefined,
    value: unknown,
    path: string,
    depth: number,
  ): unknown {
    this.bytes += VALUE_BYTES;
    if (isNullIn(type, value)) {
      if (type.required && type.declared) throw misfit(path, value, type);
      if (type.required) this.changed = delete type.required;
      return null;
    }
    if (depth > limits.nesting) throw refusal(path, value, "is nested too deeply, or holds itself");
    const isFirst = type.guess === true;
    if (isFirst) this.start(type, input, value, path);
    const { item, key } = type;
    if (type.leaf) return this.leaf(type, value, path);
    if (type.fields && isRow(value)) return this.struct(type, input, value, path, depth, isFirst);
    if (item && isList(value)) {
      const inner = pathTo(path, "[]");
      return Array.from(value, (each) => this.value(item, input?.item, each, inner, depth + 1));
    }
    const entries = key && entriesOf(value);
    if (!entries) throw misfit(path, value, type);
    const copy = new Map<unknown, unknown>();
    for (const [name, each] of entries) {
      if (name === null || name === undefined) throw refusal(path, value, "has a null key");
      const stored = this.value(key, input?.key, name, pathTo(path, "key"), depth + 1);
      copy.set(stored, this.value(type.value!, input?.value, each, pathTo(path, "value"), depth + 1));
    }
    return copy;
  }

  /** Replaces a guess with the type of its first value. */
  private start(type: ColumnType, input: ColumnType | undefined, value: unknown, path: string): void {
    const inheritance = { inherited: input?.leaf, asText: input?.asText };
    const first = calledFor(value, inheritance);
    let shape: ColumnType;
    if (first) shape = { leaf: widen([first]), seen: [first], ...inheritance };
    else if (isList(value)) shape = { item: guessFrom(input?.item) };
    else if (isMap(value) || (isRow(value) && input?.key)) {
      shape = { key: { ...guessFrom(input?.key), required: true }, value: guessFrom(input?.value) };
    } else if (isRow(value)) shape = { fields: [] };
    else throw refusal(path, value, "has no Parquet type");
    for (const part of ["leaf", "item", "key", "value", "fields", "guess"] as const) delete type[part];
    Object.assign(type, shape);
    this.changed = true;
  }

  private leaf(type: ColumnType, value: unknown, path: string): unknown {
    const called = type.declared ? type.leaf : calledFor(value, type);
    if (called === undefined) throw misfit(path, value, type);
    const seen = seenIn(type).includes(called) ? undefined : [...seenIn(type), called].sort();
    const leaf = seen ? widen(seen) : type.leaf;
    const stored = leaf === undefined ? undefined : leafNamed(leaf)!.store(value);
    if (stored === undefined) throw misfit(path, value, type);
    if (seen) Object.assign(type, { leaf, seen });
    if (seen) this.changed = true;
    if (typeof stored === "string" || typeof stored === "object") this.bytes += stored.length;
    if (typeof value !== "object") return value;
    if (leaf === "json") return valueOfJson(stored as string);
    if (isUint8Array(value)) return new Uint8Array(value);
    return isRow(value) ? { ...value } : dateOf((value as Date).getTime(), finerDigitsOf(value as Date));
  }

  private struct(
    type: ColumnType,
    input: ColumnType | undefined,
    row: Record<string, unknown>,
    path: string,
    depth: number,
    isFirst: boolean,
  ): Record<string, unknown> {
    const fields = type.fields!;
    const index = this.indexOf(fields);
    const inputs = input?.fields && this.indexOf(input.fields);
    let hasMoved = false;
    for (const [name, place] of placesIn(row, depth === 0 ? inputs : undefined)) {
      let field = index.get(name);
      if ((field && (field.place >= place || field.place < 0)) || (depth === 0 && !this.isWritten(name)))
        continue;
      if (!field) {
        field = { ...guessFrom(inputs?.get(name)), name, place };
        // The values before this one lacked it.
        if (!isFirst) delete field.required;
        index.set(name, field);
        fields.push(field);
      }
      field.place = place;
      hasMoved = true;
    }
    if (hasMoved) fields.sort(byPlace);
    this.changed ||= hasMoved;

    const copy: [string, unknown][] = [];
    for (const field of fields) {
      const { name } = field;
      copy.push([
        name,
        this.value(field, inputs?.get(name), fieldOf(row, name), pathTo(path, name), depth + 1),
      ]);
    }
    // An object with no prototype is a hash table, and meeting one would slow the shredders' `for...in` for good.
    return Object.fromEntries(copy);
  }

  private indexOf(fields: readonly Field[]): Map<string, Field> {
    if (!this.indexes.has(fields))
      this.indexes.set(fields, new Map(fields.map((field) => [field.name, field])));
    return this.indexes.get(fields)!;
  }
}

/**
 * The position of each of a row's fields. JavaScript lists a name such as "2024" first wherever it was added, so
 * a row that has one from the input takes the input's order, followed by its new fields.
 */
function placesIn(
  row: object,
  inputs: ReadonlyMap<string, Field> | undefined,
): [name: string, place: number][] {
  const names: string[] = [];
  for (const name in row) names.push(name);
  if (!inputs?.has(names[0]!) || !/^\d+$/.test(names[0]!)) return names.map((name, place) => [name, place]);
  return names.map((name, place) => [
    name,
    PAST_ANY_POSITION + (inputs.get(name)?.place ?? inputs.size + place),
  ]);
}

/** The type of a column until its first value. */
export function guessFrom(input: ColumnType | undefined): ColumnType {
  if (!input) return unknownType();
  const { leaf, item, key, value, fields, required } = input;
  return { leaf, item, key, value, fields, required, guess: true };
}
