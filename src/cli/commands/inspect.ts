import { basename } from "node:path";
import { Command, Option } from "commander";
import * as z from "zod";
import { messageOf, RequestError } from "../../core/errors.js";
import { shorten } from "../../core/shorten.js";
import type { FormatName } from "../../service/inspect/find-format.js";
import type { Inspection } from "../../service/inspect/inspect.js";
import { byteSize, exactCount, plural } from "../display/quantities.js";
import { terminal } from "../display/terminal.js";
import { indent, oneLine, table } from "../display/text.js";
import { numberParser } from "../setting-options.js";

const PARTITIONS_SHOWN = 10;
const ROW_LENGTH = 300;
const FORMATS: readonly FormatName[] = ["parquet", "csv", "jsonl", "json", "text", "framed"];

interface InspectFlags {
  readonly rows: number;
  readonly format?: FormatName;
  readonly athena?: string | true;
  readonly json?: boolean;
}

export const inspectCommand: Command = new Command("inspect")
  .description("show the format, columns, partitions, sizes and first rows of an input or output")
  .argument("<location>", "a file, folder, quoted glob or s3:// URL")
  .option("--rows <n>", "how many rows to show", numberParser(z.int().min(0).max(1000)), 5)
  .addOption(
    new Option("--format <name>", "how to read the files (default: by their names)").choices(FORMATS),
  )
  .option("--athena [table]", "print only the CREATE EXTERNAL TABLE statement (default name: the folder's)")
  .option("--json", "print one JSON document on stdout")
  .action(async (given: string, { rows, format, athena, json }: InspectFlags) => {
    const { machineObjects, resolveFiles } = await import("../../backends/local/machine-objects.js");
    const { inspectLocation } = await import("../../service/inspect/inspect.js");
    let location: string;
    try {
      location = resolveFiles(given);
    } catch (error) {
      throw new RequestError("invalid", messageOf(error), "location");
    }
    const options = { rows: athena && !json ? 0 : rows, format, signal: new AbortController().signal };
    const inspection = await inspectLocation(machineObjects({}), location, options);
    if (!athena) return json ? terminal.printJson(inspection) : terminal.print(describe(inspection));

    const { athenaTable } = await import("../../service/inspect/athena.js");
    const name =
      athena === true
        ? basename(location)
            .toLowerCase()
            .replace(/[^a-z0-9_]/g, "_")
        : athena;
    const statement = athenaTable(inspection, name);
    if (json) return terminal.printJson({ ...inspection, athena: statement });
    terminal.print(statement);
    if (!location.startsWith("s3://"))
      terminal.note("Athena reads only S3: copy the folder there, and change LOCATION.");
    if (inspection.partitionBy.length > 0)
      terminal.note("Run MSCK REPAIR TABLE on it next, and again whenever a job has added partitions.");
  });

function describe(inspection: Inspection): string {
  const { format, otherFormats, files, bytes, isComplete, writtenBy, columns, partitionBy, partitions } =
    inspection;
  const others = otherFormats.length > 0 ? ` (left out: ${otherFormats.join(" and ")} files)` : "";
  const facts = table([
    ["Location", inspection.location],
    ["Format", format + others],
    ["Size", `${isComplete ? "" : "over "}${plural(files, "file")}, ${byteSize(bytes)}`],
    ...(writtenBy ? [["Records", `${exactCount(writtenBy.records)}, last written by ${writtenBy.job}`]] : []),
  ]);
  const typeText = (type: unknown): string => (typeof type === "string" ? type : JSON.stringify(type));
  const columnRows = [
    ...columns.map(({ name, type }) => [name, typeText(type)]),
    ...partitionBy.map(({ name, type }) => [name, typeText(type), "partition"]),
  ];
  const partitionRows = partitions.map((one) => [one.folder, plural(one.files, "file"), byteSize(one.bytes)]);
  if (partitionRows.length > PARTITIONS_SHOWN)
    partitionRows.splice(PARTITIONS_SHOWN / 2, partitionRows.length - PARTITIONS_SHOWN, ["..."]);
  const sections = [
    [inspection.areColumnsSampled ? "Columns, from a sample" : "Columns", table(columnRows)],
    [`Partitions: ${exactCount(partitions.length)}`, table(partitionRows, [1, 2])],
    [
      "First rows",
      inspection.rows.map((row) => oneLine(shorten(JSON.stringify(row), ROW_LENGTH))).join("\n"),
    ],
    ["Unreadable", inspection.problems.map(oneLine).join("\n")],
  ];
  return [
    facts,
    ...sections.filter(([, body]) => body).map(([title, body]) => `${title}\n${indent(body!)}`),
  ].join("\n\n");
}
