import type { StandardSchemaV1 } from "@standard-schema/spec";
import { checkColumns, checkOptions, FileFormat, type SchemaFormat, type Untyped } from "../file-format.js";
import { describeSchema } from "../schema-fields.js";
import { declaredColumns, type ParquetType } from "./column-types.js";

const ROW_GROUP_MEMORY_BYTES = 256 * 1024 * 1024;

export interface ParquetOptions {
  /** A Standard Schema. Each record read or written is checked, and replaced by what the schema returns. */
  readonly schema?: StandardSchemaV1;
  /** The top-level columns to read or write. Others aren't fetched. */
  readonly columns?: readonly string[];
  /**
   * On reading, what a timestamp becomes. A Date holds milliseconds, so a row with finer ones is unreadable;
   * "string" gives ISO 8601 text with every digit.
   * @default "date"
   */
  readonly timestamps?: "date" | "string";
  /** On writing, the types of columns, where the schema or the first values wouldn't give the right ones. */
  readonly types?: Readonly<Record<string, ParquetType>>;
  /** On writing, compresses pages with gzip rather than Snappy. */
  readonly gzip?: boolean;
}

/** Parquet files, as objects keyed by column name. A 64-bit integer is a bigint, and a decimal a string. */
export function parquet<Schema extends StandardSchemaV1>(
  options: ParquetOptions & { readonly schema: Schema },
): SchemaFormat<Schema>;
export function parquet<Row extends object = Untyped>(options?: ParquetOptions): FileFormat<NoInfer<Row>>;
export function parquet(options: ParquetOptions = {}): FileFormat<unknown, never> {
  checkOptions("parquet", options, ["schema", "columns", "timestamps", "types", "gzip"]);
  checkColumns("parquet", options.columns);
  const { schema } = options;
  const taken = describeSchema(schema, "input");
  const declared = declaredColumns(options, describeSchema(schema, "output"));
  return new FileFormat(
    { schema },
    {
      extension: ".parquet",
      neverEmpty: true,
      indexed: true,
      workingBytes: ROW_GROUP_MEMORY_BYTES,
      async *read(file, position) {
        const { readParquet } = await import("./read-parquet.js");
        yield* readParquet(file, position, options, taken);
      },
      async openEncoder(sink, start) {
        const { openParquetEncoder } = await import("./write-parquet.js");
        return openParquetEncoder(sink, start, options, declared);
      },
    },
  );
}
