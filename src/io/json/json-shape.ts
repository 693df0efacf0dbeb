import { compileRecord, type MakeRecord } from "../compile-record.js";
import { type JsonTokens, Words } from "./json-tokens.js";

const OPEN = 0x7b;
const COMMA = 0x2c;
const CLOSE = 0x7d;

/** Past about this many, V8 keeps an object's fields in a hash table, and a literal gains nothing. */
const MOST_FIELDS = 120;
/** Compiling a shape costs as much as parsing hundreds of lines, so ever-changing keys mustn't go on making them. */
const MOST_SHAPES = 64;
const LONGEST_KEYS = 8192;

const shapes = new Map<string, JsonShape>();

/**
 * Parses flat objects with certain keys in a certain order, as most records of a file have.
 * `JSON.parse` interns every short string, which takes most of its time when they are ids.
 */
export class JsonShape {
  /** Each with its quotes and its colon. */
  private readonly keys: readonly Words[];
  private readonly make: MakeRecord<unknown[], void>;
  /** Copying it is the fastest way to an array whose layout won't change as it is filled. */
  private readonly blank: unknown[];

  /** `asDigits` says of each field whether its number is kept as text. */
  private constructor(
    names: readonly string[],
    private readonly asDigits: readonly boolean[],
  ) {
    this.keys = names.map((name) => new Words(`${JSON.stringify(name)}:`));
    this.make = compileRecord(names, (field) => `from[${field}]`);
    this.blank = Array.from(names, () => null);
  }

  /** The shape of a value that `JSON.parse` returned, if it is a flat object. */
  static of(value: unknown, exact?: ReadonlySet<string>): JsonShape | undefined {
    if (typeof value !== "object" || value === null || Array.isArray(value)) return undefined;
    const names = Object.keys(value);
    const isFlat = Object.values(value).every((member) => typeof member !== "object" || member === null);
    if (!isFlat || names.length > MOST_FIELDS || names.includes("")) return undefined;
    const asDigits = names.map((name) => exact?.has(name) === true);
    const id = JSON.stringify(names) + asDigits.map(Number).join("");
    if (!shapes.has(id) && shapes.size < MOST_SHAPES && id.length <= LONGEST_KEYS)
      shapes.set(id, new JsonShape(names, asDigits));
    return shapes.get(id);
  }

  /** What `JSON.parse` would return for the bytes in `[start, end)`, or undefined if they don't fit. */
  parse(tokens: JsonTokens, start: number, end: number): object | undefined {
    const { keys, asDigits } = this;
    const values = this.blank.slice();
    tokens.at = start;
    tokens.end = end;
    for (let field = 0; field < keys.length; field++) {
      if (!tokens.skipByte(field === 0 ? OPEN : COMMA) || !tokens.skipWords(keys[field]!)) return undefined;
      const value = tokens.scalar(asDigits[field]!);
      if (value === undefined) return undefined;
      values[field] = value;
    }
    return keys.length > 0 && tokens.skipByte(CLOSE) && tokens.skipSpace() < 0
      ? this.make(values)
      : undefined;
  }
}
