import { mkdtemp, realpath, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { App, Stack } from "aws-cdk-lib";
import { Bucket } from "aws-cdk-lib/aws-s3";
import { type JobEndDetail, Shardline, type ShardlineProps } from "../../../infra/index.js";
import { ShardlineClient } from "../../../src/api/client.js";
import { Account } from "./account.js";
import { startApiGateway } from "./api-gateway.js";
import { type AwsCall, errorReply, jsonReply, type Reply } from "./aws-call.js";
import { Iam, type Need, needsOf } from "./iam.js";
import { LambdaStandIn } from "./lambda.js";
import { LogSubscriptions } from "./log-subscriptions.js";
import { type ProxyOptions, startProxy } from "./proxy.js";
import { sdkEnvironment, startAwsServers } from "./servers.js";
import { SqsTrigger } from "./sqs-trigger.js";
import { StepFunctions } from "./step-functions.js";
import { arnOf, DeployedTemplate } from "./template.js";

export interface DeployOptions {
  /** The construct's props, or a function for those that need the stack. */
  readonly props: ShardlineProps | ((stack: Stack) => ShardlineProps);
  /** Adds to the stack. Its tables, queues and buckets are made too. */
  extend?(runner: Shardline, stack: Stack, dataFolder: string): void;
  /** Faults and delays between the functions and the servers. */
  readonly proxy?: ProxyOptions;
  /** The values of secrets, by ARN. */
  readonly secrets?: Readonly<Record<string, string>>;
  /** The most invocations at once of each slice function. 2 by default. */
  readonly concurrency?: number;
  /** The account's concurrency quota. 1,000 by default. */
  readonly quota?: number;
}

export type Deployed = Awaited<ReturnType<typeof deploy>>;

/**
 * Synthesizes a stack with one runner, and runs its bundles as its template says, on the test servers. Every
 * call that a function makes is checked against its role, which may also read and write `dataFolder`.
 * It uses `dist/`, and SHARDLINE_TEST_NODE names another `node` for the functions.
 *
 *     const cloud = await deploy({ props: { jobs: ["examples/wordcount.ts"] } });
 *     const { id } = await cloud.client.start({ job: "wordcount", input, output });
 *     await cloud.client.wait(id);
 *     await cloud.stop();
 */
export async function deploy(options: DeployOptions) {
  const aws = await startAwsServers();
  // Outside the checkout, where a bundle can't fall back on node_modules.
  const assembly = await realpath(await mkdtemp(join(tmpdir(), "shardline-cloud-")));
  const stack = new Stack(new App({ outdir: assembly }), "Test");
  const runner = new Shardline(
    stack,
    "Jobs",
    typeof options.props === "function" ? options.props(stack) : options.props,
  );
  Bucket.fromBucketName(stack, "Data", new URL(aws.dataFolder).host).grantReadWrite(runner);
  options.extend?.(runner, stack, aws.dataFolder);
  const { template: source } = App.of(stack)!.synth().getStackArtifact(stack.artifactId);
  const template = await DeployedTemplate.create(source, aws);
  const iam = new Iam(template);

  const account = new Account(options.quota ?? 1000);
  const log: string[] = [];
  const denied: (Need & { role: string })[] = [];
  const events: { rule: string; detail: JobEndDetail }[] = [];

  const invocations: Promise<unknown>[] = [];

  async function intercept(call: AwsCall, forward: () => Promise<Reply>) {
    const role = call.caller;
    const unmet = needsOf(call).find((need) => !iam.allows(role, need));
    if (unmet) {
      denied.push({ ...unmet, role });
      const message = `${role} is not authorized to perform: ${unmet.action} on resource: ${unmet.resource}`;
      return errorReply(call, 403, call.service === "s3" ? "AccessDenied" : "AccessDeniedException", message);
    }
    if (call.operation === "SendMessageBatch") for (const trigger of triggers) trigger.noteSend(call);
    const verdict = await options.proxy?.intercept?.(call, forward);
    if (verdict) return verdict;
    if (call.operation === "InvokeFunction") return invoke(call);
    if (call.service === "lambda") return account.answer(call, triggers);
    if (call.service === "states") return stepFunctions.answer(call);
    if (call.operation === "PutEvents") return putEvents(call);
    if (call.operation === "GetSecretValue")
      return jsonReply({ SecretString: options.secrets?.[call.input.SecretId] });
    const isRead = call.operation === "GetObject" || call.operation === "HeadObject";
    if (!isRead || iam.allows(role, { action: "s3:ListBucket", resource: arnOf("s3", call.input.Bucket) }))
      return;
    const reply = await forward();
    return reply.status === 404 ? errorReply(call, 403, "AccessDenied") : reply;
  }

  function invoke({ input }: AwsCall): Promise<Reply> {
    return functionAt(input.FunctionName)
      .invoke<object>(input.Payload)
      .then(jsonReply, ({ name, message }) =>
        name === "TooManyRequestsException"
          ? jsonReply({ __type: name, message }, 429)
          : { ...jsonReply({ errorMessage: message }), headers: { "x-amz-function-error": "Unhandled" } },
      );
  }

  function putEvents({ input }: AwsCall) {
    for (const { Source, DetailType, Detail } of input.Entries) {
      const event = { source: Source, "detail-type": DetailType, detail: JSON.parse(Detail) };
      for (const { id, properties } of template.ofType("AWS::Events::Rule")) {
        if (!properties.EventPattern || !fits(event, properties.EventPattern)) continue;
        events.push({ rule: id, detail: event.detail });
        for (const { Arn, InputTransformer } of properties.Targets) {
          const input = InputTransformer ? transform(event, InputTransformer) : event;
          if (!stopped.signal.aborted)
            invocations.push(
              functionAt(Arn)
                ?.invoke(input)
                .catch((error) => log.push(error.message)),
            );
        }
      }
    }
    return jsonReply({ FailedEntryCount: 0, Entries: input.Entries.map(() => ({ EventId: "event" })) });
  }

  const proxy = await startProxy(aws.endpoints, { ...options.proxy, intercept });
  const functions = template.ofType("AWS::Lambda::Function").map((resource) => {
    const env = sdkEnvironment(proxy.endpoints, template.byArn(resource.properties.Role).id);
    return new LambdaStandIn(resource, {
      account,
      onLog: (event) => subscriptions.hear(event),
      assembly,
      env,
      log,
      node: process.env.SHARDLINE_TEST_NODE ?? process.execPath,
    });
  });
  const functionAt = (arn: string): LambdaStandIn =>
    functions.find(({ resource }) => [resource.arn, resource.ref].includes(arn))!;
  const subscriptions: LogSubscriptions = new LogSubscriptions(template, functionAt);
  const stepFunctions = new StepFunctions(template, iam, functionAt);
  const api = functionAt(template.ofType("AWS::ApiGatewayV2::Integration")[0]!.properties.IntegrationUri);
  const timer = template.ofType("AWS::Events::Rule").find(({ properties }) => properties.ScheduleExpression)!;
  const sweeper = functionAt(timer.properties.Targets[0].Arn);

  const triggers = template.ofType("AWS::Lambda::EventSourceMapping").map((mapping) => {
    const queue = template.byArn(mapping.properties.EventSourceArn);
    const target = functionAt(mapping.properties.FunctionName);
    const role = template.byArn(target.resource.properties.Role).id;
    for (const action of ["sqs:ReceiveMessage", "sqs:DeleteMessage", "sqs:GetQueueAttributes"]) {
      if (!iam.allows(role, { action, resource: queue.arn }))
        denied.push({ action, resource: queue.arn, role });
    }
    return new SqsTrigger(mapping, queue, target, aws.clients.sqs, options.concurrency ?? 2);
  });
  const gateway = await startApiGateway(template, iam, api);

  // Every second rather than every minute, so that a test waits only for the engine's own timers.
  const stopped = new AbortController();
  const sweepTimer = { paused: false };
  const sweeping = (async () => {
    while (await setTimeout(1000, true, stopped).catch(() => false)) {
      if (!sweepTimer.paused) await sweeper.invoke({}).catch((error) => log.push(error.message));
    }
  })();

  return {
    aws,
    template,
    iam,
    apiUrl: gateway.url,
    client: new ShardlineClient({ url: gateway.url }),
    /** `s3://bucket/`, which the runner may read and write. */
    dataFolder: aws.dataFolder,
    api,
    sweeper,
    sweepTimer,
    account,
    subscriptions,
    stepFunctions,
    /** One for each memory tier, with its function as `target`. */
    triggers,
    /** Every call that a function made, with its role as `caller`. */
    calls: proxy.calls,
    denied,
    /** What EventBridge delivered, by the logical id of the rule. */
    events,
    /** Every line that a function printed. */
    log,
    /** The deployed value of a CDK token, such as `table.tableName`. */
    resolve: (token: string): string => template.resolve(stack.resolve(token)),
    /** Delivers one tick of the schedule whose logical id contains `name`. */
    tick(name: string, time: string) {
      const { Target } = template
        .ofType("AWS::Scheduler::Schedule")
        .find(({ id }) => id.includes(name))!.properties;
      const need = { action: "lambda:InvokeFunction", resource: Target.Arn };
      if (!iam.allows(template.byArn(Target.RoleArn).id, need))
        throw new Error(`${name} can't invoke its target.`);
      return functionAt(Target.Arn).invoke(
        JSON.parse(Target.Input.replaceAll("<aws.scheduler.scheduled-time>", time)),
      );
    },
    async stop() {
      stopped.abort();
      subscriptions.held = true;
      const draining = Promise.all([sweeping, gateway.stop(), ...triggers.map((trigger) => trigger.stop())]);
      await Promise.all(functions.map((standIn) => standIn.stop()));
      await Promise.all([draining, subscriptions.settle(), ...invocations]);
      await Promise.all([proxy.stop(), aws.stop(), rm(assembly, { recursive: true, force: true })]);
    },
  };
}

/** A target's input, for a template whose variables stand for whole values. */
function transform(
  event: object,
  transformer: { InputPathsMap: Record<string, string>; InputTemplate: string },
) {
  const valueAt = (path: string) => path.split(".").reduce((part, name) => Object(part)[name], { $: event });
  return JSON.parse(
    transformer.InputTemplate.replace(/<([\w-]+)>/g, (_, name) =>
      JSON.stringify(valueAt(transformer.InputPathsMap[name]!)),
    ),
  );
}

/** EventBridge's matching, for patterns of exact values. */
function fits(value: unknown, pattern: object): boolean {
  if (Array.isArray(pattern)) return pattern.includes(value);
  return Object.entries(pattern).every(([name, inner]) =>
    fits((value as Record<string, unknown>)?.[name], inner),
  );
}
