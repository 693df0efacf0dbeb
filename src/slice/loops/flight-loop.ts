import type { AnyMapper } from "../../job/definition.js";
import type { RecordBatch } from "../../job/record-batch.js";
import type { Step } from "../../plan/step.js";
import type { CurrentRecord } from "../current-record.js";
import { CallSession } from "../flight/call-session.js";
import { CallStore } from "../flight/call-store.js";
import { InputRecord } from "./input-record.js";
import { MapLoop } from "./map-loop.js";
import type { LoopEnd, LoopTools } from "./record-loop.js";

/** Only a job whose settings ask for it pays for keeping each call apart. */
export function mapLoopFor({ job, settings }: Step): typeof MapLoop {
  const asked = settings.recordsInFlight ?? settings.maxRecordRetries ?? settings.recordTimeoutSeconds;
  return job.mapper && asked !== undefined ? FlightLoop : MapLoop;
}

/** Hands a mapper many records at once. The output is what `MapLoop` would give. */
class FlightLoop extends MapLoop {
  private session: CallSession | undefined;
  private store: CallStore | undefined;

  override sourceOf(record: CurrentRecord): string {
    // The reader is some way ahead of the record whose emits are being passed on.
    return (record as InputRecord).origins()[0]!.source!;
  }

  async discardStored(): Promise<void> {
    await this.store?.discard();
  }

  protected override async mapInput(mapper: AnyMapper, tools: LoopTools): Promise<LoopEnd> {
    const { step, slice } = this;
    this.store = new CallStore(slice, step.spec.codeHash);
    await this.store.load(tools.carriedCalls);
    tools.outlet.connectCalls(mapper);
    const session = new CallSession(step, slice, mapper, tools, this.store);
    this.session = session;
    let read!: LoopEnd;
    const carriedCalls = await session.run(async () => {
      read = await super.mapInput(mapper, tools);
    });

    const first = session.firstUnfinished;
    const end = first ? this.end(false, read.notBefore, first.batch.positionAt(first.index)) : read;
    const notBefore = Math.max(end.notBefore ?? 0, session.holdUntil) || undefined;
    return { ...end, notBefore, carriedCalls, statistics: session.statistics };
  }

  protected override async mapBatch(
    _: AnyMapper,
    batch: RecordBatch,
    { pacer }: LoopTools,
  ): Promise<boolean> {
    const { records, weights } = batch;
    if (records.length === 0) return !pacer.isDue();
    for (const next = this.next!; next.index < records.length; next.index++) {
      const record = new InputRecord(batch, next.index, this.offered!);
      if (!(await this.session!.add(record, weights?.[next.index] ?? 1))) return false;
    }
    return true;
  }
}
