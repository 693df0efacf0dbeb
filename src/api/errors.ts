import { type Mistake, ShardlineError } from "../core/errors.js";

export const statusOfKind = {
  invalid: 400,
  unauthorized: 401,
  forbidden: 403,
  "not-found": 404,
  conflict: 409,
  throttled: 429,
  internal: 500,
  upstream: 502,
} as const;

/** What every refusal and failure looks like on the wire, under the key `error`. */
export interface Problem {
  readonly kind: keyof typeof statusOfKind;
  readonly message: string;
  /** The path of the offending value, such as `settings.shards`. */
  readonly field?: string;
  /** The request's further mistakes, if it has more than one. */
  readonly others?: readonly Mistake[];
}

/** The API couldn't be reached, didn't let the caller in, or failed. `status` is absent if no reply came. */
export class ApiError extends ShardlineError {
  override name = "ApiError";

  constructor(
    message: string,
    readonly status?: number,
    options?: ErrorOptions,
  ) {
    super(message, options);
  }
}

export function problemReply(problem: Problem, status: number = statusOfKind[problem.kind]): Response {
  return Response.json({ error: problem }, { status });
}
