import { expect, it } from "vitest";
import { deployedDashboard } from "./deployed.js";
import { textOf } from "./support.js";

const dashboard = deployedDashboard(["wordcount"]);

it("starts a deployed job by its name, on s3:// locations", async () => {
  const { cloud, page, open, button, requestFor } = await dashboard();
  const { input, output } = await requestFor("wordcount", ["a b", "a"]);
  await open("start");
  await page.getByLabel("Job", { exact: true }).fill("wordcount");
  await page.getByLabel("Input 1 location").fill(input);
  await page.getByLabel("Output", { exact: true }).fill(output);
  await button("Start").click();
  await textOf(page.getByRole("status")).toBe("Succeeded");
  expect(JSON.parse(String(await cloud.aws.objects.read(`${output}_SUCCESS`))).records).toBe(2);
});
