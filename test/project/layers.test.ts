import { readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, it } from "vitest";

/** A folder may import from itself and from the rows above its own. */
const layers = [
  ["src/core"],
  ["src/engine", "src/worker", "src/io", "src/backends"],
  ["src/shuffle"],
  ["src/job"],
  ["src/plan"],
  ["src/slice"],
  ["src/table"],
  ["src/stages"],
  ["src/service"],
  ["src/runner"],
  ["src/api", "src/job-files"],
  ["src/cli", "src/testing", "src/functions", "src/dashboard", "src/index.ts"],
  ["functions", "infra"],
];

const folderOf = (path: string) => layers.flat().find((folder) => `${path}/`.startsWith(`${folder}/`));
const rankOf = (folder: string | undefined) => layers.findIndex((layer) => layer.includes(folder ?? ""));

const files = ["src", "functions", "infra"].flatMap((root) =>
  (readdirSync(root, { recursive: true }) as string[])
    .filter((name) => /\.tsx?$/.test(name))
    .map((name) => join(root, name)),
);
const sourceOf = (path: string) =>
  [".tsx", ".ts"].map((ending) => path.replace(/\.js$/, ending)).find((file) => files.includes(file)) ?? path;
const imports = files.flatMap((file) =>
  [...readFileSync(file, "utf8").matchAll(/(import type [^;]*?)?(?:from |import\(|import )"(\.[^"]+)"/g)].map(
    (match) => ({
      file,
      target: sourceOf(join(dirname(file), match[2]!)),
      typeOnly: match[1] !== undefined,
    }),
  ),
);

it("has a layer for every source file", () => {
  expect(files.filter((file) => folderOf(file) === undefined)).toEqual([]);
});

it("imports only from lower layers", () => {
  expect(imports.length).toBeGreaterThan(files.length);
  const upward = imports.filter(({ file, target }) => {
    const [from, to] = [folderOf(file), folderOf(target)];
    return from !== to && !(to !== undefined && rankOf(to) < rankOf(from));
  });
  expect(upward).toEqual([]);
});

it("keeps the shuffle's folders in order", () => {
  const order = ["encoding", "runs", "sort", "combine", "merge"];
  const rank = (path: string) => order.indexOf(/^src\/shuffle\/(\w+)\//.exec(path)?.[1] ?? "");
  expect(imports.filter(({ file, target }) => rank(file) >= 0 && rank(target) > rank(file))).toEqual([]);
});

it("has no import cycle, even of types", () => {
  const cycles: string[] = [];
  const cleared = new Set<string>();
  const visit = (file: string, path: string[]) => {
    if (path.includes(file)) cycles.push([...path.slice(path.indexOf(file)), file].join(" > "));
    if (path.includes(file) || cleared.has(file)) return;
    for (const edge of imports) if (edge.file === file) visit(edge.target, [...path, file]);
    cleared.add(file);
  };
  for (const file of files) visit(file, []);
  expect(cycles).toEqual([]);
});

it("lets the dashboard reach jobs only through the HTTP API", () => {
  const outside = imports.filter(
    ({ file, target }) => folderOf(file) === "src/dashboard" && folderOf(target) !== "src/dashboard",
  );
  // What it shares with the command is pure: those files import nothing but types.
  const isPure = (path: string) => imports.every(({ file, typeOnly }) => file !== path || typeOnly);
  const isShared = (path: string) => /^src\/service\//.test(path) && isPure(path);
  expect(
    outside.filter(
      ({ typeOnly, target }) => !typeOnly && !isShared(target) && !/^src\/(api|core)\//.test(target),
    ),
  ).toEqual([]);
});
