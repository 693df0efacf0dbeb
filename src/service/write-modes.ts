import type { Settings } from "../job/settings.js";

/** The ways to write to an output folder, with the settings that choose each. The dashboard loads this file. */
export const writeModes = {
  create: {},
  overwrite: { overwrite: true },
  overwritePartitions: { overwritePartitions: true },
  append: { append: true },
  incremental: { incremental: true },
  rebuild: { overwrite: true, incremental: true },
} as const satisfies Record<string, Settings>;

export type WriteMode = keyof typeof writeModes;
