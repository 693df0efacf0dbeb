import { readFileSync, renameSync, statSync } from "node:fs";
import { link } from "node:fs/promises";
import fc from "fast-check";
import { expect, it, vi } from "vitest";
import { FileObjectStore } from "../../src/backends/local/object-store.js";
import { MemoryStateStore } from "../../src/backends/memory/state-store.js";
import type { StoredObject } from "../../src/core/object-store.js";
import { systemClock } from "../../src/core/ports.js";
import { UsageMeter } from "../../src/engine/usage-meter.js";
import { PieceDestination } from "../../src/io/writing/destination.js";
import { temporaryFolder } from "./temporary-folder.js";

vi.mock("node:fs/promises", { spy: true });

function makeFile() {
  const folder = temporaryFolder();
  const objects = new FileObjectStore({ pruneUnder: `${folder}work` });
  const target = `${folder}output`;
  let names = 0;
  const newLocation = () => `${folder}work/${names++}/piece`;
  const attempt = (pieces: readonly StoredObject[]) =>
    new PieceDestination({ objects, newLocation, signal: new AbortController().signal }, pieces);
  return {
    objects,
    attempt,
    async slice(pieces: readonly StoredObject[], text: string) {
      const destination = attempt(pieces);
      await destination.write(Buffer.from(text));
      await destination.close();
      return destination.pieces;
    },
    publish: (pieces: readonly StoredObject[]) => objects.compose(target, pieces),
    published: () => readFileSync(target, "utf8"),
    isLinkTo: ([piece]: readonly StoredObject[]) => statSync(target).ino === statSync(piece!.location).ino,
  };
}

it("publishes a file of several slices without copying it, each time", async () => {
  const { slice, publish, published, isLinkTo } = makeFile();
  const first = await slice([], "one ");
  const last = await slice(await slice(first, "two "), "three");
  for (const _ of [1, 2]) await publish(last);
  expect(published()).toBe("one two three");
  expect(isLinkTo(first)).toBe(true);
});

it("leaves out what a failed attempt added, whether or not its retry writes", async () => {
  const { slice, publish, published } = makeFile();
  const first = await slice([], "one ");
  await slice(first, "lost ");
  await publish(first);
  expect(published()).toBe("one ");
  await publish(await slice(first, "two"));
  expect(published()).toBe("one two");
});

it("is billed for the bytes of each slice, not for the file so far", async () => {
  const { objects, slice } = makeFile();
  const earlier = await slice([], "x".repeat(40e6));
  const meter = new UsageMeter({ objects, state: new MemoryStateStore(), clock: systemClock }, 0);
  const upload = meter.ports.objects.upload(`${earlier[0]!.location}-next`, undefined, {
    earlierPieces: earlier,
  });
  await upload.write(Buffer.from("more"));
  expect((await upload.close()).size).toBe(40e6 + 4);
  expect(meter.total({}).objectWrites).toBe(1);
});

it("gives back the room that an aborted attempt took", async () => {
  const { attempt, slice } = makeFile();
  const first = await slice([], "one");
  const failing = attempt(first);
  await failing.write(Buffer.alloc(100_000));
  await failing.abort();
  expect(readFileSync(first[0]!.location, "utf8")).toBe("one");
});

it("keeps a published file from an attempt that is still alive", async () => {
  for (const beginsBefore of [true, false]) {
    const { attempt, slice, publish, published } = makeFile();
    const first = await slice([], "one");
    const stale = attempt(first);
    if (beginsBefore) await stale.write(Buffer.alloc(0));
    await publish(first);
    await stale.write(Buffer.from("late"));
    await stale.close();
    expect(published()).toBe("one");
  }
});

it("leaves out bytes that outlived their claim in a power cut", async () => {
  for (const more of ["", " two"]) {
    const { slice, publish, published } = makeFile();
    const first = await slice([], "one");
    await slice(first, "lost");
    renameSync(`${first[0]!.location}.taken`, `${first[0]!.location}.open`);
    await publish(more ? await slice(first, more) : first);
    expect(published()).toBe(`one${more}`);
  }
});

it("starts another piece when the file can have no more names", async () => {
  const { slice, publish, published } = makeFile();
  const first = await slice([], "one ");
  vi.mocked(link).mockRejectedValueOnce(Object.assign(new Error("EMLINK"), { code: "EMLINK" }));
  const pieces = await slice(await slice(first, "two "), "three");
  expect(pieces.map(({ size }) => size)).toEqual([4, 9]);
  await publish(pieces);
  expect(published()).toBe("one two three");
});

it("publishes what was committed, however attempts overlap", async () => {
  const step = fc.tuple(fc.constantFrom("begin", "write", "write", "commit", "drop"), fc.nat(2));
  const property = fc.asyncProperty(fc.array(step, { maxLength: 30, size: "max" }), async (steps) => {
    const { attempt, slice, publish, published } = makeFile();
    let committed = { pieces: await slice([], "start "), text: "start " };
    const begin = () => ({ from: committed, text: committed.text, destination: attempt(committed.pieces) });
    const attempts = [begin(), begin(), begin()];
    for (const [index, [action, which]] of steps.entries()) {
      const own = attempts[which]!;
      if (action === "write") {
        own.text += `${index} `;
        await own.destination.write(Buffer.from(`${index} `));
        continue;
      }
      await (action === "drop" ? own.destination.abort() : own.destination.close());
      if (action === "commit" && own.from === committed)
        committed = { pieces: own.destination.pieces, text: own.text };
      attempts[which] = begin();
    }
    await publish(committed.pieces);
    for (const { destination } of attempts) {
      await destination.write(Buffer.from("late"));
      await destination.close();
    }
    expect(published()).toBe(committed.text);
  });
  await fc.assert(property, { seed: 1, numRuns: 60 });
});
