import { JobFailureError } from "../../core/errors.js";
import type { ObjectInfo } from "../../core/object-store.js";
import { type ListContext, type ReadContext, Unreadable } from "../input.js";
import { readLines } from "../lines/read-lines.js";
import type { FilePosition } from "./blocks.js";
import { InputFile } from "./input-file.js";

/** Enough that finding the place in a compressed report again for each page costs little. */
const PAGE_ROWS = 50_000;

/** What an S3 Inventory says of one version of an object. `size` and `tag` are optional fields of an inventory. */
export interface InventoryRow {
  readonly key: string;
  /** False for an old version or a delete marker. */
  readonly isCurrent: boolean;
  readonly size: number | undefined;
  readonly tag: string | undefined;
}

/**
 * The next rows of one of an inventory's files, and the position after them unless they are its last. The file is CSV
 * if it has `columns`, and otherwise Parquet.
 */
export async function readReport(
  { objects, signal }: ListContext,
  { location, size, version }: ObjectInfo,
  columns: readonly string[] | undefined,
  saved: string | undefined,
): Promise<{ rows: InventoryRow[]; position?: string }> {
  const from = saved === undefined ? undefined : restorePosition(saved);
  const range = { part: { name: location, spec: { size, version } }, start: 0, end: size };
  const options = { position: from, anyBytes: false, indexed: !columns };
  const file = await InputFile.open({ objects, signal, lockInput: true } as ReadContext, range, options);
  const rows: InventoryRow[] = [];
  if (!file) return { rows };
  try {
    const batches = columns
      ? readLines(file, from, { extension: ".csv", encoding: undefined })
      : (await import("../parquet/reading/read-parquet.js")).readParquet(file, from, undefined, {}, {});
    for await (const batch of batches) {
      for (const [index, record] of batch.records.entries()) {
        if (record === "") continue;
        const row =
          record instanceof Unreadable
            ? undefined
            : columns
              ? fromCsv(record as string, columns)
              : fromParquet(record);
        if (!row)
          throw new JobFailureError(
            `${batch.placeOf!(index)}: the row doesn't fit the inventory's manifest.`,
          );
        rows.push(row);
      }
      if (rows.length >= PAGE_ROWS)
        return { rows, position: savePosition(batch.positionAt(batch.records.length)) };
    }
    return { rows };
  } finally {
    await file.close();
  }
}

/** Every cell is quoted, and none holds a quote or a line break, since keys are URL-encoded. */
function fromCsv(line: string, columns: readonly string[]): InventoryRow | undefined {
  const cells = line.slice(1, -1).split('","');
  if (cells.length !== columns.length) return undefined;
  const cell = (name: string): string | undefined => cells[columns.indexOf(name)];
  return {
    key: decodeURIComponent(cell("Key")!.replaceAll("+", " ")),
    isCurrent: cell("IsLatest") !== "false" && cell("IsDeleteMarker") !== "true",
    size: cell("Size") ? Number(cell("Size")) : undefined,
    tag: cell("ETag"),
  };
}

function fromParquet(record: unknown): InventoryRow | undefined {
  const { key, is_latest, is_delete_marker, size, e_tag } = record as Record<string, unknown>;
  if (typeof key !== "string") return undefined;
  return {
    key,
    isCurrent: is_latest !== false && is_delete_marker !== true,
    size: typeof size === "bigint" ? Number(size) : undefined,
    tag: typeof e_tag === "string" ? e_tag : undefined,
  };
}

/** As JSON, with a gzip inflater's bytes in base64. */
function savePosition(position: FilePosition): string {
  return JSON.stringify(position, (key, value) =>
    key === "member" && value ? Buffer.from(value).toString("base64") : value,
  );
}

function restorePosition(saved: string): FilePosition {
  return JSON.parse(saved, (key, value) => (key === "member" ? Buffer.from(value, "base64") : value));
}
