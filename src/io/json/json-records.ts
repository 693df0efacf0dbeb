import { messageOf } from "../../core/errors.js";
import { Unreadable } from "../input.js";
import { parseJson, TooDeepError } from "../lines/exact-json.js";
import { quoteNumbers } from "./exact-fields.js";
import { JsonShape } from "./json-shape.js";
import type { JsonTokens } from "./json-tokens.js";

/** Parses the records of one block, most of which have the first one's keys. */
export class JsonRecords {
  private maySeeShape: boolean;
  private fits = 0;
  private misfits = 0;

  /** `shape` is the block before's, if it held to the end. It is dropped once too many records don't fit. */
  constructor(
    private readonly exact: ReadonlySet<string> | undefined,
    public shape?: JsonShape,
  ) {
    this.maySeeShape = shape === undefined;
  }

  /** The record in some bytes of UTF-8, if it fits the shape. */
  recognize(tokens: JsonTokens, start: number, end: number): object | undefined {
    const record = this.shape?.parse(tokens, start, end);
    if (record) this.fits++;
    // A record that doesn't fit is read twice.
    else if (++this.misfits > 4 + this.fits / 3) this.shape = undefined;
    return record;
  }

  /** The value, or an `Unreadable` that says what is wrong with the text. */
  parse(text: string): unknown {
    try {
      const value = parseJson(this.exact ? quoteNumbers(text, this.exact) : text);
      if (this.maySeeShape) this.shape = JsonShape.of(value, this.exact);
      this.maySeeShape = false;
      return value;
    } catch (error) {
      return new Unreadable(error instanceof TooDeepError ? error.message : describeInvalid(text, error));
    }
  }
}

function describeInvalid(text: string, error: unknown): string {
  const message = messageOf(error);
  const [, word] = /[:[,]\s*(NaN|-?Infinity)\s*[,}\]]/.exec(`[${text}]`) ?? [];
  if (word && /Unexpected token '[NI]'|No number after minus|^"(NaN|Infinity)" is not/.test(message)) {
    return (
      `It holds ${word}, which JSON has no form for. Python's json.dumps writes it for such a float: ` +
      "have the writer put null there, as pandas' to_json does."
    );
  }
  if (/^\s*\[?\{'/.test(text))
    return "It has single quotes, as Python prints a dict, and JSON has double ones. Write it with json.dumps.";
  return `Not valid JSON (${message}).`;
}
