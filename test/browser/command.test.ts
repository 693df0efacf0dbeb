import { join } from "node:path";
import { expect, it } from "vitest";
import { CommandRun, folderWith, outputText, until } from "../support/cli.js";
import { pageOn, textOf } from "./support.js";

const shout = `
import { defineJob, MapOnlyMapper, text } from "shardline";
class Shout extends MapOnlyMapper<string, string> {
  map(line: string) {
    this.emit(line.toUpperCase());
  }
}
export default defineJob({ name: "shout", input: text(), mapper: Shout, output: text() });
`;

it("runs a job file from the page that `shardline serve` offers", async () => {
  const folder = folderWith({ "shout.ts": shout, "in/a.txt": "one\ntwo\n" });
  const command = new CommandRun(folder, "serve --port 0 --json", { HOME: join(folder, "home") });
  await until(() => command.stdout.endsWith("}\n"));
  const { page, open, button, field } = await pageOn(command.json);
  await open("start");
  await field("Job").fill("shuot.ts");
  await field("Input").fill("in");
  await field("Output").fill("~/out");
  await textOf(page.locator(".mistake")).toContain("shuot.ts doesn't exist");
  await button("shout.ts").click();
  await button("Start").click();
  await textOf(page.getByRole("status")).toBe("Succeeded");
  expect(outputText(join(folder, "home", "out"))).toBe("ONE\nTWO\n");
});
