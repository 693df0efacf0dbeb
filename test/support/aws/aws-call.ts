import type { IncomingMessage } from "node:http";

/** One HTTP request from the SDK, read back into the operation that it stands for. */
export interface AwsCall {
  /** As in the signature and in IAM actions: "s3", "sqs", "dynamodb", "events", "lambda"... */
  readonly service: string;
  readonly operation: string;
  /** The access key id that signed it. */
  readonly caller: string;
  readonly headers: IncomingMessage["headers"];
  /** The JSON body, or for S3 `{ Bucket, Key, CopySource, Keys }` and the query's parameters. */
  // biome-ignore lint/suspicious/noExplicitAny: each operation has its own shape
  readonly input: any;
  readonly requestBytes: number;
}

export interface Reply {
  readonly status: number;
  readonly headers?: IncomingMessage["headers"];
  readonly body: Buffer | string;
}

export function readCall({ method, url, headers }: IncomingMessage, body: Buffer): AwsCall {
  const [, caller = "", service = ""] =
    /Credential=([^/]+)\/\d+\/[^/]+\/([^/]+)/.exec(headers.authorization ?? "") ?? [];
  const common = { service, caller, headers, requestBytes: body.length };
  if (service === "lambda") {
    const invoked = /functions\/([^/]+)\/invocations/.exec(url!)?.[1];
    if (invoked) {
      const input = { FunctionName: decodeURIComponent(invoked), Payload: JSON.parse(String(body)) };
      return { ...common, operation: "InvokeFunction", input };
    }
    const UUID = /event-source-mappings\/([^/?]+)/.exec(url!)?.[1];
    const operation = UUID
      ? `${method === "PUT" ? "Update" : "Get"}EventSourceMapping`
      : "GetAccountSettings";
    return { ...common, operation, input: { UUID, ...JSON.parse(String(body) || "{}") } };
  }
  if (service !== "s3") {
    return {
      ...common,
      operation: String(headers["x-amz-target"]).split(".")[1]!,
      input: JSON.parse(String(body)),
    };
  }

  const [path = "", query] = url!.split("?");
  const [, Bucket, ...key] = decodeURIComponent(path).split("/");
  const parameters = Object.fromEntries(new URLSearchParams(query));
  const source = headers["x-amz-copy-source"];
  const operation = s3Operation(method!, parameters, source !== undefined);
  const input = {
    ...parameters,
    Bucket,
    Key: key.join("/"),
    CopySource: source && decodeURIComponent(String(source)),
    Keys:
      operation === "DeleteObjects" ? [...String(body).matchAll(/<Key>(.*?)<\/Key>/gs)].map((m) => m[1]) : [],
  };
  return { ...common, operation, input };
}

function s3Operation(method: string, parameters: Record<string, string>, copies: boolean): string {
  const inUpload = "uploadId" in parameters;
  if (method === "HEAD") return "HeadObject";
  if (method === "GET") return "list-type" in parameters ? "ListObjectsV2" : "GetObject";
  if (method === "DELETE") return inUpload ? "AbortMultipartUpload" : "DeleteObject";
  if (method === "PUT" && inUpload) return copies ? "UploadPartCopy" : "UploadPart";
  if (method === "PUT") return copies ? "CopyObject" : "PutObject";
  if (inUpload) return "CompleteMultipartUpload";
  return "uploads" in parameters ? "CreateMultipartUpload" : "DeleteObjects";
}

export function jsonReply(body: object, status = 200): Reply {
  return { status, headers: { "content-type": "application/x-amz-json-1.0" }, body: JSON.stringify(body) };
}

export function xmlReply(body: string, status = 200): Reply {
  return { status, headers: { "content-type": "application/xml" }, body };
}

/** An error as the call's service would write it. */
export function errorReply(call: AwsCall, status: number, code: string, message = code): Reply {
  if (call.service !== "s3") return jsonReply({ __type: code, message }, status);
  if (call.operation === "HeadObject") return { status, body: "" };
  return xmlReply(`<Error><Code>${code}</Code><Message>${message}</Message></Error>`, status);
}
