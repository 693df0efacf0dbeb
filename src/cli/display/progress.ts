import type { JobStatus, StageStatus } from "../../service/job-service.js";
import { duration, percent, plural, roughCount } from "./quantities.js";
import { callFacts, isWorthShowing, secondsTaken } from "./stages.js";
import { terminal } from "./terminal.js";
import { table } from "./text.js";

const BAR_WIDTH = 16;
/**
 * The rate is averaged over this long. It must be longer than a slice, since a deployment reports only what is
 * committed.
 */
const RATE_WINDOW_MS = 30_000;
const PLAIN_LINE_EVERY_MS = 10_000;

interface Sample {
  readonly at: number;
  readonly records: number;
  readonly progress: number;
}

/** Shows a job's statuses as they come: redrawn in place on a terminal, and as plain lines in a pipe. */
export class ProgressDisplay {
  private samples: Sample[] = [];
  /** The stage and settings that the samples are of. The pace under others says nothing. */
  private sampled: string | undefined;
  /** The stages whose end has been told, or that had ended before the first status. */
  private told: Set<number> | undefined;
  private plainLineAt = Date.now();
  private failedSeenAt: number | undefined;
  private hasExplainedWait = false;

  async show(status: JobStatus): Promise<void> {
    this.explainWait(status);
    const running = status.stages.find((stage) => stage.status === "running");
    const pace = running && !status.settled ? this.paceOf(running, status) : [];
    if (!terminal.isLive) return this.showPlain(status, running, pace);

    const rows = status.stages
      .filter(isWorthShowing)
      .map((stage) => liveRow(stage, stage === running ? pace : []));
    const lines = table(rows, [2, 3, 4]).split("\n");
    const calls = callFacts(status);
    if (calls.length > 0) lines.push(`calls: ${calls.join(", ")}`);
    const width = process.stderr.columns || 80;
    return terminal.showLive(lines.map((line) => `  ${line}`.slice(0, width - 1)).join("\n"));
  }

  /** Says why a failed job hasn't stopped yet: another shard's record can keep its slice running for minutes. */
  private explainWait({ error }: JobStatus): void {
    if (!error || this.hasExplainedWait) return;
    this.failedSeenAt ??= Date.now();
    if (Date.now() - this.failedSeenAt < 2000) return;
    this.hasExplainedWait = true;
    terminal.note(`The job has failed, and is waiting for its other slices to stop: ${error.message}`);
  }

  private showPlain(status: JobStatus, running: StageStatus | undefined, pace: string[]): void {
    const done = status.stages.filter((stage) => stage.status === "done" && isWorthShowing(stage));
    this.told ??= new Set(done.map(({ id }) => id));
    for (const stage of done.filter(({ id }) => !this.told?.has(id))) {
      this.told.add(stage.id);
      const facts = [
        `done in ${duration(secondsTaken(stage))}`,
        plural(stage.shards, "shard"),
        records(stage),
      ];
      terminal.note(`${stage.name}: ${facts.filter(Boolean).join(", ")}`);
    }
    if (!running || Date.now() - this.plainLineAt < PLAIN_LINE_EVERY_MS) return;
    this.plainLineAt = Date.now();
    const facts = [
      percent(running.progress),
      `${running.shardsDone}/${running.shards} shards`,
      records(running),
    ];
    terminal.note(`${running.name}: ${[...facts, ...pace, ...callFacts(status)].filter(Boolean).join(", ")}`);
  }

  /** The rate and the time left, each once it is known. */
  private paceOf(stage: StageStatus, { request }: JobStatus): string[] {
    const now: Sample = {
      at: Date.now(),
      records: stage.statistics.recordsIn ?? 0,
      progress: stage.progress,
    };
    const subject = JSON.stringify([stage.id, request.settings]);
    if (subject !== this.sampled) this.samples = [];
    this.sampled = subject;
    this.samples = [...this.samples.filter(({ at }) => now.at - at <= RATE_WINDOW_MS), now];

    const then = this.samples[0]!;
    const seconds = (now.at - then.at) / 1000;
    const pace: string[] = [];
    if (now.records > then.records) pace.push(`${roughCount((now.records - then.records) / seconds)}/s`);
    if (now.progress > then.progress) {
      pace.push(
        `${duration(Math.ceil(((1 - now.progress) * seconds) / (now.progress - then.progress)))} left`,
      );
    }
    return pace;
  }
}

function liveRow(stage: StageStatus, pace: string[]): string[] {
  const filled = Math.floor(stage.progress * BAR_WIDTH);
  const bar = "█".repeat(filled).padEnd(BAR_WIDTH, "░");
  if (stage.status === "pending") return [stage.name, bar];
  const ending = stage.status === "done" ? duration(secondsTaken(stage)) : pace.join("  ");
  return [
    stage.name,
    bar,
    percent(stage.progress),
    `${stage.shardsDone}/${stage.shards}`,
    records(stage),
    ending,
  ];
}

function records({ statistics: { recordsIn } }: StageStatus): string {
  return recordsIn ? `${roughCount(recordsIn)} record${recordsIn === 1 ? "" : "s"}` : "";
}
