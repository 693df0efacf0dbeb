import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { expect, it, vi } from "vitest";
import { parquet } from "../../../src/index.js";
import { WholePages } from "../../../src/io/parquet/reading/whole-pages.js";
import { FILE, listAll, read, readPart, storeOf } from "../support.js";
import { fileByHand, leaf } from "./by-hand.js";
import { openLake } from "./lake.js";

const { folderOf } = await openLake();
const hash = (id: number) => createHash("sha256").update(`${id}`).digest("hex");

async function readInSlices(content: Buffer, sliceRecords: number) {
  const objects = await storeOf({ [FILE]: content });
  const [part] = await listAll(parquet(), objects, FILE);
  const reads = vi.spyOn(objects, "read");
  const entries = await readPart(parquet(), objects, part!, { sliceRecords });
  const sizes = reads.mock.calls.map(([, options]) => options!.end! - options!.start!);
  return { records: entries.map(({ record }) => record), fetched: sizes.reduce((sum, size) => sum + size) };
}

it.each(["snappy", "uncompressed"])("resumes inside DuckDB's one page for a column: %s", async (codec) => {
  const text = "list_aggr(list_transform(range(16), lambda n: sha256((16 * i + n)::VARCHAR)), 'string_agg')";
  const query = `SELECT CASE WHEN i % 7 > 0 THEN ${text} END AS text FROM range(24000) t(i)`;
  const content = readFileSync(`${await folderOf([query], `, COMPRESSION ${codec}`)}/0.parquet`);
  const { records, fetched } = await readInSlices(content, 4001);
  const textOf = (id: number) => Array.from({ length: 16 }, (_, n) => hash(16 * id + n)).join();
  const ids = [0, 1, 4000, 4001, 4002, 8002, 12_003, 20_005, 23_999];
  expect(records).toHaveLength(24_000);
  expect(ids.map((id) => records[id])).toEqual(ids.map((id) => ({ text: id % 7 ? textOf(id) : null })));
  // The first of the six slices fetches a window of 16 MiB. Fetching up to its place would cost each other one
  // two thirds of the file, on average.
  expect((fetched - 16 * 2 ** 20) / 5).toBeLessThan(content.length / 3);
});

it.each(["snappy", "zstd", "gzip"])(
  "keeps lists whole where a large page's parts divide them: %s",
  async (codec) => {
    const query =
      "SELECT list_transform(range(i % 300), lambda n: nullif(1000 * i + n, 1000 * i + 5)::DOUBLE) AS list FROM range(3000) t(i)";
    const { records } = await readInSlices(
      readFileSync(`${await folderOf([query], `, COMPRESSION ${codec}`)}/0.parquet`),
      433,
    );
    const expected = Array.from({ length: 3000 }, (_, id) => ({
      list: Array.from({ length: id % 300 }, (_, n) => (n === 5 ? null : 1000 * id + n)),
    }));
    expect(JSON.stringify(records) === JSON.stringify(expected)).toBe(true);
  },
);

it("reads a large page whose Snappy copies from an earlier piece", async () => {
  const block = Buffer.from(Int32Array.from({ length: 65_536 }, (_, index) => index).buffer);
  const literal = Buffer.concat([Buffer.from([62 << 2, 0xff, 0xff, 0x03]), block]);
  // Each copies 64 bytes from 256 KiB before.
  const copies = Buffer.alloc(5 * 4096, Buffer.from([0xff, 0, 0, 4, 0]));
  const body = Buffer.concat([
    Buffer.from([0x80, 0x80, 0x90, 0x01]),
    ...Array(7).fill(literal),
    copies,
    literal,
  ]);
  const entries = 9 * 65_536;
  const snappy = { body, entries, size: 4 * entries };
  const content = fileByHand(leaf("required", "n"), entries, [{ values: [], snappy }]);
  const { records } = await readInSlices(content, 270_001);
  expect([
    records.length,
    records.every((row, index) => (row as { n: number }).n === index % 65_536),
  ]).toEqual([entries, true]);
});

it("refuses a page of more than 128 MiB that it would have to hold whole", async () => {
  const snappy = { body: Buffer.from([0]), entries: 1, size: 129 * 2 ** 20 };
  const content = fileByHand(leaf("required", "n"), 1, [{ values: [], snappy }]);
  await expect(read(parquet(), content)).rejects.toThrow(/page of 129 MiB.*limit is 128 MiB/);
});

it("notices damage that only a large gzip page's own checksum shows", async () => {
  const query = "SELECT sha256(i::VARCHAR) AS text FROM range(40000) t(i)";
  const content = readFileSync(`${await folderOf([query], ", COMPRESSION gzip")}/0.parquet`);
  const footerAt = content.length - 8 - content.readUInt32LE(content.length - 8);
  content[footerAt - 6]! ^= 1;
  await expect(read(parquet(), content)).rejects.toThrow(/A page of .* is damaged/);
});

it("refuses pages that it would have to hold whole together, and counts only those still held", () => {
  const [whole, first, second] = [new WholePages("a.parquet"), {}, {}];
  for (const holder of [first, first, second]) whole.hold(holder, 60 * 2 ** 20);
  expect(() => whole.hold({}, 9 * 2 ** 20)).toThrow(/3 pages of 129 MiB in all.*Name fewer `columns`/);
});

it("reads ordinary pages in parts where there are many columns, and resumes in them", async () => {
  const columns = Array.from({ length: 260 }, (_, n) => `repeat(sha256((i + ${n})::VARCHAR), 16) AS c${n}`);
  const content = readFileSync(`${await folderOf([`SELECT ${columns} FROM range(300) t(i)`])}/0.parquet`);
  const objects = await storeOf({ [FILE]: content });
  const [part] = await listAll(parquet(), objects, FILE);
  const entries = await readPart(parquet(), objects, part!, { sliceRecords: 170 });
  const lastColumn = entries.map(({ record }) => (record as { c259: string }).c259);
  expect(lastColumn).toEqual(Array.from({ length: 300 }, (_, id) => hash(id + 259).repeat(16)));
});
