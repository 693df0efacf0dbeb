import type { Bench } from "../options.js";
import { checkModel } from "../shuffle/requests.js";
import { measureSpeeds } from "../shuffle/speeds.js";
import { prepareTestServers } from "./aws.js";

/** What the cost model is fed, and its check. Nothing here reaches AWS. */
export async function measureShuffle(bench: Bench): Promise<void> {
  await prepareTestServers();
  await measureSpeeds(bench);
  await checkModel(bench);
}
