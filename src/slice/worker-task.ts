import type { MaybePromise } from "../core/json.js";
import { Lifecycle } from "../core/lifecycle.js";
import type { Tally } from "../core/tally.js";
import { type Commit, type Postponement, type Slice, type Task, TaskFailure } from "../engine/program.js";
import { FileFormat } from "../io/file-format.js";
import { OutputWriter } from "../io/output.js";
import type { KeyTypesBySource } from "../plan/key-types.js";
import type { PendingFile } from "../plan/stage-results.js";
import type { Step } from "../plan/step.js";
import { WorkerState } from "../worker/saved-state.js";
import type { Worker } from "../worker/worker.js";
import { FieldSnapshot } from "./field-snapshot.js";
import type { LoopEnd, RecordLoop } from "./loops/record-loop.js";
import { Outlet, type Route } from "./outlet.js";
import { Pacer } from "./pacer.js";
import { RecordCalls, type RetryNotes, Rewind, SNAPSHOT_VALUES } from "./record-calls.js";
import { Rejects } from "./rejects.js";
import type { SliceScope } from "./scope.js";
import type { Sink } from "./sink.js";
import { SliceContext, tooLate } from "./slice-context.js";
import { Supervisor } from "./supervisor.js";

/** A worker's shard between slices. Each part is absent at the shard's start. */
export interface WorkerCheckpoint<SinkState, Position> {
  readonly worker?: string;
  readonly position?: Position;
  readonly sink?: SinkState;
  readonly rejects?: readonly PendingFile[];
  readonly notes?: KeyTypesBySource;
  readonly retries?: RetryNotes;
  /** The location of calls that finished beyond `position`. */
  readonly calls?: string;
}

export interface WorkerParts<W extends Worker, SinkState> {
  readonly WorkerClass: new () => W;
  readonly loop: RecordLoop<W>;
  readonly sink: Sink<SinkState>;
  readonly route?: Route;
  /** The types of the keys so far, kept in the checkpoint. */
  keyTypes?(): KeyTypesBySource;
  /** Makes the shard's result, and so its last commit, from what its slices have stored. */
  finish(stored: SinkState, rejects: readonly PendingFile[]): MaybePromise<Commit>;
}

export function checkpointOf<SinkState, Position>(slice: Slice): WorkerCheckpoint<SinkState, Position> {
  return JSON.parse(slice.checkpoint ?? "{}");
}

/** What a slice has before its worker, reader and writer are made. */
export interface SliceSetting extends SliceScope {
  readonly context: SliceContext;
  readonly rejects: Rejects;
}

export function settingOf(scope: SliceScope, committedRejects?: readonly PendingFile[]): SliceSetting {
  const rejects = new Rejects(scope, committedRejects);
  return { ...scope, rejects, context: new SliceContext(scope, rejects) };
}

/** One slice of a worker's lifecycle, with its reader and writer around it. */
export class WorkerTask<W extends Worker, SinkState> implements Task {
  readonly allowSliceRetry: boolean;
  private readonly allowsRetryBeforeEmit: boolean;
  private readonly state: WorkerState<W>;
  private readonly outlet: Outlet;
  private readonly supervisor: Supervisor;
  private readonly committed: WorkerCheckpoint<SinkState, unknown>;

  constructor(
    private readonly setting: SliceSetting,
    private readonly parts: WorkerParts<W, SinkState>,
    saved: string | undefined,
  ) {
    const { step, slice, context, rejects } = setting;
    const { loop, sink } = parts;
    this.committed = checkpointOf(slice);
    this.supervisor = new Supervisor(setting, context, onlyMovesRecords(step, parts.WorkerClass));
    for (const part of [...loop.readers, ...(sink.writer ? [sink.writer] : [])]) this.supervisor.adopt(part);
    this.outlet = new Outlet(sink, parts.route ?? {}, context, rejects, slice.clock);
    this.state = new WorkerState(parts.WorkerClass, saved, step.job.classes, (worker) =>
      this.supervisor.adopt(worker).setContext(context),
    );
    this.allowsRetryBeforeEmit = [this.state.worker, ...loop.readers].every((part) => part.allowSliceRetry());
    this.allowSliceRetry = this.allowsRetryBeforeEmit && sink.allowSliceRetry;
  }

