/** Asks for one slice of one shard. It carries no state, and may be lost, late or doubled. */
export interface WakeUp {
  readonly job: string;
  readonly stage: number;
  readonly shard: number;
  /** How many attempts the shard had finished when this was sent. A copy from an earlier turn is dropped. */
  readonly turn: number;
}

export interface SendOptions {
  /**
   * How long to hold the wake-ups back. A queue whose longest delay is shorter delivers early, and the engine then
   * sends them again.
   */
  readonly delayMs?: number;
  /** What the slice expects to need. It picks the function on AWS, and limits the pool locally. */
  readonly memoryBytes?: number;
  /** Whether it may have the function with half a core, where there is one. */
  readonly isLean?: boolean;
}

export interface Queue {
  /** Takes any number of wake-ups. After an error, any of them may have been sent. */
  send(wakeUps: readonly WakeUp[], options?: SendOptions): Promise<void>;
}
