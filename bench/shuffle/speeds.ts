import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { build } from "esbuild";
import { LEAN_MB, ONE_CORE_MB } from "../../src/core/aws/lambda-sizes.js";
import { ASSUMED } from "../../src/service/cost/speeds.js";
import { firstPartSeconds } from "../../src/service/cost/stage-model.js";
import { RECORD_BYTES_PER_BYTE } from "../../test/simulation/scale/model.js";
import { heapFlags } from "../../test/support/aws/lambda.js";
import { sdkEnvironment } from "../../test/support/aws/servers.js";
import { inputFolder } from "../inputs.js";
import type { Bench } from "../options.js";
import { fixed, megabytes, note, printTable } from "../report.js";
import { LinkServer } from "./link-server.js";
import type { Mark } from "./sort-process.js";

/** As the planner tunes a large job. */
const LARGE = { sortMemoryBytes: 512 * 2 ** 20, sliceSeconds: 180 };
/** A map shard of many runs, and readers of as many runs as at 100 TB. */
const SHARDS = { map: 1, sort: 750 };

interface Trial {
  readonly stage: keyof typeof SHARDS;
  readonly cores: number;
  /** Each is one slice of the sort stage. */
  readonly partitions: number;
  readonly onFiles?: boolean;
}

const TRIALS: readonly Trial[] = [
  { stage: "map", cores: 1, partitions: 2, onFiles: true },
  { stage: "map", cores: 1, partitions: 2 },
  { stage: "map", cores: 0.5, partitions: 2 },
  { stage: "sort", cores: 1, partitions: 2 },
  { stage: "sort", cores: 0.5, partitions: 2 },
  { stage: "sort", cores: 0.5, partitions: 1 },
];
/** Half a core is ten milliseconds in every twenty, whether or not the process had work for the last ten. */
const TURN_MS = 10;

/** The speeds of the cost model: a large sort's stages behind a function's link, on a whole core and on half of one. */
export async function measureSpeeds({ data, size }: Pick<Bench, "data" | "size">): Promise<void> {
  const megabytesIn = 4 * size;
  const input = await inputFolder(data, "records", megabytesIn);
  const rows = [["Stage", "Cores", "MB a second", "MB a CPU second", "Unhidden", "Peak MB"]];
  const transferring = (1e6 * megabytesIn * (1 + RECORD_BYTES_PER_BYTE)) / ASSUMED.linkBytesPerSecond;
  for (const trial of TRIALS) {
    const { stage, cores, partitions, onFiles } = trial;
    const [begin, end] = await timeStage(trial, input);
    const [seconds, cpuSeconds] = [(end.at - begin.at) / 1000, end.cpuSeconds - begin.cpuSeconds];
    const computing = cpuSeconds / cores;
    const share = (1e6 * megabytesIn) / partitions;
    const late =
      stage === "sort" ? partitions * firstPartSeconds(LARGE, share * RECORD_BYTES_PER_BYTE, share) : 0;
    const unhidden = (seconds - late - Math.max(computing, transferring)) / Math.min(computing, transferring);
    rows.push([
      stage === "sort"
        ? `sort, ${megabytesIn / partitions} MB a slice`
        : `map${onFiles ? ", on local files" : ""}`,
      String(cores),
      fixed(megabytesIn / seconds),
      fixed(megabytesIn / cpuSeconds),
      onFiles ? "" : unhidden.toFixed(2),
      megabytes(end.peakBytes),
    ]);
    note(rows.at(-1)!.join(", "));
  }
  printTable(`Sorting ${megabytesIn} MB through the S3 store. Speeds are of the input's bytes.`, rows);
}

async function timeStage({ stage, cores, partitions, onFiles }: Trial, input: string): Promise<[Mark, Mark]> {
  const folder = mkdtempSync(join(tmpdir(), "shardline-speeds-"));
  const server = new LinkServer(folder);
  let turns: NodeJS.Timeout | undefined;
  try {
    const endpoint = await server.listen();
    const request = {
      folder,
      onFiles,
      job: "sort",
      input,
      output: join(folder, "out"),
      settings: { ...LARGE, shards: SHARDS[stage], partitions },
    };
    const env = {
      ...process.env,
      ...sdkEnvironment({ s3: endpoint, sqs: endpoint, dynamodb: endpoint }),
      NODE_EXTRA_CA_CERTS: server.certificate,
    };
    const command = [
      "--cpu-list",
      "0",
      process.env.SHARDLINE_TEST_NODE ?? process.execPath,
      ...heapFlags(cores < 1 ? LEAN_MB : ONE_CORE_MB),
      await bundle(folder),
      JSON.stringify(request),
    ];
    const child = spawn("taskset", command, { env, stdio: ["ignore", "inherit", "inherit", "ipc"] });
    const marks: Mark[] = [];
    child.on("message", (mark: Mark) => {
      if (marks.at(-2)?.stage === stage) return;
      marks.push(mark);
      if (marks.at(-2)?.stage === stage) child.kill("SIGKILL");
      server.isLimited = mark.stage === stage;
      clearInterval(turns);
      child.kill("SIGCONT");
      let turn = 0;
      if (server.isLimited && cores < 1)
        turns = setInterval(() => child.kill(turn++ % 2 ? "SIGCONT" : "SIGSTOP"), TURN_MS);
    });
    const [code] = await once(child, "exit");
    if (marks.at(-2)?.stage !== stage) throw new Error(`The sort ended early, with code ${code}.`);
    return [marks.at(-2)!, marks.at(-1)!];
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
