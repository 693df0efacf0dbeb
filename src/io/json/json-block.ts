import { isAscii } from "node:buffer";
import { JobFailureError } from "../../core/errors.js";
import type { Enclosure } from "../files/blocks.js";
import { type Block, describePlace, type Span, type Window } from "../files/read-blocks.js";
import { Unreadable } from "../input.js";
import { type Charset, describeInvalid, utf8 } from "../lines/charset.js";
import { JsonRecords } from "./json-records.js";
import { JsonScanner } from "./json-scanner.js";
import { JsonTokens } from "./json-tokens.js";
import { JsonWalk, type WalkedText } from "./json-walk.js";

/** The end of one object, what lies between, and the next one's first key. */
const SEAM = /(\}[ \t\r\n,]*)\{\s*"[^"]{0,100}"/y;

/** Parses the JSON records that start within one window. Indexes count the scanner's units. */
export class JsonBlock implements WalkedText {
  readonly scanner: JsonScanner;
  private readonly walk: JsonWalk;
  private readonly parser: JsonRecords;
  /** Bytes in a unit. */
  private readonly width: number;
  /** A character for each byte, unless the file is UTF-16. */
  private readonly latin1: string;
  private readonly tokens: JsonTokens | undefined;
  private readonly isAscii: boolean;
  private readonly records: unknown[] = [];
  private readonly spans: Span[] = [];
  /** The line feeds before the step in hand. */
  private lines = 0;

  constructor(
    private readonly location: string,
    private readonly charset: Charset,
    private readonly window: Window,
    path: readonly string[],
    exact: ReadonlySet<string> | undefined,
  ) {
    const units = unitsOf(window.bytes, charset);
    this.width = units.BYTES_PER_ELEMENT;
    this.tokens = charset === utf8 ? new JsonTokens(window.bytes) : undefined;
    this.latin1 = this.tokens?.latin1 ?? (this.width === 1 ? window.bytes.toString("latin1") : "");
    this.isAscii = charset === utf8 && isAscii(window.bytes);
    this.scanner = new JsonScanner(units, window.atEnd);
    this.walk = new JsonWalk(this, path, window.enclosure);
    this.parser = new JsonRecords(exact);
  }

  /** Undefined if the window doesn't hold all of its first step. */
  parse(): Block | undefined {
    const { walk, scanner, records, spans, width } = this;
    const limit = Math.min(this.window.within / width, scanner.units.length);
    let { enclosure } = walk;
    // Nothing is added after a long record, so that the block's length tells its size.
    while (walk.at < limit) {
      walk.at = scanner.skipSpace(walk.at);
      this.lines = scanner.lines;
      if (walk.at >= limit || !walk.step()) break;
      if (walk.recordAt < 0) ({ enclosure } = walk);
      else {
        this.add(this.checked(walk.recordAt, walk.at), walk.recordAt, walk.at, enclosure);
        if (records.length === 1) this.takeLookalikes(limit, enclosure);
      }
      this.lines = scanner.lines;
    }
    if (walk.at === 0) return undefined;
    return {
      records,
      length: walk.at * width,
      lines: this.lines,
      enclosure,
      spanOf: (index) => spans[index]!,
    };
  }

  slice(start: number, end: number): string {
    return this.charset.decodeLoosely(this.bytesOf(start, end));
  }

  placeOf(index: number): string {
    const { offset, line = 1 } = this.window;
    return describePlace(
      this.location,
      { offset: offset + index * this.width, line: line + this.lines },
      true,
    );
  }

  /**
   * Takes the objects that follow for as long as the same seam parts them. Searching for the seam is far faster
   * than following quotes and brackets, and text up to it that parses can only be the whole object.
   */
  private takeLookalikes(limit: number, enclosure: Enclosure | undefined): void {
    const { walk, scanner, latin1 } = this;
    SEAM.lastIndex = walk.at - 1;
    const [seam, gap] = SEAM.exec(latin1) ?? [];
    if (seam === undefined) return;
    let lineFeed = latin1.indexOf("\n", walk.at);
    const passLinesTo = (index: number): void => {
      for (; lineFeed >= 0 && lineFeed < index; lineFeed = latin1.indexOf("\n", lineFeed + 1))
        scanner.lines++;
    };
    for (let start = walk.at - 1 + gap!.length; start < limit; start = walk.at - 1 + gap!.length) {
      const end = latin1.indexOf(seam, start) + 1;
      const record = end > 0 ? this.parsed(start, end) : undefined;
      if (record === undefined || record instanceof Unreadable) return;
      passLinesTo(start);
      this.lines = scanner.lines;
      this.add(record, start, end, enclosure);
      passLinesTo(end);
      walk.at = end;
    }
  }

  private add(record: unknown, start: number, end: number, enclosure: Enclosure | undefined): void {
    this.records.push(record);
    this.spans.push({ start: start * this.width, end: end * this.width, line: this.lines, enclosure });
  }

  /** Fails the job, rather than give one bad record that holds several. */
  private checked(start: number, end: number): unknown {
    const record = this.parsed(start, end);
    if (!(record instanceof Unreadable && /\}\s*\{"/.test(this.slice(start, end)))) return record;
    throw new JobFailureError(
      `${this.placeOf(start)}: this value isn't valid, and seems to run into those after it. It is cut off or damaged: mend it.`,
    );
  }

  private parsed(start: number, end: number): unknown {
    const known = this.tokens && this.parser.recognize(this.tokens, start, end);
    if (known) return known;
    if (this.isAscii) return this.parser.parse(this.latin1.slice(start, end));
    const bytes = this.bytesOf(start, end);
    // For one record, decoding loosely and looking for the replacement character is the faster check.
    const text = this.charset.decodeLoosely(bytes);
    return text.includes("\uFFFD") && this.charset.decode(bytes) === undefined
      ? new Unreadable(describeInvalid(this.charset, bytes, this.window.offset + start * this.width))
      : this.parser.parse(text);
  }

  private bytesOf(start: number, end: number): Buffer {
    return this.window.bytes.subarray(start * this.width, end * this.width);
  }
}

function unitsOf(bytes: Buffer, charset: Charset): Uint8Array | Uint16Array {
  const [first, second] = charset.encode("[");
  if (second === undefined) return bytes;
  const units = new Uint16Array(bytes.length >> 1);
  const copy = Buffer.from(units.buffer);
  bytes.copy(copy);
  if (first === 0) copy.swap16();
  return units;
}
