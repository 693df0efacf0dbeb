import { ShardlineError } from "../core/errors.js";
import type { Clock } from "../core/ports.js";
import { type EngineSettings, type JobItem, type Stage, settingsOf } from "./items.js";

const DEFAULT_SLICE_SECONDS = 10;
const DEFAULT_TIMEOUT_SECONDS = 900;
const SHORTER_PER_FAILURE = 4;
/** How often a slice that is longer than usual reads its job's item. */
export const WATCH_EVERY_MS = 5000;

/** The moments of one slice, in order. */
export interface SliceTiming {
  /** The slice commits after the record that it is then handling. */
  readonly dueAt: number;
  /** Takes the place of `dueAt` once one of the slice's requests has been throttled. */
  readonly latestDueAt: number;
  /** The slice's signal fires. */
  readonly abortAt: number;
  /** The attempt is recorded as failed, while there is still time to do so. */
  readonly giveUpAt: number;
  /** The process is killed, so someone else may take the shard. */
  readonly leaseUntil: number;
}

export function sliceMs({ sliceSeconds = DEFAULT_SLICE_SECONDS }: EngineSettings): number {
  return sliceSeconds * 1000;
}

/**
 * The settings for a shard that has failed so many times. A long slice leaves its last record less time before the
 * timeout, and is likelier to meet a passing error, so it might fail for ever where a usual one would commit.
 */
export function settingsAfter(failures: number, job: JobItem, stage: Stage): EngineSettings {
  const settings = settingsOf(job, stage);
  if (!stage.mayShortenSlices || job.settings.sliceSeconds !== undefined) return settings;
  const shortened = settings.sliceSeconds! / SHORTER_PER_FAILURE ** failures;
  return { ...settings, sliceSeconds: Math.max(DEFAULT_SLICE_SECONDS, shortened) };
}

export function sliceTiming(
  settings: EngineSettings,
  deadline: number | undefined,
  now: number,
): SliceTiming {
  const length = sliceMs(settings);
  const { sliceTimeoutSeconds = Math.max(DEFAULT_TIMEOUT_SECONDS, (2 * length) / 1000) } = settings;
  const end = Math.min(now + sliceTimeoutSeconds * 1000, deadline ?? Number.POSITIVE_INFINITY);
  const margin = Math.min(5000, (end - now) / 10);
  const latestDueAt = now + (end - now) * 0.6;
  return {
    dueAt: Math.min(now + length, latestDueAt),
    latestDueAt,
    abortAt: end - 2 * margin,
    giveUpAt: end - margin,
    leaseUntil: deadline ?? end,
  };
}

export class SliceTimeoutError extends ShardlineError {
  override name = "SliceTimeoutError";

  constructor(readonly stillRunning: boolean) {
    super(
      "The slice ran past its deadline. A record, a hook or a Reducer's key that needs longer " +
        "takes a higher `sliceTimeoutSeconds` and, on AWS, a higher function timeout.",
    );
  }
}

/**
 * Runs `work` with a signal that fires at `abortAt`, or when it ends, and stops waiting for it at `giveUpAt`. In a slice
 * that is longer than usual, it calls `onTick` every few seconds. One timer serves for all this, since any further one
 * would be taken for work that the user's code had left running.
 */
export async function withinDeadline<T>(
  timing: SliceTiming,
  clock: Clock,
  work: (signal: AbortSignal) => Promise<T>,
  onTick: () => void,
): Promise<T> {
  const attempt = new AbortController();
  const timers = new AbortController();
  const watch = async (): Promise<never> => {
    const isLong = timing.dueAt - clock.now() > sliceMs({});
    while (isLong && clock.now() + WATCH_EVERY_MS < timing.dueAt) {
      await clock.sleep(WATCH_EVERY_MS, timers.signal);
      onTick();
    }
    await clock.sleep(Math.max(1, timing.abortAt - clock.now()), timers.signal);
    attempt.abort(new SliceTimeoutError(false));
    await clock.sleep(Math.max(1, timing.giveUpAt - timing.abortAt), timers.signal);
    throw new SliceTimeoutError(true);
  };
  try {
    return await Promise.race([work(attempt.signal), watch()]);
  } finally {
    timers.abort();
    attempt.abort();
  }
}
