import type { Duration, IResolvable, RemovalPolicy, Size, TimeZone } from "aws-cdk-lib";
import type { IVpc, SubnetSelection } from "aws-cdk-lib/aws-ec2";
import type { ILayerVersion } from "aws-cdk-lib/aws-lambda";
import type { ISecret } from "aws-cdk-lib/aws-secretsmanager";
import type { TaskStateBaseProps } from "aws-cdk-lib/aws-stepfunctions";
import type { Settings } from "../src/job/settings.js";
import type { StartRequest } from "../src/service/job-service.js";

/** The jobs that a runner deploys, and the resources and caps under which they run. */
export interface ShardlineProps {
  /** Paths of job files, from the folder in which `cdk` runs. Each is deployed under its job's `name`. */
  readonly jobs: readonly string[];

  /**
   * Variables that the jobs' code finds in `process.env`.
   * @default - none
   */
  readonly environment?: Readonly<Record<string, string>>;

  /**
   * Secrets whose text the jobs' code finds in `process.env`, by variable name. If a job file reads one as it
   * loads, the API function gets that one too.
   * @default - none
   */
  readonly secrets?: Readonly<Record<string, ISecret>>;

  /**
   * What job files find in `process.env` when `cdk synth` loads them, in place of secrets and of values that only a
   * deploy knows. Nothing here is deployed.
   * @default - a made-up URL for each
   */
  readonly synthEnvironment?: Readonly<Record<string, string>>;

  /**
   * The network that slices run in. It must reach S3, DynamoDB, SQS and EventBridge, and Secrets Manager if
   * there are `secrets`.
   * @default - none
   */
  readonly vpc?: IVpc;

  /** @default - the private subnets of `vpc` */
  readonly vpcSubnets?: SubnetSelection;

  /**
   * The longest that one slice may run, from 10 seconds to 15 minutes.
   * @default Duration.minutes(5)
   */
  readonly timeout?: Duration;

  /**
   * The most slices that run at once on each memory tier, over all jobs: from 2 to 1,000. It reserves
   * nothing, so keep the tiers' sum below the account's concurrency quota.
   * @default - 100, or as many as the account's quota has room for beside the API and the sweeper
   */
  readonly maxConcurrency?: number;

  /**
   * The MB of each of up to ten slice functions, from 512 to 10,240. A stage runs on the smallest that has
   * room for its `estimateMemoryRequirement` and 256 MB more. Beside fewer than ten there is one of 885 MB, which
   * runs no worker of yours, for the stages of very large sorts.
   * @default [1769, 3008]
   */
  readonly memoryTiers?: readonly number[];

  /**
   * The part of each function's 10 GiB of disk that is kept for `context.localDir` and `context.logDir`. Large
   * merges read through the rest.
   * @default Size.mebibytes(512)
   */
  readonly ephemeralStorageSize?: Size;

  /**
   * Layers for arm64, with programs or with the packages in `externalModules`.
   * @default - none
   */
  readonly layers?: readonly ILayerVersion[];

  /**
   * Packages to leave out because one of `layers` has them, such as native ones with no prebuilt arm64 binary. They
   * must be installed here too, since `cdk synth` loads each job.
   * @default - none
   */
  readonly externalModules?: readonly string[];

  /**
   * A job fails, and can be resumed, once it has run this long since it was started or last resumed.
   * @default Duration.days(3)
   */
  readonly maxRunTime?: Duration;

  /**
   * A job fails, and can be resumed, once one shard has taken this many slices in that time.
   * @default 100000
   */
  readonly maxSlicesPerShard?: number;

  /**
   * How long after its start a job can still run or be resumed. Its temporary objects expire after that.
   * @default Duration.days(14)
   */
  readonly workRetention?: Duration;

  /**
   * How long after its start a job's status and logs are kept. Longer than `workRetention`.
   * @default Duration.days(90)
   */
  readonly historyRetention?: Duration;

  /**
   * What becomes of the runner's table, bucket and log groups when it is deleted. All three empty themselves
   * in time. Inputs and outputs are never in them.
   * @default RemovalPolicy.RETAIN_ON_UPDATE_OR_DELETE
   */
  readonly removalPolicy?: RemovalPolicy;
}

/**
 * The start request of each tick. In its locations and params, `{date}` (as 2031-01-31), `{year}`, `{month}`,
 * `{day}`, `{hour}` and `{minute}` stand for the tick's time, in the schedule's time zone.
 */
export interface JobScheduleProps extends Omit<StartRequest, "id"> {
  /** When the job starts: a `ScheduleExpression` from aws-scheduler, or a `Schedule` from aws-events. */
  readonly schedule: { readonly expressionString: string; readonly timeZone?: TimeZone };

  /** @default - that of `schedule`, or else UTC */
  readonly timeZone?: TimeZone;

  /**
   * How far before the tick that time lies. With one day, `{date}` is yesterday.
   * @default - none
   */
  readonly lag?: Duration;
}

/** The props of a task that go to its state. A CDK that is too old for one doesn't offer it. */
export const STATE_PROPS = [
  "stateName",
  "comment",
  "queryLanguage",
  "inputPath",
  "resultSelector",
  "resultPath",
  "outputPath",
  "assign",
  "taskTimeout",
] as const;

/** Any of the values may come from the state instead, as a `JsonPath` or a JSONata expression. */
type FromState<T> = { readonly [Name in keyof T]: T[Name] | string | IResolvable };

/**
 * The start request of a Step Functions task. `{date}` and the like are as in a schedule, and stand for the time at
 * which the execution started.
 */
export interface JobTaskProps
  extends FromState<Omit<StartRequest, "id" | "job" | "params" | "settings">>,
    Pick<TaskStateBaseProps, Extract<keyof TaskStateBaseProps, (typeof STATE_PROPS)[number]>> {
  /** The name of one of the runner's jobs. */
  readonly job: string;
  readonly params?: Readonly<Record<string, unknown>> | string | IResolvable;
  readonly settings?: FromState<Settings> | string | IResolvable;

  /** @default - UTC */
  readonly timeZone?: TimeZone;

  /**
   * How far before the execution's start that time lies. With one day, `{date}` is yesterday.
   * @default - none
   */
  readonly lag?: Duration;

  /**
   * Whether the job is cancelled, within about a minute, when the execution is stopped or the task times out.
   * @default true
   */
  readonly cancelOnStop?: boolean;
}

/** Which endings `onJobEnd` passes on. An ending must match both lists. */
export interface JobEndFilter {
  /**
   * Names of jobs.
   * @default - every job
   */
  readonly jobs?: readonly string[];

  /** @default - every ending */
  readonly statuses?: readonly ("succeeded" | "failed" | "cancelled")[];
}
