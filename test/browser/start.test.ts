import type { Page } from "playwright-core";
import { describe, expect, it } from "vitest";
import { z } from "zod";
import { defineJob, inputs, jsonl, MapOnlyMapper, outputs, text } from "../../src/index.js";
import { accessibilityFaults, dashboard, eventually, textOf } from "./support.js";

describe("the job list", () => {
  it("says how to start a first job, then shows jobs as they come, newest first", async () => {
    const { page, open, run } = await dashboard();
    await open();
    await textOf(page.getByRole("main")).toContain("No jobs yet");
    await run(["a"], { id: "first" });
    await run(["fail oops"], { id: "second" });
    await textOf(page.getByRole("table")).toMatch(/second Failed 0?\d+% map .* first Succeeded 100%/);
    await page.getByRole("link", { name: "obey second" }).click();
    await eventually(() => page.title()).toBe("obey (failed) · Shardline");
  });

  it("keeps its filter and its place on Back and on a reload", async () => {
    const { page, open, run, field } = await dashboard();
    for (let job = 0; job < 52; job++) await run(["a"], { id: `good-${job}` });
    await run(["fail oops"], { id: "bad" });
    await open();
    const rows = page.getByRole("rowheader");
    await field("Status").selectOption("failed");
    await eventually(() => rows.allInnerTexts()).toEqual([expect.stringContaining("bad")]);
    await field("Status").selectOption("");
    await field("Name or id").fill("GOOD");
    await field("Started since").fill("2020-01-01T00:00");
    await textOf(rows.first()).toContain("good-51");

    const link = page.getByRole("link", { name: "obey good-5", exact: true });
    await link.scrollIntoViewIfNeeded();
    const place = await link.boundingBox();
    await link.click();
    await page.getByRole("heading", { name: "Stages" }).waitFor();
    await page.goBack();
    await textOf(page.locator(":focus")).toBe("obey good-5");
    expect((await link.boundingBox())!.y).toBeCloseTo(place!.y, -1);

    await page.getByRole("link", { name: "Older jobs" }).click();
    await page.reload();
    await eventually(() => rows.count()).toBe(2);
    expect(await field("Name or id").inputValue()).toBe("GOOD");
    expect(await field("Started since").inputValue()).toBe("2020-01-01T00:00");
  });

  it("says when the server is gone, and recovers", async () => {
    const { page, open } = await dashboard();
    await open();
    await page.context().setOffline(true);
    await textOf(page.getByRole("alert")).toContain("doesn't answer");
    await page.context().setOffline(false);
    await eventually(() => page.getByRole("alert").count()).toBe(0);
  });
});

