import { execFileSync } from "node:child_process";
import { readdir, rm } from "node:fs/promises";
import { createRequire } from "node:module";
import { basename, dirname, join } from "node:path";
import { parseArgs } from "node:util";
import { build } from "esbuild";
import { buildDashboard } from "./build-dashboard.js";
import { inlinePackages, writeLicences } from "./inline-packages.js";

const { values: flags } = parseArgs({ options: { "no-types": { type: "boolean" } } });

async function buildCode(): Promise<void> {
  const functions = await readdir("functions");
  const entries: Record<string, string> = {
    index: "src/index.ts",
    cli: "src/cli/main.ts",
    client: "src/api/client.ts",
    testing: "src/testing/index.ts",
    cdk: "infra/index.ts",
    "slice-process": "src/cli/local/slice-process.ts",
    "outline-process": "src/cli/local/outline-process.ts",
    "package-jobs": "src/job-files/package-jobs-process.ts",
    ...Object.fromEntries(
      functions
        .filter((file) => file.endsWith(".ts"))
        .map((file) => [`functions/${basename(file, ".ts")}`, `functions/${file}`]),
    ),
  };
  // One build with splitting, so that every entry point shares one copy of Worker and of the errors.
  const { metafile } = await build({
    entryPoints: entries,
    outdir: "dist",
    chunkNames: "chunks/[name]-[hash]",
    bundle: true,
    splitting: true,
    format: "esm",
    platform: "node",
    target: "node20.19",
    plugins: [inlinePackages],
    metafile: true,
    logLevel: "warning",
  });
  await writeLicences(metafile, "dist/THIRD-PARTY-LICENCES.txt");
}

function buildTypes(): void {
  const typescript = dirname(createRequire(import.meta.url).resolve("typescript/package.json"));
  execFileSync(process.execPath, [join(typescript, "bin/tsc"), "--project", "tsconfig.build.json"], {
    stdio: "inherit",
  });
}

await rm("dist", { recursive: true, force: true });
await buildCode();
await buildDashboard("dist/dashboard");
if (!flags["no-types"]) buildTypes();
