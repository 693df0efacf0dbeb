import { Duration, Size } from "aws-cdk-lib";
import { type Connections, SecurityGroup } from "aws-cdk-lib/aws-ec2";
import { Rule, Schedule } from "aws-cdk-lib/aws-events";
import { LambdaFunction } from "aws-cdk-lib/aws-events-targets";
import type { Role } from "aws-cdk-lib/aws-iam";
import {
  Architecture,
  type CfnFunction,
  type FunctionProps,
  Function as Lambda,
  Runtime,
  RuntimeFamily,
} from "aws-cdk-lib/aws-lambda";
import { SqsEventSource } from "aws-cdk-lib/aws-lambda-event-sources";
import { FilterPattern, LogGroup, RetentionDays } from "aws-cdk-lib/aws-logs";
import { LambdaDestination } from "aws-cdk-lib/aws-logs-destinations";
import type { IQueue } from "aws-cdk-lib/aws-sqs";
import { Construct } from "constructs";
import { DISK_MB, RUNTIME_MB } from "../src/core/aws/lambda-sizes.js";
import { DEPLOYMENT_VARIABLE, type Deployment } from "../src/functions/deployment.js";
import { acknowledge } from "./acknowledge.js";
import type { Bundles } from "./bundle.js";
import { checkEnvironmentSize, DEFAULT_CONCURRENCY, type Options, policyOf } from "./options.js";
import { Roles } from "./roles.js";
import type { Storage } from "./storage.js";

/** By name, since older CDKs have no constant for it. */
const NODEJS_24 = new Runtime("nodejs24.x", RuntimeFamily.NODEJS);

/** The three kinds of function. Each has a role of its own, and only that of the slices gets users' grants. */
export class Functions extends Construct {
  readonly logGroup: LogGroup;
  readonly sliceRole: Role;
  readonly connections: Connections | undefined;
  readonly slices: readonly Lambda[];
  readonly api: Lambda;
  readonly sweeper: Lambda;
  readonly sweeperLogGroup: LogGroup;
  private readonly deployment: Deployment;
  private readonly roles: Roles;

  constructor(
    scope: Construct,
    runner: string,
    private readonly options: Options,
    storage: Storage,
    private readonly bundles: Bundles,
  ) {
    super(scope, "Functions");
    const logs = { retention: RetentionDays.ONE_MONTH, removalPolicy: options.removalPolicy };
    this.logGroup = new LogGroup(this, "Logs", logs);
    // The sweeper is subscribed to the others' log. If it wrote there, each of its own deaths would invoke it again.
    this.sweeperLogGroup = new LogGroup(this, "SweeperLogs", logs);
    this.deployment = {
      runner,
      table: storage.table.tableName,
      bucket: storage.bucket.bucketName,
      tiers: storage.tiers.map(({ memorySize, queue, isLean }) => ({
        queueUrl: queue.queueUrl,
        memoryBytes: (memorySize - RUNTIME_MB) * 2 ** 20,
        isLean,
      })),
      stagingBytes: (DISK_MB - options.ephemeralStorageSize.toMebibytes()) * 2 ** 20,
      policy: policyOf(options),
    };
    const securityGroup = options.vpc && new SecurityGroup(this, "SecurityGroup", { vpc: options.vpc });
    this.connections = securityGroup?.connections;
    this.roles = new Roles(this, storage);
    this.sliceRole = this.roles.forSlices(this.logGroup, options);
    this.slices = storage.tiers.map(({ memorySize }) => this.createSlice(memorySize, securityGroup));
    const triggers = storage.tiers.map(({ queue }, tier) => this.createTrigger(queue, this.slices[tier]!));
    this.api = this.createApi();
    this.sweeper = this.createSweeper(options.maxConcurrency === undefined ? triggers : undefined);
  }

