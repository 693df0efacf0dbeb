import { type BackOff, backOffMs } from "../core/back-off.js";
import { RequestError, ShardlineError } from "../core/errors.js";
import type { Ports } from "../core/ports.js";
import type { ItemKey, ItemPage, ItemQuery } from "../core/state-store.js";
import {
  type Draft,
  type FormattedItem,
  ITEM_FORMAT,
  type JobItem,
  jobKey,
  type ShardItem,
  type StageRecord,
  shardKey,
} from "./items.js";
import { patiently } from "./patience.js";

const WRITE_TRIES = 6;
const UPDATE_TRIES = 100;
const AFTER_LOST_RACE: BackOff = { firstMs: 4, longestMs: 100 };
const LARGEST_PAGE = 1000;

/** The shard numbers in `[from, to)`. By default, all of a stage's. */
export interface ShardRange {
  readonly from?: number;
  readonly to?: number;
}

/**
 * Reads and writes the engine's items. Each write is of one item and conditional on its version. After an error or a
 * refusal it reads the item back, so the caller always learns whether the write went through.
 */
export class Ledger {
  constructor(private readonly ports: Pick<Ports, "state" | "clock" | "random">) {}

  async get<T extends FormattedItem>(key: ItemKey): Promise<T | undefined> {
    const item = await patiently(this.ports, () => this.ports.state.get<T>(key));
    return item && readable(item);
  }

  /** By default, over the whole partition. */
  async query<T extends FormattedItem>(
    query: Omit<ItemQuery, "from" | "to"> & Partial<ItemQuery>,
  ): Promise<ItemPage<T>> {
    const page = await patiently(this.ports, () =>
      this.ports.state.query<T>({ from: "!", to: "~", ...query }),
    );
    return { ...page, items: page.items.map(readable) };
  }

  /** Returns the item as written, or undefined if someone else has written since `expected`. */
  async replace<T extends FormattedItem>(
    expected: string | undefined,
    draft: Draft<T>,
  ): Promise<T | undefined> {
    const { state, random } = this.ports;
    const item = { ...draft, format: ITEM_FORMAT, version: random.token() } as T;
    const write = async (): Promise<boolean> =>
      // The write may have gone through on an earlier try, here or inside the SDK.
      (await state.put(item, expected)) || (await state.get(item))?.version === item.version;
    return (await patiently(this.ports, write, { tries: WRITE_TRIES })) ? item : undefined;
  }

  /**
   * Applies `change` to the stored item until the write wins. Returning the same item writes nothing.
   * A write can win and still be applied again, so `change` must be safe to repeat.
   */
  async update<T extends FormattedItem>(
    key: ItemKey,
    change: (item: T | undefined) => Draft<T> | undefined | Promise<Draft<T> | undefined>,
  ): Promise<{ item: T | undefined; changed: boolean }> {
    for (let tries = 1; tries <= UPDATE_TRIES; tries++) {
      const stored = await this.get<T>(key);
      const draft = await change(stored);
      if (draft === undefined || draft === stored) return { item: stored, changed: false };
      const item = await this.replace<T>(stored?.version, draft);
      if (item) return { item, changed: true };
      await this.ports.clock.sleep(backOffMs(AFTER_LOST_RACE, tries, this.ports.random.fraction()));
    }
    throw new ShardlineError(`Gave up on ${key.pk} ${key.sk}: others keep changing it.`);
  }

  delete(item: FormattedItem): Promise<void> {
    return patiently(this.ports, () => this.ports.state.delete(item, item.version));
  }

  job(id: string): Promise<JobItem | undefined> {
    return this.get<JobItem>(jobKey(id));
  }

  async existingJob(id: string): Promise<JobItem> {
    return found(id, await this.job(id));
  }

  async updateJob(
    id: string,
    change: (job: JobItem) => JobItem,
  ): Promise<{ job: JobItem; changed: boolean }> {
    const { item, changed } = await this.update<JobItem>(jobKey(id), (job) => change(found(id, job)));
    return { job: found(id, item), changed };
  }

  /** `item` is undefined for a pending shard. `version` is what a claim must replace. */
  async shard(job: JobItem, stage: number, shard: number): Promise<{ item?: ShardItem; version?: string }> {
    const stored = await this.get<ShardItem>(shardKey(job.id, stage, shard));
    return { item: stored?.run === job.run ? stored : undefined, version: stored?.version };
  }

  /** Each shard number in `[from, to)` in order, with its item unless it is pending. */
  async *shards(
    job: JobItem,
    stage: StageRecord,
    { from = 0, to = stage.shards }: ShardRange = {},
  ): AsyncGenerator<[number, ShardItem | undefined]> {
    if (from >= to) return;
    const { pk, sk: first } = shardKey(job.id, stage.id, from);
    const last = shardKey(job.id, stage.id, to - 1).sk;
    let next = from;
    const limit = Math.min(to - from, LARGEST_PAGE);
    let after: string | undefined;
    do {
      const page: ItemPage<ShardItem> = await this.query({ pk, from: first, to: last, limit, after });
      for (const item of page.items) {
        if (item.run !== job.run) continue;
        while (next < item.shard) yield [next++, undefined];
        yield [next++, item];
      }
      after = page.next;
    } while (after !== undefined && next < to);
    while (next < to) yield [next++, undefined];
  }

  /** Indexed by shard number, less the range's first. */
  async allShards(job: JobItem, stage: StageRecord, range?: ShardRange): Promise<(ShardItem | undefined)[]> {
    const items: (ShardItem | undefined)[] = [];
    for await (const [, item] of this.shards(job, stage, range)) items.push(item);
    return items;
  }
}

function found(id: string, job: JobItem | undefined): JobItem {
  if (!job) throw new RequestError("not-found", `There is no job with the id ${JSON.stringify(id)}.`);
  return job;
}

function readable<T extends FormattedItem>(item: T): T {
  if (item.format !== ITEM_FORMAT) {
    throw new ShardlineError(
      `${item.pk} ${item.sk} is in format ${item.format}, and this Shardline reads ${ITEM_FORMAT}. Upgrade it.`,
    );
  }
  return item;
}
