import { mkdir, mkdtemp, realpath, rm, symlink, writeFile } from "node:fs/promises";
import { homedir, tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { gzipSync } from "node:zlib";
import fc from "fast-check";
import picomatch from "picomatch";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { FileObjectStore } from "../../src/backends/local/object-store.js";
import { JobFailureError } from "../../src/core/errors.js";
import type { ObjectStore } from "../../src/core/object-store.js";
import { listFiles } from "../../src/io/files/list-files.js";
import { DATA_FILES } from "../../src/io/files/search.js";
import { type ListContext, text } from "../../src/io/index.js";
import { openDuckDb } from "./duckdb.js";
import { listAll, readPart, storeOf } from "./support.js";

const duck = await openDuckDb();

const ROOT = "s3://b/";
const tree = [
  "logs/a b+c%20é.txt",
  "logs/[x].txt",
  "logs/B.TXT",
  "logs/copy (1).csv",
  "logs/2024-01/c.txt",
  "logs/2024-01/deep/d.txt",
  "logs/2024-02/",
  "logs/_SUCCESS",
  "logs/_rejected/r.txt",
  "logs/.hidden/e.txt",
  "logs-old/f.txt",
  "[y]/g.txt",
  "y/h.txt",
];

async function names(location: string, inputMode?: ListContext["inputMode"]) {
  const objects = await storeOf(Object.fromEntries(tree.map((path) => [ROOT + path, ""])));
  const parts = await listAll(text(), objects, ROOT + location, inputMode);
  return parts.map(({ name }) => name.split("/").at(-1));
}

describe("listing", () => {
  const top = ["B.TXT", "[x].txt", "a b+c%20é.txt", "copy (1).csv"];

  it.each([
    ["logs", "deep", ["c.txt", "d.txt", ...top]],
    ["logs/", "flat", top],
    ["logs/_SUCCESS", "file", ["_SUCCESS"]],
    ["logs/[x].txt", "deep", ["[x].txt"]],
    ["logs/_rejected", "deep", ["r.txt"]],
    ["logs/*.txt", "deep", top.slice(0, 3)],
    ["logs/**/*.{txt,csv}", "deep", ["c.txt", "d.txt", ...top]],
    ["logs/copy (1)*", "deep", ["copy (1).csv"]],
    ["logs/a b+c*", "deep", ["a b+c%20é.txt"]],
    ["logs/[!a-z].txt", "deep", ["B.TXT"]],
    ["logs/2024-*", "deep", ["c.txt", "d.txt"]],
    ["logs/2024-*/", "flat", ["c.txt"]],
    ["logs/*", "file", top],
    ["log?/_rejected/*", "deep", ["r.txt"]],
    ["[y]/*.txt", "deep", ["g.txt"]],
    ["[y]", "deep", ["g.txt"]],
  ] as const)("finds the files of %s (%s)", async (location, inputMode, expected) => {
    expect(await names(location, inputMode)).toEqual(expected);
  });

  it.each([
    ["log", "deep"],
    ["logs/*.json", "deep"],
    ["logs/2024-02/", "deep"],
    ["logs", "file"],
  ] as const)("refuses %s (%s), which gives no file", async (location, inputMode) => {
    const error = await names(location, inputMode).catch((thrown) => thrown);
    expect(error).toBeInstanceOf(JobFailureError);
    expect(error.message).toContain(ROOT + location);
  });

  it("goes on past pages that hold no match", async () => {
    const files = Array.from({ length: 2_500 }, (_, index) => [`memory://in/${10_000 + index}.log`, ""]);
    const objects = await storeOf(Object.fromEntries(files));
    expect(await listAll(text(), objects, "memory://in")).toHaveLength(2_500);
    expect(await listAll(text(), objects, "memory://in/115??.log")).toHaveLength(100);
  });

  it("reads a glob on disk, below a folder whose name looks like one", async () => {
    const folder = await mkdtemp(join(tmpdir(), "shardline-"));
    onTestFinished(() => rm(folder, { recursive: true }));
    await mkdir(join(folder, "[old]"));
    await writeFile(join(folder, "[old]", "é.txt"), "a\nb\n");
    const objects = new FileObjectStore();
    const [part] = await listAll(text(), objects, join(folder, "[old]", "*.txt"));
    expect((await readPart(text(), objects, part!)).map(({ record }) => record)).toEqual(["a", "b"]);
  });
});

const bucketOf = (paths: string[]) => storeOf(Object.fromEntries(paths.map((path) => [ROOT + path, ""])));

/** Every page, with the cursor passed through JSON as the planner does. */
async function find(
  objects: ObjectStore,
  given: string | string[],
  more = {},
  rules = DATA_FILES,
  from?: unknown,
) {
  const context = {
    ...(Array.isArray(given) ? { location: "", locations: given } : { location: given }),
    ...{
      params: {},
      shards: undefined,
      inputMode: "deep" as const,
      objects,
      signal: new AbortController().signal,
    },
    ...more,
  };
  const found = { paths: [] as string[], skipped: 0 };
  let cursor = from;
  do {
    const page = await listFiles(
      context,
      cursor === undefined ? undefined : JSON.parse(JSON.stringify(cursor)),
      rules,
    );
    for (const { file } of page.files) found.paths.push(file.location.replace(ROOT, ""));
    found.skipped += page.skipped;
    ({ cursor } = page);
  } while (cursor !== undefined);
  return found;
}

async function folderOf(files: string[], links: Record<string, string> = {}) {
  const folder = await realpath(await mkdtemp(join(tmpdir(), "shardline-")));
  onTestFinished(() => rm(folder, { recursive: true }));
  for (const path of [...files, ...Object.keys(links)])
    await mkdir(dirname(join(folder, path)), { recursive: true });
  for (const path of files) await writeFile(join(folder, path), "");
  for (const [path, target] of Object.entries(links)) await symlink(join(folder, target), join(folder, path));
  return async (location: string, rules = DATA_FILES) =>
    (await find(new FileObjectStore(), join(folder, location), {}, rules)).paths.map((path) =>
      path.slice(folder.length + 1),
    );
}

describe("globs", () => {
  it.each([
    ["in/{03/31,04/01}", ["in/03/31/a.json", "in/04/01/b.json"]],
    ["in/{_x9,a1}.json", ["in/_x9.json", "in/a1.json"]],
    ["in/{a1,a*,a1}.json", ["in/a1.json"]],
    ["in/04/{01..02}/*", ["in/04/01/b.json", "in/04/02/c.json"]],
    ["in/{v1.2,v2}", ["in/v1.2/d", "in/v2/e"]],
  ])("finds the files of %s", async (glob, expected) => {
    const files = [
      "03/31/a.json",
      "04/01/b.json",
      "04/02/c.json",
      "04/03/x",
      "_x9.json",
      "a1.json",
      "v1.2/d",
      "v2/e",
    ];
    expect((await find(await bucketOf(files.map((path) => `in/${path}`)), ROOT + glob)).paths).toEqual(
      expected,
    );
  });

  it("finds what matching every path finds, in byte order", async () => {
    const path = fc.array(fc.constantFrom("a", "ab", "a-b", "b", "é"), { maxLength: 3 });
    const segment = fc.constantFrom("*", "**", "a", "a*", "?", "{a,ab}", "{a/b,b}", "[ab]", "{é,a*}");
    await fc.assert(
      fc.asyncProperty(
        fc.array(path, { maxLength: 30, size: "max" }),
        fc.array(segment, { maxLength: 3 }),
        async (folders, segments) => {
          const paths = [...new Set(folders.map((names) => [...names, "f.txt"].join("/")))];
          const glob = [...segments, "*.txt"].join("/");
          const expected = paths.filter((each) => picomatch.isMatch(each, glob)).sort();
          expect((await find(await bucketOf(paths), ROOT + glob, { mayBeEmpty: true })).paths).toEqual(
            expected,
          );
        },
      ),
      { seed: 1, numRuns: 200 },
    );
  });

  it("lists little more than it finds", async () => {
    const folders = ["111", "222", "333"].flatMap((account) =>
      ["us-east-1", "eu-west-1"].flatMap((region) =>
        Array.from({ length: 28 }, (_, day) =>
          `AWSLogs/${account}/CloudTrail/${region}/2026/03/${101 + day}`.replace(/1(\d\d)$/, "$1"),
        ),
      ),
    );
    const objects = await bucketOf(
      folders.flatMap((folder) => Array.from({ length: 48 }, (_, n) => `${folder}/${n}.json.gz`)),
    );
    const list = vi.spyOn(objects, "list");
    for (const glob of ["{111,222}/CloudTrail/us-east-1/2026/03/01/", "[12]*/CloudTrail/us-*/2026/03/01"]) {
      list.mockClear();
      expect((await find(objects, `${ROOT}AWSLogs/${glob}`)).paths).toHaveLength(96);
      const pages = await Promise.all(list.mock.results.map(({ value }) => value));
      expect(pages.flatMap((page) => [...page.objects, ...(page.folders ?? [])]).length).toBeLessThan(110);
    }
  });

  it("pages through more folders than one listing holds", async () => {
    const paths = Array.from({ length: 1_100 }, (_, n) => `in/${1000 + n}/a.txt`);
    expect((await find(await bucketOf(paths), `${ROOT}in/*/*.txt`)).paths).toEqual(paths);
    expect(await (await folderOf(paths))("in/*/*.txt")).toEqual(paths);
  });

  it("passes over a file where it names a folder", async () => {
    expect(await (await folderOf(["a/x/1.txt", "b/x"]))("*/x/*.txt")).toEqual(["a/x/1.txt"]);
  });

  it("refuses braces that make too many paths", async () => {
    await expect(find(await bucketOf([]), `${ROOT}{1..99999999}/{a,b}`)).rejects.toThrow(
      /more than 1000 paths/,
    );
  });

  it("doesn't list a folder that the format's rules leave out", async () => {
    const objects = await bucketOf(["t/d=1/a", "t/d=2/h=1/b", "t/d=2/h=2/c", "t/z"]);
    const list = vi.spyOn(objects, "list");
    const rules = { ...DATA_FILES, enters: (subfolder: string) => !/d=1|h=2/.test(subfolder) };
    expect((await find(objects, `${ROOT}t`, {}, rules)).paths).toEqual(["t/d=2/h=1/b", "t/z"]);
    expect(list.mock.calls.map(([folder]) => folder.replace(ROOT, ""))).toEqual([
      "t/",
      "t/d=2/",
      "t/d=2/h=1/",
    ]);
  });

  it("goes on from a cursor of the first release", async () => {
    const objects = await bucketOf(["in/a/1.txt", "in/a/2.txt", "in/b/3.txt", "in/b/4.csv"]);
    const cursor = { folder: `${ROOT}in/`, pattern: "*/*.txt", after: `${ROOT}in/a/1.txt`, found: 1 };
    expect((await find(objects, `${ROOT}in/*/*.txt`, {}, DATA_FILES, cursor)).paths).toEqual([
      "in/a/2.txt",
      "in/b/3.txt",
    ]);
  });
});

describe("hidden names", () => {
  it("counts the files that only their names kept out, apart from _SUCCESS", async () => {
    const objects = await bucketOf(["in/a.json", "in/_b.json", "in/.c.crc", "in/_tmp/d.json", "in/_SUCCESS"]);
    expect(await find(objects, `${ROOT}in`)).toEqual({ paths: ["in/a.json"], skipped: 3 });
    expect(await find(objects, `${ROOT}in/*.json`)).toEqual({ paths: ["in/a.json"], skipped: 1 });
    expect((await find(objects, [`${ROOT}in`, `${ROOT}in/*.json`])).skipped).toBe(3);
    expect(await find(objects, [`${ROOT}in`, `${ROOT}in/_b.json`])).toEqual({
      paths: ["in/a.json", "in/_b.json"],
      skipped: 2,
    });
  });
});

describe("links", () => {
  it("reads each file once, under its own name where it has one there", async () => {
    const found = await folderOf(["logs/2026-01/a.txt", "logs/z/b.txt", "else/c.txt"], {
      "logs/latest": "logs/2026-01",
      "logs/current.txt": "logs/z/b.txt",
      "logs/one": "else",
      "logs/two": "else",
      "logs/z/up": "logs",
    });
    const once = ["logs/2026-01/a.txt", "logs/one/c.txt", "logs/z/b.txt"];
    expect(await found("logs")).toEqual(once);
    expect(await found("logs/*/*.txt")).toEqual(once);
    expect(await found("logs", { ...DATA_FILES, enters: () => true })).toEqual(once);
    expect(await found("logs/l*")).toEqual(["logs/latest/a.txt"]);
  });
});

describe("tables with a log", () => {
  it.each([
    ["Delta", ["_delta_log/0.json", "dt=1/p.parquet"], ["", "/dt=1", "/*/*.parquet", "/**/*.parquet"]],
    ["Hudi", [".hoodie/hoodie.properties", "p.parquet"], ["", "/p*"]],
    ["Iceberg", ["metadata/v1.metadata.json", "data/x9/dt=1/p.parquet"], ["", "/data", "/data/x9/dt=1/"]],
  ])("refuses a %s table by name, however it is reached", async (kind, files, below) => {
    const objects = await bucketOf(files.map((path) => `lake/t/${path}`));
    for (const location of ["lake", ...below.map((each) => `lake/t${each}`)])
      await expect(find(objects, ROOT + location)).rejects.toThrow(
        new RegExp(`^${ROOT}lake/t/ is an? ${kind} table`),
      );
  });

  it("reads a log that is asked for, and a folder that is merely called metadata", async () => {
    const objects = await bucketOf([
      "t/_delta_log/0.json",
      "u/metadata/a.pdf.metadata.json",
      "u/data/p.parquet",
    ]);
    expect((await find(objects, `${ROOT}t/_delta_log`)).paths).toHaveLength(1);
    expect((await find(objects, `${ROOT}u`)).paths).toHaveLength(2);
  });
});

describe("several locations", () => {
  const files = ["a/1", "a/2", "b/3", "c/4"];

  it("takes them in order, and each file once", async () => {
    const given = ["b", "a/2", "a", "*/[134]", "a/1", "b/"].map((path) => ROOT + path);
    expect((await find(await bucketOf(files), given)).paths).toEqual(["b/3", "a/2", "a/1", "c/4"]);
  });

  it("names one that gives no file", async () => {
    await expect(find(await bucketOf(files), [`${ROOT}a`, `${ROOT}typo`])).rejects.toThrow(
      `No input files at ${ROOT}typo`,
    );
  });

  it("takes them from a list, counting paths from its folder", async () => {
    const many = Array.from({ length: 1_500 }, (_, n) => `m/${n}`);
    const objects = await bucketOf([...files, ...many]);
    await objects.write(
      `${ROOT}list.txt`,
      Buffer.from(`\uFEFF${ROOT}c/4\r\n\r\n./a\r\n${many.join("\n")}\nc/4\n`),
    );
    const reads = vi.spyOn(objects, "read");
    expect((await find(objects, `@${ROOT}list.txt`)).paths).toEqual(["c/4", "a/1", "a/2", ...many]);
    expect(reads).toHaveBeenCalledTimes(1);
  });

  it("takes ~/ in a local list as the home folder", async () => {
    const objects = await storeOf({ "/d/list.txt": "~/a\n./~/a\n", [`${homedir()}/a`]: "", "/d/~/a": "" });
    const parts = await listAll(text(), objects, "@/d/list.txt");
    expect(parts.map(({ name }) => name)).toEqual([`${homedir()}/a`, "/d/~/a"]);
  });

  it("holds a list to the rules for --input", async () => {
    const objects = await storeOf({ [`${ROOT}list.txt`]: "a\ns3://private/x\n" });
    const resolveLocation = (location: string) => {
      if (location.includes("private")) throw new Error("That bucket is the runner's own.");
      return location;
    };
    await expect(find(objects, `@${ROOT}list.txt`, { resolveLocation })).rejects.toThrow(
      /list.txt, line 2: That bucket/,
    );
  });
});

describe("an S3 Inventory", () => {
  async function inventoryOf(fileSchema: string, reports: string[][][], fileFormat = "CSV") {
    const files = reports.map((_, n) => ({ key: `data/${n}.csv.gz` }));
    const manifest = {
      sourceBucket: "b",
      destinationBucket: "arn:aws:s3:::reports",
      fileFormat,
      fileSchema,
      files,
    };
    const textOf = (rows: string[][]) => rows.map((row) => `"${row.join('","')}"\n`).join("");
    return storeOf({
      "s3://reports/manifest.json": JSON.stringify(manifest, undefined, 2),
      [`${ROOT}a b+é.txt`]: "one\n",
      ...Object.fromEntries(
        reports.map((rows, n) => [`s3://reports/data/${n}.csv.gz`, gzipSync(textOf(rows), { level: 1 })]),
      ),
    });
  }
  const manifest = "@s3://reports/manifest.json";

  it("gives the current objects, pinned as it lists them", async () => {
    const objects = await inventoryOf("Bucket, Key, VersionId, IsLatest, IsDeleteMarker, Size, ETag", [
      [
        ["b", "a+b%2B%C3%A9.txt", "v2", "true", "false", "4", "e2"],
        ["b", "a+b%2B%C3%A9.txt", "v1", "false", "false", "9", "e1"],
      ],
      [
        ["b", "gone.txt", "v3", "true", "true", "", ""],
        ["b", "folder/", "v4", "true", "false", "0", "e4"],
        ["b", "_tmp/x", "v5", "true", "false", "1", "e5"],
      ],
    ]);
    expect(await listAll(text(), objects, manifest)).toMatchObject([
      { name: `${ROOT}a b+é.txt`, spec: { size: 4, version: '"e2"' } },
    ]);
    expect((await find(objects, manifest)).skipped).toBe(1);
  });

  it("asks for the size of an object if the inventory has none", async () => {
    const objects = await inventoryOf("Bucket, Key", [[["b", "a+b%2B%C3%A9.txt"]]]);
    const [part] = await listAll(text(), objects, manifest);
    expect((await readPart(text(), objects, part!)).map(({ record }) => record)).toEqual(["one"]);
  });

  it("pages through a long report", async () => {
    const rows = Array.from({ length: 220_000 }, (_, n) => ["b", `${n}`, "1", "e"]);
    const { paths } = await find(await inventoryOf("Bucket, Key, Size, ETag", [rows]), manifest);
    expect(paths.join() === rows.map(([, key]) => key).join()).toBe(true);
  });

  it("pages through a report in Parquet, whose keys aren't encoded", async () => {
    const objects = await inventoryOf("message s3.inventory {}", [], "Parquet");
    const query =
      "SELECT 'b' AS bucket, 'a+' || range AS key, range % 2 = 0 AS is_latest, 4::BIGINT AS size, 'e' AS e_tag FROM range(60000)";
    await objects.write("s3://reports/data/0.parquet", await duck.copy(query, "FORMAT parquet"));
    const written = JSON.parse(Buffer.from(await objects.read(manifest.slice(1))).toString());
    await objects.write(
      manifest.slice(1),
      Buffer.from(JSON.stringify({ ...written, files: [{ key: "data/0.parquet" }] })),
    );
    const parts = await listAll(text(), objects, manifest);
    expect(
      parts.map(({ name }) => name).join() ===
        Array.from({ length: 30_000 }, (_, n) => `${ROOT}a+${2 * n}`).join(),
    ).toBe(true);
    expect(parts[0]!.spec).toEqual({ size: 4, version: '"e"' });
  });

  it("refuses one in ORC by name", async () => {
    await expect(find(await inventoryOf("", [], "ORC"), manifest)).rejects.toThrow(/S3 Inventory in ORC/);
  });
});
