import type { Tally } from "../../core/tally.js";
import type { Cost } from "../job-service.js";

/** USD at us-east-1 list prices, for arm64 Lambda and on-demand DynamoDB. */
const PRICES: Tally = {
  gbSeconds: 0.0000133334,
  diskGbSeconds: 0.0000000309,
  // S3 Standard is $0.023 for a month of 730 hours.
  storedGbHours: 0.023 / 730,
  invocations: 0.2e-6,
  objectWrites: 5e-6,
  objectReads: 0.4e-6,
  stateWriteUnits: 0.625e-6,
  stateReadUnits: 0.125e-6,
  // A message is three requests: send, receive and delete.
  messages: 3 * 0.4e-6,
};

/** For keeping temporary objects. It is rounded, so that a small job's figures stand still. */
export function storageUsage(bytes: number, seconds: number): Tally {
  return { storedGbHours: Number(((bytes / 2 ** 30) * (seconds / 3600)).toFixed(4)) };
}

export function costOf(usage: Tally): Cost {
  const dollars = Object.entries(PRICES).reduce(
    (total, [name, price]) => total + (usage[name] ?? 0) * price,
    0,
  );
  return { usage, dollars };
}
