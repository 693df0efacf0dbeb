import { describe, expect, test, vi } from "vitest";
import { ThrottledError } from "../../src/core/errors.js";
import type { Item, ItemQuery } from "../../src/core/state-store.js";
import type { Control } from "../../src/engine/control.js";
import type { Slice } from "../../src/engine/program.js";
import { Conditions, type Request } from "../simulation/world/conditions.js";
import { never } from "../simulation/world/process.js";
import { TIMEOUT_MS, Toy } from "./toy.js";

const HOUR_MS = 3_600_000;

describe("a doubled wake-up", () => {
  test.each([
    ["during its slice", 500, "shard is leased"],
    ["after its commit", 1_500, "turn is over"],
    ["after the job's end", HOUR_MS, "stage isn't running"],
  ])("%s is dropped, and starts no second chain", async (_, afterMs, reason) => {
    // The second slice waits, so that the copy finds the shard free.
    const toy = new Toy({
      work: (_, process) => process.sleep(1_000).then(() => ({ notBefore: process.now() + 1_000 })),
    });
    toy.time.after(afterMs, () => toy.enqueue([{ job: "j", stage: 0, shard: 0, turn: 0 }], 0));
    expect(await toy.settle()).toMatchObject({ status: "succeeded", counters: { slices: 3 } });
    expect(toy.outcomes.filter(({ kind }) => kind === "dropped")).toEqual([{ kind: "dropped", reason }]);
    expect(toy.sent).toBe(3);
  });
});

describe("a lease that expires", () => {
  /** The first attempt stalls before it writes an object, until long after the job is over. */
  function stalling(write: boolean) {
    let attempts = 0;
    return new Toy({
      slices: 1,
      async work({ scratch }, process) {
        const attempt = `attempt ${++attempts}`;
        if (attempts === 1) process.freeze(HOUR_MS);
        await process.sleep(1);
        if (write) await scratch.objects.write("s3://results/last", Buffer.from(attempt));
        return { counters: { [attempt]: 1 } };
      },
    }).withSweeper();
  }

  test("is a failed attempt, and its holder's late commit is refused", async () => {
    const toy = stalling(false);
    expect((await toy.settle()).counters).toEqual({ "attempt 2": 1 });
    expect(toy.history.at(-1)).toMatchObject({ failures: 1, lastError: { name: "LostSliceError" } });
    expect(toy.outcomes.at(-1)!.kind).toBe("superseded");
  });

  test("lets its holder write no more objects", async () => {
    const toy = stalling(true);
    await toy.settle();
    expect(String(await toy.objects.read("s3://results/last"))).toBe("attempt 2");
  });

  test("again and again fails the job", async () => {
    const toy = new Toy({
      settings: { maxSliceRetries: 2 },
      work: (_, process) => process.crash(),
    }).withSweeper();
    expect(await toy.settle()).toMatchObject({
      status: "failed",
      error: { name: "LostSliceError", shard: 0 },
    });
    expect(toy.history.at(-1)!.failures).toBe(3);
  });
});

test("a slice that never returns is failed before its lease ends", async () => {
  const toy = new Toy({ settings: { maxSliceRetries: 0 }, work: never });
  const job = await toy.settle();
  expect(job.error!.name).toBe("SliceTimeoutError");
  expect(job.endedAt! - job.createdAt).toBeLessThan(TIMEOUT_MS);
  expect(toy.outcomes).toMatchObject([{ kind: "failed", stillRunning: true }]);
});

describe("a cap", () => {
  test.each([
    ["on slices", { maxSlicesPerShard: 3 }, "cap of 3 slices"],
    ["on running time", { maxRunMs: HOUR_MS / 2 }, "cap of 0.5 hours"],
  ])("%s fails the job, and a resume goes on from its commits", async (_, policy, message) => {
    const work = async () => ({ notBefore: toy.time.now + 660_000 });
    const toy: Toy = new Toy({ slices: 5, policy, work });
    expect((await toy.settle()).error!.message).toContain(message);
    void toy.control((control) => control.resume("j", {}));
    expect(await toy.settle()).toMatchObject({ status: "succeeded", counters: { slices: 5 } });
  });

  test("on the age of its objects ends the job for good", async () => {
    const work = async () => ({ notBefore: toy.time.now + HOUR_MS });
    const toy: Toy = new Toy({ policy: { objectLifetimeMs: HOUR_MS / 2 }, work });
    expect((await toy.settle()).error!.message).toContain("have expired");
    const refused = expect(toy.control((control) => control.resume("j", {}))).rejects.toThrow("have expired");
    await toy.settle();
    await refused;
  });
});

