import { JobFailureError } from "../../core/errors.js";
import type { InputFile } from "../files/input-file.js";
import {
  type Block,
  describePlace,
  type FilePosition,
  readBlocks,
  type Window,
} from "../files/read-blocks.js";
import { type Batch, Unreadable } from "../input.js";
import { describeInvalid, utf8 } from "./charset.js";
import { inspectText, sizeOfLine, type TextFile } from "./text-file.js";

type Line = string | Unreadable;

/** Some whole lines of a file. */
export interface LineBlock {
  /** Its bytes, if the file is in UTF-8 and ends its lines with line feeds. They may not be valid. */
  readonly utf8: Buffer | undefined;
  decode(): Line[];
  placeOf(line: number): string;
}

export interface ParsedLines {
  readonly records: unknown[];
  readonly lines: number;
  /** Each record's line, if some line gave none. */
  readonly lineOf?: number[];
}

export interface LineFormat {
  readonly extension: string;
  readonly encoding: string | undefined;
  /** What to do about a line past the limit. */
  readonly unendedHint?: string;
  /** Throws if the file's first text shows it to be of another format. */
  checkTop?(location: string, top: string): void;
  /** By default, each line is a record. */
  parse?(block: LineBlock): ParsedLines;
}

export async function* readLines(
  file: InputFile,
  position: FilePosition | undefined,
  format: LineFormat,
): AsyncGenerator<Batch<unknown, FilePosition>> {
  const text = await inspectText(file, format.encoding);
  const { terminator, bom } = text;
  const isUtf8 = text.charset === utf8 && text.newline === "\n";
  format.checkTop?.(file.location, text.top);

  const parse = (window: Window): Block | undefined => {
    const length = terminator.wholeLines(window);
    if (length === 0) return undefined;
    const bytes = window.bytes.subarray(0, length);
    const decode = (): Line[] => decodeLines(file, text, bytes, window.offset);
    const spanOfLine = terminator.index(bytes);
    const placeOf = (line: number): string =>
      describePlace(file.location, {
        offset: window.offset + spanOfLine(line).start,
        line: window.line && window.line + line,
      });
    const { records, lines, lineOf } = (format.parse ?? asRecords)({
      utf8: isUtf8 ? bytes : undefined,
      decode,
      placeOf,
    });
    return { records, length, lines, spanOf: (index) => spanOfLine(lineOf?.[index] ?? index) };
  };

  yield* readBlocks(
    file,
    {
      first: { offset: bom.length, line: 1 },
      describeUnended: () => format.unendedHint ?? "Check that the file has one record on each line.",
      seek: () => terminator.seek(file, file.start, file.end),
      parse,
      sizeOf: (bytes) => sizeOfLine(text, bytes),
      original: (bytes) => ({
        bytes: terminator.ended(bytes),
        extension: format.extension,
        ...(bom.length > 0 && { header: bom }),
      }),
    },
    position,
  );
}

function asRecords({ decode }: LineBlock): ParsedLines {
  const records = decode();
  return { records, lines: records.length };
}

function decodeLines(file: InputFile, text: TextFile, bytes: Buffer, offset: number): Line[] {
  const { charset, newline, terminator } = text;
  const decoded = charset.decode(bytes);
  if (decoded !== undefined) {
    if (newline === "\r" && decoded.includes("\n")) {
      throw new JobFailureError(
        `${file.location} ends its first lines with a carriage return alone, but has a line feed after ` +
          `byte ${offset}. Convert it to one kind of line end.`,
      );
    }
    return splitLines(decoded, newline);
  }

  const spanOfLine = terminator.index(bytes);
  return splitLines(charset.decodeLoosely(bytes), newline).map((line, index) => {
    const { start, end } = spanOfLine(index);
    const own = bytes.subarray(start, end);
    return charset.decode(own) === undefined
      ? new Unreadable(describeInvalid(charset, own, offset + start))
      : line;
  });
}

function splitLines(text: string, newline: string): string[] {
  const lines = text.split(newline);
  if (lines.at(-1) === "") lines.pop();
  if (!text.includes("\r")) return lines;
  return lines.map((line) => (line.endsWith("\r") ? line.slice(0, -1) : line));
}
