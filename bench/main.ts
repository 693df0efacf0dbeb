// `npm run bench`: see docs/performance.md.
import { copyFileSync } from "node:fs";
import { availableParallelism, totalmem } from "node:os";
import { join } from "node:path";
import { Workspace } from "../test/package/install.js";
import { type Bench, type PartName, readOptions } from "./options.js";
import { measureCalls } from "./parts/calls.js";
import { measureCheckpoints } from "./parts/checkpoints.js";
import { measureFloor } from "./parts/floor.js";
import { measurePeers } from "./parts/peers.js";
import { measureScale } from "./parts/scale.js";
import { measureStartUp } from "./parts/start-up.js";
import { note } from "./report.js";
import { jobFiles } from "./workloads.js";

const parts: Record<PartName, (bench: Bench) => Promise<void>> = {
  peers: measurePeers,
  scale: measureScale,
  "start-up": measureStartUp,
  checkpoints: measureCheckpoints,
  calls: measureCalls,
  floor: measureFloor,
  aws: async (bench) => (await import("./parts/aws.js")).measureAws(bench),
  shuffle: async (bench) => (await import("./parts/shuffle.js")).measureShuffle(bench),
};

const options = readOptions();
const workspace = await Workspace.create();
try {
  note("Packing and installing Shardline");
  const project = await workspace.project("bench", await workspace.pack());
  for (const [job, file] of Object.entries(jobFiles)) copyFileSync(file, join(project, `${job}.ts`));

  const machine = `${availableParallelism()} ${process.arch} cores, ${Math.round(totalmem() / 2 ** 30)} GiB`;
  console.log(`${machine}, ${process.platform}, Node ${process.version}. Medians of ${options.runs} runs.`);
  for (const part of options.parts) await parts[part]({ ...options, project });
} finally {
  await workspace.remove();
}
