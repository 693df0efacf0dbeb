import { once } from "node:events";
import { setImmediate } from "node:timers/promises";
import { describe, expect, it, vi } from "vitest";
import { text } from "../../src/io/index.js";
import { FILE, listAll, readerOf, readPart, storeOf } from "./support.js";

describe("pinning", () => {
  async function planned(content: string) {
    const objects = await storeOf({ [FILE]: content });
    const [part] = await listAll(text(), objects, FILE);
    const lines = async (lockInput: boolean) =>
      (await readPart(text(), objects, part!, { lockInput, cuts: content ? [3] : [] })).map(
        ({ record }) => record,
      );
    return { objects, lines };
  }

  it.each(["a\nb\n", ""])("names a file that changed from %j after planning", async (content) => {
    const { objects, lines } = await planned(content);
    await objects.write(FILE, Buffer.from("x\ny\n"));
    await expect(lines(true)).rejects.toThrow(`${FILE} changed`);
  });

  it("reads what is there when the input isn't locked", async () => {
    const { objects, lines } = await planned("a\nb\nc\n");
    await objects.write(FILE, Buffer.from("a\nb\nc\nd\ne\n"));
    expect(await lines(false)).toEqual(["a", "b", "c", "d", "e"]);
    await objects.write(FILE, Buffer.from("a"));
    expect(await lines(false)).toEqual(["a"]);
    await objects.delete([FILE]);
    expect(await lines(false)).toEqual([]);
    await expect(lines(true)).rejects.toThrow(`${FILE} doesn't exist`);
  });
});

describe("reading ahead", () => {
  const MB = 1_000_000;

  async function slowFile(sampling = false) {
    const objects = await storeOf({ [FILE]: `${"x".repeat(99)}\n`.repeat(200_000) });
    const [part] = await listAll(text(), objects, FILE);
    const seen = { reads: 0, inFlight: 0, mostInFlight: 0, bytes: 0, failFrom: Number.POSITIVE_INFINITY };
    const readNow = objects.read.bind(objects);
    vi.spyOn(objects, "read").mockImplementation(async (location, options) => {
      seen.mostInFlight = Math.max(seen.mostInFlight, ++seen.inFlight);
      seen.reads++;
      seen.bytes += options!.end! - options!.start!;
      for (let turn = 0; turn < seen.inFlight; turn++) await setImmediate();
      seen.inFlight--;
      if (options!.start! >= seen.failFrom) throw new Error("connection reset");
      return readNow(location, options);
    });
    const reader = readerOf(text(), objects, true, sampling);
    const batches = (start: number, end: number, position?: { offset: number }) =>
      reader.read({ part: part!, start, end }, position);
    return { seen, batches };
  }

  it.each([
    ["a sample", true, undefined],
    ["a slice that resumes", false, { offset: 6 * MB }],
  ])("fetches little for one batch of %s", async (_name, sampling, position) => {
    const { seen, batches } = await slowFile(sampling);
    for await (const _ of batches(5 * MB, 20 * MB, position)) break;
    expect(seen.bytes).toBeLessThan(200_000);
    expect(seen).toMatchObject({ reads: 2, mostInFlight: 2, inFlight: 0 });
  });

  it("finds a range's first record in the bytes that it fetched beside the head", async () => {
    const { seen, batches } = await slowFile();
    let count = 0;
    for await (const batch of batches(MB + 50, 3 * MB)) count += batch.records.length;
    expect([count, seen.reads, seen.mostInFlight]).toEqual([19_999, 2, 2]);
  });

  it("gives up the read beside the head when the first batch is all that is wanted", async () => {
    const objects = await storeOf({ [FILE]: `${"x".repeat(99)}\n`.repeat(20_000) });
    const [part] = await listAll(text(), objects, FILE);
    const readNow = objects.read.bind(objects);
    const givenUp: number[] = [];
    vi.spyOn(objects, "read").mockImplementation(async (location, options) => {
      if (options!.start! > 0)
        givenUp.push(await once(options!.signal!, "abort").then(() => options!.start!));
      return readNow(location, options);
    });
    for await (const _ of readerOf(text(), objects).read({ part: part!, start: 0, end: 2 * MB }, undefined))
      break;
    expect(givenUp).toEqual([65_536]);
  });

  it("has nothing in flight when the top of the file can't be read", async () => {
    const { seen, batches } = await slowFile();
    seen.failFrom = 0;
    await expect(
      batches(MB, 20 * MB)
        [Symbol.asyncIterator]()
        .next(),
    ).rejects.toThrow("connection reset");
    expect(seen).toMatchObject({ reads: 2, inFlight: 0 });
  });

  it("overlaps a bounded number of reads, and stops near the range's end", async () => {
    const { seen, batches } = await slowFile();
    let count = 0;
    for await (const batch of batches(MB, 15 * MB)) count += batch.records.length;
    expect(count).toBe(140_000);
    expect(seen.mostInFlight).toBeGreaterThan(1);
    expect(seen.mostInFlight).toBeLessThanOrEqual(4);
    expect(seen.bytes).toBeLessThan(14.2 * MB);
  });

  it("has nothing in flight once it is stopped", async () => {
    const { seen, batches } = await slowFile();
    for await (const _ of batches(0, 20 * MB)) if (seen.inFlight > 0) break;
    expect([seen.mostInFlight > 1, seen.inFlight]).toEqual([true, 0]);
  });

  it("throws a failed read in its turn, with nothing left in flight", async () => {
    const { seen, batches } = await slowFile();
    seen.failFrom = MB;
    let count = 0;
    const reading = async () => {
      for await (const batch of batches(0, 20 * MB)) count += batch.records.length;
    };
    await expect(reading()).rejects.toThrow("connection reset");
    expect([count > 10_000, seen.inFlight]).toEqual([true, 0]);
  });
});
