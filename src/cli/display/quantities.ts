// Numbers are formatted by hand, because loading Intl.NumberFormat's locale data takes about 5% of a small job's time.

function scaled(amount: number, units: readonly string[]): string {
  let step = 0;
  while (step < units.length - 1 && amount >= 999.5 * 1000 ** step) step++;
  return `${Number((amount / 1000 ** step).toPrecision(3))}${units[step]}`;
}

export function roughCount(count: number): string {
  return scaled(count, ["", "k", "M", "B", "T"]);
}

export function exactCount(count: number): string {
  return String(count).replace(/^-?\d+/, (whole) => whole.replace(/\B(?=(\d{3})+$)/g, ","));
}

/** A user's counter, without the noise that adding fractions leaves. */
export function exactSum(sum: number): string {
  return exactCount(Number(Math.abs(sum) >= 1e10 ? sum.toFixed(2) : sum.toPrecision(12)));
}

export function plural(count: number, noun: string): string {
  return `${exactCount(count)} ${noun}${count === 1 ? "" : "s"}`;
}

export function byteSize(bytes: number): string {
  return scaled(bytes, [" B", " kB", " MB", " GB", " TB", " PB"]);
}

export function duration(seconds: number): string {
  if (seconds < 9.95) return `${Number(seconds.toFixed(1))}s`;
  const whole = Math.round(seconds);
  if (whole < 60) return `${whole}s`;
  if (whole < 3600) return `${Math.floor(whole / 60)}m ${whole % 60}s`;
  return `${Math.floor(whole / 3600)}h ${Math.floor((whole % 3600) / 60)}m`;
}

/** From one ISO time to another, or to now. */
export function secondsBetween(from: string, to: string | undefined): number {
  return Math.max(0, ((to ? Date.parse(to) : Date.now()) - Date.parse(from)) / 1000);
}

/** Rounded down, so that 100% means done. */
export function percent(fraction: number): string {
  return `${Math.floor(fraction * 100)}%`;
}

export function dollars(amount: number): string {
  if (amount < 0.0001) return "under $0.0001";
  return `$${amount.toFixed(amount < 1 ? 4 : 2)}`;
}