test.each(["state", "objects"])(
  "20 seconds of throttling by the %s store costs no attempt",
  async (service) => {
    class Throttling extends Conditions {
      override carry<T>(request: Request, perform: () => Promise<T>): Promise<T> {
        const refuses = request.service === service && this.time.now < until;
        return super.carry(
          request,
          refuses ? () => Promise.reject(new ThrottledError("Slow down.")) : perform,
        );
      }
    }
    let until = 0;
    const toy: Toy = new Toy({
      async work({ scratch }) {
        until ||= toy.time.now + 20_000;
        await scratch.objects.write(scratch.newLocation("data"), Buffer.from("data"));
      },
    });
    toy.conditions = new Throttling(toy.time, toy.dice);
    const job = await toy.settle();
    expect(job.endedAt).toBeGreaterThan(until);
    expect(toy.outcomes.map(({ kind }) => kind)).toEqual(["committed", "committed", "committed"]);
  },
);

test.each<[string, (control: Control) => Promise<unknown>]>([
  ["paused", (control) => control.pause("j")],
  ["cancelled", (control) => control.cancel("j")],
  ["changed", (control) => control.changeSettings("j", { maxSliceRetries: 1 })],
])("a long slice commits within seconds once its job is %s", async (_, command) => {
  let seconds = 0;
  const toy: Toy = new Toy({
    slices: 1,
    settings: { sliceSeconds: 35 },
    async work({ isDue }, process) {
      for (; !isDue(process.now()); seconds++) {
        if (seconds === 7) void toy.control(command);
        await process.sleep(1000);
      }
    },
  });
  await toy.settle();
  expect(seconds).toBeLessThanOrEqual(7 + 6);
  expect(toy.outcomes.map(({ kind }) => kind)).toContain("committed");
});

test.each([
  ["the planner lengthened get shorter", {}, "succeeded"],
  ["the user asked for stay long", { sliceSeconds: 35 }, "failed"],
])("when a slow record overruns the timeout, slices that %s", async (_, settings, status) => {
  const recordSeconds = [...Array(30).fill(1), 30];
  const toy = new Toy({
    settings,
    stage: { settings: { sliceSeconds: 35 }, mayShortenSlices: true },
    async work({ isDue, checkpoint }, process) {
      let next = Number(checkpoint ?? 0);
      while (next < recordSeconds.length && !isDue(process.now()))
        await process.sleep(1000 * recordSeconds[next++]);
      return { checkpoint: String(next), done: next === recordSeconds.length };
    },
  });
  expect((await toy.settle()).status).toBe(status);
});

test("a slice whose reads were throttled isn't due at its usual time", async () => {
  const due: boolean[] = [];
  const toy = new Toy({
    slices: 2,
    async work({ scratch, isDue }, process) {
      await scratch.objects.stat("s3://data/file");
      await process.sleep(15_000);
      due.push(isDue(process.now()));
    },
  });
  vi.spyOn(toy.objects, "stat").mockRejectedValueOnce(new ThrottledError("Slow down."));
  await toy.settle();
  expect(due).toEqual([false, true]);
});

test.each<[string, (shard: number) => number]>([
  ["first to last", (shard) => shard],
  ["last to first", (shard) => 400 - shard],
  ["from the middle outwards", (shard) => Math.abs(200.3 - shard)],
])("shards that finish %s each read a few of the others", async (_, placeOf) => {
  const work = ({ shard, clock }: Slice) => clock.sleep(1_000 + 100 * placeOf(shard));
  const toy = new Toy({ shards: 400, slices: 1, policy: { capacity: 400 }, work });
  const query = toy.state.query.bind(toy.state);
  let read = 0;
  toy.state.query = async <T extends Item>(asked: ItemQuery) => {
    const page = await query<T>(asked);
    read += page.items.length;
    return page;
  };
  expect((await toy.settle()).counters).toEqual({ slices: 400 });
  expect(read).toBeLessThan(400 * 15);
});