  async run(): Promise<Commit | Postponement> {
    const { slice, context, rejects } = this.setting;
    const { loop, sink } = this.parts;
    const pacer = new Pacer(
      slice,
      loop.largestWeight,
      () => loop.progress(),
      this.committed.retries?.endAfter,
    );
    let record: string | undefined;
    const attempt = async (): Promise<Commit | Postponement> => {
      try {
        if (await pacer.start()) return await this.runSlice(pacer);
        const { notBefore, awaitedRate } = pacer.nextStart();
        return { postponedUntil: notBefore!, awaitedRate };
      } catch (error) {
        record = context.current?.describe();
        this.outlet.disconnect(this.state.worker);
        // A call that left work behind may have been stored as finished when it wasn't.
        if (context.hasUnawaitedFault) await loop.discardStored?.().catch(() => {});
        context.abandon(error);
        await sink.abort?.().catch(() => {});
        throw error;
      }
    };
    try {
      return await this.supervisor.run(this.allowSliceRetry, attempt);
    } catch (error) {
      if (error instanceof Rewind) {
        const checkpoint = JSON.stringify({
          ...this.committed,
          retries: { endAfter: Math.max(1, error.records) },
        });
        return { checkpoint, done: false, notBefore: context.retryAt };
      }
      const allowSliceRetry = this.outlet.emitted === 0 ? this.allowsRetryBeforeEmit : this.allowSliceRetry;
      const rejected = rejects.countPastBudget;
      // They will never be committed, and they are what the user must look at.
      if (rejected) await rejects.storeSamples().catch(() => {});
      throw new TaskFailure(error, { record, allowSliceRetry, rejected });
    }
  }

  private snapshot(mostValues: number): FieldSnapshot | undefined {
    return FieldSnapshot.of(this.state.namedFields(), this.setting.step.job.classes ?? {}, mostValues);
  }

  private savedFields(): string | undefined {
    this.outlet.disconnect(this.state.worker);
    try {
      return this.state.save();
    } catch {
      // A field need be fit to save only once `endSlice` has run, and the save after that reports one that isn't.
      return undefined;
    } finally {
      this.outlet.connect(this.state.worker);
    }
  }

  private async runSlice(pacer: Pacer): Promise<Commit> {
    const { slice, context, rejects } = this.setting;
    const { loop, sink } = this.parts;
    const { outlet, supervisor } = this;
    const { worker } = this.state;
    const { clock } = slice;
    const startedAt = clock.now() - pacer.waitMs;

    const end = await supervisor.follow(() => this.runWorker(pacer));
    // Saved after the last slice too, so that a small run finds what a long one would.
    const saved = this.state.save();
    const fields = this.snapshot(SNAPSHOT_VALUES);
    const closed = await supervisor.follow(() => this.closeAround(end.done));
    await pacer.finish();
    const waited = await supervisor.settle();
    const changed = fields?.changedIn(this.snapshot(Number.POSITIVE_INFINITY)!);
    const { name } = worker.constructor;
    if (changed !== undefined) throw tooLate(`${name}.${changed} was changed`);
    if (!fields && waited && this.state.save() !== saved) throw tooLate(`A field of ${name} was changed`);

    const rejected = await rejects.flush();
    await rejects.storeSamples();
    const checkpoint = (): WorkerCheckpoint<SinkState, unknown> => ({
      worker: saved,
      position: end.position,
      calls: end.carriedCalls,
      sink: closed.state,
      rejects: rejected,
      notes: this.parts.keyTypes?.(),
      retries: this.committed.retries || context.retryAt !== undefined ? {} : undefined,
    });
    const { readMs } = end.runnerMs;
    const throttledMs =
      context.throttledMs + (end.statistics ? end.statistics.throttledMs! + pacer.waitMs : 0);
    const statistics: Tally = {
      ...closed.statistics,
      recordsIn: end.recordsIn,
      ...(end.bytesIn && { bytesIn: end.bytesIn }),
      recordsOut: outlet.emitted,
      ...(rejects.count > 0 && { rejected: rejects.count }),
      ...(end.titleLines && { titleLines: end.titleLines }),
      ...end.statistics,
      ...(throttledMs > 0 && { throttledMs }),
      ...end.runnerMs,
      [sink.timeName]: outlet.sinkMs,
      userMs: Math.max(0, clock.now() - startedAt - readMs - outlet.sinkMs - pacer.waitMs),
    };
    return {
      ...(end.done
        ? await this.parts.finish(closed.state, rejected)
        : { checkpoint: JSON.stringify(checkpoint()), done: false }),
      progress: loop.progress(),
      counters: context.counted.toTally(),
      statistics,
      ...pacer.nextStart(end.notBefore),
    };
  }

