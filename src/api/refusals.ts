import { HTTPException } from "hono/http-exception";
import type { z } from "zod";
import { RequestError, ThrottledError } from "../core/errors.js";
import { ApiError, problemReply } from "./errors.js";

/** Names the first field that a schema refused. A misspelt name goes first, as it explains a missing one. */
export function invalidRequest({ issues }: z.ZodError): RequestError {
  const unknown = issues.find((issue) => issue.code === "unrecognized_keys");
  if (unknown) {
    const field = [...unknown.path, unknown.keys[0]].join(".");
    return new RequestError("invalid", `${field} isn't a field of this request.`, field);
  }
  const { path, message } = issues[0]!;
  const field = path.join(".");
  return new RequestError("invalid", `${field || "The body"}: ${message}.`, field || undefined);
}

export function replyToError(error: Error): Response {
  if (error instanceof RequestError) {
    const { kind, message, field, mistakes } = error;
    return problemReply({
      kind,
      message,
      field,
      others: mistakes.length > 1 ? mistakes.slice(1) : undefined,
    });
  }
  if (error instanceof HTTPException) {
    const advice = "The body must be JSON, sent with `Content-Type: application/json`.";
    return problemReply({ kind: "invalid", message: `${error.message}. ${advice}` }, error.status);
  }
  if (error instanceof ThrottledError) {
    return problemReply({ kind: "throttled", message: "The runner is being throttled. Try again shortly." });
  }
  // Only a local server that fronts a deployment meets one, and its user needs to hear of expired credentials.
  if (error instanceof ApiError) return problemReply({ kind: "upstream", message: error.message });

  // The message could name tables, buckets and roles, so it goes to the log alone.
  console.error(error);
  return problemReply({ kind: "internal", message: "The request failed. The server's log has the cause." });
}
