import { mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { App, Duration, RemovalPolicy, Size, Stack } from "aws-cdk-lib";
import { Match, Template } from "aws-cdk-lib/assertions";
import { Port, SecurityGroup, Vpc } from "aws-cdk-lib/aws-ec2";
import { SnsTopic } from "aws-cdk-lib/aws-events-targets";
import { LayerVersion } from "aws-cdk-lib/aws-lambda";
import { Bucket } from "aws-cdk-lib/aws-s3";
import { ScheduleExpression } from "aws-cdk-lib/aws-scheduler";
import { Secret } from "aws-cdk-lib/aws-secretsmanager";
import { Topic } from "aws-cdk-lib/aws-sns";
import { DefinitionBody, JsonPath, QueryLanguage, StateMachine } from "aws-cdk-lib/aws-stepfunctions";
import { AwsSolutionsChecks } from "cdk-nag";
import { Shardline, type ShardlineProps } from "shardline/cdk";
import { afterAll, beforeAll, describe, expect, it, vi } from "vitest";

const folder = mkdtempSync(join(tmpdir(), "shardline-construct-"));
afterAll(() => rmSync(folder, { recursive: true }));

const jobs = ["test/aws/jobs/wordcount.ts"];
const stores = ["AWS::DynamoDB::Table", "AWS::S3::Bucket", "AWS::Logs::LogGroup"];
const daily = ScheduleExpression.rate(Duration.days(1));
const newStack = () => new Stack(new App({ outdir: mkdtempSync(join(folder, "app-")) }), "Test");

/** cdk-nag's findings, as "rule at path". */
function findings(stack: Stack) {
  const app = App.of(stack)!;
  const { violations } = new AwsSolutionsChecks(app).validateScope(app);
  return violations.flatMap(({ ruleName, violatingResources }) =>
    violatingResources.map(({ constructPath }) => `${ruleName} at ${constructPath}`),
  );
}

describe("with default props", () => {
  let stack: Stack;
  let runner: Shardline;
  let template: Template;
  const propertiesOf = (type: string) =>
    Object.values(template.findResources(type)).map((found) => found.Properties);
  beforeAll(() => {
    stack = newStack();
    runner = new Shardline(stack, "Jobs", { jobs });
    runner.schedule("Nightly", { schedule: daily, job: "wordcount", settings: { incremental: true } });
    runner.task("Count", { job: "wordcount" });
    runner.onJobEnd(
      "Ended",
      new SnsTopic(Topic.fromTopicArn(stack, "Topic", "arn:aws:sns:us-east-1:000000000000:ends")),
    );
    template = Template.fromStack(stack);
  });

  it("passes the AWS Solutions checks", () => {
    expect(findings(stack)).toEqual([]);
  });

  it("asks for nothing that a new account lacks", () => {
    const functions = propertiesOf("AWS::Lambda::Function");
    expect(functions).toHaveLength(5);
    for (const properties of functions) {
      expect(properties.Runtime).toBe("nodejs24.x");
      expect(properties.MemorySize).toBeLessThanOrEqual(3008);
      expect(properties).not.toHaveProperty("ReservedConcurrentExecutions");
    }
  });

  it("gives each tier one message at a time, and lets its slices wake each other", () => {
    template.resourcePropertiesCountIs(
      "AWS::Lambda::EventSourceMapping",
      {
        BatchSize: 1,
        FunctionResponseTypes: ["ReportBatchItemFailures"],
        ScalingConfig: { MaximumConcurrency: 100 },
      },
      3,
    );
    template.resourcePropertiesCountIs("AWS::Lambda::Function", { RecursiveLoop: "Allow", Timeout: 300 }, 3);
    template.resourcePropertiesCountIs(
      "AWS::SQS::Queue",
      { VisibilityTimeout: 1800, RedrivePolicy: Match.anyValue() },
      3,
    );
  });

  it("asks for IAM on every route", () => {
    template.allResourcesProperties("AWS::ApiGatewayV2::Route", { AuthorizationType: "AWS_IAM" });
  });

  it("expires objects and items only after their job can no longer run", () => {
    template.hasResourceProperties("AWS::S3::Bucket", {
      LifecycleConfiguration: {
        Rules: [
          { Prefix: "work/", ExpirationInDays: 15 },
          { Prefix: "logs/", ExpirationInDays: 91 },
          { AbortIncompleteMultipartUpload: { DaysAfterInitiation: 15 } },
        ],
      },
    });
    template.hasResourceProperties("AWS::DynamoDB::Table", {
      TimeToLiveSpecification: { AttributeName: "expiresAt", Enabled: true },
    });
  });

  it("keeps the table, the bucket and the logs when the stack is deleted", () => {
    for (const type of stores) template.allResources(type, { DeletionPolicy: "RetainExceptOnCreate" });
  });

  it("grants on every resource only the actions that can name none", () => {
    const statements = propertiesOf("AWS::IAM::Policy").flatMap(
      ({ PolicyDocument }) => PolicyDocument.Statement,
    );
    const unbounded = statements.filter(({ Resource }) => [Resource].flat().includes("*"));
    expect(unbounded.flatMap(({ Action }) => Action).sort()).toEqual([
      "lambda:GetAccountSettings",
      ...["states:SendTaskFailure", "states:SendTaskHeartbeat", "states:SendTaskSuccess"],
    ]);
    template.allResourcesProperties("AWS::IAM::Role", { ManagedPolicyArns: Match.absent() });
  });

  it("sends the sweeper no line that the sweeper itself logs", () => {
    const [{ LogGroupName }] = propertiesOf("AWS::Logs::SubscriptionFilter");
    const logging = propertiesOf("AWS::Lambda::Function").filter(
      ({ LoggingConfig }) => LoggingConfig.LogGroup.Ref === LogGroupName.Ref,
    );
    expect(logging.map(({ Handler }) => Handler)).toEqual([...Array(3).fill("slice.handler"), "api.handler"]);
  });

  it("keeps a schedule's logical id, since a new one would replace the schedule", () => {
    expect(Object.keys(template.findResources("AWS::Scheduler::Schedule"))).toEqual([
      "JobsSchedulesNightly434D4AE5",
    ]);
  });

  it("gives the sweeper none of the user's code", () => {
    const { Code } = propertiesOf("AWS::Lambda::Function").find(
      ({ Handler }) => Handler === "sweeper.handler",
    );
    const files = readdirSync(join(App.of(stack)!.outdir, `asset.${Code.S3Key.replace(".zip", "")}`));
    expect(files).toContain("sweeper.mjs");
    expect(files).not.toContain("jobs");
  });

  it("makes the same code from the same sources, so that a deploy changes nothing", () => {
    const again = newStack();
    new Shardline(again, "Jobs", { jobs });
    const codeOf = (from: Template) =>
      Object.values(from.findResources("AWS::Lambda::Function")).map(({ Properties }) => Properties.Code);
    expect(codeOf(Template.fromStack(again))).toEqual(codeOf(template));
  });

  it("refuses a schedule, a task or a rule that could never work", () => {
    const target = new SnsTopic(stack.node.findChild("Topic") as Topic);
    expect(() => runner.schedule("A", { schedule: daily, job: "wc" })).toThrow(
      "but the jobs are: wordcount.",
    );
    expect(() => runner.schedule("a b", { schedule: daily, job: "wordcount" })).toThrow(
      "begins the ids of its jobs",
    );
    expect(() =>
      runner.schedule("A", { schedule: daily, job: "wordcount", settings: { shards: 0 } }),
    ).toThrow("shards");
    expect(() => runner.task("A", { job: "wc" })).toThrow('The task "A" starts "wc"');
    const settings = { shards: JsonPath.numberAt("$.shards"), partitions: 0 };
    expect(() => runner.task("A", { job: "wordcount", settings })).toThrow(/^(?!.*shards).*partitions/s);
    expect(() => runner.onJobEnd("A", target, { jobs: ["wc"] })).toThrow("but the jobs are: wordcount.");
    expect(() => runner.connections).toThrow("no `vpc`");
  });
});

it("deploys the examples in an app that passes the AWS Solutions checks", async () => {
  const outdir = mkdtempSync(join(folder, "app-"));
  vi.stubEnv("CDK_OUTDIR", outdir);
  const { app } = await import("../../infra/app.js").finally(() => vi.unstubAllEnvs());
  app.synth();
  const stack = app.node.findChild("ShardlineExamples") as Stack;
  expect(findings(stack)).toEqual([]);
  const onProducts = Match.objectLike({
    Action: Match.arrayWith(["dynamodb:Scan", "dynamodb:UpdateItem", "dynamodb:DescribeTable"]),
    Resource: Match.arrayWith([{ "Fn::GetAtt": [Match.stringLikeRegexp("^Products"), "Arn"] }]),
  });
  Template.fromStack(stack).hasResourceProperties("AWS::IAM::Policy", {
    PolicyDocument: { Statement: Match.arrayWith([onProducts]) },
  });
  expect(readdirSync(outdir, { recursive: true })).toContainEqual(
    expect.stringMatching(/^asset.*jobs.wordcount$/),
  );
});

it("leaves the triggers alone when it is given a `maxConcurrency`", () => {
  const stack = newStack();
  new Shardline(stack, "Jobs", { jobs, maxConcurrency: 500 });
  const template = Template.fromStack(stack);
  template.allResourcesProperties("AWS::Lambda::EventSourceMapping", {
    ScalingConfig: { MaximumConcurrency: 500 },
  });
  expect(JSON.stringify(template)).not.toMatch(/fittedTriggers|lambda:UpdateEventSourceMapping/);
});

it("makes a JSONata task for a state machine in another stack", () => {
  const stack = newStack();
  const queryLanguage = QueryLanguage.JSONATA;
  const task = new Shardline(stack, "Jobs", { jobs }).task("Count", {
    queryLanguage,
    job: "wordcount",
    input: "{% $states.input.folder %}",
    settings: { shards: "{% $states.input.shards %}" },
    assign: { counters: "{% $states.result.counters %}" },
  });
  const other = new Stack(App.of(stack), "Other");
  new StateMachine(other, "Machine", { queryLanguage, definitionBody: DefinitionBody.fromChainable(task) });
  Template.fromStack(other).resourceCountIs("AWS::StepFunctions::StateMachine", 1);
  expect(stack.resolve(task.toStateJson(queryLanguage))).toMatchObject({
    Arguments: {
      Payload: {
        taskToken: "{% $states.context.Task.Token %}",
        request: { input: "{% $states.input.folder %}" },
      },
    },
    Assign: { counters: "{% $states.result.counters %}" },
  });
});

it("puts only the slices in a VPC, and leaves a user's own grants to be checked", () => {
  const stack = newStack();
  const vpc = new Vpc(stack, "Vpc");
  const runner = new Shardline(stack, "Jobs", {
    jobs,
    vpc,
    secrets: { KEY: Secret.fromSecretNameV2(stack, "Key", "key") },
  });
  new SecurityGroup(stack, "Database", { vpc }).connections.allowFrom(runner, Port.POSTGRES);
  Bucket.fromBucketName(stack, "Data", "data").grantRead(runner);

  const template = Template.fromStack(stack);
  template.resourcePropertiesCountIs("AWS::Lambda::Function", { VpcConfig: Match.anyValue() }, 3);
  template.hasResourceProperties("AWS::EC2::SecurityGroupIngress", { ToPort: 5432 });
  const ofRunner = findings(stack).filter((finding) => finding.includes("Test/Jobs/"));
  expect(ofRunner).not.toEqual([]);
  for (const finding of ofRunner)
    expect(finding).toMatch(/^AwsSolutions-IAM5.* at .*SliceRole\/DefaultPolicy/);
});

it("gives layers to the functions that load jobs, and leaves their packages out of the bundle", () => {
  const stack = newStack();
  const arn = "arn:aws:lambda:us-east-1:000000000000:layer:native:1";
  new Shardline(stack, "Jobs", {
    jobs: ["test/aws/jobs/layered.ts"],
    layers: [LayerVersion.fromLayerVersionArn(stack, "Layer", arn)],
    externalModules: ["picomatch"],
    ephemeralStorageSize: Size.gibibytes(2),
  });
  const functions = Object.values(Template.fromStack(stack).findResources("AWS::Lambda::Function")).map(
    ({ Properties }) => Properties,
  );
  expect(
    functions.map(({ Handler, Layers, EphemeralStorage }) => [Handler, Layers, EphemeralStorage]),
  ).toEqual([
    ...Array(3).fill(["slice.handler", [arn], { Size: 10_240 }]),
    ["api.handler", [arn], undefined],
    ["sweeper.handler", undefined, undefined],
  ]);
  expect(JSON.stringify(functions[0].Environment)).toContain(`stagingBytes\\":${8 * 2 ** 30}`);
  const code = join(App.of(stack)!.outdir, `asset.${functions[0].Code.S3Key.replace(".zip", "")}`);
  expect(readFileSync(join(code, "jobs/layered/shardline-job.mjs"), "utf8")).toContain('from "picomatch"');
});

it("empties the bucket and deletes its stores with the stack, if told to", () => {
  const stack = newStack();
  new Shardline(stack, "Jobs", { jobs, removalPolicy: RemovalPolicy.DESTROY });
  const template = Template.fromStack(stack);
  for (const type of stores) template.allResources(type, { DeletionPolicy: "Delete" });
  template.resourceCountIs("Custom::S3AutoDeleteObjects", 1);
  expect(findings(stack)).toEqual([]);
});

it.each<[Partial<ShardlineProps>, string]>([
  [{ jobs: [] }, "`jobs` must list"],
  [{ jobs: ["nowhere.ts"] }, "nowhere.ts doesn't exist"],
  [{ timeout: Duration.minutes(16) }, "`timeout` must be"],
  [{ maxConcurrency: 1 }, "`maxConcurrency` must be"],
  [{ memoryTiers: [1024, 1024] }, "`memoryTiers` must list different sizes"],
  [{ memoryTiers: Array.from({ length: 11 }, (_, index) => 512 + index) }, "at most 10"],
  [{ maxRunTime: Duration.days(15) }, "no longer than `workRetention`"],
  [{ historyRetention: Duration.days(14) }, "`historyRetention` must be longer"],
  [{ environment: { SHARDLINE_DEPLOYMENT: "" } }, "SHARDLINE_DEPLOYMENT in neither"],
  [{ environment: { BIG: "é".repeat(1800) } }, "Lambda allows 4096"],
])("refuses wrong props (%#): $1", (props, message) => {
  expect(() => new Shardline(newStack(), "Jobs", { jobs, ...props })).toThrow(message);
});
