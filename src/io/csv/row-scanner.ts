import { splitEscaped, unescapeBare, unescapeQuoted } from "./escapes.js";

const QUOTE = 0x22;
const SPACE = 0x20;
const BOM = 0xfeff;

export const LINE_END = /\r\n?|\n/;

/** Null only where the dialect's `nulls` say so. */
export type Cell = string | null;

export interface Dialect {
  readonly delimiter: string;
  /** Whether spaces around cells are layout, as in `a, b`. */
  readonly padded: boolean;
  /**
   * Whether a quote at the start of a cell opens it. "maybe" is for files that are as often written with no
   * quoting: there, a cell that goes on after its closing quote is plain text.
   */
  readonly quote: boolean | "maybe";
  readonly escape: string | undefined;
  readonly comment: string | undefined;
  readonly nulls: readonly string[] | undefined;
}

/**
 * Cuts whole lines of text into rows of cells, as RFC 4180 has them. Like Excel, it takes a quote that isn't
 * the first character of a cell as data, and ends a row at CR, LF or both. Finding a row from the middle of a
 * file relies on this grammar exactly, so it is written once, here.
 */
export class RowScanner {
  /** The index and line, from 0, at which the next row starts. */
  at = 0;
  line = 0;
  /** Whether the last row had a quoted cell, and whether text followed a closing quote in it. */
  quoted = false;
  malformed = false;
  /** Whether it began with a byte-order mark, as the second of two joined files does. */
  marked = false;
  /** Whether it spelt out a null or an escaped character, either of which may leave its cell looking empty. */
  private spelt = false;
  /** Where each was last found. Native searches are faster than a loop, as long as none is made twice. */
  private nextDelimiter = -1;
  private nextQuote = -1;
  private nextLf = -1;
  private nextCr = -1;
  /** As long as the last plain row, and so most likely the next. Filling a copy never changes its layout. */
  private blank: Cell[] = [""];
  private readonly dialect: Dialect;
  private readonly hasCr: boolean;
  /** Whether unquoted cells can be taken just as they stand. */
  private readonly isPlain: boolean;

  constructor(
    private readonly text: string,
    { delimiter, padded, quote, escape: mark, comment, nulls }: Dialect,
  ) {
    // Dialects that were made by spreading have other layouts, and V8 would compile `next` again for each.
    this.dialect = { delimiter, padded, quote, escape: mark, comment, nulls };
    this.hasCr = text.includes("\r");
    this.isPlain = !padded && nulls === undefined;
  }

  /** Whether text is left. After `next` has returned nothing, that means it ends inside a cell. */
  get unfinished(): boolean {
    return this.at < this.text.length;
  }

  /** A comment gives no cells. */
  next(): Cell[] | undefined {
    const { text, isPlain } = this;
    const { delimiter, padded, quote, comment } = this.dialect;
    const { length } = text;
    let at = this.at;
    if (at >= length) return undefined;
    this.quoted = false;
    this.malformed = false;
    this.spelt = false;
    this.marked = text.charCodeAt(at) === BOM;
    if (this.marked) at++;
    if (comment !== undefined && text.startsWith(comment, at)) return this.skipLine(at);
    if (!quote && this.dialect.escape !== undefined) return this.nextEscaped(at);

    let lineEnd = this.lineEndFrom(at);
    if (this.nextQuote < at) this.nextQuote = quote ? this.find('"', at) : length;
    if (isPlain && this.nextQuote >= lineEnd) return this.nextPlain(at, lineEnd);

    const cells: Cell[] = [];
    let lines = 1;
    let { nextDelimiter } = this;
    for (; ; at++) {
      if (padded) while (at < length && text.charCodeAt(at) === SPACE) at++;
      const start = at;
      const firstBreak = lineEnd;
      let close = -1;
      if (at < length && text.charCodeAt(at) === QUOTE && quote) {
        close = this.closingQuote(at);
        if (close < 0) return undefined;
        at = close + 1;
        if (lineEnd < at) lineEnd = this.lineEndFrom(at);
      }

      if (nextDelimiter < at) nextDelimiter = this.find(delimiter, at);
      at = Math.min(nextDelimiter, lineEnd);
      if (close < 0) cells.push(isPlain ? text.slice(start, at) : this.unquoted(text.slice(start, at)));
      else {
        const inside = text.slice(start + 1, close);
        const breaks = firstBreak < close;
        if (breaks) lines += inside.split(LINE_END).length - 1;
        const goesOn = at > close + 1 && text.slice(close + 1, at).trim() !== "";
        const isText = goesOn && !breaks && this.mayBeText(inside);
        cells.push(isText ? text.slice(start, at) : unescapeQuoted(inside, this.dialect.escape));
        this.malformed ||= goesOn && !isText;
        this.quoted = true;
      }
      if (at === lineEnd) break;
    }
    this.nextDelimiter = nextDelimiter;
    this.endRow(at, lines);
    return cells;
  }

