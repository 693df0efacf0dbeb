import { JobFailureError } from "../../core/errors.js";
import { BLOCK_BYTES, LONGEST_RECORD_BYTES, OVERHANG_BYTES } from "../files/blocks.js";
import type { InputFile } from "../files/input-file.js";
import { describePlace, type Window } from "../files/read-blocks.js";
import type { TextFile } from "../lines/text-file.js";
import { type Dialect, RowScanner } from "./row-scanner.js";
import type { SampledRow } from "./sample-rows.js";

const FIRST_LOOK_BYTES = 32 * 1024;
/** In a file that seems to have no quotes, this much text without one is taken to be outside any quoted cell. */
const QUIET_BYTES = 256 * 1024;
/** Far enough back to rule out being inside quotes, since no row is that long. */
const SURE_LOOK_BYTES = LONGEST_RECORD_BYTES + QUIET_BYTES;

export interface Table {
  readonly file: InputFile;
  readonly text: TextFile;
  readonly dialect: Dialect;
  /** The offset of the first row below the header. */
  readonly first: number;
  readonly header: SampledRow;
  /** Whether the first rows have no quotes, and the job doesn't say that there are any. */
  readonly seemsUnquoted: boolean;
}

/** One guess at the state between two lines. */
interface Guess {
  inQuotes: boolean;
  /** While in quotes, an offset at or after the start of the unfinished row. */
  since: number;
}

/**
 * The offset of the first row that starts in the file's range, or one from the range's end onwards.
 *
 * A line starts either a row or the rest of a quoted cell. Both guesses are followed from some way back until
 * they agree. A guess that needs a row longer than the limit is dropped: were it true, the shard that owns that
 * row would fail the job. If they still differ at the cut, it looks further back, at worst to the first row.
 *
 * Where there are no quotes the guesses never agree, and each shard would look back 32 MiB. So a long stretch
 * without one settles it, and `checkLongCell` fails the job in the rare case that this was wrong.
 */
export async function seekRow(table: Table): Promise<number> {
  const { file, text, first, dialect } = table;
  const line = await text.terminator.seek(file, file.start, file.end);
  if (line >= file.end || (!dialect.quote && dialect.escape === undefined)) return line;

  for (let look = FIRST_LOOK_BYTES; ; look = further(look)) {
    const from = line - look <= first ? first : await text.terminator.seek(file, line - look, line);
    const states = from === first ? [false] : [false, true];
    const { possible, isQuiet } = await follow(
      table,
      states.map((inQuotes) => ({ inQuotes, since: from })),
      from,
      line,
    );
    if (isQuiet && table.seemsUnquoted && line - from >= QUIET_BYTES) return line;
    const [guess, other] = possible;
    if (!guess) return file.end;
    if (other && other.inQuotes !== guess.inQuotes) continue;
    return guess.inQuotes ? endOfRow(table, line) : line;
  }
}

function further(look: number): number {
  return look < SURE_LOOK_BYTES ? Math.min(look * 12, SURE_LOOK_BYTES) : look * 4;
}

/** Fails the job if the row at the start of the window may have misled the shard in whose range it ends. */
export function checkLongCell({ file, seemsUnquoted }: Table, window: Window, length: number): void {
  if (length < QUIET_BYTES || !seemsUnquoted || window.offset + length <= file.end) return;
  const row = window.bytes.subarray(0, length);
  for (let at = 0, next = 0; next >= 0; at = next + 1) {
    next = row.indexOf('"', at);
    if (next - at < QUIET_BYTES) continue;
    throw new JobFailureError(
      `${describePlace(file.location, window)}: a quoted cell is over ${QUIET_BYTES / 1024} KiB long, in a file whose ` +
        "first rows have no quotes. Set `quote: true` to read it, or `quote: false` if quotes are plain text.",
    );
  }
}

/** The guesses that are still possible at `to`, and whether the way there held no quote. */
async function follow(
  table: Table,
  guesses: Guess[],
  from: number,
  to: number,
): Promise<{ possible: Guess[]; isQuiet: boolean }> {
  let possible = guesses;
  let reached = from;
  let isQuiet = true;
  for await (const { bytes, end } of lineBlocks(table, from, to, to)) {
    if (bytes.includes('"') || !table.dialect.quote) {
      isQuiet = false;
      const lines = table.text.charset.decodeLoosely(bytes);
      for (const guess of possible) {
        const scanner = new RowScanner(guess.inQuotes ? `"${lines}` : lines, table.dialect);
        while (scanner.next());
        if (scanner.at > 0 || !guess.inQuotes) guess.since = end;
        guess.inQuotes = scanner.unfinished;
      }
    }
    possible = possible.filter(({ inQuotes, since }) => !inQuotes || end - since <= LONGEST_RECORD_BYTES);
    if (possible.length === 0) break;
    reached = end;
  }
  return reached < to ? { possible: [], isQuiet: false } : { possible, isQuiet };
}

/** Where the row ends that is inside quotes at `from`. */
async function endOfRow(table: Table, from: number): Promise<number> {
  const { file, text, dialect } = table;
  const to = Math.min(file.end, from + LONGEST_RECORD_BYTES);
  for await (const { bytes, end } of lineBlocks(table, from, to, from + OVERHANG_BYTES)) {
    const scanner = new RowScanner(`"${text.charset.decodeLoosely(bytes)}`, dialect);
    if (scanner.next()) return end - bytes.length + text.terminator.index(bytes)(0, scanner.line).end;
  }
  return file.end;
}

/** The lines that start in `[from, to)`, a block at a time, fetching ahead as far as `until`. */
async function* lineBlocks(
  { file, text }: Table,
  from: number,
  to: number,
  until: number,
): AsyncGenerator<{ bytes: Buffer; end: number }> {
  const cursor = file.cursor(from, until + OVERHANG_BYTES);
  try {
    for (let overhang = OVERHANG_BYTES; cursor.offset < to; ) {
      const within = Math.min(BLOCK_BYTES, to - cursor.offset);
      const bytes = await cursor.peek(within + overhang);
      if (bytes.length === 0) return;
      const length = text.terminator.wholeLines({ bytes, within, atEnd: bytes.length < within + overhang });
      // A line past the limit fails the job in the shard that owns it.
      if (length === 0 && overhang === LONGEST_RECORD_BYTES) return;
      overhang = length === 0 ? Math.min(overhang * 4, LONGEST_RECORD_BYTES) : OVERHANG_BYTES;
      cursor.offset += length;
      if (length > 0) yield { bytes: bytes.subarray(0, length), end: cursor.offset };
    }
  } finally {
    await cursor.close();
  }
}
