import { isDate } from "node:util/types";
import { dateOf, finerDigitsOf } from "../../../core/precise-date.js";
import { type Convert, type Leaf, Physical, type ReadOptions, type Stored } from "./leaf.js";

const DAY_MS = 86_400_000;
const MILLI = 1_000_000;
/** The last instant that a Date can hold. Past it lie the values that databases use for infinity. */
const LAST_MS = 8.64e15;
const JULIAN_DAY_OF_1970 = 2_440_588;
/** Before these, Spark's and Hive's old calendar disagrees with everyone else's: on days, and on zones' offsets. */
const FIRST_AGREED_DAY = Date.UTC(1582, 9, 15);
const FIRST_AGREED_TIME = Date.UTC(1900, 0, 1);
const INSTANT =
  /^((?:\d{4}|[+-]\d{6})-\d\d-\d\d)(?:[T ](\d\d:\d\d:\d\d)(?:\.(\d{1,9})0*)?(Z|[+-]\d\d:\d\d)?)?$/;
const TIME = /^(\d\d):([0-5]\d):([0-5]\d)(?:\.(\d{1,9})0*)?Z?$/;

/** The nanoseconds in each unit, by the end of a type's name. */
export const UNITS = { "(ms)": MILLI, "": 1000, "(ns)": 1 } as const;
export type Unit = keyof typeof UNITS;

/** Milliseconds from 1970, which may be infinite, and the nanoseconds past them. */
type Instant = readonly [milliseconds: number, nanoseconds: number];

export const dateLeaf: Leaf = {
  name: "date",
  family: "instant",
  physical: Physical.INT32,
  order: "signed",
  store(value) {
    const [milliseconds, nanoseconds] = instantOf(value) ?? [];
    if (milliseconds === undefined || nanoseconds !== 0) return undefined;
    if (!Number.isFinite(milliseconds)) return Math.sign(milliseconds) * (2 ** 31 - 1);
    return milliseconds % DAY_MS === 0 ? milliseconds / DAY_MS : undefined;
  },
  reader: (options) => instantReader(options, undefined, (days) => [(days as number) * DAY_MS, 0]),
};

export function timestampLeaf(isLocal: boolean, unit: Unit): Leaf {
  const nanos = UNITS[unit];
  const perMilli = MILLI / nanos;
  return {
    name: `${isLocal ? "local_" : ""}timestamp${unit}`,
    family: "instant",
    physical: Physical.INT64,
    order: "signed",
    store(value) {
      const instant = instantOf(value);
      if (!instant || instant[1] % nanos !== 0) return undefined;
      const [milliseconds, finer] = [instant[0], instant[1] / nanos];
      if (!Number.isFinite(milliseconds)) return BigInt(Math.sign(milliseconds)) * (2n ** 63n - 1n);
      const whole = milliseconds * perMilli;
      if (Math.abs(whole) < Number.MAX_SAFE_INTEGER - perMilli) return whole + finer;
      const units = BigInt(milliseconds) * BigInt(perMilli) + BigInt(finer);
      return BigInt.asIntN(64, units) === units ? units : undefined;
    },
    reader: (options) => instantReader(options, isLocal ? "" : "Z", (units) => split(units as bigint, nanos)),
  };
}

/** Spark's and Hive's timestamp: the nanoseconds of the day, then the Julian day number. */
export const int96Leaf: Leaf = {
  name: "int96",
  family: "instant",
  physical: Physical.INT96,
  width: 12,
  store(value) {
    const instant = instantOf(value);
    if (!instant || !Number.isFinite(instant[0])) return undefined;
    const day = Math.floor(instant[0] / DAY_MS);
    const bytes = Buffer.allocUnsafe(12).fill(0);
    bytes.writeUIntLE((instant[0] - day * DAY_MS) * MILLI + instant[1], 0, 6);
    bytes.writeInt32LE(day + JULIAN_DAY_OF_1970, 8);
    return bytes;
  },
  reader: (options) =>
    instantReader(options, "Z", (stored) => {
      const bytes = stored as Buffer;
      const [milliseconds, nanoseconds] = split(bytes.readBigInt64LE(0), 1);
      return [(bytes.readInt32LE(8) - JULIAN_DAY_OF_1970) * DAY_MS + milliseconds, nanoseconds];
    }),
};

