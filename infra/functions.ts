import { Duration, Stack, Validations } from "aws-cdk-lib";
import { type Connections, SecurityGroup } from "aws-cdk-lib/aws-ec2";
import { Rule, Schedule } from "aws-cdk-lib/aws-events";
import { LambdaFunction } from "aws-cdk-lib/aws-events-targets";
import { ManagedPolicy, Policy, PolicyStatement, Role, ServicePrincipal } from "aws-cdk-lib/aws-iam";
import {
  Architecture,
  type FunctionProps,
  Function as Lambda,
  RecursiveLoop,
  Runtime,
} from "aws-cdk-lib/aws-lambda";
import { SqsEventSource } from "aws-cdk-lib/aws-lambda-event-sources";
import { LogGroup, RetentionDays } from "aws-cdk-lib/aws-logs";
import { Construct } from "constructs";
import {
  DEPLOYMENT_VARIABLE,
  type Deployment,
  EVENT_SOURCE,
  LOG_PREFIX,
  WORK_PREFIX,
} from "../src/functions/deployment.js";
import type { Bundles } from "./bundle.js";
import { checkEnvironmentSize, type Options, policyOf } from "./options.js";
import type { Storage } from "./storage.js";

/** What Node, the SDK and the job's code take of a function's memory before any slice runs. */
const RUNTIME_MB = 256;

/** The three kinds of function. Each has a role of its own, and only that of the slices gets users' grants. */
export class Functions extends Construct {
  readonly logGroup: LogGroup;
  readonly sliceRole: Role;
  readonly connections: Connections | undefined;
  readonly slices: readonly Lambda[];
  readonly api: Lambda;
  readonly sweeper: Lambda;
  private readonly deployment: Deployment;

  constructor(
    scope: Construct,
    runner: string,
    private readonly options: Options,
    private readonly storage: Storage,
    private readonly bundles: Bundles,
  ) {
    super(scope, "Functions");
    this.logGroup = new LogGroup(this, "Logs", {
      retention: RetentionDays.ONE_MONTH,
      removalPolicy: options.removalPolicy,
    });
    this.deployment = {
      runner,
      table: storage.table.tableName,
      bucket: storage.bucket.bucketName,
      tiers: storage.tiers.map(({ memorySize, queue }) => ({
        queueUrl: queue.queueUrl,
        memoryBytes: (memorySize - RUNTIME_MB) * 2 ** 20,
      })),
      policy: policyOf(options),
    };
    const securityGroup = options.vpc && new SecurityGroup(this, "SecurityGroup", { vpc: options.vpc });
    this.connections = securityGroup?.connections;
    this.sliceRole = this.createSliceRole();
    this.slices = storage.tiers.map((tier) => this.createSlice(tier, securityGroup));
    this.api = this.createApi();
    this.sweeper = this.createSweeper();
  }

  private createSliceRole(): Role {
    const { bucket } = this.storage;
    const defaultBus = Stack.of(this).formatArn({ service: "events", resource: "event-bus/default" });
    const role = this.createRole("SliceRole", [
      allow(["s3:ListBucket"], [bucket.bucketArn]),
      allow(
        ["s3:GetObject", "s3:PutObject", "s3:DeleteObject", "s3:AbortMultipartUpload"],
        [bucket.arnForObjects(`${WORK_PREFIX}*`), bucket.arnForObjects(`${LOG_PREFIX}*`)],
      ),
      allow(["events:PutEvents"], [defaultBus], { StringEquals: { "events:source": EVENT_SOURCE } }),
    ]);
    for (const secret of Object.values(this.options.secrets)) secret.grantRead(role);
    if (this.options.vpc) {
      const name = "service-role/AWSLambdaVPCAccessExecutionRole";
      role.addManagedPolicy(ManagedPolicy.fromAwsManagedPolicyName(name));
      Validations.of(role).acknowledge({
        id: `AwsSolutions-IAM4[Policy::arn:<AWS::Partition>:iam::aws:policy/${name}]`,
        reason: "Lambda needs it to manage the network interfaces of a function in a VPC.",
      });
    }
    return role;
  }

