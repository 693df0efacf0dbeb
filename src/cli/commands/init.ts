import { existsSync } from "node:fs";
import { copyFile, mkdir, readdir, readFile, stat, writeFile } from "node:fs/promises";
import { basename, dirname, join, relative, resolve } from "node:path";
import { Command } from "commander";
import { absolutePath } from "../../backends/local/absolute-path.js";
import { messageOf, RequestError } from "../../core/errors.js";
import { packageFolder } from "../../job-files/package-folder.js";
import { terminal } from "../display/terminal.js";
import { indent, shellWord, table } from "../display/text.js";

const templates = join(packageFolder, "templates");

type Names = Record<string, string>;

interface Manifest {
  readonly version?: string;
  readonly scripts?: Names;
  readonly dependencies?: Names;
  readonly devDependencies?: Names;
}

export const initCommand: Command = new Command("init")
  .description("write a small project: a job, its test, sample data and a CDK app")
  .argument("[folder]", "where to write it; files that are there already are kept", ".")
  .option("--json", "print one JSON document on stdout")
  .action(async (given: string, { json }: { json?: boolean }) => {
    const folder = absolutePath(given);
    const manifest = await projectManifest(folder);
    const { written, kept } = await copyTemplates(folder);
    await writeFile(join(folder, "package.json"), `${JSON.stringify(manifest, null, 2)}\n`);
    written.push("package.json");
    if (json) return terminal.printJson({ folder, written, kept });

    const files = [...written.map((file) => ["wrote", file]), ...kept.map((file) => ["kept your", file])];
    const steps = [
      ...(folder === process.cwd() ? [] : [`cd ${shellWord(given)}`]),
      "npm install",
      "npx shardline run jobs/revenue.ts --input data --output out",
      "npm test",
      "npx cdk synth",
    ];
    terminal.print(`In ${folder}:\n${indent(table(files))}\n\nNext:\n${indent(steps.join("\n"))}`);
  });

async function copyTemplates(folder: string): Promise<{ written: string[]; kept: string[] }> {
  const written: string[] = [];
  const kept: string[] = [];
  for (const name of (await readdir(templates, { recursive: true })).sort()) {
    const source = join(templates, name);
    if (name === "package.json" || (await stat(source)).isDirectory()) continue;
    // npm leaves any `.gitignore` out of a package, so the template has it without the dot.
    const target = join(folder, name === "gitignore" ? ".gitignore" : name);
    const exists = existsSync(target);
    (exists ? kept : written).push(relative(folder, target));
    if (exists) continue;
    await mkdir(dirname(target), { recursive: true });
    await copyFile(source, target);
  }
  return { written, kept };
}

/** The `package.json` to write: the template's, or the folder's own with whatever scripts and packages it lacks. */
async function projectManifest(folder: string): Promise<object> {
  const template = (await readManifest(templates))!;
  const own = await readManifest(folder);
  const installed = { ...own?.dependencies, ...own?.devDependencies };
  const missing = (wanted: Names = {}): Names =>
    Object.fromEntries(Object.entries(wanted).filter(([name]) => !Object.hasOwn(installed, name)));
  // `npm init` writes a test script that only fails.
  const scripts = Object.entries(own?.scripts ?? {}).filter(
    ([, script]) => !script.includes("no test specified"),
  );
  return {
    ...(own ?? template),
    scripts: { ...template.scripts, ...Object.fromEntries(scripts) },
    dependencies: {
      ...own?.dependencies,
      ...missing({ shardline: await ownSpec(), ...template.dependencies }),
    },
    devDependencies: { ...own?.devDependencies, ...missing(template.devDependencies) },
  };
}

/** What to ask npm for to get this very Shardline, which may have come from git, a tarball or a checkout. */
async function ownSpec(): Promise<string> {
  if (basename(dirname(packageFolder)) !== "node_modules") return `file:${packageFolder}`;
  const host = resolve(packageFolder, "../..");
  const manifest = await readManifest(host);
  const spec = manifest?.dependencies?.shardline ?? manifest?.devDependencies?.shardline;
  if (spec?.startsWith("file:")) return `file:${resolve(host, spec.slice("file:".length))}`;
  return spec ?? `^${(await readManifest(packageFolder))!.version}`;
}

async function readManifest(folder: string): Promise<Manifest | undefined> {
  const path = join(folder, "package.json");
  if (!existsSync(path)) return undefined;
  try {
    return JSON.parse(new TextDecoder().decode(await readFile(path)));
  } catch (error) {
    throw new RequestError("invalid", `${path} can't be read: ${messageOf(error)}`);
  }
}
