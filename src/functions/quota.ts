import {
  GetAccountSettingsCommand,
  GetEventSourceMappingCommand,
  LambdaClient,
  UpdateEventSourceMappingCommand,
} from "@aws-sdk/client-lambda";
import type { Tier } from "../backends/aws/queue.js";
import { clientConfig } from "../core/aws/client-config.js";

/** The lowest cap that a queue's trigger takes. */
const LEAST = 2;
/** Nearly every stage runs on the first tier, so it gets this many times the share of any other. */
const FIRST_TIER_WEIGHT = 3;

/**
 * How many slices each tier may run at once. Together they leave room in the account's `quota` for the API and the
 * sweeper, unless it is too small to give each tier two. The lean tier is idle in all but very large jobs, and a job is
 * on one tier at a time, so the others give up nothing for it.
 */
export function shareQuota(quota: number, tiers: readonly Pick<Tier, "isLean">[], most: number): number[] {
  const room = quota - Math.max(2, Math.ceil(quota / 10));
  const within = (share: number): number => Math.max(LEAST, Math.min(most, Math.floor(share)));
  const others = tiers.filter(({ isLean }) => !isLean).length - 1;
  const other = within(room / (FIRST_TIER_WEIGHT + others));
  return tiers.map((_, index) => (index === 0 ? within(room - other * others) : other));
}

/**
 * Caps the queues' triggers to fit the account's concurrency quota. It is done while running, not on deploying,
 * because AWS raises a new account's quota by itself. `triggers` are their ids, in the tiers' order. Returns the caps.
 */
export async function fitToQuota(
  triggers: readonly string[],
  tiers: readonly Tier[],
  most: number,
): Promise<number[]> {
  const lambda = new LambdaClient(clientConfig());
  try {
    const { AccountLimit } = await lambda.send(new GetAccountSettingsCommand());
    const caps = shareQuota(AccountLimit!.UnreservedConcurrentExecutions!, tiers, most);
    for (const [tier, UUID] of triggers.entries()) {
      const { ScalingConfig } = await lambda.send(new GetEventSourceMappingCommand({ UUID }));
      if (ScalingConfig?.MaximumConcurrency === caps[tier]) continue;
      await lambda.send(
        new UpdateEventSourceMappingCommand({ UUID, ScalingConfig: { MaximumConcurrency: caps[tier] } }),
      );
    }
    return caps;
  } finally {
    lambda.destroy();
  }
}
