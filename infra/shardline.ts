import { Stack } from "aws-cdk-lib";
import { Metric, type MetricOptions, Stats } from "aws-cdk-lib/aws-cloudwatch";
import type { ITable } from "aws-cdk-lib/aws-dynamodb";
import type { Connections, IConnectable } from "aws-cdk-lib/aws-ec2";
import { type IRuleTarget, Rule } from "aws-cdk-lib/aws-events";
import type { Grant, IGrantable, IPrincipal } from "aws-cdk-lib/aws-iam";
import type { ILogGroup } from "aws-cdk-lib/aws-logs";
import type { CfnSchedule } from "aws-cdk-lib/aws-scheduler";
import type { TaskStateBase } from "aws-cdk-lib/aws-stepfunctions";
import { Construct } from "constructs";
import { apiRoutes } from "../src/api/route-list.js";
import { ShardlineError } from "../src/core/errors.js";
import { EVENT_SOURCE, JOB_ENDED, METRIC_NAMESPACE, type MetricName } from "../src/functions/deployment.js";
import { createAlarms, type ShardlineAlarms } from "./alarms.js";
import { bundleFunctions } from "./bundle.js";
import { Functions } from "./functions.js";
import { Gateway } from "./gateway.js";
import { JobSchedules } from "./job-schedule.js";
import { JobTasks } from "./job-tasks.js";
import { checkedOptions } from "./options.js";
import type { JobEndFilter, JobScheduleProps, JobTaskProps, ShardlineProps } from "./props.js";
import { createStorage } from "./storage.js";

const allRoutes = Object.values(apiRoutes);
const readRoutes = allRoutes.filter((route) => route.readOnly);

/**
 * Runs job files on Lambda, SQS, DynamoDB and S3, behind an HTTP API. The jobs reach nothing of yours until
 * you grant it to this construct: `bucket.grantReadWrite(runner)`.
 */
export class Shardline extends Construct implements IGrantable, IConnectable {
  /** What `--api` and `ShardlineClient` take. */
  readonly apiUrl: string;
  /** The state of every job and shard. It holds checkpoints, so reading it is reading the jobs' data. */
  readonly table: ITable;
  /** Where the slices and the API log. */
  readonly logGroup: ILogGroup;
  /** Where the sweeper logs. */
  readonly sweeperLogGroup: ILogGroup;
  /** Alarms on failed jobs and on the runner's own health. None has an action until you add one. */
  readonly alarms: ShardlineAlarms;
  /** The role under which slices run. Every job of this runner shares it. */
  readonly grantPrincipal: IPrincipal;

  private readonly runner: string;
  private readonly jobNames: readonly string[];
  private readonly functions: Functions;
  private readonly gateway: Gateway;
  private readonly schedules: JobSchedules;
  private tasks: JobTasks | undefined;

  /** Bundles and loads each job file now, so a job that can't load, or a prop out of range, fails `cdk synth`. */
  constructor(scope: Construct, id: string, props: ShardlineProps) {
    super(scope, id);
    const options = checkedOptions(props, this.node.path);
    const stack = Stack.of(this);
    this.runner = `${stack.stackName}${this.node.path.slice(stack.node.path.length)}`;

    const bundles = bundleFunctions(this, options);
    const storage = createStorage(this, options);
    this.jobNames = bundles.jobNames;
    this.functions = new Functions(this, this.runner, options, storage, bundles);
    this.gateway = new Gateway(this, this.runner, this.functions.api, options.removalPolicy);
    this.schedules = new JobSchedules(this, this.functions.api, bundles.jobNames);

    this.apiUrl = this.gateway.url;
    this.table = storage.table;
    this.logGroup = this.functions.logGroup;
    this.sweeperLogGroup = this.functions.sweeperLogGroup;
    this.grantPrincipal = this.functions.sliceRole;
    this.alarms = createAlarms(this, this.metric("FailedJobs"), storage.deadLetters, this.functions);
  }

  /** The slices' security group. Only for a runner with a `vpc`. */
  get connections(): Connections {
    if (this.functions.connections) return this.functions.connections;
    throw new ShardlineError(`${this.node.path} has no connections, because it was given no \`vpc\`.`);
  }

  /** Allows reading every job's status, shards and logs. */
  grantRead(grantee: IGrantable): Grant {
    return this.gateway.grant(grantee, readRoutes);
  }

  /** Allows reading, and starting any job on any location that the runner itself was granted. */
  grantStart(grantee: IGrantable): Grant {
    return this.gateway.grant(grantee, [
      ...readRoutes,
      apiRoutes.start,
      apiRoutes.catalog,
      apiRoutes.outline,
    ]);
  }

  /** Allows starting, and pausing, resuming, cancelling, cleaning and changing every job. */
  grantControl(grantee: IGrantable): Grant {
    return this.gateway.grant(grantee, allRoutes);
  }

  /** Starts one job for each tick, however often the tick is delivered. Its id is `id` and the tick's time. */
  schedule(id: string, props: JobScheduleProps): CfnSchedule {
    return this.schedules.add(id, props);
  }

  /**
   * A state for a standard Step Functions state machine. It starts one job each time it is entered, waits for it, and
   * returns a `JobTaskResult`. It fails with `Shardline.JobFailed`, `Shardline.JobCancelled` or `Shardline.JobRefused`.
   * A retry of the state resumes the failed job.
   */
  task(id: string, props: JobTaskProps): TaskStateBase {
    this.tasks ??= new JobTasks(this, this.runner, this.functions, this.jobNames);
    return this.tasks.add(id, props);
  }

  /** Sends `target` an event, at least once, when a job ends. Its `detail` is a `JobEndDetail`. */
  onJobEnd(id: string, target: IRuleTarget, { jobs, statuses }: JobEndFilter = {}): Rule {
    const unknown = jobs?.find((name) => !this.jobNames.includes(name));
    if (unknown !== undefined) {
      throw new ShardlineError(
        `"${id}" waits for "${unknown}", but the jobs are: ${this.jobNames.join(", ")}.`,
      );
    }
    const detail = { runner: [this.runner], name: jobs, status: statuses };
    return new Rule(this, id, {
      eventPattern: { source: [EVENT_SOURCE], detailType: [JOB_ENDED], detail },
      targets: [target],
    });
  }

  /** One of the runner's CloudWatch metrics. By default, its sum over five minutes. */
  metric(name: MetricName, options?: MetricOptions): Metric {
    return new Metric({
      namespace: METRIC_NAMESPACE,
      metricName: name,
      dimensionsMap: { service: this.runner },
      statistic: Stats.SUM,
      ...options,
    }).attachTo(this);
  }
}
