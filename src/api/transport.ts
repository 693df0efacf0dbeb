import pRetry from "p-retry";
import { messageOf, RequestError } from "../core/errors.js";
import { fromJsonBytes } from "../core/json.js";
import { ApiError, type Problem } from "./errors.js";
import { findToken } from "./find-token.js";
import { isLoopback } from "./loopback.js";
import type { ClientOptions, Outgoing, Sign } from "./request.js";
import { apiRoutes, type Operation } from "./route-list.js";

export interface Call {
  readonly id?: string;
  readonly query?: Readonly<Record<string, string | number | undefined>>;
  readonly headers?: Readonly<Record<string, string>>;
  readonly body?: object;
  readonly signal?: AbortSignal;
}

/** API Gateway gives up after 30 s, and its answer says more than ours would. */
const timeoutMs = 35_000;
const tries = 5;
/** How long a busy API is tried. */
const patienceMs = 120_000;

/** Signs, sends and retries calls, and turns refusals back into errors. */
export class Transport {
  readonly #options: ClientOptions;
  readonly #base: string;
  readonly #signs: boolean;
  /** Set if the URL may be that of `shardline serve`. */
  readonly #localAddress: URL | undefined;
  #signer: Promise<Sign> | undefined;

  constructor(options: ClientOptions) {
    const url = URL.canParse(options.url) ? new URL(options.url) : undefined;
    const local = url !== undefined && isLoopback(url.hostname);
    // A signed request carries a session token and can be replayed, so it never crosses a network in the clear.
    if (url?.protocol !== "https:" && !(local && url.protocol === "http:")) {
      const message = `The API's URL must start with https:// or http://127.0.0.1, but is "${options.url}".`;
      throw new RequestError("invalid", message, "url");
    }
    this.#options = options;
    this.#base = url.origin + url.pathname.replace(/\/$/, "");
    this.#localAddress = local && url.protocol === "http:" ? url : undefined;
    this.#signs = !local || options.credentials !== undefined || options.region !== undefined;
  }

  async json<Reply>(operation: Operation, call: Call): Promise<Reply> {
    const reply = parseJson(await this.bytes(operation, call));
    if (reply === undefined) throw new ApiError(`${this.#base} didn't answer with JSON. Check the URL.`, 200);
    return reply as Reply;
  }

  async bytes(operation: Operation, call: Call): Promise<Uint8Array> {
    const request = this.#prepare(operation, call);
    return pRetry(() => this.#send(request, call.signal), {
      retries: Number.POSITIVE_INFINITY,
      maxRetryTime: patienceMs,
      minTimeout: 200,
      maxTimeout: 2000,
      randomize: true,
      signal: call.signal,
      shouldRetry: ({ error, attemptNumber }) =>
        error instanceof ApiError && mayRepeat(operation, error) && (isBusy(error) || attemptNumber < tries),
    });
  }

  #prepare(operation: Operation, { id, query = {}, headers = {}, body }: Call): Outgoing {
    const { method, path } = apiRoutes[operation];
    // These would vanish from the path, and the call would reach another route.
    if (path.includes("{id}") && (!id || id === "." || id === "..")) {
      throw new RequestError("not-found", `There is no job "${id}".`, "id");
    }
    const url = new URL(this.#base + path.replace("{id}", encodeURIComponent(id ?? "")));
    // URLSearchParams writes a space as "+", which a signature check may read as a plus.
    url.search = Object.entries(query)
      .flatMap(([name, value]) => (value === undefined ? [] : `${name}=${encodeURIComponent(value)}`))
      .join("&");
    if (body === undefined) return { method, url, headers };
    return { method, url, headers: { ...headers, "content-type": "application/json" }, body: toJson(body) };
  }

  async #send(request: Outgoing, signal: AbortSignal | undefined): Promise<Uint8Array> {
    const timeout = AbortSignal.timeout(timeoutMs);
    const patience = signal ? AbortSignal.any([signal, timeout]) : timeout;
    let response: Response;
    let bytes: Uint8Array;
    try {
      const { url, ...init } = await this.#authorize(request, patience);
      // A kept connection dies unnoticed while a caller on Lambda is frozen, and not every call may be sent again.
      const headers = { ...init.headers, connection: "close" };
      response = await fetch(url, { ...init, headers, redirect: "manual", signal: patience });
      bytes = new Uint8Array(await response.arrayBuffer());
    } catch (error) {
      signal?.throwIfAborted();
      if (error instanceof ApiError) throw error;
      const reason = messageOf((error as Error).cause ?? error) || messageOf(error);
      throw new ApiError(`No answer from ${this.#base}: ${reason}`, undefined, { cause: error });
    }
    if (!response.ok) throw this.#refusal(response, bytes);
    return bytes;
  }

  /** The token is looked for each time, since the server may have stopped or started again since the last. */
  async #authorize(request: Outgoing, signal: AbortSignal): Promise<Outgoing> {
    const found = this.#localAddress && (await findToken(this.#localAddress, signal));
    if (!found) return this.#signs ? { ...request, headers: await this.#sign(request) } : request;
    return {
      ...request,
      url: new URL(found.origin + request.url.pathname + request.url.search),
      headers: { ...request.headers, authorization: `Bearer ${found.token}` },
    };
  }

  async #sign(request: Outgoing): Promise<Record<string, string>> {
    this.#signer ??= import("./signing.js").then(({ createSigner }) => createSigner(this.#options));
    const sign = await this.#signer;
    try {
      return await sign(request);
    } catch (error) {
      const message =
        `Can't sign a request to ${this.#base}: ${messageOf(error)}\n` +
        "Sign in to AWS, or set AWS_PROFILE and AWS_REGION.";
      throw new ApiError(message, 401, { cause: error });
    }
  }

  #refusal({ status, statusText }: Response, bytes: Uint8Array): Error {
    // API Gateway's own refusals have a bare `message`.
    const { error, message } = (parseJson(bytes) ?? {}) as { error?: Problem; message?: string };
    if (error?.kind === "invalid" || error?.kind === "not-found" || error?.kind === "conflict") {
      return new RequestError(error.kind, error.message, error.field, error.others);
    }
    if (error?.kind === "unauthorized") {
      const message =
        `${this.#base} lets in only the user who started it, and its token wasn't found. ` +
        "Set SHARDLINE_TOKEN to the token in the address that `shardline serve` printed when it last started.";
      return new ApiError(message, status);
    }
    const advice =
      status === 403 && !error
        ? "\nCheck that your AWS credentials are current, and that they were given `grantStart` or `grantRead`."
        : "";
    const reason = error?.message ?? message ?? statusText;
    return new ApiError(`${this.#base} answered ${status}: ${reason}${advice}`, status);
  }
}

/** A job can take all of an account's functions, and the API then gets one only now and then. */
function isBusy({ status }: ApiError): boolean {
  return status === 429 || status === 503;
}

function mayRepeat(operation: Operation, { status }: ApiError): boolean {
  if (status === 429) return true;
  // A resume that did go through may have failed again by now, and a second would repeat the job's effects.
  return operation !== "resume" && (status === undefined || status >= 500);
}

/** JSON.stringify writes NaN as null, which in a settings change would lift the limit. */
function toJson(body: object): string {
  return JSON.stringify(body, (name, value: unknown) => {
    if (typeof value !== "number" || Number.isFinite(value)) return value;
    throw new RequestError("invalid", `${name} is ${value}, which isn't a number that JSON can hold.`, name);
  });
}

function parseJson(bytes: Uint8Array): unknown {
  try {
    return fromJsonBytes(bytes);
  } catch {
    return undefined;
  }
}
