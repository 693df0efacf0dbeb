import { mkdir, readdir, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { afterAll, beforeAll, expect, it } from "vitest";
import { run, Workspace } from "./install.js";

let workspace: Workspace;
let project: string;
beforeAll(async () => {
  workspace = await Workspace.create();
  project = await workspace.project("app", await workspace.pack(), "aws-cdk-lib", "constructs");
  await mkdir(join(project, "jobs"));
  await writeFile(join(project, "jobs/wordcount.ts"), await readFile("test/aws/jobs/wordcount.ts"));
}, 600_000);
afterAll(() => workspace.remove());

const body = `
const stack = new Stack(new App({ outdir: process.argv[2] }), "Mine");
const runner = new Shardline(stack, "Jobs", { jobs: ["jobs/wordcount.ts"] });
new aws_s3.Bucket(stack, "Data").grantReadWrite(runner);
stack.node.root.synth();`;

it.each([
  ["app.mjs", 'import { App, Stack, aws_s3 } from "aws-cdk-lib"; import { Shardline } from "shardline/cdk";'],
  // What `cdk init` makes compiles to CommonJS.
  [
    "app.cjs",
    'const { App, Stack, aws_s3 } = require("aws-cdk-lib"); const { Shardline } = require("shardline/cdk");',
  ],
])("synthesizes %s with only the installed package and its own job file", async (app, imports) => {
  const assembly = join(workspace.folder, `${app}.out`);
  await writeFile(join(project, app), imports + body);
  await run(project, process.execPath, app, assembly);

  const { Resources } = JSON.parse(await readFile(join(assembly, "Mine.template.json"), "utf8"));
  const { Code } = Object.values<{ Properties: { Handler?: string; Code: { S3Key: string } } }>(Resources)
    .map(({ Properties }) => Properties)
    .find((properties) => properties?.Handler === "slice.handler")!;
  const code = join(assembly, `asset.${Code.S3Key.replace(".zip", "")}`);
  expect(await readdir(code)).toEqual(expect.arrayContaining(["slice.mjs", "shardline.mjs"]));

  // Away from the project's node_modules, as on Lambda.
  const load = 'console.log((await import("./jobs/wordcount/shardline-job.mjs")).default.name)';
  expect((await run(code, process.execPath, "--input-type=module", "--eval", load)).stdout).toBe(
    "wordcount\n",
  );
});
