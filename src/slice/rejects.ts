import { createHash } from "node:crypto";
import { BadRecordError } from "../core/errors.js";
import { shorten } from "../core/shorten.js";
import type { OriginalRecord } from "../io/input.js";
import { append } from "../plan/growing-list.js";
import {
  type RejectSample,
  type RejectSamplesItem,
  samplesKey,
  samplesPerShard,
} from "../plan/reject-samples.js";
import { kindOf, stepNumberOf } from "../plan/stage-kinds.js";
import type { PendingFile } from "../plan/stage-results.js";
import type { Step } from "../plan/step.js";
import { toJsonLine } from "./json-line.js";
import type { SliceScope } from "./scope.js";

const LOGGED_PER_SHARD = 10;
const SAMPLE_TEXT_LENGTH = 400;
const FLUSH_BYTES = 8 * 2 ** 20;

export interface Rejection {
  readonly reason: string;
  readonly place: string;
  readonly source?: string;
  /** An input record as it stood in its file. */
  readonly original?: OriginalRecord;
  readonly record?: unknown;
}

/** A budget given at the start is the whole chain's. One from a job's definition is that job's own. */
function rejectedInEndedStages({ item, number }: Step): number {
  const isShared = "maxBadRecords" in item.settings;
  const stages = item.stages.filter((stage) => isShared || stepNumberOf(stage) === number);
  return stages.reduce((total, stage) => total + (stage.statistics?.rejected ?? 0), 0);
}

export function checkRejectedTotal(step: Step): void {
  const rejected = rejectedInEndedStages(step);
  const { maxBadRecords = 0 } = step.settings;
  if (rejected > maxBadRecords) {
    throw new BadRecordError(`${rejected} records were rejected, and maxBadRecords is ${maxBadRecords}.`);
  }
}

/**
 * Gathers a shard's rejected records in their input's own format, so that the folder can be mended and used as
 * an input. The reasons go beside them, in files whose leading underscore keeps them out of that input.
 */
export class Rejects {
  count = 0;
  /** If the budget has run out, the shard's rejects up to and with the one that it had no room for. */
  countPastBudget: number | undefined;
  private readonly samples: RejectSample[] = [];
  private readonly files: Map<string, PendingFile>;
  private readonly waiting = new Map<string, { chunks: Uint8Array[]; records: number }>();
  private waitingBytes = 0;

  constructor(
    private readonly scope: SliceScope,
    committed: readonly PendingFile[] = [],
  ) {
    this.files = new Map(committed.map((file) => [file.name, file]));
  }

  get full(): boolean {
    return this.waitingBytes >= FLUSH_BYTES;
  }

  add({ reason, place, source, original, record }: Rejection): void {
    const { step, slice, log } = this.scope;
    const { settings, isLast, job } = step;
    const { maxBadRecords = 0 } = settings;
    const inShard = (slice.statistics.rejected ?? 0) + ++this.count;
    // Other shards' rejects aren't known yet. The whole job's total is checked before anything is published.
    const isPastBudget = inShard + rejectedInEndedStages(step) > maxBadRecords;
    if (!this.countPastBudget && (isPastBudget || inShard <= samplesPerShard(slice.stage))) {
      this.samples.push({
        number: inShard - 1,
        place: shorten(place, SAMPLE_TEXT_LENGTH),
        reason: shorten(reason, SAMPLE_TEXT_LENGTH),
      });
    }
    if (isPastBudget) {
      this.countPastBudget ??= inShard;
      // The error outlives the chance to resume, so it gives no advice.
      const rule =
        maxBadRecords === 0
          ? "Bad records are set aside only if maxBadRecords is above 0."
          : `That is more bad records than maxBadRecords, ${maxBadRecords}, allows.`;
      throw new BadRecordError(`${place}: ${reason}\n${rule}`);
    }
    if (inShard <= LOGGED_PER_SHARD) log.add("rejected", `${place}: ${reason}`);

    const folder = `${isLast ? "" : `${job.name}/`}${source === undefined ? "" : `${source}/`}`;
    const shard = `${kindOf(slice.stage)}_${String(slice.shard).padStart(5, "0")}`;
    this.gather(
      `${folder}_reasons_${shard}.jsonl`,
      Buffer.from(`${toJsonLine({ place, reason, record })}\n`),
    );
    if (!original) return;
    // One shard can read files with different headers, and their rows can't share a file.
    const { header, bytes, extension } = original;
    const variant = header ? `_${createHash("sha256").update(header).digest("hex").slice(0, 12)}` : "";
    this.gather(
      folder + (original.path ?? `${original.folder ?? ""}${shard}${variant}${extension}`),
      Buffer.from(bytes),
      header,
    );
  }

  /** Stores what is waiting, and returns the shard's files so far. */
  async flush(): Promise<PendingFile[]> {
    const { scratch } = this.scope.slice;
    for (const [name, { chunks, records }] of this.waiting) {
      const bytes = Buffer.concat(chunks);
      const piece = { location: scratch.newLocation("rejected"), size: bytes.length };
      await scratch.objects.write(piece.location, bytes);
      const file = this.files.get(name);
      const pieces = await append(scratch, file?.pieces, [piece]);
      this.files.set(name, { name, records: (file?.records ?? 0) + records, pieces });
    }
    this.waiting.clear();
    this.waitingBytes = 0;
    return [...this.files.values()];
  }

  /** Call it before the commit. */
  async storeSamples(): Promise<void> {
    if (this.count === 0) return;
    const { job, stage, shard, turn, statistics, ledger } = this.scope.slice;
    const key = samplesKey(job, stage.id, shard);
    await ledger.update<RejectSamplesItem>(key, (stored) => {
      if (stored && stored.turn > turn) return undefined;
      const earlier = stored?.samples ?? [];
      const committed = earlier.filter(({ number }) => number < (statistics.rejected ?? 0));
      if (this.samples.length === 0 && committed.length === earlier.length) return undefined;
      return {
        ...key,
        expiresAt: job.expiresAt,
        stage: stage.id,
        shard,
        turn,
        samples: [...committed, ...this.samples],
      };
    });
  }

  private gather(name: string, bytes: Uint8Array, header?: Uint8Array): void {
    const entry = this.waiting.get(name) ?? {
      chunks: header && !this.files.has(name) ? [header] : [],
      records: 0,
    };
    entry.chunks.push(bytes);
    entry.records++;
    this.waiting.set(name, entry);
    this.waitingBytes += bytes.length;
  }
}
