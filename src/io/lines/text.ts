import type { StandardSchemaV1 } from "@standard-schema/spec";
import type { Memory } from "../../core/byte-sink.js";
import { JobFailureError } from "../../core/errors.js";
import { preview } from "../../core/preview.js";
import { checkOptions, FileFormat, type FormatOptions, type SchemaFormat } from "../file-format.js";
import type { OutputBuffer } from "../writing/output-buffer.js";
import { loadCharset, utf8 } from "./charset.js";
import { LineEncoder, LineSink } from "./line-sink.js";
import { readLines } from "./read-lines.js";

export interface TextOptions extends FormatOptions {
  /**
   * Such as "windows-1252", "shift_jis" or "utf-16le". On reading, a byte-order mark overrules it.
   * @default "utf-8"
   */
  readonly encoding?: string;
}

/** Lines of text, without their line ends. */
export function text<Schema extends StandardSchemaV1>(
  options: TextOptions & { readonly schema: Schema },
): SchemaFormat<Schema>;
export function text(options?: TextOptions): FileFormat<string>;
export function text(options: TextOptions = {}): FileFormat<unknown, never> {
  checkOptions("text", options, ["schema", "where", "gzip", "zstd", "encoding"]);
  const { encoding } = options;
  const extension = ".txt";
  return new FileFormat(options, {
    extension,
    check: () => loadCharset(encoding),
    read: (file, position) => readLines(file, position, { extension, encoding }),
    async openEncoder(sink, { atStart }) {
      const lines = await LineSink.open(sink, { encoding, atStart });
      const isVerbatim = !options.schema && (await loadCharset(encoding)) === utf8;
      return isVerbatim ? new VerbatimEncoder(lines, sink) : new LineEncoder(lines, asLine);
    },
  });
}

/** For a file in which a line of ASCII is its own bytes. */
class VerbatimEncoder extends LineEncoder {
  constructor(
    lines: LineSink,
    private readonly sink: OutputBuffer,
  ) {
    super(lines, asLine);
  }

  takeText(source: Memory, start: number, end: number): boolean {
    return this.sink.asciiLine(source, start, end);
  }
}

function asLine(record: unknown): string {
  if (typeof record !== "string") {
    throw new JobFailureError(
      `text() writes strings, but got ${preview(record)}. Emit a string, or use jsonl().`,
    );
  }
  if (record.includes("\n")) {
    throw new JobFailureError(
      `text() can't write ${preview(record)}: its line feed would make it two records. ` +
        "Emit each line by itself, or use jsonl().",
    );
  }
  return record;
}
