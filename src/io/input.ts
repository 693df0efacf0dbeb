import type { Json, MaybePromise } from "../core/json.js";
import { Lifecycle } from "../core/lifecycle.js";
import type { ObjectStore } from "../core/object-store.js";
import type { DescribeContext } from "./input-columns.js";
import type { PartitionColumn } from "./partitions/partition-types.js";

/** One piece of an input: a file, a table segment, a day of an API's history. */
export interface Part<Spec = Json> {
  /** Part of its records' ids, and of messages. Parts may share one only if `idOf` tells their records apart. */
  readonly name: string;
  /** What the reader needs to find this part again. It must survive JSON. */
  readonly spec: Spec;
  /** Its size in bytes, or a guess. Small parts share a shard; a part with no size gets its own. */
  readonly size?: number;
  /** Whether the runner may cut `[0, size)` into ranges for different shards. */
  readonly divisible?: boolean;
}

/** A shard's share of a part. However a part is cut, each record must belong to exactly one range. */
export interface PartRange<Spec = Json> {
  readonly part: Part<Spec>;
  readonly start: number;
  /** Exclusive. For a part that wasn't cut, its size, or 0 if it has none. */
  readonly end: number;
  /** What `Input.describe` made of all the parts. */
  readonly described?: Json;
}

/** What one call of `Input.list` returns. */
export interface PartPage<Spec = Json> {
  readonly parts: readonly Part<Spec>[];
  /** If present, `list` is called again with it, perhaps in a later slice. */
  readonly cursor?: Json;
  /** How many files this page left out by a rule of its own. `plan` and `status` show the total. */
  readonly skipped?: number;
}

/** What `Input.list` gets, at planning. */
export interface ListContext {
  /** What was given as `--input`. Reading it fails the job if nothing was, or if several locations were. */
  readonly location: string;
  /** Set only if an input that reads files was given several locations. The file formats' `list` takes them all. */
  readonly locations?: readonly string[];
  /** Checks a path or URL that a file names as `--input` itself is checked, and gives its absolute spelling. */
  readonly resolveLocation?: (location: string) => string;
  /** Whether a location may give no files. */
  readonly mayBeEmpty?: boolean;
  /** The partition columns of the table in this folder, if a job wrote it. */
  readonly partitionColumnsOf?: (folder: string) => Promise<readonly PartitionColumn[] | undefined>;
  readonly params: unknown;
  /** The `shards` setting, for inputs that must choose their own number of parts. */
  readonly shards: number | undefined;
  readonly inputMode: "file" | "flat" | "deep";
  readonly objects: ObjectStore;
  readonly signal: AbortSignal;
}

/** What a reader gets. It is valid for one slice. */
export interface ReadContext {
  readonly location: string;
  readonly params: unknown;
  /** Whether a file that changed since planning is an error. */
  readonly lockInput: boolean;
  /** Whether such a file counts as unchanged if it has kept its size. */
  readonly acceptTouchedInput?: boolean;
  /** Only the first few records are wanted, so little should be fetched ahead. */
  readonly sampling?: boolean;
  readonly objects: ObjectStore;
  /** Fires when the slice is over or out of time. */
  readonly signal: AbortSignal;
  /** Adds to a job-wide counter, exactly once. */
  count(name: string, by?: number): void;
  /**
   * Takes `units` from a job-wide allowance of `perSecond`. A short wait is slept. For a long one it throws,
   * and the runner commits the records handed over so far and comes back later: let the error through.
   */
  throttle(name: string, perSecond: number, units: number): Promise<void>;
}

/**
 * Put one in a batch in place of a record that couldn't be parsed or failed its schema. The runner treats it as a bad
 * record, with this reason.
 */
export class Unreadable {
  constructor(readonly reason: string) {}
}

/** A record as it stood in its file, so that a rejected one can be mended and run again. */
export interface OriginalRecord {
  /** With its line end or framing. */
  readonly bytes: Uint8Array;
  /** What a file of such records must start with, such as a CSV header. */
  readonly header?: Uint8Array;
  /** For a record that is a whole file: the path at which it is set aside, by itself. */
  readonly path?: string;
  /** With the dot. */
  readonly extension: string;
  /** The partition folders that gave it fields, such as "dt=2026-03-01/". It is set aside in the same ones. */
  readonly folder?: string;
}

/** Some consecutive records. The methods are called rarely, and possibly after later batches were read. */
export interface Batch<T, Position = unknown> {
  /** May be empty, which lets a slice end during a long search for the next record. */
  readonly records: readonly (T | Unreadable)[];
  /** In a part's first batch: how many lines above the records were skipped as a title. The status counts them. */
  readonly titleLines?: number;
  /**
   * The position from which `read` gives `records[index]` first; for `records.length`, what follows them.
   * It is saved like a worker's field.
   */
  positionAt(index: number): Position;
  /** Unique within the part, and the same however it is cut or sliced. By default, the position as JSON. */
  idOf?(index: number): string;
  /** Where a person finds the record, such as "/data/a.csv, line 7". By default, the part's name and the id. */
  placeOf?(index: number): string;
  /** By default, the record as a line of JSON. */
  originalOf?(index: number): OriginalRecord;
}

/** Reads one shard for one slice. Its fields aren't saved: the position is all that carries over. */
export abstract class InputReader<T, Spec = Json, Position = unknown> extends Lifecycle {
  /** How many of the shard's next small parts the runner may start reading early. */
  readonly readAhead: number = 0;

  /** The range's records from `position`, or from its start. The runner stops iterating when a slice ends. */
  abstract read(range: PartRange<Spec>, position: Position | undefined): AsyncIterable<Batch<T, Position>>;

  /** How much of the range lies before `position`, from 0 to 1. It only feeds the progress display. */
  progress?(range: PartRange<Spec>, position: Position): number;

  /** Whether so little of the range is left that the runner should open the next part, however large. */
  nearsEnd?(range: PartRange<Spec>, position: Position): boolean;
}

/** A source of records. One instance serves every shard, so it holds only options. */
export abstract class Input<T, Spec = unknown, Position = unknown> {
  /** Whether the location is a path or `s3://` URL. If so it is required, and checked against the output. */
  declare readonly readsFiles?: boolean;

  /** The input's parts, in input order, a page at a time. Throw `JobFailureError` to refuse the job. */
  abstract list(context: ListContext, cursor: Json | undefined): MaybePromise<PartPage<Spec>>;

  /**
   * For an input whose reader needs to know about all the parts, such as which columns they have. Planning calls
   * it on each page of the parts that the job will read, with what it returned for the pages before.
   */
  describe?(
    context: DescribeContext,
    parts: readonly Part<Spec>[],
    earlier: Json | undefined,
  ): Promise<Json | undefined>;

  /** A new reader, for one slice of one shard. It must do no I/O: open connections in `beginSlice`. */
  abstract createReader(context: ReadContext): InputReader<T, Spec, Position>;
}
