import { describe, expect, it, vi } from "vitest";
import { ShardlineClient } from "../../src/api/client.js";
import { viewOutputs } from "../../src/service/inspect/job-output.js";
import type { JobFilter, JobService } from "../../src/service/job-service.js";
import { Jobs } from "../../src/service/jobs.js";
import { runnerOf, served } from "./support.js";

describe("a filtered list", () => {
  /** Jobs that never run, started a second apart from the epoch's first second on. Only job-3 is stalled. */
  async function jobsNumbered(count: number) {
    const { host, requestFor } = runnerOf();
    let now = 0;
    const ports = {
      ...host.ports,
      queue: { send: async () => {} },
      clock: { ...host.ports.clock, now: () => now },
    };
    const jobs = new Jobs({ ...host, ports, isUnattended: (id) => id === "job-3" });
    const request = await requestFor(["a"]);
    const start = (id: string) => {
      now += 1000;
      return jobs.start({ ...request, id });
    };
    for (let job = 1; job <= count; job++) await start(`job-${job}`);
    return { jobs, start, state: ports.state };
  }

  async function numbersOf(jobs: JobService, filter: JobFilter, between?: () => Promise<unknown>) {
    const numbers: number[] = [];
    let cursor: string | undefined;
    do {
      const page = await jobs.list({ ...filter, cursor, limit: 2 });
      numbers.push(...page.items.map(({ id }) => Number(id.slice("job-".length))));
      cursor = page.next;
      await between?.();
    } while (cursor);
    return numbers;
  }

  it("goes by status, name and time, and gives each job once while others start", async () => {
    const { jobs, start } = await jobsNumbered(12);
    for (const id of ["job-2", "job-5", "job-11"]) await jobs.pause(id);
    const client = new ShardlineClient({ url: (await served(jobs)).url });
    const at = (seconds: number) => new Date(seconds * 1000).toISOString();
    expect(await numbersOf(client, { status: "paused" })).toEqual([11, 5, 2]);
    expect(await numbersOf(client, { status: "stalled" })).toEqual([3]);
    expect(await numbersOf(client, { status: "running", since: at(1), before: at(7) })).toEqual([6, 4, 1]);
    expect(await numbersOf(client, { name: "OBEY", since: at(11) })).toEqual([12, 11]);
    expect(await numbersOf(client, { since: at(5), before: at(4) })).toEqual([]);
    let next = 13;
    expect(await numbersOf(client, { name: "job-1" }, () => start(`job-${next++}`))).toEqual([12, 11, 10, 1]);
  });

  it("reads a bounded number of jobs for a page", async () => {
    const { jobs, state } = await jobsNumbered(520);
    const reads = vi.spyOn(state, "get");
    const page = await jobs.list({ status: "paused" });
    expect([page.items, reads.mock.calls.length]).toEqual([[], 500]);
    await jobs.pause("job-20");
    expect(await jobs.list({ status: "paused", cursor: page.next })).toMatchObject({
      items: [{ id: "job-20" }],
    });
  });
});

it("a job's output is told apart from a later job's, and a dry run has none", async () => {
  const { run, host } = runnerOf();
  const view = (job: Parameters<typeof viewOutputs>[1]) =>
    viewOutputs(host.ports.objects, job, new AbortController().signal);
  const first = await run(["a"]);
  expect(await view(first)).toMatchObject([
    { contents: { changedBy: undefined, sample: { rows: [["a"]] } } },
  ]);
  const { output } = first.request;
  expect(await view(await run(["c"], { output, settings: { dryRun: true } }))).toEqual([]);
  await run(["b"], { output, settings: { overwrite: true } });
  expect(await view(first)).toMatchObject([{ contents: { changedBy: "obey", sample: { rows: [["b"]] } } }]);
});
