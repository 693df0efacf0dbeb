import type { TextTaker } from "../../core/byte-sink.js";
import type { Json, MaybePromise } from "../../core/json.js";
import type { InputFile } from "../files/input-file.js";
import type { InputColumns } from "../input-columns.js";
import type { OutputBuffer } from "./output-buffer.js";

/** Turns one slice's records into bytes. */
export interface Encoder extends Partial<TextTaker> {
  /** Writes all of the record, or throws having written none of it. */
  encode(record: unknown): void;
  /** Writes what it has held back, when a slice ends and the file doesn't. */
  pause?(): MaybePromise<void>;
  /** Writes what it has held back, and the end of the file. */
  finish?(): MaybePromise<void>;
  /** What the next slice's encoder is opened with. */
  save?(): unknown;
  /** Roughly the memory taken by records that it has held back. It is asked often. */
  heldBytes?(): number;
  /** After `finish`: the columns that the file has, in whatever form the format's `Joining` reads. */
  written?(): Json;
}

export interface EncoderStart {
  /** Whether this is the file's first slice. */
  readonly atStart: boolean;
  readonly saved: unknown;
  /** Fields to leave out of the file, even if the options or the schema name them. */
  readonly omit?: readonly string[];
  /** Whether the file will be rewritten if its columns turn out not to be the output's. */
  readonly settledLater?: boolean;
  /** See `WriteContext`. */
  readonly inputColumns?: () => Promise<InputColumns>;
}

/** A column of a whole output. `type` is in the words of the format's options, such as "int64" or ["string"]. */
export type Column = { readonly name: string; readonly type: Json };

/** Writes one file with settled columns, from other files of its format and from records, in any mix. */
export interface Joiner extends Encoder {
  /**
   * Adds the rows of a whole file, copying what agrees with the columns and rewriting the rest. After every few
   * megabytes it yields a position. The caller may then stop, call `pause` and `save`, and go on from that position
   * in another slice. `written` is what the file's encoder reported.
   */
  append(file: InputFile, written: Json, position: unknown): AsyncIterable<unknown>;
}

/** How the files that many shards wrote become one table. */
export interface Joining {
  /**
   * The columns of files that reported `written`, whatever their order and however the records were shared among
   * them. `earlier` are the columns of a table that is being added to: they keep their places and types.
   * Throws `JobFailureError`, naming the column, for types that conflict.
   */
  settle(written: readonly Json[], earlier: readonly Column[]): Column[];
  /** Whether a file that reported `written` can be published as it is. */
  agrees(written: Json, columns: readonly Column[]): boolean;
  openJoiner(sink: OutputBuffer, start: EncoderStart, columns: readonly Column[]): MaybePromise<Joiner>;
}

/** What a record writer needs to know of its format. */
export interface Encoding {
  readonly extension: string;
  /** Whether a file of no bytes would be invalid, so that a shard that wrote none publishes nothing. */
  readonly neverEmpty?: boolean;
  /** Whether a file has an index or footer, so that its records' bytes mean nothing by themselves. */
  readonly indexed?: boolean;
  /** The options that must be the same for every file of a table, such as a delimiter. */
  readonly dialect?: Json;
  /** Memory that a reader or writer needs beyond its buffers. */
  readonly workingBytes?: number;
  openEncoder(sink: OutputBuffer, start: EncoderStart): MaybePromise<Encoder>;
  /** Absent if the format's files have no columns, and join end to end. */
  joining?(): MaybePromise<Joining>;
}