  private createSlice(
    { memorySize, queue }: Storage["tiers"][number],
    securityGroup?: SecurityGroup,
  ): Lambda {
    const { timeout, maxConcurrency, vpc, vpcSubnets, ephemeralStorageSize, layers } = this.options;
    const secrets = Object.entries(this.options.secrets).map(([name, secret]) => [name, secret.secretArn]);
    return this.createFunction(`Slice${memorySize}`, {
      code: this.bundles.slice,
      handler: "slice.handler",
      role: this.sliceRole,
      memorySize,
      timeout,
      ephemeralStorageSize,
      layers: [...layers],
      vpc,
      vpcSubnets,
      securityGroups: securityGroup && [securityGroup],
      environment: this.environment(this.options.environment, Object.fromEntries(secrets)),
      // Each slice sends the next one's wake-up, which Lambda would stop after 16. The policy's caps stand in.
      recursiveLoop: RecursiveLoop.ALLOW,
      events: [new SqsEventSource(queue, { batchSize: 1, reportBatchItemFailures: true, maxConcurrency })],
    });
  }

  private createApi(): Lambda {
    const { bucket } = this.storage;
    return this.createFunction("Api", {
      code: this.bundles.api,
      handler: "api.handler",
      // Listing shows only names. Without it, S3 would call a missing log file forbidden.
      role: this.createRole("ApiRole", [
        allow(["s3:ListBucket"], [bucket.bucketArn]),
        allow(["s3:GetObject"], [bucket.arnForObjects(`${LOG_PREFIX}*`)]),
      ]),
      memorySize: 1024,
      timeout: Duration.seconds(29),
      layers: [...this.options.layers],
      environment: this.environment(this.options.environment),
    });
  }

  private createSweeper(): Lambda {
    const sweeper = this.createFunction("Sweeper", {
      code: this.bundles.sweeper,
      handler: "sweeper.handler",
      role: this.createRole("SweeperRole", []),
      memorySize: 1024,
      timeout: Duration.minutes(2),
      environment: this.environment({}),
      // The next tick does all that a retry would.
      retryAttempts: 0,
      maxEventAge: Duration.minutes(1),
    });
    new Rule(this, "EveryMinute", {
      schedule: Schedule.rate(Duration.minutes(1)),
      targets: [new LambdaFunction(sweeper)],
    });
    return sweeper;
  }

  private createFunction(id: string, props: Omit<FunctionProps, "runtime">): Lambda {
    const common = {
      runtime: Runtime.NODEJS_24_X,
      architecture: Architecture.ARM_64,
      logGroup: this.logGroup,
    };
    const created = new Lambda(this, id, { ...common, ...props });
    Validations.of(created).acknowledge({
      id: "AwsSolutions-L1",
      reason: "The runtime is pinned, so that upgrading the CDK doesn't change it under running jobs.",
    });
    return created;
  }

  private createRole(id: string, statements: PolicyStatement[]): Role {
    const { table, tiers } = this.storage;
    const role = new Role(this, id, { assumedBy: new ServicePrincipal("lambda.amazonaws.com") });
    // Apart from the role's default policy, so that what is acknowledged here never covers a user's grants.
    const policy = new Policy(role, "Runner", {
      roles: [role],
      statements: [
        allow(["logs:CreateLogStream", "logs:PutLogEvents"], [this.logGroup.logGroupArn]),
        allow(
          ["dynamodb:GetItem", "dynamodb:PutItem", "dynamodb:DeleteItem", "dynamodb:Query"],
          [table.tableArn],
        ),
        allow(
          ["sqs:SendMessage"],
          tiers.map(({ queue }) => queue.queueArn),
        ),
        ...statements,
      ],
    });
    Validations.of(policy).acknowledge({
      id: "AwsSolutions-IAM5",
      reason: "The only wildcards are the keys under a prefix of the runner's own bucket.",
    });
    return role;
  }

  private environment(
    variables: Options["environment"],
    secrets?: Deployment["secrets"],
  ): Record<string, string> {
    // Not `toJsonString`: names, URLs and ARNs need no escaping, and this way their length can be judged.
    const environment = {
      ...variables,
      [DEPLOYMENT_VARIABLE]: JSON.stringify({ ...this.deployment, secrets }),
    };
    checkEnvironmentSize(environment, this.node.scope!.node.path);
    return environment;
  }
}

function allow(
  actions: string[],
  resources: string[],
  conditions?: Record<string, unknown>,
): PolicyStatement {
  return new PolicyStatement({ actions, resources, conditions });
}
