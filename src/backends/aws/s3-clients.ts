import {
  type $Command,
  S3Client,
  type S3ClientResolvedConfig,
  type ServiceInputTypes,
  type ServiceOutputTypes,
} from "@aws-sdk/client-s3";
import { type ClientConfig, type Connection, clientConfig } from "../../core/aws/client-config.js";
import { BRIEF_PATIENCE_MS, type RetryLimits, RetryStrategy, statusOf } from "../../core/aws/retries.js";
import { nameOf } from "./errors.js";

const LONG_COPY_MS = 40_000;

/** S3's senders, by how hard they try. They share what they learn of buckets' regions. */
export interface S3Senders {
  /** Waits out throttling. For a request that is one of many, all of which would be repeated if it failed. */
  readonly patient: S3Sender;
  /** As `patient`, for the copies of a large file, on which S3 may work for long in silence. */
  readonly copying: S3Sender;
  /** Soon reports throttling. For a request that the engine repeats, and lengthens the slice for. */
  readonly brief: S3Sender;
  /** Makes one try. One that was given up may still arrive, and must not create an object again after its deletion. */
  readonly once: S3Sender;
}

export function s3Senders(connection: Connection = {}): S3Senders {
  const config = clientConfig(connection);
  const regions = new Map<string | undefined, string>();
  const sender = (limits: RetryLimits, own = config): S3Sender =>
    new S3Sender({ ...own, retryStrategy: new RetryStrategy(limits) }, regions);
  return {
    patient: sender(connection),
    copying: sender(connection, clientConfig({ stallMs: LONG_COPY_MS, ...connection })),
    brief: sender({ patienceMs: BRIEF_PATIENCE_MS, ...connection }),
    once: sender({ maxAttempts: 1, patienceMs: 0 }),
  };
}

/**
 * Sends each request with a client for its bucket's region. The SDK's `followRegionRedirects` can't serve: it forgets
 * what it learns, and changes the one client's region under every other request in flight.
 */
export class S3Sender {
  private readonly clients = new Map<string | undefined, S3Client>();

  /** `regions` has, by name, the buckets that are known to lie outside the configured region. */
  constructor(
    private readonly config: ClientConfig,
    private readonly regions: Map<string | undefined, string>,
  ) {}

  /** As `S3Client.send`. A request that S3 turns away as meant for another region is sent there, once. */
  async send<Input extends ServiceInputTypes & { Bucket?: string }, Output extends ServiceOutputTypes>(
    command: $Command<Input, Output, S3ClientResolvedConfig, ServiceInputTypes, ServiceOutputTypes>,
    options?: { readonly abortSignal?: AbortSignal },
  ): Promise<Output> {
    const { Bucket } = command.input;
    const client = this.clientIn(this.regions.get(Bucket));
    try {
      return await client.send(command, options);
    } catch (error) {
      const region = redirectOf(error);
      if (region === undefined || region === (await client.config.region())) throw error;
      this.regions.set(Bucket, region);
      return this.clientIn(region).send(command, options);
    }
  }

  private clientIn(region = this.config.region): S3Client {
    if (!this.clients.has(region)) {
      // Without the last option the SDK waits a round trip before it sends any body over 2 MB.
      const client = new S3Client({ ...this.config, region, expectContinueHeader: false });
      relabelErrorsIn200(client);
      this.clients.set(region, client);
    }
    return this.clients.get(region)!;
  }
}

/** The region that a refusal names. For one that accounts have to opt in to, S3 answers 400 and not with a redirect. */
function redirectOf(error: unknown): string | undefined {
  const { $response } = error as { $response?: { headers?: Record<string, string> } };
  return [301, 307, 400].includes(statusOf(error)!) ? $response?.headers?.["x-amz-bucket-region"] : undefined;
}

/** The statuses that these errors have when they come on their own. Any other counts as the request's fault. */
const STATUSES: Readonly<Record<string, number>> = {
  InternalError: 500,
  ServiceUnavailable: 503,
  SlowDown: 503,
};

/**
 * S3 answers a copy or a completion with 200 before it knows the outcome, and may put an error in the body. The SDK
 * labels every such error 503, which would make it throttling. This gives it the status that goes with its name.
 */
function relabelErrorsIn200({ middlewareStack }: S3Client): void {
  // The last step sees each try's reply as it came, and the other sees the error before the retry strategy does.
  middlewareStack.add(
    (next, context) => async (request) => {
      const result = await next(request);
      context.statusAsSent = (result.response as { statusCode: number }).statusCode;
      return result;
    },
    { step: "deserialize", priority: "low" },
  );
  middlewareStack.add(
    (next, context) => (request) =>
      next(request).catch((error) => {
        if (context.statusAsSent === 200 && statusOf(error) === 503)
          error.$metadata.httpStatusCode = STATUSES[nameOf(error)] ?? 400;
        throw error;
      }),
    { step: "finalizeRequest", priority: "low" },
  );
}
