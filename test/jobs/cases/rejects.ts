import { expect, it } from "vitest";
import { z } from "zod";
import { csv, defineJob, jsonl, MapOnlyMapper, Reducer } from "../../../src/index.js";
import { type Harness, numbers } from "../harness.js";
import { copying, wordCount } from "../sample-jobs.js";

const rejectOdd = copying((line, { reject }) => Number(line) % 2 === 1 && reject(line, "odd"));

export function rejectCases(h: Harness) {
  it("fails on a bad record with its file and place, and goes on when the budget is raised", async () => {
    const input = await h.put({ "a.jsonl": '1\n{"cut\n3\n' });
    const failed = await h.run(defineJob({ name: "json", input: jsonl(), output: jsonl() }), { input });
    expect(failed.error!.message).toContain(`${input}a.jsonl, line 2: Not valid JSON`);

    await h.jobs.changeSettings(failed.id, { maxBadRecords: 1 });
    const result = await h.resume(failed);
    expect(result).toMatchObject({ lines: ["1", "3"], rejected: 1 });
    expect(await h.read(`${result.output}_rejected/map_00000.jsonl`)).toBe('{"cut\n');
    expect(JSON.parse(await h.read(`${result.output}_rejected/_reasons_map_00000.jsonl`))).toMatchObject({
      place: `${input}a.jsonl, line 2`,
    });
  });

  it("sets rows aside as they stood, once each, so that the folder can be run again", async () => {
    let strict = true;
    let hiccups = 1;
    class Charge extends MapOnlyMapper<{ id: string; cents: number }, string> {
      map(row: { id: string; cents: number }) {
        if (strict && row.id !== "a") this.context.reject(row, "declined");
        else this.emit(`${row.id} ${row.cents}`);
        if (row.id === "c" && hiccups-- > 0) throw new Error("after rejecting");
      }
    }
    const schema = z.object({
      id: z.string(),
      cents: z.string().transform((dollars) => Number(dollars) * 100),
    });
    const job = defineJob({ name: "charge", input: csv({ schema }), mapper: Charge, output: jsonl() });
    const input = await h.put({ "1.csv": "id,cents\na,1\nb,2\nc,3", "2.csv": "cents;id\n4;d\n" });
    const first = await h.run(job, { input, settings: { maxBadRecords: 3, sliceRecords: 1 } });
    expect(first).toMatchObject({ lines: ['"a 100"'], rejected: 3 });
    const listed = (await h.jobs.rejects(first.id)).items.map(({ place }) => place.slice(input.length));
    expect(listed).toEqual(["1.csv, line 3", "1.csv, line 4", "2.csv, line 2"]);
    strict = false;
    expect((await h.run(job, { input: `${first.output}_rejected` })).lines.sort()).toEqual([
      '"b 200"',
      '"c 300"',
      '"d 400"',
    ]);
  });

  it("holds the budget for the whole job, however the shards share it", async () => {
    const failed = await h.run(rejectOdd, { lines: numbers(8), settings: { shards: 4, maxBadRecords: 3 } });
    expect(failed).toMatchObject({
      files: [],
      error: { message: expect.stringContaining("4 records were rejected") },
    });
  });

  it("fails past the budget even if the worker catches the error", async () => {
    const job = copying((line, { reject }) =>
      Promise.resolve()
        .then(() => reject(line, "bad"))
        .catch(() => {}),
    );
    expect((await h.run(job, { lines: ["a"] })).error!.message).toContain("line 1: bad");
  });

  it("needs a place for them when the job has no output folder", async () => {
    class Picky extends MapOnlyMapper<string> {
      map(line: string) {
        this.context.reject(line, "no");
      }
    }
    const job = copying(undefined, { mapper: Picky, output: undefined });
    const request = { lines: ["a"], settings: { maxBadRecords: 1 } };
    await expect(h.start(job, request)).rejects.toMatchObject({ field: "rejected" });
    const rejected = h.newFolder();
    await h.run(job, { ...request, rejected });
    expect(await h.names(rejected)).toEqual(["_SUCCESS", "_reasons_map_00000.jsonl", "map_00000.txt"]);
  });

  it("takes a folder for them with a raised budget, and another if that one isn't empty", async () => {
    class Picky extends MapOnlyMapper<string> {
      map(line: string) {
        this.context.reject(line, "no");
      }
    }
    const failed = await h.run(copying(undefined, { mapper: Picky, output: undefined }), { lines: ["a"] });
    const change = (rejected?: string) => h.jobs.changeSettings(failed.id, { maxBadRecords: 1, rejected });
    await expect(change()).rejects.toMatchObject({ field: "rejected" });
    await expect(change(`${String(failed.request.input).replace(/\/$/, "")}/bad`)).rejects.toThrow(
      "overlaps the input",
    );

    const full = await h.put({ "mine.txt": "keep" });
    await change(full);
    expect((await h.resume(failed)).error!.message).toMatch(/holds mine.txt.\nIt is .* name another/);
    const rejected = h.newFolder();
    await change(rejected);
    expect(await h.resume(failed)).toMatchObject({ status: "succeeded", rejectedFolder: rejected });
    expect(await h.read(`${rejected}map_00000.txt`)).toBe("a\n");
    expect(await h.names(full)).toEqual(["mine.txt"]);
  });

  it("keeps what a reducer rejects with its reason", async () => {
    class Picky extends Reducer<string, number, string> {
      reduce(word: string) {
        this.context.reject({ word }, "rude");
      }
    }
    const { output } = await h.run(defineJob({ ...wordCount, reducer: Picky }), {
      lines: ["a"],
      settings: { maxBadRecords: 1 },
    });
    const reason = JSON.parse(await h.read(`${output}_rejected/_reasons_reduce_00000.jsonl`));
    expect(reason).toEqual({ place: "key 'a'", reason: "rude", record: { word: "a" } });
  });

  it("replaces an earlier job's rejected records under overwrite", async () => {
    const { output } = await h.run(rejectOdd, { lines: ["1"], settings: { maxBadRecords: 1 } });
    const result = await h.run(rejectOdd, { lines: ["2"], output, settings: { overwrite: true } });
    expect(result.files).toEqual(["_SUCCESS", "mapped_00000_00000.txt"]);
  });
}