  private createSlice(memorySize: number, securityGroup?: SecurityGroup): Lambda {
    const { timeout, vpc, vpcSubnets, layers } = this.options;
    const slice = this.createFunction(`Slice${memorySize}`, {
      code: this.bundles.slice,
      handler: "slice.handler",
      role: this.sliceRole,
      memorySize,
      timeout,
      ephemeralStorageSize: Size.mebibytes(DISK_MB),
      layers: [...layers],
      vpc,
      vpcSubnets,
      securityGroups: securityGroup && [securityGroup],
      environment: this.environment(this.options.environment, { secrets: arnsOf(this.options.secrets) }),
    });
    // Each slice sends the next one's wake-up, which Lambda would stop after 16. The policy's caps stand in.
    // Older CDKs have no prop for it.
    (slice.node.defaultChild as CfnFunction).addPropertyOverride("RecursiveLoop", "Allow");
    return slice;
  }

  /** Returns the trigger's id. */
  private createTrigger(queue: IQueue, slice: Lambda): string {
    const { maxConcurrency } = this.options;
    const trigger = new SqsEventSource(queue, {
      batchSize: 1,
      reportBatchItemFailures: true,
      maxConcurrency: maxConcurrency ?? DEFAULT_CONCURRENCY,
      // True by default. Saying so makes the template differ even when the prop is set to its default's number, so
      // that CloudFormation replaces the cap that the sweeper set.
      enabled: maxConcurrency === undefined ? undefined : true,
    });
    slice.addEventSource(trigger);
    return trigger.eventSourceMappingId;
  }

  private createApi(): Lambda {
    // The API loads a job to check a request, so it needs the secrets that loading reads, and no others.
    const secrets = Object.fromEntries(
      Object.entries(this.options.secrets).filter(([name]) => this.bundles.readOnLoad.includes(name)),
    );
    const checker = this.slices[0]!;
    return this.createFunction("Api", {
      code: this.bundles.api,
      handler: "api.handler",
      role: this.roles.forApi(this.logGroup, Object.values(secrets), checker.functionArn),
      memorySize: 1024,
      timeout: Duration.seconds(29),
      layers: [...this.options.layers],
      environment: this.environment(this.options.environment, {
        secrets: arnsOf(secrets),
        checker: checker.functionName,
      }),
    });
  }

  private createSweeper(fittedTriggers: string[] | undefined): Lambda {
    const sweeper = this.createFunction("Sweeper", {
      code: this.bundles.sweeper,
      handler: "sweeper.handler",
      role: this.roles.forSweeper(this.sweeperLogGroup, fittedTriggers),
      logGroup: this.sweeperLogGroup,
      memorySize: 1024,
      timeout: Duration.minutes(2),
      environment: this.environment({}, { fittedTriggers }),
      // A later tick does all that a retry would.
      retryAttempts: 0,
      maxEventAge: Duration.minutes(1),
    });
    new Rule(this, "EveryMinute", {
      schedule: Schedule.rate(Duration.minutes(1)),
      targets: [new LambdaFunction(sweeper)],
    });
    this.logGroup.addSubscriptionFilter("KilledSlices", {
      // Lambda gives a REPORT line a status only if the invocation didn't end well.
      filterPattern: FilterPattern.allTerms("REPORT RequestId:", "Status:"),
      destination: new LambdaDestination(sweeper),
    });
    return sweeper;
  }

  private createFunction(id: string, props: Omit<FunctionProps, "runtime">): Lambda {
    const common = {
      runtime: NODEJS_24,
      architecture: Architecture.ARM_64,
      logGroup: this.logGroup,
    };
    const created = new Lambda(this, id, { ...common, ...props });
    acknowledge(
      created,
      "AwsSolutions-L1",
      "The runtime is pinned, so that upgrading the CDK doesn't change it under running jobs.",
    );
    return created;
  }

  private environment(
    variables: Options["environment"],
    own?: Pick<Deployment, "secrets" | "fittedTriggers" | "checker">,
  ): Record<string, string> {
    // Not `toJsonString`: names, URLs and ARNs need no escaping, and this way their length can be judged.
    const environment = {
      ...variables,
      [DEPLOYMENT_VARIABLE]: JSON.stringify({ ...this.deployment, ...own }),
    };
    checkEnvironmentSize(environment, this.node.scope!.node.path);
    return environment;
  }
}

function arnsOf(secrets: Options["secrets"]): Record<string, string> {
  return Object.fromEntries(Object.entries(secrets).map(([name, secret]) => [name, secret.secretArn]));
}
