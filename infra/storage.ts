import { Duration, RemovalPolicy } from "aws-cdk-lib";
import { AttributeType, BillingMode, type CfnTable, Table } from "aws-cdk-lib/aws-dynamodb";
import { Effect, PolicyDocument, PolicyStatement, StarPrincipal } from "aws-cdk-lib/aws-iam";
import { BlockPublicAccess, Bucket, BucketEncryption } from "aws-cdk-lib/aws-s3";
import { Queue, QueueEncryption } from "aws-cdk-lib/aws-sqs";
import type { Construct } from "constructs";
import { LOG_PREFIX, WORK_PREFIX } from "../src/functions/deployment.js";
import { acknowledge } from "./acknowledge.js";
import { type Options, tiersOf } from "./options.js";

export interface Storage {
  readonly table: Table;
  readonly bucket: Bucket;
  readonly deadLetters: Queue;
  readonly tiers: readonly { readonly memorySize: number; readonly isLean?: true; readonly queue: Queue }[];
}

export function createStorage(scope: Construct, options: Options): Storage {
  const secure = { encryption: QueueEncryption.SQS_MANAGED, enforceSSL: true };
  const deadLetters = new Queue(scope, "DeadLetters", secure);
  const tiers = tiersOf(options).map((tier) => ({
    ...tier,
    queue: new Queue(scope, `Queue${tier.memorySize}`, {
      ...secure,
      // As AWS advises. No shard waits that long: the sweeper replaces a message that went missing.
      visibilityTimeout: Duration.seconds(6 * options.timeout.toSeconds()),
      deadLetterQueue: { queue: deadLetters, maxReceiveCount: 5 },
    }),
  }));
  return { table: createTable(scope, options), bucket: createBucket(scope, options), deadLetters, tiers };
}

function createTable(scope: Construct, { removalPolicy }: Options): Table {
  const tlsOnly = new PolicyStatement({
    effect: Effect.DENY,
    principals: [new StarPrincipal()],
    actions: ["dynamodb:*"],
    resources: ["*"],
    conditions: { Bool: { "aws:SecureTransport": "false", "aws:PrincipalIsAWSService": "false" } },
  });
  const table = new Table(scope, "Table", {
    partitionKey: { name: "pk", type: AttributeType.STRING },
    sortKey: { name: "sk", type: AttributeType.STRING },
    billingMode: BillingMode.PAY_PER_REQUEST,
    timeToLiveAttribute: "expiresAt",
    removalPolicy,
  });
  // Older CDKs have no prop for it.
  (table.node.defaultChild as CfnTable).addPropertyOverride("ResourcePolicy", {
    PolicyDocument: new PolicyDocument({ statements: [tlsOnly] }).toJSON(),
  });
  acknowledge(
    table,
    "AwsSolutions-DDB3",
    "Restored job state would point at temporary objects that are gone, and repeat finished work.",
  );
  return table;
}

function createBucket(scope: Construct, { workRetention, historyRetention, removalPolicy }: Options): Bucket {
  // The extra day is for slices that began just before their job became too old to run.
  const dayAfter = (duration: Duration): Duration =>
    Duration.days(Math.ceil(duration.toDays({ integral: false })) + 1);
  const bucket = new Bucket(scope, "Bucket", {
    encryption: BucketEncryption.S3_MANAGED,
    blockPublicAccess: BlockPublicAccess.BLOCK_ALL,
    enforceSSL: true,
    lifecycleRules: [
      { prefix: WORK_PREFIX, expiration: dayAfter(workRetention) },
      { prefix: LOG_PREFIX, expiration: dayAfter(historyRetention) },
      { abortIncompleteMultipartUploadAfter: dayAfter(workRetention) },
    ],
    removalPolicy,
    autoDeleteObjects: removalPolicy === RemovalPolicy.DESTROY,
  });
  acknowledge(
    bucket,
    "AwsSolutions-S1",
    "Only the runner's functions use this bucket, and each shuffle would log up to a million reads.",
  );
  return bucket;
}
