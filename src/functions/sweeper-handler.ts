import type { CloudWatchLogsEvent, Context } from "aws-lambda";
import { Scheduler } from "../engine/scheduler.js";
import { sweep } from "../engine/sweeper.js";
import type { Deployment, EndNotice } from "./deployment.js";
import { endKilledSlices } from "./killed-slices.js";
import { fitToQuota } from "./quota.js";
import { schedulerPorts } from "./scheduler-ports.js";
import { Telemetry } from "./telemetry.js";
import { WaitingTasks } from "./waiting-tasks.js";

export type SweeperHandler = (
  event: CloudWatchLogsEvent | EndNotice | object,
  context: Context,
) => Promise<void>;

/** Sweeps on each tick of its timer. Between ticks it hears of killed slices, and of jobs that tasks may wait for. */
export function createSweeperHandler(deployment: Deployment): SweeperHandler {
  const { policy, fittedTriggers } = deployment;
  const ports = schedulerPorts(deployment);
  const scheduler = new Scheduler(ports, policy);
  const tasks = new WaitingTasks(scheduler);
  const telemetry = new Telemetry(deployment.runner);

  /** Fits the triggers to the quota, and returns how many slices can then run. A failure mustn't stop the sweep. */
  async function fitCapacity(requestId: string): Promise<number> {
    if (!fittedTriggers) return policy.capacity;
    try {
      return Math.max(...(await fitToQuota(fittedTriggers, deployment.tiers, policy.capacity)));
    } catch (error) {
      telemetry.reportSideFailure("Concurrency not fitted", error, requestId);
      return policy.capacity;
    }
  }

  return async (event, { awsRequestId }) => {
    if ("awslogs" in event) return endKilledSlices(scheduler, event);
    if ("endedJob" in event) return tasks.answer(event.endedJob);
    const capacity = await fitCapacity(awsRequestId);
    await sweep(new Scheduler(ports, { ...policy, capacity })).finally(() => tasks.sweep());
  };
}
