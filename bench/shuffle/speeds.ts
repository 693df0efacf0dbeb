import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { build } from "esbuild";
import type { Settings } from "../../src/job/settings.js";
import { sdkEnvironment } from "../../test/support/aws/servers.js";
import { inputFolder } from "../inputs.js";
import type { Bench } from "../options.js";
import { fixed, megabytes, note, printTable } from "../report.js";
import { LinkServer } from "./link-server.js";
import type { Mark } from "./sort-process.js";

/** As the planner tunes a large job. */
const LARGE = { sortMemoryBytes: 512 * 2 ** 20, sliceSeconds: 180, partitions: 2 };
/** A map shard of many runs, and a reader of as many runs as at 100 TB. */
const CASES = { map: { ...LARGE, shards: 1 }, sort: { ...LARGE, shards: 750 } };
/** Half a core is ten milliseconds in every twenty, whether or not the process had work for the last ten. */
const TURN_MS = 10;

/** The speeds of the cost model: a large sort's stages behind a function's link, on a whole core and on half of one. */
export async function measureSpeeds({ data, size }: Pick<Bench, "data" | "size">): Promise<void> {
  const megabytesIn = 4 * size;
  const input = await inputFolder(data, "records", megabytesIn);
  const rows = [["Stage", "Cores", "MB a second", "MB a CPU second", "Peak MB"]];
  for (const [stage, settings] of Object.entries(CASES)) {
    for (const cores of [1, 0.5]) {
      const [begin, end] = await timeStage(stage, cores, input, settings);
      const rates = [(end.at - begin.at) / 1000, end.cpuSeconds - begin.cpuSeconds].map(
        (seconds) => megabytesIn / seconds,
      );
      rows.push([stage, String(cores), ...rates.map(fixed), megabytes(end.peakBytes)]);
      note(rows.at(-1)!.join(", "));
    }
  }
  printTable(`Sorting ${megabytesIn} MB through the S3 store. Speeds are of the input's bytes.`, rows);
}

async function timeStage(
  stage: string,
  cores: number,
  input: string,
  settings: Settings,
): Promise<[Mark, Mark]> {
  const folder = mkdtempSync(join(tmpdir(), "shardline-speeds-"));
  const server = new LinkServer(folder);
  let turns: NodeJS.Timeout | undefined;
  try {
    const endpoint = await server.listen();
    const request = { folder, job: "sort", input, output: join(folder, "out"), settings };
    const env = {
      ...process.env,
      ...sdkEnvironment({ s3: endpoint, sqs: endpoint, dynamodb: endpoint }),
      NODE_EXTRA_CA_CERTS: server.certificate,
    };
    const command = [
      "--cpu-list",
      "0",
      process.env.SHARDLINE_TEST_NODE ?? process.execPath,
      await bundle(folder),
      JSON.stringify(request),
    ];
    const child = spawn("taskset", command, { env, stdio: ["ignore", "inherit", "inherit", "ipc"] });
    const marks: Mark[] = [];
    child.on("message", (mark: Mark) => {
      marks.push(mark);
      server.isLimited = mark.stage === stage;
      clearInterval(turns);
      child.kill("SIGCONT");
      let turn = 0;
      if (server.isLimited && cores < 1)
        turns = setInterval(() => child.kill(turn++ % 2 ? "SIGCONT" : "SIGSTOP"), TURN_MS);
    });
    const [code] = await once(child, "exit");
    if (code !== 0) throw new Error(`The sort ended with code ${code}.`);
    const at = marks.findIndex((mark) => mark.stage === stage);
    return [marks[at]!, marks[at + 1]!];
  } finally {
    clearInterval(turns);
    server.close();
    rmSync(folder, { recursive: true, force: true });
  }
}

/** Bundled as the functions are, since the innermost loops rely on it. */
async function bundle(folder: string): Promise<string> {
  const outfile = join(folder, "sort.mjs");
  const banner = {
    js: 'import { createRequire as require_ } from "node:module"; const require = require_(import.meta.url);',
  };
  const entryPoints = [new URL("sort-process.ts", import.meta.url).pathname];
  await build({
    entryPoints,
    outfile,
    banner,
    bundle: true,
    platform: "node",
    format: "esm",
    logLevel: "error",
  });
  return outfile;
}
