import { run } from "../../test/package/install.js";
import { sdkEnvironment } from "../../test/support/aws/servers.js";
import { measureBundles } from "../aws/bundles.js";
import { measureOverdueReads } from "../aws/overdue-reads.js";
import { measureOverlap } from "../aws/overlap.js";
import { measureRequests } from "../aws/requests.js";
import type { Bench } from "../options.js";

/** Builds what is deployed, and points this process's own SDK nowhere. */
export async function prepareTestServers(): Promise<void> {
  const nowhere = "http://127.0.0.1:9";
  Object.assign(process.env, sdkEnvironment({ s3: nowhere, sqs: nowhere, dynamodb: nowhere }));
  await run(".", "npm", "run", "build");
}

/** The synthesized bundles, against test servers on loopback. Nothing here reaches AWS. */
export async function measureAws(bench: Bench): Promise<void> {
  await prepareTestServers();
  for (const part of [measureBundles, measureRequests, measureOverlap, measureOverdueReads])
    await part(bench);
}
