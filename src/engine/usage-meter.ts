import { DISK_MB, FREE_DISK_MB } from "../core/aws/lambda-sizes.js";
import { planParts, requestsToDraft, requestsToUpload } from "../core/aws/part-plan.js";
import type { ObjectStore } from "../core/object-store.js";
import type { Ports } from "../core/ports.js";
import type { StateStore } from "../core/state-store.js";
import { sumTallies, type Tally } from "../core/tally.js";

const units = (value: unknown, unitBytes: number): number => Math.ceil(billedBytes(value) / unitBytes);

/** As DynamoDB sizes JSON that is stored as attributes, which is less than its text. */
function billedBytes(value: unknown): number {
  if (typeof value === "string") return value.length;
  if (typeof value === "number") return 1 + Math.ceil(String(value).length / 2);
  if (typeof value !== "object" || value === null) return 1;
  const nameBytes = (name: string): number => (Array.isArray(value) ? 0 : name.length);
  return Object.entries(value).reduce(
    (total, [name, member]) =>
      member === undefined ? total : total + 1 + nameBytes(name) + billedBytes(member),
    3,
  );
}

/** What a slice takes that no meter sees: its message, and the note by which a killed function is traced to its shard. */
export const EACH_SLICE: Tally = { invocations: 1, messages: 1, stateWriteUnits: 1 };
/** About what follows a shard's last commit: a look at the job and the frontier, which some shards go on to move. */
export const AFTER_SHARD: Tally = { stateReadUnits: 3, stateWriteUnits: 0.5 };

/** What Lambda bills for running a slices' function this long. */
export function functionUsage(seconds: number, memoryBytes: number): Tally {
  return {
    gbSeconds: (seconds * memoryBytes) / 2 ** 30,
    diskGbSeconds: (seconds * (DISK_MB - FREE_DISK_MB)) / 1024,
  };
}

/**
 * Counts what one wake-up asks of the ports, in the units that AWS bills. It counts at the ports so that a
 * local job is priced like a deployed one; retries inside the SDK are therefore not seen.
 */
export class UsageMeter {
  readonly ports: Ports;
  private readonly startedAt: number;
  private readonly counts = { objectReads: 0, objectWrites: 0, stateReadUnits: 0, stateWriteUnits: 0 };

  constructor(
    ports: Ports,
    private readonly memoryBytes: number,
  ) {
    this.ports = { ...ports, state: this.meterState(ports.state), objects: this.meterObjects(ports.objects) };
    this.startedAt = ports.clock.now();
  }

  /** The usage so far, and that of the write of `item` that is about to record it. */
  total(item: unknown, endsShard = false): Tally {
    const seconds = Math.max(0, this.ports.clock.now() - this.startedAt) / 1000;
    return sumTallies([
      this.counts,
      { stateWriteUnits: units(item, 1024) },
      EACH_SLICE,
      endsShard ? AFTER_SHARD : undefined,
      functionUsage(seconds, this.memoryBytes),
    ]);
  }

  private meterState(state: StateStore): StateStore {
    const read = <T>(result: T): T => {
      this.counts.stateReadUnits += units(result, 4096);
      return result;
    };
    return {
      get: async (key) => read(await state.get(key)),
      query: async (query) => read(await state.query(query)),
      put: (item, expected) => this.counted("stateWriteUnits", units(item, 1024), state.put(item, expected)),
      delete: (key, expected) => this.counted("stateWriteUnits", 1, state.delete(key, expected)),
    };
  }

  private meterObjects(objects: ObjectStore): ObjectStore {
    return {
      stat: (location) => this.counted("objectReads", 1, objects.stat(location)),
      read: (location, options) => this.counted("objectReads", 1, objects.read(location, options)),
      write: (location, bytes) => this.counted("objectWrites", 1, objects.write(location, bytes)),
      list: (folder, options) => this.counted("objectWrites", 1, objects.list(folder, options)),
      delete: (locations) => objects.delete(locations),
      deleteIf: (versions) => objects.deleteIf(versions),
      discard: (drafts) => objects.discard(drafts),
      writeIf: (...request) => this.counted("objectWrites", 1, objects.writeIf(...request)),
      place: (drafts) => this.counted("objectWrites", drafts.length, objects.place(drafts)),
      // All of a draft's parts are counted in its first slice.
      draft: (target, sources, options) =>
        this.counted(
          "objectWrites",
          options.earlier ? 0 : requestsToDraft(sources),
          objects.draft(target, sources, options),
        ),
      compose: (target, sources, signal) => {
        const parts = planParts(sources).length;
        return this.counted(
          "objectWrites",
          parts <= 1 ? 1 : parts + 2,
          objects.compose(target, sources, signal),
        );
      },
      upload: (location, signal, options) => {
        const upload = objects.upload(location, signal, options);
        // Not the object's size, which may include an earlier piece.
        let bytes = 0;
        return {
          write(chunk) {
            bytes += chunk.length;
            return upload.write(chunk);
          },
          abort: () => upload.abort(),
          close: async () =>
            this.counted("objectWrites", requestsToUpload(bytes, options?.partBytes), await upload.close()),
        };
      },
    };
  }

  private counted<T>(name: keyof UsageMeter["counts"], amount: number, result: T): T {
    this.counts[name] += amount;
    return result;
  }
}
