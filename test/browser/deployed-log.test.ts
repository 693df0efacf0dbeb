import { buffer } from "node:stream/consumers";
import { expect, it } from "vitest";
import { deployedDashboard } from "./deployed.js";
import { textOf } from "./support.js";

const dashboard = deployedDashboard(["chatty", "obedient"]);

it("reads a deployed job's log page by page, and filters all of it", async () => {
  const { page, open, run, region, button, requests } = await dashboard();
  const lines = Array.from({ length: 2400 }, (_, line) => `line-${line}`);
  await open(`jobs/${(await run("chatty", lines, { settings: { shards: 1, sliceRecords: 300 } })).id}`);
  await textOf(region("Log")).toContain("saw line-2399");
  expect(requests.filter((url) => url.includes("/logs?cursor=")).length).toBeGreaterThanOrEqual(2);
  await button(/^Show earlier entries \(2,20\d more/).waitFor();

  await page.getByLabel("Filter the log").fill("SAW line-1234");
  await textOf(region("Log").getByRole("list")).toMatch(/^\S+ map\/0 console saw line-1234$/);
});

it("finds a deployed job's log file by its path, and downloads its bytes", async () => {
  const { page, open, run, region, button } = await dashboard();
  await open(`jobs/${(await run("obedient", ["write a log file"])).id}`);
  await page.getByLabel("Filter the log").fill("bytes.bin");
  await textOf(region("Log").getByRole("list")).toMatch(/^\S+ map\/0 file \S+bytes.bin 3 B$/);
  const [download] = await Promise.all([page.waitForEvent("download"), button(/bytes\.bin$/).click()]);
  expect([...(await buffer(await download.createReadStream()))]).toEqual([0, 255, 128]);
});
