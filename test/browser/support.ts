import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import axe from "axe-core";
import { type Browser, chromium, type Locator, type Page } from "playwright-core";
import { afterAll, beforeAll, expect, onTestFinished } from "vitest";
import { preflight } from "../../src/service/preflight.js";
import { runnerOf, served } from "../api/support.js";

function findChromium() {
  const names = ["chromium", "chromium-browser", "google-chrome"];
  const onPath = process.env
    .PATH!.split(delimiter)
    .flatMap((folder) => names.map((name) => join(folder, name)));
  const path = process.env.CHROMIUM ?? onPath.find((candidate) => existsSync(candidate));
  if (!path) throw new Error("Install Chromium, or set CHROMIUM to the path of Chromium or Chrome.");
  return path;
}

let browser: Browser;
beforeAll(async () => {
  browser = await chromium.launch({
    executablePath: findChromium(),
    args: ["--disable-gpu", "--disable-quic"],
  });
});
afterAll(() => browser?.close());

/** The real runner behind the real server, and a page on it. */
export async function dashboard(...options: Parameters<typeof runnerOf>) {
  const [jobs, rest] = options;
  const runner = runnerOf(jobs, { preflight, ...rest });
  return { ...runner, ...(await pageOn(await served(runner.jobs, 0, runner.host.ports.objects))) };
}

/** The test fails if the page throws, breaks its content security policy, or asks anything of another origin. */
export async function pageOn({ url, dashboardUrl }: { url: string; dashboardUrl: string }) {
  const context = await browser.newContext({ viewport: { width: 1360, height: 900 } });
  const page = await context.newPage();
  page.setDefaultTimeout(150_000);
  const faults: string[] = [];
  const requests: string[] = [];
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("request", (request) => requests.push(request.url()));
  page.on("console", (message) => {
    // A refusal by the API is logged too, and the tests cause some.
    if (message.type() === "error" && !message.text().startsWith("Failed to load"))
      faults.push(message.text());
  });
  onTestFinished(async () => {
    await context.close();
    expect(faults).toEqual([]);
    expect(requests.filter((request) => new URL(request).origin !== url)).toEqual([]);
  });
  return {
    page,
    requests,
    open: (route = "") => page.goto(`${page.url().startsWith(url) ? `${url}/` : dashboardUrl}#/${route}`),
    region: (name: string) => page.getByRole("region", { name, exact: true }),
    field: (label: string) => page.getByLabel(label, { exact: true }),
    button: (name: string | RegExp) => page.getByRole("button", { name, exact: true }),
  };
}

export function eventually<T>(read: () => T) {
  return expect.poll(read, { timeout: 150_000 });
}

/** What is shown, with its white space collapsed. */
export function textOf(locator: Locator) {
  return eventually(async () => (await locator.innerText()).replace(/\s+/g, " "));
}

/** Breaches of WCAG and of good practice, colour contrast among them. */
export async function accessibilityFaults(page: Page) {
  await page.evaluate(axe.source);
  const { violations } = (await page.evaluate("axe.run()")) as axe.AxeResults;
  return violations.flatMap(({ id, nodes }) =>
    nodes.map(({ html, failureSummary }) => ({ id, html, failureSummary })),
  );
}
