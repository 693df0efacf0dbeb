import { gzipSync } from "node:zlib";
import { expect, it } from "vitest";
import { machineObjects } from "../../src/backends/local/machine-objects.js";
import { csv, framed, parquet } from "../../src/index.js";
import { athenaTable } from "../../src/service/inspect/athena.js";
import { inspectLocation } from "../../src/service/inspect/inspect.js";
import { storeOf } from "../io/support.js";
import { folderWith, shardline } from "../support/cli.js";
import { duckdb, folderOf, newFolder, range, write } from "./support.js";

const inspect = (location: string) =>
  inspectLocation(machineObjects({}), location, { rows: 2, signal: new AbortController().signal });

it("describes a job's table, and makes it one in Athena", async () => {
  const records = range(6, (n) => ({
    id: BigInt(n),
    tags: ["a"],
    "odd`name": { "a>b": n },
    dt: new Date((n % 2) * 86_400_000),
  }));
  const { folder } = await write(parquet({ partitionBy: ["dt"] }), records);
  const inspection = await inspect(folder);
  expect(inspection).toMatchObject({
    format: "parquet",
    files: 2,
    writtenBy: { job: "copy", records: 6 },
    partitions: [
      { folder: "dt=1970-01-01/", files: 1 },
      { folder: "dt=1970-01-02/", files: 1 },
    ],
    rows: [{ id: "0", dt: "1970-01-01T00:00:00.000Z" }, { id: "2" }],
  });
  expect(athenaTable({ ...inspection, folder: "s3://b/it's\\/" }, "t`; DROP")).toBe(
    [
      "CREATE EXTERNAL TABLE `t``; DROP` (",
      "  `id` bigint,",
      "  `tags` array<string>,",
      "  `odd``name` struct<`a>b`:double>",
      ")",
      "PARTITIONED BY (",
      "  `dt` date",
      ")",
      "STORED AS PARQUET",
      "LOCATION 's3://b/it\\'s\\\\/';",
    ].join("\n"),
  );
});

it("takes a CSV table's dialect and names from its manifest", async () => {
  const { folder } = await write(csv({ delimiter: "\t", header: false }), [{ a: 1, b: "x" }]);
  const inspection = await inspect(folder);
  expect(inspection.rows).toEqual([{ a: "1", b: "x" }]);
  expect(athenaTable(inspection, "t")).toMatch(/'separatorChar' = '\\011'.*\nLOCATION '[^']*';$/);
});

it("finds the columns of files that another tool wrote", async () => {
  const folder = newFolder();
  await duckdb(
    `COPY (SELECT 1::INT AS n, 1.5::DECIMAL(9,2) AS d, 'x' AS k) TO '${folder}' (FORMAT parquet, PARTITION_BY (k))`,
  );
  expect(await inspect(folder)).toMatchObject({
    writtenBy: null,
    columns: [
      { name: "n", type: "int32" },
      { name: "d", type: "decimal(9,2)" },
    ],
    partitionBy: [{ name: "k", type: "string" }],
  });
  expect(await inspect(folderOf({ "a.csv": "a;b\n1;2\n" }))).toMatchObject({
    dialect: { delimiter: ";" },
    rows: [{ a: "1", b: "2" }],
  });
});

it("knows JSON Lines by its content, and reports a bad line", async () => {
  const folder = folderWith({ "firehose-1": gzipSync('{"n":1,"at":{"x":[1.5]}}\n{oops\n') });
  expect(await inspect(folder)).toMatchObject({
    format: "jsonl",
    columns: [
      { name: "n", type: "int64" },
      { name: "at", type: { x: ["double"] } },
    ],
    problems: [expect.stringContaining("line 2")],
  });
});

it.each(['[{"n":1}]', '{\n  "n": 1\n}', '{"n":1}{"n":1}'])(
  "knows %j for JSON that isn't lines",
  async (content) => {
    const { format, rows } = await inspect(folderOf({ "a.json": content }));
    expect([format, rows[0]]).toEqual(["json", { n: 1 }]);
  },
);

it.each([
  [{ "a.csv": "a\n1\n", "b.jsonl": "{}\n" }, "", "holds csv and jsonl files"],
  [{ "a.csv": "a\n1\n" }, "a.csv", "a whole folder"],
  [{ "a.csv": "id,ID\n1,2\n" }, "", "two columns called 'id'"],
  [{ "a.txt": "line\n" }, "", "these files are text"],
])("refuses to make an Athena table of %j", async (files, name, message) => {
  const inspection = await inspect(folderOf(files) + name);
  expect(() => athenaTable(inspection, "t")).toThrow(message);
});

it("runs a job of two outputs from the command line, and inspects one", async () => {
  const folder = folderWith({
    "job.ts": `import { csv, defineJob, jsonl, outputs, text } from "shardline";
      const output = outputs({ rows: csv({ partitionBy: ["k"] }), notes: text() });
      export default defineJob({ name: "two", input: jsonl(), output });`,
    "in.jsonl": '{"to":"rows","record":{"k":"\\u001b[2J","n":1}}\n{"to":"notes","record":"hello"}\n',
  });
  const run = await shardline(folder, "run job.ts --input in.jsonl --output lake --output notes=elsewhere");
  expect(run.stdout).toMatch(/Output +rows=.*\/lake\/rows\/\nOutput +notes=.*\/elsewhere\//);
  const { stdout } = await shardline(folder, "inspect lake/rows");
  expect(stdout).toMatch(
    /Format +csv\n.*k +string +partition\n.*k=%1B%5B2J\/ +1 file.*\{"n":"1","k":"\\u001b\[2J"\}/s,
  );
  expect((await shardline(folder, "inspect elsewhere --json")).json).toMatchObject({
    format: "text",
    rows: ["hello"],
  });
});

it("shows bytes in base64", async () => {
  const bytes = Buffer.from("hi");
  expect((await inspect((await write(framed(), [bytes])).folder)).rows).toEqual(["aGk="]);
  expect((await inspect((await write(parquet(), [{ bytes }])).folder)).rows).toEqual([{ bytes: "aGk=" }]);
});

it("stops listing when its time is up, and says so", async () => {
  const objects = await storeOf(Object.fromEntries(range(2500, (n) => [`s3://b/${n}.txt`, "a\n"])));
  const options = { rows: 1, listingMs: 0, signal: new AbortController().signal };
  const { files, isComplete, rows } = await inspectLocation(objects, "s3://b/", options);
  expect([files < 2500, isComplete, rows]).toEqual([true, false, ["a"]]);
});
