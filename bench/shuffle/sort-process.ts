// Runs one sort, a slice at a time, with its records going through the S3 store to a `LinkServer`.
import { readFileSync, writeFileSync } from "node:fs";
import { S3ObjectStore } from "../../src/backends/aws/object-store.js";
import { temporaryDisk } from "../../src/backends/aws/staging-disk.js";
import { FileObjectStore } from "../../src/backends/local/object-store.js";
import { MemoryStateStore } from "../../src/backends/memory/state-store.js";
import { DISK_MB, FREE_DISK_MB } from "../../src/core/aws/lambda-sizes.js";
import type { ObjectStore } from "../../src/core/object-store.js";
import type { Item } from "../../src/core/state-store.js";
import type { JobItem } from "../../src/engine/items.js";
import { currentStage } from "../../src/engine/job-transitions.js";
import { giveSmallHeapRoom } from "../../src/functions/heap-room.js";
import { catalogOf, createInProcessRunner } from "../../src/runner/in-process.js";
import type { StartRequest } from "../../src/service/job-service.js";
import { sort } from "../../test/simulation/scale/model.js";

/** Sent as each stage begins. */
export interface Mark {
  readonly stage: string | undefined;
  readonly at: number;
  readonly cpuSeconds: number;
  /** Since the mark before. */
  readonly peakBytes: number;
}

giveSmallHeapRoom();

const s3 = new S3ObjectStore();
const objects: ObjectStore = Object.assign(new FileObjectStore({}), {
  read: (path, options) => s3.read(`s3://bucket${path}`, { ...options, version: undefined }),
  upload(path, ...rest) {
    const upload = s3.upload(`s3://bucket${path}`, ...rest);
    return {
      write: (chunk) => upload.write(chunk),
      abort: () => upload.abort(),
      close: async () => ({ ...(await upload.close()), location: path }),
    };
  },
} satisfies Partial<ObjectStore>);

class WatchedStore extends MemoryStateStore {
  private stage: string | undefined;

  override put(item: Item, expected: string | undefined): Promise<boolean> {
    const stage = item.sk === "job" ? currentStage(item as JobItem)?.name : this.stage;
    if (stage !== this.stage) {
      const { user, system } = process.cpuUsage();
      const peakBytes = 1024 * Number(/VmHWM:\s+(\d+)/.exec(readFileSync("/proc/self/status", "utf8"))![1]);
      writeFileSync("/proc/self/clear_refs", "5");
      process.send!({
        stage,
        at: performance.now(),
        cpuSeconds: (user + system) / 1e6,
        peakBytes,
      } satisfies Mark);
      this.stage = stage;
    }
    return super.put(item, expected);
  }
}

const { folder, onFiles, ...request }: StartRequest & { folder: string; onFiles?: boolean } = JSON.parse(
  process.argv[2]!,
);
const runner = createInProcessRunner({
  catalog: catalogOf([sort]),
  ports: { objects: onFiles ? new FileObjectStore({}) : objects, state: new WatchedStore() },
  workFolder: `${folder}/work/`,
  stagingDisk: temporaryDisk((DISK_MB - FREE_DISK_MB) * 2 ** 20),
  sliceProcess: "own",
  concurrency: 1,
});
const { status, error } = await runner.wait((await runner.jobs.start(request)).id);
if (status !== "succeeded") throw new Error(`The sort ${status}: ${error?.stack}`);
