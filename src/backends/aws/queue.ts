import { SendMessageBatchCommand, SQSClient } from "@aws-sdk/client-sqs";
import { type Connection, clientConfig } from "../../core/aws/client-config.js";
import type { Queue, SendOptions, WakeUp } from "../../core/queue.js";
import { type Refusal, sendInBatches } from "./batches.js";
import { explain, explained } from "./errors.js";

/** A queue, and the most memory that a slice may need if it is to run on that queue's function. */
export interface Tier {
  readonly queueUrl: string;
  readonly memoryBytes: number;
  /** Only for wake-ups that ask for it. */
  readonly isLean?: boolean;
}

const MESSAGE_FORMAT = 1;
const MAX_BATCH_ENTRIES = 10;
const MAX_DELAY_SECONDS = 900;

export class SqsQueue implements Queue {
  private readonly client: SQSClient;
  private readonly tiers: readonly Tier[];

  constructor(
    tiers: readonly Tier[],
    private readonly connection?: Connection,
  ) {
    this.tiers = tiers.toSorted((a, b) => a.memoryBytes - b.memoryBytes);
    // Otherwise the host in a queue's URL would win over a configured endpoint.
    this.client = new SQSClient({ ...clientConfig(connection), useQueueUrlAsEndpoint: false });
  }

  send(
    wakeUps: readonly WakeUp[],
    { delayMs = 0, memoryBytes = 0, isLean }: SendOptions = {},
  ): Promise<void> {
    // If no tier is large enough, one was removed after the job was planned. The largest that is left may still do.
    const tiers = this.tiers.filter((tier) => isLean || !tier.isLean);
    const { queueUrl } = tiers.find((tier) => tier.memoryBytes >= memoryBytes) ?? tiers.at(-1)!;
    const access = { actions: "sqs:SendMessage", resource: queueUrl };
    // Rounded up, since a wake-up that comes early only has to be sent again.
    const delaySeconds = Math.min(MAX_DELAY_SECONDS, Math.max(0, Math.ceil(delayMs / 1000)));

    const sendBatch = async (batch: readonly WakeUp[]): Promise<Refusal<WakeUp>[]> => {
      const entries = batch.map(({ job, stage, shard, turn }, index) => ({
        Id: String(index),
        MessageBody: JSON.stringify({ format: MESSAGE_FORMAT, job, stage, shard, turn }),
        DelaySeconds: delaySeconds,
        // On a standard queue, a group id turns on SQS's fair queueing, so one job's backlog doesn't delay the others.
        MessageGroupId: job,
      }));
      const command = new SendMessageBatchCommand({ QueueUrl: queueUrl, Entries: entries });
      const { Failed = [] } = await explained(this.client.send(command), access);
      return Failed.map(({ Id, Code, Message }) => ({
        entry: batch[Number(Id)]!,
        code: Code,
        message: Message,
      }));
    };
    return sendInBatches(
      wakeUps,
      MAX_BATCH_ENTRIES,
      sendBatch,
      (error) => explain(error, access),
      this.connection,
    );
  }
}

/** Throws if the message wasn't sent by `SqsQueue`. */
export function parseWakeUp(body: string): WakeUp {
  const { format, job, stage, shard, turn } = JSON.parse(body);
  if (format !== MESSAGE_FORMAT) throw new Error(`The message isn't a wake-up of format ${MESSAGE_FORMAT}.`);
  return { job, stage, shard, turn };
}
