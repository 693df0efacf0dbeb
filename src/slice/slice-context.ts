import { setMaxListeners } from "node:events";
import { JobFailureError } from "../core/errors.js";
import { limits } from "../core/limits.js";
import type { Context } from "../worker/context.js";
import { Counters } from "./counters.js";
import type { CurrentRecord } from "./current-record.js";
import { type Call, runningCall } from "./flight/call.js";
import { LocalFolders } from "./local-folders.js";
import type { Rejection, Rejects } from "./rejects.js";
import type { SliceScope } from "./scope.js";
import { Throttle } from "./throttle.js";

/** Unwinds the worker's call after `retryAfter`. */
class RetryLater extends Error {
  override name = "RetryLater";
}

const AWAIT_IT = "Await it: use for...of or Promise.all in place of forEach(async ...).";

/** The failure of a slice in which `what` happened too late to be kept. */
export function tooLate(what: string): JobFailureError {
  return new JobFailureError(
    `${what} after the slice's last hook had returned, by work that nothing awaited. ${AWAIT_IT}`,
  );
}

/** The `Context` of one slice, with what the runner needs to know of its use. */
export class SliceContext implements Context {
  readonly dryRun: boolean;
  readonly jobId: string;
  readonly shard: number;
  readonly shardCount: number;
  readonly slice: number;
  readonly params: unknown;
  readonly skipsWaits: boolean;
  readonly counted: Counters;
  readonly folders: LocalFolders;
  /** Undefined while a hook runs. */
  current: CurrentRecord | undefined;
  /** Emits, counts and rejects so far. */
  effects = 0;
  /** Set by `retryAfter`, so that the wish holds even if the worker catches what it throws. */
  retryAt: number | undefined;
  /** Whether `map` is called for several records at once, each with a `Call` of its own. */
  hasCallsInFlight = false;
  /** Whether `check` would throw. */
  hasFailed = false;
  /** `closed` is from the worker's last hook until the commit. */
  private phase: "open" | "closed" | "committed" | "abandoned" = "open";
  private fault: { readonly error: unknown; readonly isOfRecord: boolean } | undefined;
  private readonly rates: Throttle;
  private readonly stop = new AbortController();

  constructor(
    private readonly scope: SliceScope,
    private readonly rejects: Pick<Rejects, "add"> | undefined,
  ) {
    const { step, slice, machine } = scope;
    this.dryRun = step.settings.dryRun === true;
    this.jobId = slice.job.id;
    this.shard = slice.shard;
    this.shardCount = slice.stage.shards;
    this.slice = slice.number;
    this.params = step.params;
    this.skipsWaits = machine.skipsWaits === true;
    this.rates = new Throttle(slice, this.skipsWaits);
    setMaxListeners(0, this.stop.signal);
    const { signal } = slice.scratch;
    if (signal.aborted) this.stop.abort(signal.reason);
    signal.addEventListener("abort", () => this.stop.abort(signal.reason), { once: true });
    this.counted = new Counters(slice.counters);
    this.folders = new LocalFolders(slice, machine, step.sideFiles);
  }

  get signal(): AbortSignal {
    return (this.call ?? this.stop).signal;
  }

  /** For how long any call has waited in `throttle`. */
  get throttledMs(): number {
    return this.rates.waitMs;
  }

  /** Whether the slice has failed because of work that nothing awaited. */
  get hasUnawaitedFault(): boolean {
    return this.fault?.isOfRecord === false;
  }

  private get call(): Call | undefined {
    const call = this.hasCallsInFlight ? runningCall() : undefined;
    return call?.owner === this ? call : undefined;
  }

  get localDir(): string {
    return this.folders.localDir;
  }

  get logDir(): string {
    return this.folders.logDir;
  }

  get recordId(): string {
    return this.currentFor("recordId").id();
  }

  get part(): string {
    const part = this.currentFor("part").part?.();
    if (part !== undefined) return part;
    throw new JobFailureError(
      "context.part is about an input record, so a reducer can't use it. Emit it from the mapper.",
    );
  }

  /** Where a rejected record is said to be from, if not from the input. */
  get place(): string {
    return `${this.scope.slice.stage.name} shard ${this.shard}`;
  }

  /** Rejects on behalf of a writer, which may do so after the worker's last hook. */
  setAside(rejection: Rejection): void {
    this.rejects?.add(rejection);
  }

  // These are arrows so that they survive `const { count, log } = context`.

  readonly count = (name: string, by?: number): void => {
    if (
      this.hasCallsInFlight &&
      this.holdWithCall("count", ({ result }) => result.counts.push([name, by ?? 1]))
    )
      return;
    if (this.isLate("count") || this.current?.isRepeat) return;
    this.effects++;
    try {
      this.counted.count(name, by);
    } catch (error) {
      this.fail(error);
    }
  };

  readonly log = (event: string, message: unknown): void => this.scope.log.add(event, message);

