import { expect, test } from "vitest";
import { catalogOf, createInProcessRunner } from "../../../src/runner/in-process.js";
import { costOf } from "../../../src/service/cost/prices.js";
import { memoryDisk } from "../../support/memory-disk.js";
import { modelSort, sort } from "./model.js";

// `npm run bench -- --parts shuffle` makes the same check on more bytes, with the requests counted at the servers.
test.each([
  ["no merge", 20e6, {}],
  [
    "a merge, and slices that read through the disk",
    12e6,
    { sortMemoryBytes: 40_000, shards: 6, partitions: 8 },
  ],
])("the model has the stages and the requests of a real sort with %s", async (_, bytes, settings) => {
  const runner = createInProcessRunner({ catalog: catalogOf([sort]), stagingDisk: memoryDisk(2 ** 30) });
  const lines = Array.from({ length: bytes / 100 }, (_, i) =>
    `${Math.imul(i + 1, 0x9e3779b1) >>> 0}`.split("").reverse().join("").padEnd(99, "x"),
  );
  await runner.host.ports.objects.write("memory://in/lines.txt", Buffer.from(`${lines.join("\n")}\n`));
  const { id } = await runner.jobs.start({
    job: "sort",
    input: "memory://in/",
    output: "memory://out/",
    settings,
  });
  const { stages, cost } = await runner.wait(id);
  await runner.close();

  const model = modelSort(bytes, 1, settings, { files: 1 });
  const ran = stages.filter(({ name }) => ["map", "merge", "sort", "publish"].includes(name));
  expect(model.stages.map(({ shards }) => shards)).toEqual(ran.map(({ shards }) => shards));
  for (const kind of ["objectReads", "objectWrites", "messages"]) {
    expect(Math.abs(model.usage[kind]! / cost.usage[kind]! - 1), kind).toBeLessThan(0.15);
  }
});

test("the model prices 1 TB under $2, and 100 TB under $175", () => {
  expect(costOf(modelSort(1e12, 1000).usage).dollars).toBeLessThan(2);
  expect(costOf(modelSort(1e14, 1000).usage).dollars).toBeLessThan(175);
});
