import type { Locator } from "playwright-core";
import { describe, expect, it } from "vitest";
import { accessibilityFaults, dashboard, eventually, textOf } from "./support.js";

async function tabTo(target: Locator) {
  await target.waitFor();
  for (let presses = 0; presses < 60; presses++) {
    if (await target.evaluate((element) => element.matches(":focus-visible"))) return;
    await target.page().keyboard.press("Tab");
  }
  throw new Error(`Tab never reaches ${target}.`);
}

describe("with the keyboard alone", () => {
  it("a job is opened, paused, resumed and cancelled", async () => {
    const { page, open, jobs, requestFor, button } = await dashboard();
    const { id } = await jobs.start(await requestFor(["stall"]));
    const { keyboard } = page;
    const status = page.getByRole("status");
    await open();
    await tabTo(page.getByRole("link", { name: id }));
    await keyboard.press("Enter");
    await tabTo(button("Pause"));
    await keyboard.press("Enter");
    await textOf(status).toBe("Paused");
    await eventually(() => button("Resume").isEnabled()).toBe(true);
    await keyboard.press("Space");
    await textOf(status).toBe("Running");

    await tabTo(button("Cancel job"));
    await keyboard.press("Enter");
    await textOf(page.locator("dialog :focus")).toBe("Back");
    await keyboard.press("Escape");
    await eventually(() => page.locator("dialog").count()).toBe(0);
    expect((await jobs.status(id)).status).toBe("running");
    await keyboard.press("Enter");
    await tabTo(page.getByRole("dialog").getByRole("button", { name: "Cancel job" }));
    await keyboard.press("Enter");
    await textOf(status).toBe("Cancelled");
  });

  it("the grid is walked, and its legend finds the shard in a state", async () => {
    const { page, open, run, button } = await dashboard();
    const lines = Array.from({ length: 100 }, (_, shard) => (shard === 90 ? "fail x" : "normal"));
    await open(`jobs/${(await run(lines, { settings: { shards: 100 } })).id}`);
    const option = page.getByRole("listbox").getByRole("option");
    const afterPressing = async (key: string) => {
      await page.keyboard.press(key);
      return option.getAttribute("aria-label");
    };
    await tabTo(page.getByRole("listbox"));
    expect(await afterPressing("Home")).toBe("Shard 0, done, 100%");
    expect(await afterPressing("ArrowLeft")).toMatch("Shard 0,");
    expect(await afterPressing("ArrowRight")).toMatch("Shard 1,");
    const above = (await option.boundingBox())!;
    expect(await afterPressing("ArrowDown")).not.toMatch("Shard 1,");
    expect((await option.boundingBox())!.x).toBe(above.x);
    expect(await afterPressing("ArrowUp")).toMatch("Shard 1,");
    await tabTo(button("1 failed"));
    expect(await afterPressing("Enter")).toMatch("Shard 90, failed");
  });
});

describe("every page", () => {
  it.each([
    ["light", 1360, "rgb(245, 246, 248)"],
    ["dark", 1360, "rgb(14, 17, 22)"],
    ["light", 360, "rgb(245, 246, 248)"],
  ] as const)("passes axe's checks and fits, in %s at %i px", async (colorScheme, width, background) => {
    const { page, open, run, jobs, requestFor, button } = await dashboard();
    const long = "x".repeat(90);
    await run(["a"]);
    const lines = [`count ${long}`, `reject ${long}`, `log ${long}`, `fail ${long}`];
    const failed = await run(lines, {
      id: long,
      settings: { shards: 4, maxBadRecords: 1, maxConcurrency: 1 },
    });
    const running = await jobs.start(await requestFor(["stall"]));
    await page.emulateMedia({ colorScheme });
    await page.setViewportSize({ width, height: 900 });

    for (const [route, last] of [
      ["", page.getByRole("table")],
      ["start", button("Start")],
      [`jobs/${failed.id}`, page.getByRole("heading", { name: "Timeline" })],
      [`jobs/${running.id}`, button("Pause")],
    ] as const) {
      await open(route);
      await last.waitFor();
      expect(await accessibilityFaults(page)).toEqual([]);
      expect(await page.evaluate("document.documentElement.scrollWidth")).toBeLessThanOrEqual(width);
    }
    await button("Rate and limits").click();
    expect(await accessibilityFaults(page)).toEqual([]);
    expect(await page.evaluate("getComputedStyle(document.documentElement).backgroundColor")).toBe(
      background,
    );
  });

  it("gives each state of a shard its own shape", async () => {
    const { open, run, region } = await dashboard();
    await open(`jobs/${(await run(["a"])).id}`);
    const marks = region("Shards of map").getByRole("listitem").locator("path");
    await eventually(() => marks.count()).toBe(6);
    expect(
      new Set(await marks.evaluateAll((paths) => paths.map((path) => path.getAttribute("d")))).size,
    ).toBe(6);
  });
});
