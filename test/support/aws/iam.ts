import type { AwsCall } from "./aws-call.js";
import { arnOf, type DeployedTemplate } from "./template.js";

export interface Need {
  readonly action: string;
  readonly resource: string;
  /** Values of condition keys. */
  readonly context?: Readonly<Record<string, string>>;
}

interface Statement {
  readonly Effect: "Allow" | "Deny";
  readonly Action: string | string[];
  readonly Resource: string | string[];
  readonly Condition?: Record<string, Record<string, string>>;
}

/** Evaluates the identity policies that a template attaches to its roles. */
export class Iam {
  private readonly policies;

  constructor(template: DeployedTemplate) {
    this.policies = template.ofType("AWS::IAM::Policy").map(({ properties }) => properties);
  }

  /** `role` is a logical id. */
  allows(role: string, need: Need): boolean {
    const matching = this.policies
      .filter((policy) => policy.Roles?.includes(role))
      .flatMap((policy): Statement[] => policy.PolicyDocument.Statement)
      .filter((statement) => applies(statement, need));
    return matching.length > 0 && matching.every(({ Effect }) => Effect === "Allow");
  }
}

function applies({ Action, Resource, Condition = {} }: Statement, need: Need): boolean {
  const { StringEquals = {}, ...others } = Condition;
  if (Object.keys(others).length > 0) throw new Error(`Can't evaluate ${JSON.stringify(others)}.`);
  return (
    matches(Action, need.action) &&
    matches(Resource, need.resource) &&
    Object.entries(StringEquals).every(([key, value]) => need.context?.[key] === value)
  );
}

function matches(patterns: string | string[], value: string): boolean {
  return [patterns].flat().some((pattern) => {
    const source = pattern
      .replace(/[^\w*?]/g, "\\$&")
      .replaceAll("?", ".")
      .replaceAll("*", ".*");
    return new RegExp(`^${source}$`, "s").test(value);
  });
}

/** What IAM asks of a call's principal. */
export function needsOf({ service, operation, input }: AwsCall): Need[] {
  const action = `${service}:${operation}`;
  switch (service) {
    case "s3":
      return s3Needs(operation, input);
    case "sqs":
      return [
        { action: action.replace(/Batch$/, ""), resource: arnOf("sqs", input.QueueUrl.split("/").at(-1)) },
      ];
    case "dynamodb": {
      const tables = input.TableName ? [input.TableName] : Object.keys(input.RequestItems);
      const index = input.IndexName ? `/index/${input.IndexName}` : "";
      return tables.map((table) => ({ action, resource: arnOf("dynamodb", `table/${table}${index}`) }));
    }
    case "events":
      return input.Entries.map((entry: { EventBusName?: string; Source: string }) => ({
        action,
        resource: arnOf("events", `event-bus/${entry.EventBusName ?? "default"}`),
        context: { "events:source": entry.Source },
      }));
    case "lambda":
      if (input.FunctionName) return [{ action, resource: `arn:${input.FunctionName}` }];
      return [{ action, resource: input.UUID ? arnOf("lambda", `event-source-mapping:${input.UUID}`) : "*" }];
    case "secretsmanager":
      return [{ action, resource: input.SecretId }];
    default:
      return [{ action, resource: "*" }];
  }
}

function s3Needs(operation: string, { Bucket, Key, Keys, CopySource }: AwsCall["input"]): Need[] {
  const on = (path: string, action: string) => ({ action: `s3:${action}`, resource: arnOf("s3", path) });
  const object = `${Bucket}/${Key}`;
  switch (operation) {
    case "GetObject":
    case "HeadObject":
      return [on(object, "GetObject")];
    case "ListObjectsV2":
      return [on(Bucket, "ListBucket")];
    case "DeleteObjects":
      return Keys.map((key: string) => on(`${Bucket}/${key}`, "DeleteObject"));
    case "DeleteObject":
    case "AbortMultipartUpload":
      return [on(object, operation)];
    default:
      return [on(object, "PutObject"), ...(CopySource ? [on(CopySource, "GetObject")] : [])];
  }
}