describe("the start form", () => {
  class Drop extends MapOnlyMapper<unknown, never> {
    map() {}
  }
  const join = defineJob({
    name: "join",
    params: z.object({
      top: z.int().min(1),
      region: z.enum(["eu", "us"]).default("eu"),
      code: z.any().optional(),
    }),
    input: inputs({ left: text(), right: text() }),
    mapper: Drop,
    output: outputs({ kept: jsonl(), dropped: jsonl() }),
  });

  /** The form, filled in for the job that obeys its lines. */
  async function filledForm() {
    const board = await dashboard();
    const request = await board.requestFor(["a", "b"]);
    await board.open("start");
    await board.button("obey").click();
    await board.field("times").fill("3");
    await board.field("Input").fill(request.input);
    await board.field("Output").fill(request.output);
    return { ...board, request };
  }

  /** The text beside each control that has a mistake, by the control's name. */
  function mistakesOn(page: Page) {
    const read = `[...document.querySelectorAll("[aria-invalid=true]")].map((control) =>
      [control.name, document.getElementById(control.getAttribute("aria-describedby").split(" ")[0]).firstChild.innerText])`;
    return eventually(async () => Object.fromEntries(await page.evaluate<[string, string][]>(read)));
  }

  it("starts one job with what was typed, even on a double click", async () => {
    const { page, jobs, button, field, request } = await filledForm();
    await page.getByText("More options").click();
    await field("Map shards").fill("2");
    await button("Start").evaluate((start) => [start.click(), start.click()]);
    await textOf(page.getByRole("status")).toBe("Succeeded");
    const { items } = await jobs.list();
    expect(items).toHaveLength(1);
    const status = await jobs.status(items[0]!.id);
    expect(status.request).toMatchObject({ ...request, params: { times: "3" } });
    expect(status.overrides).toEqual({ shards: 2 });
  });

  it("runs a job once when replies are lost, across a reload, and says so if the form has changed since", async () => {
    const { page, jobs, button, field } = await filledForm();
    const startUnanswered = async () => {
      await page.route("**/jobs", (route) => route.fetch().then(() => route.abort()), { times: 1 });
      await button("Start").click();
      await textOf(page.getByRole("alert")).toContain("won't run it twice");
    };
    await startUnanswered();
    await page.reload();
    await button("Start").click();
    await textOf(page.getByRole("status")).toBe("Succeeded");
    expect((await jobs.list()).items).toHaveLength(1);

    await page.goBack();
    await field("Overwrite").check();
    await startUnanswered();
    await field("times").fill("4");
    await button("Start").click();
    await textOf(page.getByRole("alert")).toContain("Your last Start did make a job");
    expect((await jobs.list()).items).toHaveLength(2);
  });

  it("doesn't start a job whose fields haven't been seen, and can undo a clearing", async () => {
    const { page, open, button, field, requestFor, jobs } = await dashboard();
    const { input, output } = await requestFor(["a"]);
    await open("start");
    await field("Input").fill(input);
    await field("Output").fill(output);
    await field("Job").fill("obey");
    await field("Job").press("Enter");
    await mistakesOn(page).toEqual({ job: expect.stringContaining("other fields") });
    expect((await jobs.list()).items).toEqual([]);
    await button("Clear the form").click();
    await eventually(() => field("Output").inputValue()).toBe("");
    await button("Undo the clearing").click();
    await button("Start").click();
    await textOf(page.getByRole("status")).toBe("Succeeded");
  });

  it("refuses a used id, even with the request that it was used for", async () => {
    const { page, jobs, wait, button, field, request } = await filledForm();
    await wait((await jobs.start({ ...request, id: "used", params: { times: "3" } })).id);
    await page.getByText("More options").click();
    await field("Id").fill("used");
    await button("Start").click();
    await mistakesOn(page).toEqual({ id: expect.stringMatching(/taken by used.*Nothing was started/) });
    expect(page.url()).toMatch(/#\/start$/);
  });

  it("names every mistake beside its field or row, keeps what was typed, and runs the job again", async () => {
    const { page, open, button, field, requestFor, jobs, host } = await dashboard([join]);
    const { input, output } = await requestFor(["a"]);
    await open("start");
    await button("join").click();
    await field("Input left").fill(input);
    await button("Add a location to Input left").click();
    await button("Add a location to Input left").click();
    await field("Input left, location 3").fill("memory://<b>mistyped/");
    await field("Output").fill(output);
    await field("Output dropped").fill("memory://taken/");
    await host.ports.objects.write("memory://taken/mine.txt", Buffer.from("x"));
    await page.getByText("More options").click();
    await field("Map shards").fill("0");
    await field("Id").fill("first");
    await page.getByText("More options").click();
    await button("Start").click();
    await mistakesOn(page).toEqual({
      "input.left[1]": expect.stringContaining("No input files at memory://<b>mistyped/"),
      "input.right[0]": "Give a location: join needs files to read.",
      "outputs.dropped": expect.stringMatching(/isn't empty.*use “Overwrite”/),
      "params.top": "Fill this in.",
      "settings.shards": "Enter 1 or more.",
    });
    expect(await page.locator(":focus").getAttribute("name")).toBe("input.left[1]");
    expect(await field("Map shards").isVisible()).toBe(true);
    expect(await accessibilityFaults(page)).toEqual([]);

    await open();
    await page.goBack();
    await page.reload();
    await button("Remove Input left, location 2").click();
    await field("Input right").fill(input);
    await field("Output dropped").fill("");
    await field("top").fill("5");
    await field("region").selectOption("us");
    await field("Map shards").fill("2");
    await button("Start").click();
    await textOf(page.getByRole("status")).toBe("Succeeded");
    const { request } = await jobs.status("first");
    expect(request).toMatchObject({
      input: { left: input, right: input },
      params: { top: "5", region: "us" },
    });

    const params = { top: 5, code: 7 };
    await jobs.start({
      ...request,
      id: "typed",
      params,
      output: "memory://typed/",
      outputs: {},
      settings: { shards: 2 },
    });
    await open("jobs/typed");
    await page.getByRole("link", { name: "Run again" }).click();
    await field("Output").fill("memory://again/");
    await button("Start").click();
    await textOf(page.getByRole("status")).toBe("Succeeded");
    const again = await jobs.status((await jobs.list()).items[0]!.id);
    expect(again.request).toMatchObject({
      input: request.input,
      params,
      outputs: { kept: "memory://again/kept/" },
    });
    expect(again.overrides).toEqual({ shards: 2 });
  });
});

it("shows what a finished job wrote, as text", async () => {
  const { open, run, region } = await dashboard();
  await open(`jobs/${(await run(["<img src=x>", "b"])).id}`);
  await textOf(region("Output")).toMatch(/Format text Records 2 Files 1 Size 14 B .*<img src=x> b/);
});
