import { buffer } from "node:stream/consumers";
import { describe, expect, it } from "vitest";
import { defineJob, MapOnlyMapper, Mapper, Reducer, resultOf, text, type Values } from "../../src/index.js";
import { logFileBytes, obey } from "../api/support.js";
import { accessibilityFaults, dashboard, eventually, textOf } from "./support.js";

describe("a job's page", () => {
  it("follows a job to its end, and points at the straggler, the retry and the skew", async () => {
    let release = () => {};
    const released = new Promise<void>((resolve) => (release = resolve));
    let threw = false;
    class Keys extends Mapper<string, number, number> {
      map(line: string) {
        this.emit(Number(line), 1);
      }
    }
    class Totals extends Reducer<number, number, string> {
      async reduce(key: number, values: Values<number>) {
        if (key === 2 && !threw) {
          threw = true;
          throw new Error("a passing fault");
        }
        if (key === 5) await released;
        this.context.count("keys");
        this.emit(`${key} ${(await values.toArray()).length}`);
      }
    }
    const partition = (key: number) => key;
    const job = defineJob({
      name: "totals",
      input: text(),
      mapper: Keys,
      reducer: Totals,
      partition,
      output: text(),
    });
    const { page, open, jobs, requestFor, region, button } = await dashboard([job]);
    const request = await requestFor([..."01234567".repeat(10), ..."3".repeat(90)]);
    const { id } = await jobs.start({ ...request, settings: { partitions: 8 } });
    await open(`jobs/${id}`);

    await textOf(region("Shards of reduce")).toContain("7 done 1 running");
    await textOf(region("Stages")).toContain("reduce running 7 of 8");
    await textOf(region("Overview")).toMatch(/Time left \d.* in reduce/);
    await textOf(region("Timeline")).toMatch(/Stragglers #5 .*Failed attempts #2 ×1/);
    await textOf(region("Partition sizes")).toMatch(/Skewed #3 .*, [\d.]+× median$/);
    await textOf(region("Cost")).toMatch(/Temporary objects kept [\d.]+ k?B/);
    await button("#2 ×1").click();
    await textOf(region("Selected shard")).toMatch(/^Shard 2 done .*a passing fault/);
    await page.getByLabel("Go to shard").fill("7");
    await textOf(region("Selected shard")).toContain("Shard 7 done");
    await region("Timeline")
      .getByRole("img")
      .click({ position: { x: 100, y: (168 / 8) * 4.5 } });
    await textOf(region("Selected shard")).toContain("Shard 4 done");

    release();
    await textOf(page.getByRole("status")).toBe("Succeeded");
    await textOf(region("Shards of reduce")).toContain("8 done 0 running");
    await textOf(region("Counters")).toBe("Counters keys 8");
    await textOf(region("Where the time went")).toMatch(/Reading .*Your code .*Sorting .*Writing/);
    await eventually(async () => {
      const { invocations } = (await jobs.status(id)).cost.usage;
      return (await region("Cost").innerText()).includes(`invocations\n${invocations}\n`);
    }).toBe(true);
    await button(/^map done/).click();
    await textOf(region("Shards of map")).toContain("Records in 170");
  });

  it("shows where a job failed, with the record and the stack, and cleans it up", async () => {
    const { page, open, run, jobs, region, button } = await dashboard();
    const { id, error } = await run(["fine fine fine", "fail the price"], { settings: { shards: 2 } });
    await open(`jobs/${id}`);
    await textOf(region("Error")).toMatch(
      /^Failed in map, shard 1 JobFailureError: the price Record .*fail the price.* at Obey.map/,
    );
    await textOf(region("Selected shard")).toContain(`Shard ${error!.shard} failed`);
    await button("Clean up").click();
    await page.getByRole("dialog").getByRole("button", { name: "Clean up" }).click();
    await eventually(() => button("Resume").count()).toBe(0);
    expect((await jobs.status(id)).cleaned).toBe(true);
    await textOf(page.getByRole("main")).toMatch(/Failed cleaned .*can't be resumed/);
  });

  it("changes only the limits that were edited, and shows a refusal in place", async () => {
    const { page, open, jobs, requestFor, button, region } = await dashboard();
    const { id } = await jobs.start({
      ...(await requestFor(["stall"])),
      settings: { maxConcurrency: 3, maxBadRecords: 1 },
    });
    await open(`jobs/${id}`);
    await button("Rate and limits").click();
    await jobs.changeSettings(id, { maxBadRecords: 9 });
    await page.getByLabel("Records a second").fill("0");
    await button("Apply").click();
    await textOf(page.getByRole("dialog").getByRole("alert")).toBe("Enter more than 0.");
    await page.getByLabel("Records a second").fill("2.5");
    await page.getByLabel("Shards at once").fill("");
    await button("Apply").click();
    await textOf(region("Overview")).toContain("at most 2.5/s");
    expect((await jobs.status(id)).request.settings).toEqual({ recordsPerSecond: 2.5, maxBadRecords: 9 });
  });

  it("takes a double click, or Enter pressed twice, as one press", async () => {
    const { page, open, jobs, requestFor, button, requests } = await dashboard();
    await open(`jobs/${(await jobs.start(await requestFor(["stall"]))).id}`);
    await button("Pause").click();
    await eventually(() => button("Resume").isEnabled()).toBe(true);
    // The second half of a double click, however late it comes.
    await page.mouse.down({ clickCount: 2 });
    await page.mouse.up({ clickCount: 2 });
    // A second press just as the button changes.
    await button("Resume").evaluate((element) => {
      const { MutationObserver } = element.ownerDocument.defaultView!;
      new MutationObserver(() => element.click()).observe(element, { characterData: true, subtree: true });
    });
    await button("Resume").press("Enter");
    await eventually(() => button("Pause").isEnabled()).toBe(true);
    expect(requests.flatMap((url) => /pause$|resume$/.exec(url) ?? [])).toEqual(["pause", "resume"]);
  });

  it("shows a job that no process is running as stalled, and resumes it", async () => {
    let isUnattended = true;
    const { page, open, jobs, requestFor, button, region } = await dashboard([obey], {
      isUnattended: () => isUnattended,
    });
    await open(`jobs/${(await jobs.start(await requestFor(["stall"]))).id}`);
    await textOf(page.getByRole("status")).toBe("Stalled");
    await textOf(region("Overview")).toContain("Time left –");
    await page.route("**/resume", (route) => {
      isUnattended = false;
      return route.continue();
    });
    await button("Resume").click();
    await textOf(page.getByRole("status")).toBe("Running");
  });

  it("shows the records that used up the budget, and takes a folder for them with a larger one", async () => {
    class Picky extends MapOnlyMapper<string> {
      map(line: string) {
        this.context.reject(line, `no ${line}`);
      }
    }
    const job = defineJob({ name: "picky", input: text(), mapper: Picky });
    const { page, open, run, button, region } = await dashboard([job]);
    await open(`jobs/${(await run(["a", "b"], { output: undefined, settings: { shards: 1 } })).id}`);
    await textOf(region("Overview")).toContain("Rejected 1 past the 0 allowed");
    await textOf(region("Rejected records")).toMatch(/1 of 1 shown .*no a \(not committed\)/);
    expect(await accessibilityFaults(page)).toEqual([]);
    await button("Rate and limits").click();
    await page.getByLabel("Bad records allowed").fill("2");
    await page.getByLabel("Folder for bad records").fill("memory://bad");
    await button("Apply").click();
    await button("Resume").click();
    await textOf(region("Rejected records")).toMatch(
      /2 of 2 shown .*no a map.*no b All of them are in memory:\/\/bad\/\.$/,
    );
  });

  it("counts as read what the first map stage of a chain read, and says what it skipped", async () => {
    const sorted = defineJob({
      name: "sorted",
      input: text(),
      extractKey: (line) => line,
      phases: "map-sort",
      partition: "range",
    });
    const job = defineJob({ name: "copy", input: resultOf(sorted), output: text() });
    const { open, jobs, host, requestFor, wait, region } = await dashboard([job]);
    const request = await requestFor(Array.from({ length: 25_000 }, (_, line) => String(line)));
    await host.ports.objects.write(`${request.input}_notes.txt`, Buffer.from("skipped\n"));
    await open(`jobs/${(await wait((await jobs.start({ ...request, settings: { partitions: 4 } })).id)).id}`);
    await textOf(region("Overview")).toMatch(
      /Records read 25K by sorted.map · from 139 kB .*Skipped files 1 /,
    );
  });

  it("offers to resume with the changed code once that has paused the job", async () => {
    let codeHash = "before";
    const catalog = { load: async () => ({ job: obey, codeHash, filesFolder: "." }) };
    const { page, open, jobs, requestFor, button } = await dashboard([obey], { catalog });
    const { id } = await jobs.start(await requestFor(["stall"]));
    await open(`jobs/${id}`);
    await textOf(page.getByRole("status")).toBe("Running");
    codeHash = "after";
    await button("Resume with the changed code").click();
    const slices = async () => (await jobs.status(id)).cost.usage.invocations!;
    await eventually(slices).toBeGreaterThan((await slices()) + 2);
    await textOf(page.getByRole("status")).toBe("Running");
  });

  it("lists rejected records, filters the log and downloads a log file whole", async () => {
    const { page, open, run, region, button } = await dashboard();
    const lines = ["log apples", "log pears", "reject no price", "file dump.bin"];
    await open(`jobs/${(await run(lines, { settings: { maxBadRecords: 5 } })).id}`);
    await textOf(region("Rejected records")).toMatch(/1 of 1 shown .*no price/);
    const [download] = await Promise.all([page.waitForEvent("download"), button(/dump\.bin$/).click()]);
    expect((await buffer(await download.createReadStream())).equals(logFileBytes)).toBe(true);
    await page.getByLabel("Filter the log").fill("PEAR");
    await textOf(region("Log").getByRole("list")).toMatch(/^\S+ map\/0 said pears$/);
  });

  it("holds a long log in batches, and shows only its newest rows", async () => {
    const { page, open, run, region, button } = await dashboard();
    const lines = Array.from({ length: 10_500 }, (_, line) => `log line-${line}`);
    await open(`jobs/${(await run(lines, { settings: { shards: 1, sliceRecords: 1000 } })).id}`);
    await button("Read on").click();
    await textOf(region("Log")).toContain("line-10499");
    const rows = region("Log").getByRole("listitem");
    expect(await rows.count()).toBe(200);
    await button(/^Show earlier entries/).click();
    await eventually(() => rows.count()).toBe(400);
    await page.getByLabel("Filter the log").fill("line-10499");
    await eventually(() => rows.count()).toBe(1);
  });

  it("says that there is no such job", async () => {
    const { page, open } = await dashboard();
    await open("jobs/absent");
    await textOf(page.getByRole("alert")).toContain("absent");
  });

  it("shows markup from every source as the text that it is", async () => {
    const markup = (source: string) => `<img src=x onerror=alert(1)><b>${source}</b>&amp;`;
    const { page, open, run, region } = await dashboard();
    const lines = ["log", "count", "reject"].map((word) => `${word} ${markup(word)}`);
    const { id } = await run([...lines, "file <img src=x>", "commit", `fail ${markup("fail")}`], {
      params: { label: markup("params") },
      settings: { maxBadRecords: 1, sliceRecords: 1, shards: 1 },
    });
    await open(`jobs/${id}`);
    await textOf(region("Log")).toContain(markup("log"));
    await textOf(region("Log")).toContain("/<img src=x>");
    await textOf(region("Counters")).toContain(markup("count"));
    await textOf(region("Rejected records")).toContain(markup("reject"));
    await textOf(region("Error")).toContain(markup("fail"));
    await textOf(region("Request")).toContain(markup("params"));
    expect(await page.locator("main img, main b").count()).toBe(0);
  });

  it("draws 10,000 shards in a few elements, reaches each, and reads finished ones once", async () => {
    const { page, open, jobs, requestFor, region, requests } = await dashboard();
    const lines = Array.from({ length: 10_000 }, (_, shard) => (shard === 9876 ? "stall" : "plain"));
    const { id } = await jobs.start({ ...(await requestFor(lines)), settings: { shards: 10_000 } });
    await eventually(async () =>
      (await jobs.status(id)).stages.some(({ shardsDone }) => shardsDone === 9999),
    ).toBe(true);
    await open(`jobs/${id}`);
    await textOf(region("Shards of map")).toContain("9,999 done");
    expect(await page.locator("*").count()).toBeLessThan(600);

    await page.getByLabel("Go to shard").fill("9876");
    await textOf(region("Selected shard")).toMatch(/^Shard 9876 (waiting|running)/);
    await page.getByRole("listbox").press("End");
    await textOf(region("Selected shard")).toContain("Shard 9999 done");
    const { x, y, width } = (await page.getByRole("listbox").getByRole("option").boundingBox())!;
    await page.getByRole("listbox").press("ArrowLeft");
    await textOf(region("Selected shard")).toContain("Shard 9998 done");
    await page.mouse.click(x + width / 2, y + width / 2);
    await textOf(region("Selected shard")).toContain("Shard 9999 done");

    const pagesRead = () => requests.filter((url) => url.includes("/shards?"));
    await eventually(() => pagesRead().length).toBeGreaterThan(11);
    expect(new Set(pagesRead().slice(9)).size).toBe(1);
  });
});