  readonly reject = (record: unknown, reason: string): void => {
    const hold = (call: Call): unknown =>
      call.result.rejects.push([call.record.memberOf(record), String(reason)]);
    if (this.holdWithCall("reject", hold) || this.isLate("reject")) return;
    this.effects++;
    try {
      const rejections = this.current?.rejections(record, String(reason)) ?? [
        { record, place: this.place, reason: String(reason) },
      ];
      for (const rejection of rejections) this.rejects?.add(rejection);
    } catch (error) {
      this.fail(error);
    }
  };

  readonly retryAfter = (seconds: number): never => {
    this.currentFor("retryAfter");
    if (!(seconds >= 0 && seconds <= limits.retryAfterSeconds)) {
      throw new JobFailureError(`retryAfter takes 0 to ${limits.retryAfterSeconds} seconds, not ${seconds}.`);
    }
    (this.call ?? this).retryAt = this.scope.slice.clock.now() + seconds * 1000;
    throw new RetryLater("retryAfter ends the record's call. Let this error through.");
  };

  readonly throttle = async (name: string, perSecond: number, units = 1): Promise<void> => {
    const waiting = this.rates.take(name, perSecond, units, this.signal);
    await (this.call?.whileThrottled(waiting) ?? waiting);
  };

  /** If the running code belongs to a call in flight, has that call keep an effect, and returns true. */
  holdWithCall(effect: string, hold: (call: Call) => unknown): boolean {
    const { call } = this;
    if (!call) return false;
    try {
      if (!this.isLate(effect)) hold(call);
    } catch (error) {
      this.fail(error);
    }
    return true;
  }

  /** Throws the error, and keeps it, so that a `catch` in the user's code can't turn it into a lost record. */
  fail(error: unknown): never {
    this.keepFault(error, true);
    throw error;
  }

  /** Work that nothing awaited has failed, or has outlasted the slice. */
  onRejection(error: unknown): void {
    const misplaced = `retryAfter was called by work that nothing awaited. ${AWAIT_IT}`;
    this.keepFault(error instanceof RetryLater ? new JobFailureError(misplaced) : error, false);
  }

  /** Throws the first error that was kept, if any was. */
  check(): void {
    if (!this.fault) return;
    if (!this.fault.isOfRecord) this.current = undefined;
    throw this.fault.error;
  }

  /** The worker's last hook has returned. */
  close(): void {
    this.phase = "closed";
    this.check();
  }

  /** The slice's results are final. */
  commit(): void {
    this.phase = "committed";
  }

  /** The attempt has failed. Its calls are cancelled, and whatever they still emit or count is dropped. */
  abandon(error: unknown): void {
    this.phase = "abandoned";
    this.keepFault(error, true);
    this.stop.abort(new Error("The slice has failed, so its other calls are cancelled.", { cause: error }));
  }

  /** Whether an emit, count or reject comes too late to be kept, in which case it has failed the slice or the job. */
  isLate(call: string): boolean {
    const { call: from } = this;
    if (from?.isAbandoned) return true;
    if (this.phase === "open" && !from?.hasReturned) return false;
    if (this.phase === "open") {
      const advice = "If it is in a callback that a library keeps, make the call after awaiting that.";
      const message = `${call} was called after \`map\` had returned, by work that nothing awaited. ${AWAIT_IT} ${advice}`;
      this.keepFault(new JobFailureError(message), false);
    }
    if (this.phase === "closed") this.keepFault(tooLate(`${call} was called`), false);
    if (this.phase === "committed") void this.failJob(call);
    return true;
  }

  /** Called with what a call that emitted nothing returned. A result in place of an emit would be lost. */
  checkReturned(method: string, value: unknown): void {
    const isData =
      typeof value === "string" ||
      Array.isArray(value) ||
      (value && Object.getPrototypeOf(value) === Object.prototype);
    if (!isData || !this.scope.step.output) return;
    throw new JobFailureError(
      `\`${method}\` returned a value and emitted nothing. Pass results to this.emit.`,
    );
  }

  private keepFault(error: unknown, isOfRecord: boolean): void {
    this.fault ??= { error, isOfRecord };
    this.hasFailed = true;
  }

  /** The last resort, for work that looked as if it were kept on purpose, such as an interval or an unref'd timer. */
  private async failJob(call: string): Promise<void> {
    this.phase = "abandoned";
    const error = new JobFailureError(
      `${call} was called after ${this.place} had committed slice ${this.slice}, by work that nothing awaited, ` +
        `and is lost. ${AWAIT_IT} Then start a new job, because a resumed one would lack it.`,
    );
    if (!(await this.scope.slice.failJob(error).catch(() => false))) process.emitWarning(error);
  }

  private currentFor(member: string): CurrentRecord {
    const record = this.call?.record ?? this.current;
    if (record) return record;
    throw new JobFailureError(
      `context.${member} is about the current record, so a hook can't use it, nor can work that nothing awaited.`,
    );
  }
}
