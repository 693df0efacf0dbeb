import { mkdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Context, SQSBatchResponse, SQSEvent } from "aws-lambda";
import { parseWakeUp } from "../backends/aws/queue.js";
import { RequestError } from "../core/errors.js";
import type { WakeUp } from "../core/queue.js";
import { Scheduler } from "../engine/scheduler.js";
import { createRunner } from "../runner/runner.js";
import type { Host } from "../service/host.js";
import { type Holding, nextCrash, recordCrash } from "./crashes.js";
import type { Deployment, Preflight, PreflightReply } from "./deployment.js";
import { createHost } from "./host.js";
import { holderOf, noteHolding } from "./killed-slices.js";
import { Telemetry } from "./telemetry.js";
import { withSecrets } from "./with-secrets.js";

export type SliceHandler = (
  event: SQSEvent | Preflight,
  context: Context,
) => Promise<SQSBatchResponse | PreflightReply>;

const scratchFolder = join(tmpdir(), "shardline");

export function createSliceHandler(deployment: Deployment): SliceHandler {
  const telemetry = new Telemetry(deployment.runner);
  const host = createSliceHost(deployment, telemetry);
  const { engine } = createRunner(host);
  const scheduler = new Scheduler(host.ports, host.policy);

  /** Readies for this invocation being killed, and clears up after any that was. The slice runs even if this fails. */
  async function prepare(holding: Holding, requestId: string): Promise<void> {
    try {
      // Lambda keeps /tmp for the process that replaces a killed one, so what slices left there would pile up.
      rmSync(scratchFolder, { recursive: true, force: true });
      mkdirSync(scratchFolder);
      await noteHolding(scheduler, holding);
    } catch (error) {
      telemetry.reportSideFailure("Slice not prepared", error, requestId);
    }
  }

  async function runSlice(wakeUp: WakeUp, context: Context): Promise<void> {
    const { awsRequestId: requestId, logStreamName } = context;
    const holder = holderOf(requestId, logStreamName);
    // The note is written while the engine claims the shard, so it adds nothing to a slice's time.
    const prepared = prepare({ wakeUp, holder }, requestId);
    const deadline = Date.now() + context.getRemainingTimeInMillis();
    const memoryBytes = Number(context.memoryLimitInMB) * 2 ** 20;
    const outcome = await Promise.race([
      nextCrash(),
      engine.handle(wakeUp, { holder, deadline, memoryBytes }),
    ]).finally(() => prepared);
    telemetry.report(wakeUp, outcome, requestId);

    // Code that is still running would be frozen on return, and go on inside the next invocation.
    const exit = (): never => process.exit(1);
    if (outcome.kind === "crashed") await recordCrash(scheduler, { wakeUp, holder }, outcome).finally(exit);
    if (outcome.kind === "failed" && outcome.stillRunning) exit();
  }

  return async (event, context) => {
    if ("preflight" in event) return mistakesIn(host, event);
    const batchItemFailures = [];
    for (const { body, messageId } of event.Records) {
      let wakeUp: WakeUp | undefined;
      try {
        wakeUp = parseWakeUp(body);
        await runSlice(wakeUp, context);
      } catch (error) {
        // The shard doesn't wait for this message to come back: the sweeper sends a new one sooner.
        telemetry.reportUnhandled(wakeUp, error, context.awsRequestId);
        batchItemFailures.push({ itemIdentifier: messageId });
      }
    }
    return { batchItemFailures };
  };
}

async function mistakesIn(host: Host, { preflight: request }: Preflight): Promise<PreflightReply> {
  try {
    await (await import("../service/preflight.js")).preflight(host, request);
    return { mistakes: [] };
  } catch (error) {
    if (error instanceof RequestError) return { mistakes: error.mistakes };
    throw error;
  }
}

function createSliceHost(deployment: Deployment, telemetry: Telemetry): Host {
  const host = createHost(deployment);
  return {
    ...host,
    scratchFolder,
    catalog: withSecrets(host.catalog, deployment),
    async announce(job) {
      if (job.status === "failed") telemetry.count("FailedJobs");
      await host.announce!(job);
    },
  };
}
