import { setImmediate } from "node:timers/promises";
import { expect, test } from "vitest";
import { MemoryObjectStore } from "../../src/backends/memory/object-store.js";
import { UploadQueue } from "../../src/shuffle/runs/upload-queue.js";
import { makeIo } from "./support.js";

/** Queues objects of one chunk each, on a store whose uploads close only when the test ends them. */
async function queued(...names: string[]) {
  const events: string[] = [];
  const closing = new Map<string, (error?: unknown) => void>();
  const store = Object.assign(new MemoryObjectStore(), {
    upload: (location: string, signal: AbortSignal) => ({
      write: async () => void events.push(`write ${location}`),
      abort: async () => void events.push(`abort ${location}`),
      close: () =>
        new Promise((resolve, reject) => {
          events.push(`close ${location}`);
          closing.set(location, (error) => (error ? reject(error) : resolve({ location, size: 0 })));
          signal.addEventListener("abort", () => reject(signal.reason));
        }),
    }),
  });
  const queue = new UploadQueue(makeIo({}, store), 1000);
  for (const name of names) queue.push(name, queue.newChunk(16), true);
  await setImmediate();
  const end = (name: string, error?: unknown) => setImmediate(closing.get(name)!(error));
  return { queue, events, end };
}

test("writes the next object, and no more, while one is closing", async () => {
  const { events, end } = await queued("a", "b", "c");
  expect(events).toEqual(["write a", "close a", "write b"]);
  await end("a");
  expect(events.slice(3)).toEqual(["close b", "write c"]);
});

test("finishes only once the last object has closed", async () => {
  const { queue, end } = await queued("a");
  const finished = queue.finish().then(() => "finished");
  expect(await Promise.race([finished, setImmediate("waiting")])).toBe("waiting");
  await end("a");
  expect(await finished).toBe("finished");
});

test("reports a failure to close, and drops the object that had started meanwhile", async () => {
  const { queue, events, end } = await queued("a", "b", "c");
  await end("a", new Error("connection reset"));
  await expect(queue.finish()).rejects.toThrow("connection reset");
  expect(events.slice(3)).toEqual(["abort a", "abort b"]);
});

test("drops both objects when it is aborted", async () => {
  const { queue, events } = await queued("a", "b");
  await queue.abort();
  expect(events.slice(3)).toEqual(["abort a", "abort b"]);
});
