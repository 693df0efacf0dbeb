import { JobFailureError } from "../../core/errors.js";
import { Unreadable } from "../input.js";
import type { LineBlock, LineFormat, ParsedLines } from "../lines/read-lines.js";
import { JsonRecords } from "./json-records.js";
import { JsonScanner } from "./json-scanner.js";
import type { JsonShape } from "./json-shape.js";
import { JsonTokens } from "./json-tokens.js";

/** A block that starts with a longer line holds too few for a shape to pay. */
const LONGEST_SAMPLE_BYTES = 4096;

const USE_JSON = "JSON Lines has one whole value on each line. Read this file with json().";
/** A first line that opens an array or object, and a second that goes on with it. */
const SPREAD_OVER_LINES =
  /^\s*(\[\s*\n|[[{][^\n]*,\s*\n[^\n]*[,\]]\s*(\n|$)|[[{]([^\n]*[[{,])?\r?\n([ \t]+\S|"))/;

/** How `readLines` reads JSON Lines. A file that is JSON of another layout fails the job, rather than go line by line into the bad records. */
export function jsonLines(encoding: string | undefined, exact: ReadonlySet<string> | undefined): LineFormat {
  let shape: JsonShape | undefined;
  return {
    extension: ".jsonl",
    encoding,
    unendedHint: USE_JSON,
    checkTop(location, top) {
      if (SPREAD_OVER_LINES.test(top))
        throw new JobFailureError(`${location} spreads a value over several lines. ${USE_JSON}`);
    },
    parse(block) {
      const parser = new JsonRecords(exact, shape);
      const parsed = parse(block, parser);
      ({ shape } = parser);
      return parsed;
    },
  };
}

function parse({ utf8, decode, placeOf }: LineBlock, parser: JsonRecords): ParsedLines {
  const known = utf8 ? recognizeLines(utf8, parser) : [undefined];
  if (!known.includes(undefined)) return { records: known, lines: known.length };

  const lines = decode();
  const records: unknown[] = [];
  const lineOf: number[] = [];
  for (let index = 0; index < lines.length; index++) {
    const line = lines[index]!;
    if (line === "") continue;
    let record = known[index] ?? (typeof line === "string" ? parser.parse(line) : line);
    if (record instanceof Unreadable && typeof line === "string") {
      // This also drops the byte-order mark that the second of two joined files brings.
      const trimmed = line.trim();
      if (trimmed === "") continue;
      if (trimmed !== line) record = parser.parse(trimmed);
      if (startsWithTwoValues(trimmed, parser))
        throw new JobFailureError(`${placeOf(index)} holds several values. ${USE_JSON}`);
    }
    records.push(record);
    lineOf.push(index);
  }
  return { records, lines: lines.length, lineOf };
}

/** By line, the records that have the usual shape, for as long as most do. Undefined stands for any other. */
function recognizeLines(bytes: Buffer, parser: JsonRecords): (object | undefined)[] {
  const firstEnd = bytes.indexOf(0x0a);
  if (!parser.shape && firstEnd > 0 && firstEnd <= LONGEST_SAMPLE_BYTES)
    parser.parse(bytes.toString("utf8", 0, firstEnd));
  if (!parser.shape) return [undefined];
  const tokens = new JsonTokens(bytes);
  const known: (object | undefined)[] = [];
  for (let start = 0; start < bytes.length && parser.shape; ) {
    const lineFeed = tokens.latin1.indexOf("\n", start);
    const end = lineFeed < 0 ? bytes.length : lineFeed;
    known.push(parser.recognize(tokens, start, end));
    start = end + 1;
  }
  return known;
}

function startsWithTwoValues(line: string, parser: JsonRecords): boolean {
  const bytes = Buffer.from(line);
  const scanner = new JsonScanner(bytes, true);
  for (let count = 0, start = 0; count < 2; count++) {
    const end = bytes[start] === 0x7b || bytes[start] === 0x5b ? scanner.valueEnd(start) : -1;
    if (end < 0) return false;
    // An object counts even if it isn't valid, or one bad value would make a whole file one bad record.
    const value = bytes.toString("utf8", start, end);
    if (!value.startsWith('{"') && parser.parse(value) instanceof Unreadable) return false;
    start = scanner.skipSpace(bytes[end] === 0x2c ? end + 1 : end);
  }
  return true;
}
