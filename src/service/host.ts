import type { Ports } from "../core/ports.js";
import type { EnginePolicy } from "../engine/policy.js";
import type { StageHost } from "../stages/stage-host.js";
import type { JobStatus, StartRequest } from "./job-service.js";

/** What a backend gives the runner. Every process of one deployment must give the same. */
export interface Host extends StageHost {
  readonly ports: Ports;
  readonly policy: EnginePolicy;
  /**
   * Where a job runs only while some process attends to it, whether none does. Without it, a job counts as stalled
   * once nothing has happened to it for minutes.
   */
  isUnattended?(jobId: string): boolean;
  /** Refuses a new request for what its locations hold. Without it, such a request makes a job that fails at planning. */
  preflight?(host: Host, request: StartRequest): Promise<void>;
  /** Whether callers may not know the jobs' environment, from which a parameter's default may come. */
  readonly keepsSecrets?: boolean;
  /** Tells the world that a job has ended. Called at least once for each ending. */
  announce?(job: JobStatus): Promise<void>;
}