export function timeLeaf(isUtc: boolean, unit: Unit): Leaf {
  const nanos = UNITS[unit];
  return {
    name: `${isUtc ? "utc_" : ""}time${unit}`,
    family: "time",
    physical: unit === "(ms)" ? Physical.INT32 : Physical.INT64,
    order: "signed",
    store(value) {
      const [text, hours, minutes, seconds, fraction = ""] =
        (typeof value === "string" && TIME.exec(value)) || [];
      if (text === undefined || (text.endsWith("Z") && !isUtc)) return undefined;
      const whole = (Number(hours) * 60 + Number(minutes)) * 60 + Number(seconds);
      const total = whole * 1e9 + Number(fraction.padEnd(9, "0"));
      return total <= DAY_MS * MILLI && total % nanos === 0 ? total / nanos : undefined;
    },
    reader: () => (stored) => {
      const instant = split(BigInt(stored as number), nanos);
      if (instant[0] < 0 || instant[0] > DAY_MS) throw new Error("it isn't a time of day");
      const text = instantText(instant, isUtc ? "Z" : "");
      return instant[0] === DAY_MS ? `24${text.slice(13)}` : text.slice(11);
    },
  };
}

/** From a Date, or from ISO 8601 text, which is taken as UTC if it has no zone. */
function instantOf(value: unknown): Instant | undefined {
  if (typeof value !== "string") {
    return (value instanceof Date || isDate(value)) && !Number.isNaN(value.getTime())
      ? [value.getTime(), finerDigitsOf(value)]
      : undefined;
  }
  if (value === "infinity" || value === "-infinity") return [Number(value.replace("i", "I")), 0];
  const [, day, time = "00:00:00", fraction = "", zone = "Z"] = INSTANT.exec(value) ?? [];
  const milliseconds = Date.parse(`${day}T${time}${zone}`);
  // Date takes "2023-02-30" as a day in March.
  if (Number.isNaN(milliseconds) || new Date(day!).getUTCDate() !== Number(day!.slice(-2))) return undefined;
  const nanoseconds = Number(fraction.padEnd(9, "0"));
  return [milliseconds + Math.floor(nanoseconds / MILLI), nanoseconds % MILLI];
}

function split(units: bigint, nanos: number): Instant {
  const perMilli = MILLI / nanos;
  const number = Number(units);
  if (Number.isSafeInteger(number)) {
    // `%` on a double this large is a slow call. The quotient of a safe integer never rounds up to a whole number.
    const milliseconds = Math.floor(number / perMilli);
    const whole = milliseconds * perMilli;
    if (Number.isSafeInteger(whole)) return [milliseconds, (number - whole) * nanos];
  }
  const rest = Number(units % BigInt(perMilli));
  const milliseconds = Number(units / BigInt(perMilli));
  return rest < 0 ? [milliseconds - 1, (rest + perMilli) * nanos] : [milliseconds, rest * nanos];
}

/** `zone` ends a timestamp's text, and is undefined for a date. */
function instantReader(
  { timestamps, julian }: ReadOptions,
  zone: string | undefined,
  instantIn: (stored: Stored) => Instant,
): Convert {
  const firstAgreed = zone === undefined ? FIRST_AGREED_DAY : FIRST_AGREED_TIME;
  return (stored) => {
    const instant = instantIn(stored);
    if (julian && instant[0] < firstAgreed) {
      throw new Error(
        `it is before ${new Date(firstAgreed).getUTCFullYear()}, and the file was written with the old calendar ` +
          "of Spark 2 and Hive, by which it is another time. Have Spark 3.1 or later write the file again",
      );
    }
    if (timestamps === "string") return instantText(instant, zone);
    if (Math.abs(instant[0]) <= LAST_MS) return dateOf(instant[0], instant[1]);
    throw new Error('it is infinite, which a Date can\'t be. Set `timestamps: "string"`');
  };
}

function instantText([milliseconds, nanoseconds]: Instant, zone: string | undefined): string {
  if (Math.abs(milliseconds) > LAST_MS) return milliseconds < 0 ? "-infinity" : "infinity";
  const text = new Date(milliseconds).toISOString();
  if (zone === undefined) return text.slice(0, text.indexOf("T"));
  const fraction = `${text.slice(-5, -1)}${String(nanoseconds).padStart(6, "0")}`.replace(/\.?0*$/, "");
  return text.slice(0, -5) + fraction + zone;
}
