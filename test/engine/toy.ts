import type { Ports } from "../../src/core/ports.js";
import { Control } from "../../src/engine/control.js";
import { Engine } from "../../src/engine/engine.js";
import type { Outcome } from "../../src/engine/invocation.js";
import type { EngineSettings, ShardItem, Stage } from "../../src/engine/items.js";
import { activeStage } from "../../src/engine/job-transitions.js";
import type { EnginePolicy } from "../../src/engine/policy.js";
import type { Program, Slice } from "../../src/engine/program.js";
import { Scheduler } from "../../src/engine/scheduler.js";
import { awsPolicy } from "../simulation/world/deployment.js";
import type { Process } from "../simulation/world/process.js";
import { World } from "../simulation/world/world.js";

export const TIMEOUT_MS = 60_000;

interface Options {
  readonly shards?: number;
  readonly slices?: number;
  readonly policy?: Partial<EnginePolicy>;
  readonly settings?: EngineSettings;
  readonly stage?: Partial<Stage>;
  /** Runs in each slice. What it returns is laid over the commit. */
  work?(slice: Slice, process: Process): Promise<unknown>;
}

/** A job of one stage, whose shards count their slices, in a world with no faults and no sweeper. */
export class Toy extends World {
  readonly outcomes: Outcome[] = [];
  /** Each write of a shard's item. */
  readonly history: ShardItem[] = [];
  sent = 0;

  constructor({ shards = 1, slices = 3, policy: given, settings = {}, stage, work }: Options = {}) {
    const policy = { ...awsPolicy(100), ...given };
    const program: Program = {
      task: async (slice) => ({
        allowSliceRetry: true,
        async run() {
          const done = slice.number + 1 === slices;
          const more = await work?.(slice, slice.clock as Process);
          return Object.assign({ checkpoint: "{}", done, counters: { slices: 1 } }, more);
        },
      }),
    };
    const engineOn = (ports: Ports) => new Engine(ports, policy, program, "s3://work/");
    super(1, { policy, timeoutMs: TIMEOUT_MS, engineOn });
    this.on("handled", (_, outcome) => this.outcomes.push(outcome as Outcome));
    this.on("item", (item) => item.sk.startsWith("shard#") && this.history.push(item as ShardItem));
    this.on(
      "request",
      ({ action, body }) => (this.sent += action === "send" ? (body as unknown[]).length : 0),
    );
    const stages = [{ name: "work", shards, ...stage }];
    void this.control((control) =>
      control.start({ id: "j", name: "toy", fingerprint: "", spec: {}, settings, stages, closers: [] }),
    );
  }

  control<T>(work: (control: Control) => Promise<T>): Promise<T> {
    return this.command((ports) => work(new Control(new Scheduler(ports, this.platform.policy))));
  }

  withSweeper(): this {
    this.keepSweeping(() => !activeStage(this.job("j")!));
    return this;
  }

  /** The job, once nothing more happens. */
  async settle() {
    await this.time.run();
    return this.job("j")!;
  }
}
