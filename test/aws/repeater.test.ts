import { afterEach, beforeEach, expect, it, vi } from "vitest";
import { Repeater } from "../../src/backends/aws/repeater.js";

const NEVER = 1e9;

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

/** A service whose nth request is answered after `answerMs(n)`, and has n as its reply `restMs` later. */
function service(answerMs: (request: number) => number, { restMs = 0, abortable = true } = {}) {
  const repeater = new Repeater();
  const signals: AbortSignal[] = [];
  const discarded: number[] = [];
  const send = (signal: AbortSignal, onAnswer: () => void) =>
    new Promise<number>((resolve, reject) => {
      const request = signals.push(signal) - 1;
      if (abortable) signal.addEventListener("abort", () => reject(signal.reason));
      setTimeout(() => {
        onAnswer();
        setTimeout(resolve, restMs, request);
      }, answerMs(request));
    });
  const run = (signal?: AbortSignal) =>
    repeater.run({ send, discard: (reply) => discarded.push(reply) }, signal);
  return { run, signals, discarded };
}

async function settled<T>(work: Promise<T>) {
  await vi.advanceTimersByTimeAsync(60_000);
  return work;
}

it("repeats nothing while the service keeps up, and leaves no timer", async () => {
  const { run, signals } = service(() => 120);
  expect(await settled(Promise.all([run(), run()]))).toEqual([0, 1]);
  expect([signals.length, vi.getTimerCount()]).toEqual([2, 0]);
});

it.each([
  ["repeat", [NEVER, 30], 1],
  ["original", [300, NEVER], 0],
])("takes the %s of an overdue request if it comes first, and stops the other", async (_, delays, winner) => {
  const { run, signals } = service((request) => delays[request]!);
  expect(await settled(run())).toBe(winner);
  expect(signals.map(({ aborted }) => aborted)).toEqual([winner !== 0, winner !== 1]);
});

it("waits for the first request when its repeat fails", async () => {
  const send = vi
    .fn()
    .mockImplementationOnce(() => new Promise((resolve) => setTimeout(resolve, 600, "slow")))
    .mockRejectedValueOnce(new Error("socket hang up"));
  expect(await settled(new Repeater().run({ send, discard() {} }, undefined))).toBe("slow");
  expect(send).toHaveBeenCalledTimes(2);
});

it("frees a reply that comes second", async () => {
  const { run, discarded } = service((request) => (request === 0 ? 1000 : 30), { abortable: false });
  expect(await settled(run())).toBe(1);
  expect(discarded).toEqual([0]);
});

it("doesn't repeat a request that was answered, however long the rest takes", async () => {
  const { run, signals } = service(() => 30, { restMs: 5000 });
  await settled(run());
  expect(signals).toHaveLength(1);
});

it("gets past many stalled requests, two at a time", async () => {
  const { run, signals } = service((request) => (request < 14 ? NEVER : 30));
  const replies = Promise.all(Array.from({ length: 14 }, () => run()));
  await vi.advanceTimersByTimeAsync(220);
  expect(signals).toHaveLength(16);
  expect(await settled(replies)).toHaveLength(14);
});

it("stops repeating when every answer is slow", async () => {
  const { run, signals } = service(() => 500);
  for (let count = 0; count < 50; count++) await settled(run());
  expect(signals.length).toBeLessThan(55);
});

it("doesn't count time in which the process computed", async () => {
  const { run, signals } = service(() => 100);
  const reply = run();
  vi.setSystemTime(Date.now() + 5000);
  await settled(reply);
  expect(signals).toHaveLength(1);
});

it("stops both requests on the caller's signal", async () => {
  const { run, signals } = service(() => NEVER);
  const stop = new AbortController();
  const outcome = run(stop.signal).catch((error) => error);
  await vi.advanceTimersByTimeAsync(1000);
  stop.abort("out of time");
  expect(await outcome).toBe("out of time");
  expect(signals.map(({ aborted }) => aborted)).toEqual([true, true]);
});