  /** Whether the last row held nothing, as comments and the empty rows that spreadsheets save as `,,` do. */
  isBlank(cells: readonly Cell[]): boolean {
    if (this.quoted || this.spelt || (cells[0] && !isEmpty(cells[0]))) return false;
    // Where an empty cell means null, `,,` is a row of nulls, and only an empty line is blank.
    return cells.every((cell) => (cell === null ? cells.length === 1 : isEmpty(cell)));
  }

  /** Most rows have no quote, and this is the hottest loop of reading them. */
  private nextPlain(start: number, lineEnd: number): Cell[] {
    const { text } = this;
    const { delimiter } = this.dialect;
    const cells = this.blank.slice();
    let count = 0;
    let from = start;
    let at = this.nextDelimiter < start ? text.indexOf(delimiter, start) : this.nextDelimiter;
    for (; at >= 0 && at < lineEnd; at = text.indexOf(delimiter, from)) {
      cells[count++] = text.slice(from, at);
      if (count === cells.length) cells.push("");
      from = at + 1;
    }
    this.nextDelimiter = at < 0 ? text.length : at;
    cells[count++] = text.slice(from, lineEnd);
    if (count !== this.blank.length) {
      cells.length = count;
      this.blank = cells.slice();
    }
    this.endRow(lineEnd, 1);
    return cells;
  }

  /** `at` is the index of the row's line end. */
  private endRow(at: number, lines: number): void {
    const { text } = this;
    this.at = this.hasCr && text.startsWith("\r\n", at) ? at + 2 : at + 1;
    this.line += lines;
  }

  private skipLine(from: number): Cell[] {
    this.endRow(this.lineEndFrom(from), 1);
    return [];
  }

  private lineEndFrom(from: number): number {
    if (this.nextLf < from) this.nextLf = this.find("\n", from);
    if (this.nextCr < from) this.nextCr = this.find("\r", from);
    return Math.min(this.nextLf, this.nextCr);
  }

  /** The text's length if the character doesn't come again. */
  private find(character: string, from: number): number {
    const at = this.text.indexOf(character, from);
    return at < 0 ? this.text.length : at;
  }

  /** The index of the quote that closes the cell, or -1. */
  private closingQuote(open: number): number {
    const { text } = this;
    const { escape: mark } = this.dialect;
    for (let at = text.indexOf('"', open + 1); at >= 0; at = text.indexOf('"', at + 1)) {
      let marks = 0;
      if (mark !== undefined) while (text[at - marks - 1] === mark) marks++;
      if (marks % 2 === 1) continue;
      if (text.charCodeAt(at + 1) !== QUOTE) return at;
      at++;
    }
    return -1;
  }

  /** After a backslash, the quote was more likely meant to be escaped, and the row's message says so. */
  private mayBeText(inside: string): boolean {
    const { quote, delimiter } = this.dialect;
    return quote === "maybe" && !inside.includes(delimiter) && !inside.endsWith("\\");
  }

  private unquoted(raw: string): Cell {
    const cell = this.dialect.padded ? raw.trimEnd() : raw;
    return this.isNull(cell) ? null : cell;
  }

  private isNull(raw: string): boolean {
    const isNull = this.dialect.nulls?.includes(raw) === true;
    this.spelt ||= isNull && raw !== "";
    return isNull;
  }

  private nextEscaped(start: number): Cell[] | undefined {
    const { delimiter, escape: mark } = this.dialect;
    const row = splitEscaped(this.text, start, delimiter, mark!);
    if (!row) return undefined;
    this.endRow(row.end, row.lines);
    return row.cells.map((raw) => {
      this.spelt ||= raw.includes(mark!);
      return this.isNull(raw) ? null : unescapeBare(raw, delimiter, mark!);
    });
  }
}

/** Whether the cell holds nothing but white space. */
export function isEmpty(cell: string): boolean {
  return cell === "" || (cell.charCodeAt(0) <= SPACE && cell.trim() === "");
}
