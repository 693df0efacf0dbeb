import { InvokeCommand, LambdaClient } from "@aws-sdk/client-lambda";
import { clientConfig } from "../core/aws/client-config.js";
import { BRIEF_PATIENCE_MS } from "../core/aws/retries.js";
import { RequestError } from "../core/errors.js";
import { fromJsonBytes } from "../core/json.js";
import type { StartRequest } from "../service/job-service.js";
import type { Preflight, PreflightReply } from "./deployment.js";

/** Room for a cold start and the check's own limit, within the 29 seconds that the API function has. */
const PATIENCE_MS = 18_000;

/**
 * Has a slice function check a request's locations, since the API function may reach none of the user's data. If it
 * gives no answer, as when jobs have taken all of the account's functions, the request is left to planning.
 */
export async function preflightIn(sliceFunction: string, request: StartRequest): Promise<void> {
  const lambda = new LambdaClient(
    clientConfig({ maxAttempts: 1, patienceMs: BRIEF_PATIENCE_MS, stallMs: PATIENCE_MS }),
  );
  const Payload = JSON.stringify({ preflight: request } satisfies Preflight);
  const { mistakes = [] } = await lambda
    .send(new InvokeCommand({ FunctionName: sliceFunction, Payload }), {
      abortSignal: AbortSignal.timeout(PATIENCE_MS),
    })
    // The reply of a function that threw has no `mistakes`, and its own log has the cause.
    .then((reply): Partial<PreflightReply> => fromJsonBytes(reply.Payload!))
    .catch((error): Partial<PreflightReply> => {
      console.warn("A request's locations weren't checked before its start.", error);
      return {};
    })
    .finally(() => lambda.destroy());
  if (mistakes.length > 0) throw RequestError.of(mistakes);
}
