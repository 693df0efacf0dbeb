import { type ChildProcess, fork } from "node:child_process";
import { createHash, randomUUID } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import type { Account } from "./account.js";
import type { Resource } from "./template.js";

export interface LogEvent {
  readonly logGroup: string;
  readonly logStream: string;
  readonly timestamp: number;
  readonly message: string;
}

export interface LambdaSetting {
  readonly account: Account;
  /** Gets what the function prints, and Lambda's REPORT line after each invocation. */
  onLog(event: LogEvent): void;
  /** The cloud assembly, which holds the functions' code. */
  readonly assembly: string;
  /** The SDK's variables for the function's role. */
  readonly env: Record<string, string>;
  /** The `node` to run. */
  readonly node: string;
  /** Gets every line that the function prints. */
  readonly log: string[];
}

export interface InvokeOptions {
  /** How many invocations of this function led to this one. */
  readonly hops?: number;
  /** Sets the function's clock this far ahead. */
  readonly aheadMs?: number;
  /** Lambda gives a message that is delivered again the request id that it had before. */
  readonly requestId?: string;
}

/** A function from a template: one process for each invocation at a time, reused while it lives. */
export class LambdaStandIn {
  /** How long each new process took to load its handler. */
  readonly coldStartsMs: number[] = [];
  /** From the start of each new process to the end of its first invocation. */
  readonly firstRepliesMs: number[] = [];
  /** The invocations under way, by request id. */
  readonly running = new Map<string, ChildProcess>();
  readonly codeFolder: string;
  /** The /tmp of each process so far. */
  readonly tmpFolders: string[] = [];
  private readonly processes = new Set<ChildProcess>();
  private readonly logStreams = new WeakMap<ChildProcess, string>();
  private readonly idle: ChildProcess[] = [];
  /** As on Lambda, a process that replaces a dead one finds its /tmp as it was left. */
  private readonly leftTmpFolders: string[] = [];

  constructor(
    readonly resource: Resource,
    private readonly setting: LambdaSetting,
  ) {
    this.codeFolder = join(setting.assembly, `asset.${resource.properties.Code.S3Key.replace(".zip", "")}`);
  }

  /** Rejects if the account has no room, if the handler throws, or if its process ends or runs out of time. */
  invoke<T>(event: object, options: InvokeOptions = {}): Promise<T> {
    return this.setting.account.admit(() => this.run<T>(event, options));
  }

  private async run<T>(
    event: object,
    { hops = 0, aheadMs = 0, requestId = randomUUID() }: InvokeOptions,
  ): Promise<T> {
    // Lambda may pick any environment. This picks one whose process has died, if there is one.
    const warm = this.leftTmpFolders.length === 0 ? this.idle.pop() : undefined;
    const startedAt = performance.now();
    const child = warm ?? (await this.coldStart());
    const timeoutMs = (this.resource.properties.Timeout ?? 3) * 1000;
    // What the REPORT line ends with, unless the function replies.
    let status = "Status: error\tError Type: Runtime.OutOfMemory";
    const timer = setTimeout(() => {
      status = "Status: timeout";
      child.kill("SIGKILL");
    }, timeoutMs);
    this.running.set(requestId, child);
    try {
      const trace = `Root=${requestId};Lineage=${this.resource.id}:${hops + 1}`;
      child.send({ event, requestId, deadline: Date.now() + timeoutMs, trace, aheadMs }, () => {});
      const reply = await this.nextMessage(child);
      status = "";
      if (!warm) this.firstRepliesMs.push(performance.now() - startedAt);
      this.idle.push(child);
      if (reply.error) throw new Error(reply.error);
      return reply.result;
    } finally {
      clearTimeout(timer);
      this.running.delete(requestId);
      const { MemorySize } = this.resource.properties;
      const ms = Math.ceil(performance.now() - startedAt);
      this.log(
        child,
        `REPORT RequestId: ${requestId}\tDuration: ${ms}.00 ms\tBilled Duration: ${ms} ms\t` +
          `Memory Size: ${MemorySize} MB\tMax Memory Used: ${MemorySize} MB\t${status}\n`,
      );
    }
  }

  /** Kills every process. A later invocation starts a new one. */
  async stop() {
    await Promise.all([...this.processes].map((child) => child.kill("SIGKILL") && once(child, "exit")));
  }

  private log(child: ChildProcess, message: string) {
    const logGroup = this.resource.properties.LoggingConfig.LogGroup;
    this.setting.onLog({ logGroup, logStream: this.logStreams.get(child)!, timestamp: Date.now(), message });
  }

  private async coldStart() {
    const { Handler, MemorySize = 128, Environment } = this.resource.properties;
    const { assembly, env, node, log } = this.setting;
    const tmp = this.leftTmpFolders.pop() ?? mkdtempSync(join(assembly, "tmp-"));
    if (!this.tmpFolders.includes(tmp)) this.tmpFolders.push(tmp);
    // One for each environment, like /tmp.
    const logStream = `2031/01/31/${this.resource.id}[$LATEST]${createHash("md5").update(tmp).digest("hex")}`;
    const startedAt = performance.now();
    const child = fork(new URL("lambda-runtime.mjs", import.meta.url), {
      execPath: node,
      execArgv: heapFlags(MemorySize),
      cwd: this.codeFolder,
      silent: true,
      env: {
        ...Environment?.Variables,
        ...env,
        TZ: "UTC",
        TMPDIR: tmp,
        _HANDLER: Handler,
        LAMBDA_TASK_ROOT: this.codeFolder,
        AWS_LAMBDA_LOG_STREAM_NAME: logStream,
        AWS_LAMBDA_FUNCTION_NAME: this.resource.id,
        AWS_LAMBDA_FUNCTION_MEMORY_SIZE: String(MemorySize),
      },
    });
    this.logStreams.set(child, logStream);
    for (const input of [child.stdout!, child.stderr!]) {
      createInterface({ input }).on("line", (line) => {
        log.push(line);
        this.log(child, line);
      });
    }
    this.processes.add(child);
    child.on("exit", () => {
      this.processes.delete(child);
      this.leftTmpFolders.push(tmp);
      if (this.idle.includes(child)) this.idle.splice(this.idle.indexOf(child), 1);
    });
    await this.nextMessage(child);
    this.coldStartsMs.push(performance.now() - startedAt);
    return child;
  }

  private async nextMessage(child: ChildProcess) {
    const settled = new AbortController();
    const ended = once(child, "exit", settled).then(([code, signal]) => {
      throw new Error(
        `${this.resource.id} ended with ${signal ?? code}.\n${this.setting.log.slice(-15).join("\n")}`,
      );
    });
    const [message] = await Promise.race([once(child, "message", settled), ended]).finally(() =>
      settled.abort(),
    );
    return message;
  }
}

/** What Lambda starts Node with, in a function of this size. */
export function heapFlags(megabytes: number): string[] {
  const young = Math.floor(megabytes / 10);
  return [`--max-semi-space-size=${Math.floor(young / 2)}`, `--max-old-space-size=${megabytes - young}`];
}