  /** From the readers' first hooks to the worker's last. */
  private async runWorker(pacer: Pacer): Promise<LoopEnd> {
    const { context } = this.setting;
    const { loop, sink } = this.parts;
    const { outlet, supervisor, committed } = this;
    const { worker } = this.state;
    const first = committed.worker === undefined;
    for (const reader of loop.readers) {
      supervisor.noteBegun(reader);
      if (first) await reader.beginShard();
      await reader.beginSlice();
    }
    if (sink.writer) supervisor.noteBegun(sink.writer);
    await sink.open?.(first);
    outlet.connect(worker);
    supervisor.noteBegun(worker);
    if (first) await this.state.beginShard();
    await worker.beginSlice();

    supervisor.noteRecordsBegin();
    const calls = new RecordCalls(context, pacer, {
      worker,
      notes: committed.retries,
      mayRewind: this.allowSliceRetry,
      snapshot: (mostValues) => this.snapshot(mostValues),
    });
    const end = await loop.run(worker, {
      context,
      pacer,
      calls,
      outlet,
      supervisor,
      carriedCalls: committed.calls,
      snapshot: () => this.snapshot(Number.POSITIVE_INFINITY)!,
      savedFields: () => this.savedFields(),
    });
    context.current = undefined;

    await this.beforeEndHooks(worker);
    await worker.endSlice();
    if (end.done) await worker.endShard();
    outlet.disconnect(worker);
    context.close();
    return end;
  }

  /** Closes the sink, and then the readers. */
  private async closeAround(done: boolean): ReturnType<Sink<SinkState>["close"]> {
    const { loop, sink } = this.parts;
    const closed = await this.outlet.timed(() => sink.close(done, () => this.beforeEndHooks(sink.writer!)));
    for (const reader of loop.readers) {
      await this.beforeEndHooks(reader);
      await reader.endSlice();
      if (done) await reader.endShard();
    }
    return closed;
  }

  private async beforeEndHooks(part: Lifecycle): Promise<void> {
    const { endSlice, endShard } = Lifecycle.prototype;
    // A writer of files has no pool to close, and its last uploads would be waited for here in vain.
    if (
      (part.endSlice !== endSlice || part.endShard !== endShard) &&
      !(part instanceof OutputWriter && part.file)
    )
      await this.supervisor.beforeEndHook();
  }
}

function onlyMovesRecords({ job, output }: Step, WorkerClass: unknown): boolean {
  const isUsers = WorkerClass === job.mapper || WorkerClass === job.reducer;
  const parts = [output, ...job.sources.map(({ input }) => input)];
  return !isUsers && parts.every((part) => part instanceof FileFormat);
}
