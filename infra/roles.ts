import { Stack } from "aws-cdk-lib";
import { ManagedPolicy, Policy, PolicyStatement, Role, ServicePrincipal } from "aws-cdk-lib/aws-iam";
import type { ILogGroup } from "aws-cdk-lib/aws-logs";
import type { ISecret } from "aws-cdk-lib/aws-secretsmanager";
import type { Construct } from "constructs";
import { EVENT_SOURCE, LOG_PREFIX, WORK_PREFIX } from "../src/functions/deployment.js";
import { acknowledge } from "./acknowledge.js";
import type { Options } from "./options.js";
import type { Storage } from "./storage.js";

/** Makes a role in `scope` for each kind of function. Each may use the table and the queues, and write to one log. */
export class Roles {
  constructor(
    private readonly scope: Construct,
    private readonly storage: Storage,
  ) {}

  forSlices(logGroup: ILogGroup, { secrets, vpc }: Options): Role {
    const { bucket } = this.storage;
    const defaultBus = Stack.of(this.scope).formatArn({ service: "events", resource: "event-bus/default" });
    const role = this.createRole("SliceRole", logGroup, [
      allow(["s3:ListBucket"], [bucket.bucketArn]),
      allow(
        [
          "s3:GetObject",
          "s3:PutObject",
          "s3:DeleteObject",
          "s3:AbortMultipartUpload",
          "s3:ListMultipartUploadParts",
        ],
        [bucket.arnForObjects(`${WORK_PREFIX}*`), bucket.arnForObjects(`${LOG_PREFIX}*`)],
      ),
      allow(["events:PutEvents"], [defaultBus], { StringEquals: { "events:source": EVENT_SOURCE } }),
    ]);
    for (const secret of Object.values(secrets)) secret.grantRead(role);
    if (vpc) {
      const name = "service-role/AWSLambdaVPCAccessExecutionRole";
      role.addManagedPolicy(ManagedPolicy.fromAwsManagedPolicyName(name));
      acknowledge(
        role,
        `AwsSolutions-IAM4[Policy::arn:<AWS::Partition>:iam::aws:policy/${name}]`,
        "Lambda needs it to manage the network interfaces of a function in a VPC.",
      );
    }
    return role;
  }

  /** `checker` is the ARN of the slice function that looks at a request's locations for it. */
  forApi(logGroup: ILogGroup, secrets: readonly ISecret[], checker: string): Role {
    const { bucket } = this.storage;
    // Listing shows only names. Without it, S3 would call a missing log file forbidden.
    const role = this.createRole("ApiRole", logGroup, [
      allow(["s3:ListBucket"], [bucket.bucketArn]),
      allow(["s3:GetObject"], [bucket.arnForObjects(`${LOG_PREFIX}*`)]),
      allow(["lambda:InvokeFunction"], [checker]),
    ]);
    for (const secret of secrets) secret.grantRead(role);
    return role;
  }

  /** `fittedTriggers` are the ids of the triggers that it may cap. */
  forSweeper(logGroup: ILogGroup, fittedTriggers: string[] | undefined): Role {
    const role = this.createRole("SweeperRole", logGroup, []);
    if (fittedTriggers) this.allowFitting(role, fittedTriggers);
    return role;
  }

  private allowFitting(role: Role, triggers: string[]): void {
    const arns = triggers.map((id) =>
      Stack.of(this.scope).formatArn({ service: "lambda", resource: `event-source-mapping:${id}` }),
    );
    const policy = new Policy(role, "Quota", {
      roles: [role],
      statements: [
        allow(["lambda:GetAccountSettings"], ["*"]),
        allow(["lambda:GetEventSourceMapping", "lambda:UpdateEventSourceMapping"], arns),
      ],
    });
    acknowledge(policy, "AwsSolutions-IAM5", "Reading the account's quota names no resource.");
  }

  private createRole(id: string, logGroup: ILogGroup, statements: PolicyStatement[]): Role {
    const { table, tiers } = this.storage;
    const role = new Role(this.scope, id, { assumedBy: new ServicePrincipal("lambda.amazonaws.com") });
    // Apart from the role's default policy, so that what is acknowledged here never covers a user's grants.
    const policy = new Policy(role, "Runner", {
      roles: [role],
      statements: [
        allow(["logs:CreateLogStream", "logs:PutLogEvents"], [logGroup.logGroupArn]),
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
    acknowledge(
      policy,
      "AwsSolutions-IAM5",
      "The only wildcards are the keys under a prefix of the runner's own bucket.",
    );
    return role;
  }
}

function allow(
  actions: string[],
  resources: string[],
  conditions?: Record<string, unknown>,
): PolicyStatement {
  return new PolicyStatement({ actions, resources, conditions });
}
