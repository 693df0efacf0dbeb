import { expect, it, onTestFinished } from "vitest";
import { errorReply } from "../support/aws/aws-call.js";
import { startProxy } from "../support/aws/proxy.js";
import { sdkEnvironment } from "../support/aws/servers.js";
import { deployedDashboard } from "./deployed.js";
import { textOf } from "./support.js";

const dashboard = deployedDashboard(["wordcount"]);

it("starts a deployed job by its name once its s3:// locations are right, and shows its output to those who may read it", async () => {
  const { cloud, page, open, button, field, region, requestFor } = await dashboard();
  const { input, output } = await requestFor("wordcount", ["apple pear", "apple"]);
  await open("start");
  await button("wordcount").click();
  await field("Input").fill(`${input}mistyped/`);
  await field("Output").fill("~/counts");
  await page.getByText("More options").click();
  await field("Id").fill("fruit");
  await button("Start").click();
  await textOf(page.locator(".mistake").first()).toContain(`No input files at ${input}mistyped/`);
  await textOf(page.locator(".mistake").last()).toContain("must be in S3");

  await field("Input").fill(input);
  await field("Output").fill(output);
  await button("Start").click();
  await textOf(page.getByRole("status")).toBe("Succeeded");
  await textOf(region("Output")).toMatch(/Records 2 .*apple 2 pear 1/);
  expect((await fetch(`${cloud.apiUrl}/jobs/fruit/output`)).status).toBe(404);

  const denying = await startProxy(cloud.aws.endpoints, {
    intercept: async (call) => errorReply(call, 403, "AccessDenied"),
  });
  onTestFinished(() => denying.stop());
  const other = await dashboard(sdkEnvironment(denying.endpoints));
  await other.open("jobs/fruit");
  await textOf(other.region("Output")).toContain("Your AWS credentials may not read this output");
  expect(await other.page.content()).not.toContain("apple");
});
