import type { StandardSchemaV1 } from "@standard-schema/spec";
import type { FileSpec } from "./files/file-spec.js";
import { InputFile } from "./files/input-file.js";
import { READ_AHEAD_BYTES } from "./files/read-ahead.js";
import type { FilePosition } from "./files/read-blocks.js";
import type { FormatDefinition } from "./format-definition.js";
import { type Batch, InputReader, type PartRange, type ReadContext } from "./input.js";
import { FolderFields } from "./partitions/folder-fields.js";
import { validateRead } from "./schema.js";
import { describeSchema, type JsonSchema } from "./schema-fields.js";

/** Reads ranges of files in one format, adds the fields of their partition folders, and applies the schema. */
export class FileReader<T> extends InputReader<T, FileSpec, FilePosition> {
  override readonly readAhead = 16;
  private shape: JsonSchema | undefined;

  constructor(
    private readonly context: ReadContext,
    private readonly definition: FormatDefinition,
    private readonly schema: StandardSchemaV1 | undefined,
  ) {
    super();
  }

  async *read(
    range: PartRange<FileSpec>,
    position: FilePosition | undefined,
  ): AsyncGenerator<Batch<T, FilePosition>> {
    const { anyBytes = false, indexed = false } = this.definition;
    const file = await InputFile.open(this.context, range, { position, anyBytes, indexed });
    if (!file) return;
    try {
      const fields = this.folderFieldsOf(range.part.spec);
      for await (const read of this.definition.read(file, position, range.described)) {
        const batch = fields?.addTo(read) ?? read;
        const checked = this.schema
          ? { ...batch, records: await validateRead(this.schema, batch.records) }
          : batch;
        yield checked as Batch<T, FilePosition>;
      }
    } finally {
      await file.close();
    }
  }

  override progress({ start, end }: PartRange<FileSpec>, { offset, inflater }: FilePosition): number {
    return Math.min(
      Math.max(((inflater?.reached ?? inflater?.input ?? offset) - start) / (end - start || 1), 0),
      1,
    );
  }

  /** Never for a format that needs working memory, or in a compressed file, whose offsets don't count to `end`. */
  override nearsEnd({ end }: PartRange<FileSpec>, { offset, inflater }: FilePosition): boolean {
    return !this.definition.workingBytes && !inflater && end - offset <= READ_AHEAD_BYTES / 3;
  }

  override estimateMemoryRequirement(): number {
    return READ_AHEAD_BYTES + (this.definition.workingBytes ?? 0);
  }

  private folderFieldsOf({ partition }: FileSpec): FolderFields | undefined {
    if (!partition) return undefined;
    this.shape ??= describeSchema(this.schema, "input");
    return new FolderFields(partition, this.shape, this.definition.selected);
  }
}
