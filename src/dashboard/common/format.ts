const numberFormat = (options: Intl.NumberFormatOptions): ((value: number) => string) =>
  new Intl.NumberFormat("en-US", options).format;

export const formatNumber = numberFormat({ maximumFractionDigits: 2 });
export const formatCompact = numberFormat({ notation: "compact", maximumSignificantDigits: 3 });
const threeDigits = numberFormat({ maximumSignificantDigits: 3 });
const twelveDigits = numberFormat({ maximumSignificantDigits: 12 });
const cents = numberFormat({ style: "currency", currency: "USD" });
const underACent = numberFormat({ style: "currency", currency: "USD", maximumSignificantDigits: 2 });

/** Keeps every digit of a user's sum, however small, but not the noise that adding fractions leaves. */
export function formatCounter(sum: number): string {
  return Math.abs(sum) >= 1e10 ? formatNumber(sum) : twelveDigits(sum);
}

export function formatDollars(dollars: number): string {
  return dollars > 0 && dollars < 0.01 ? underACent(dollars) : cents(dollars);
}

/** Rounds down, so that 100% means finished. */
export function formatPercent(fraction: number): string {
  return `${Math.floor(fraction * 100 + 1e-9)}%`;
}

export function formatRatio(ratio: number): string {
  return `${formatNumber(Number(ratio.toPrecision(2)))}×`;
}

export function formatBytes(bytes: number): string {
  const units = ["B", "kB", "MB", "GB", "TB", "PB"];
  const power = Math.min(Math.floor(Math.log10(Math.max(bytes, 1)) / 3), units.length - 1);
  return `${threeDigits(bytes / 1000 ** power)} ${units[power]}`;
}

export function formatDuration(ms: number): string {
  if (ms < 1000) return `${Math.round(Math.max(ms, 0))} ms`;
  if (ms < 10_000) return `${Number((ms / 1000).toFixed(1))} s`;
  const seconds = Math.round(ms / 1000);
  if (seconds < 60) return `${seconds} s`;
  const [whole, unit, part] = seconds < 3600 ? [seconds, "min", "s"] : [Math.round(seconds / 60), "h", "min"];
  return `${formatNumber(Math.floor(whole / 60))} ${unit}${whole % 60 ? ` ${whole % 60} ${part}` : ""}`;
}

export function plural(count: number, one: string, many: string = `${one}s`): string {
  return `${formatNumber(count)} ${count === 1 ? one : many}`;
}

const dateAndTime = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });
const clock = new Intl.DateTimeFormat(undefined, { timeStyle: "medium", hourCycle: "h23" });

export const formatDate = (iso: string): string => dateAndTime.format(new Date(iso));
export const formatClock = (iso: string): string => clock.format(new Date(iso));

/** With no end, until now. */
export function msBetween(start: string, end: string | undefined): number {
  return (end === undefined ? Date.now() : Date.parse(end)) - Date.parse(start);
}
