import { statusOf } from "../../core/aws/retries.js";
import { messageOf } from "../../core/errors.js";
import type { Json } from "../../core/json.js";
import type { ObjectStore } from "../../core/object-store.js";
import { shorten } from "../../core/shorten.js";
import { listIn, manifestOf } from "../../table/manifest.js";
import type { JobStatus } from "../job-service.js";
import { type Inspection, inspectLocation } from "./inspect.js";

const ROWS = 20;
const LISTING_MS = 3000;
const CELL_LENGTH = 200;
const MOST_COLUMNS = 200;
const MOST_PARTITIONS = 100;

/** One output folder of a job, as it is now. It has either `contents` or a `problem`. */
export interface OutputView {
  /** Its name in `outputs()`. */
  readonly name?: string;
  readonly location: string;
  readonly contents?: OutputContents;
  readonly problem?: string;
}

/** Small whatever the output's size: its lists are the first of each kind. */
export interface OutputContents
  extends Pick<
    Inspection,
    | "format"
    | "files"
    | "bytes"
    | "isComplete"
    | "firstFiles"
    | "columns"
    | "areColumnsSampled"
    | "partitionBy"
    | "partitions"
    | "problems"
  > {
  readonly records: number;
  /** The name of the job, if the folder was last changed by another run than this one. */
  readonly changedBy?: string;
  readonly partitionCount: number;
  /** Each cell as text, shortened. */
  readonly sample: { readonly header: readonly string[]; readonly rows: readonly (readonly string[])[] };
}

/**
 * What the folders hold that a job has published to. `objects` must have the rights of whoever will see the result,
 * never those of the runner: a caller who may read a job's status needn't be allowed its data.
 */
export async function viewOutputs(
  objects: ObjectStore,
  { status, dryRun, run, request }: JobStatus,
  signal: AbortSignal,
): Promise<OutputView[]> {
  if (status !== "succeeded" || dryRun) return [];
  const named = request.outputs ? Object.entries(request.outputs) : [[undefined, request.output] as const];
  const views: OutputView[] = [];
  for (const [name, location = ""] of named) {
    const isFolder = /^(s3:\/\/|memory:\/\/|\/|[a-z]:\\).*\/$/is.test(location);
    if (isFolder)
      views.push({ name, location, ...(await look(objects, location, run, signal).catch(asProblem)) });
  }
  return views;
}

type Finding = Pick<OutputView, "contents" | "problem">;

async function look(
  objects: ObjectStore,
  folder: string,
  run: string,
  signal: AbortSignal,
): Promise<Finding> {
  const manifest = await manifestOf(objects, folder);
  if (!manifest)
    return { problem: "The output is no longer there: the folder has no _SUCCESS of Shardline's." };
  const listed = listIn(manifest, "files")!;
  if ("entries" in listed && listed.entries.length === 0) return { problem: "The output has no files." };

  const found = await inspectLocation(objects, folder, { rows: ROWS, listingMs: LISTING_MS, signal });
  const {
    format,
    files,
    bytes,
    isComplete,
    firstFiles,
    columns,
    areColumnsSampled,
    partitionBy,
    partitions,
  } = found;
  const contents: OutputContents = {
    ...{ format, files, bytes, isComplete, firstFiles, columns, areColumnsSampled, partitionBy },
    records: manifest.records,
    changedBy: manifest.run === undefined || manifest.run === run ? undefined : manifest.job,
    partitions: partitions.slice(0, MOST_PARTITIONS),
    partitionCount: partitions.length,
    sample: sampleOf(found.rows),
    problems: found.problems.slice(0, ROWS),
  };
  return { contents };
}

function sampleOf(rows: readonly Json[]): OutputContents["sample"] {
  const cell = (value: Json = ""): string =>
    shorten(typeof value === "string" ? value : JSON.stringify(value), CELL_LENGTH);
  if (rows.some((row) => typeof row !== "object" || row === null || Array.isArray(row)))
    return { header: ["Record"], rows: rows.map((row) => [cell(row)]) };
  const records = rows.map((row) => new Map<string, Json>(Object.entries(row!)));
  const names = [...new Set(records.flatMap((record) => [...record.keys()]))].slice(0, MOST_COLUMNS);
  return {
    header: names.map(cell),
    rows: records.map((record) => names.map((name) => cell(record.get(name)))),
  };
}

/** A denial's own message advises a grant to the runner, which wouldn't help here. */
function asProblem(error: unknown): Finding {
  const problem =
    statusOf((error as Error).cause) === 403
      ? "Your AWS credentials may not read this output. It takes s3:ListBucket and s3:GetObject, and kms:Decrypt if it has a key."
      : `The output can't be read: ${messageOf(error)}`;
  return { problem };
}
