import { RequestError } from "../../core/errors.js";
import { type JobItem, type LogItem, logPartition, timeKey } from "../../engine/items.js";
import { activeStage } from "../../engine/job-transitions.js";
import type { Ledger } from "../../engine/ledger.js";
import type { LogEntry, LogPage, LogRequest } from "../job-service.js";

const ITEMS_PER_QUERY = 50;
/** Keeps a page of the longest lines well under Lambda's 6 MB reply, however they are escaped. */
const CHARACTERS_PER_PAGE = 400_000;
/** A filter that matches little ends its page after this much of the log, so that no request outlasts its time. */
const CHARACTERS_SEARCHED = 4_000_000;
/** About what a line takes up beside its text. */
const CHARACTERS_PER_LINE = 50;

/** An item's key is chosen before it is stored, so a follower that read this close to now could pass one by. */
const SETTLING_MS = 1000;

/** A cursor is an item's sort key, and how many of its lines were read. */
export async function readLogs(
  ledger: Ledger,
  job: JobItem,
  { cursor, limit, filter = "" }: LogRequest & { readonly limit: number },
  now: number,
): Promise<LogPage> {
  const [, from = "0", given = "0"] = /^(\d{14}#\w+|0)\.(\d{1,9})$/.exec(cursor ?? "0.0") ?? invalidCursor();
  const items: LogEntry[] = [];
  const to = activeStage(job) ? timeKey(now - SETTLING_MS, "") : "~";
  const wanted = filter.toLowerCase();
  let characters = 0;
  let searched = 0;
  let tail = cursor ?? "0.0";
  if (to < from) return { items, tail };
  let after: string | undefined;
  do {
    const page = await ledger.query<LogItem>({
      pk: logPartition(job),
      from,
      to,
      limit: ITEMS_PER_QUERY,
      after,
    });
    for (const { sk, stage, shard, lines } of page.items) {
      for (let index = sk === from ? Number(given) : 0; index < lines.length; index++) {
        const isFull = items.length === limit || characters > CHARACTERS_PER_PAGE;
        if (isFull || searched > CHARACTERS_SEARCHED) return { items, next: tail, tail };
        const { at, event, message, file } = lines[index]!;
        tail = `${sk}.${index + 1}`;
        const text = `${stage}/${shard} ${event} ${message} ${file?.path ?? ""}`;
        searched += text.length + CHARACTERS_PER_LINE;
        if (!text.toLowerCase().includes(wanted)) continue;
        items.push({ at: new Date(at).toISOString(), stage, shard, event, message, file });
        characters += message.length;
      }
    }
    after = page.next;
  } while (after !== undefined);
  return { items, tail };
}

export function invalidCursor(): never {
  throw new RequestError("invalid", "cursor: this isn't the `next` of an earlier page.", "cursor");
}
