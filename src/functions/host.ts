import { readFileSync } from "node:fs";
import { join } from "node:path";
import { S3ObjectStore } from "../backends/aws/object-store.js";
import { temporaryDisk } from "../backends/aws/staging-disk.js";
import { importJob } from "../job-files/import-job.js";
import type { PackagedJob } from "../job-files/package-jobs.js";
import type { JobCatalog } from "../plan/catalog.js";
import type { Host } from "../service/host.js";
import { VERIFY_JOB } from "../service/verification.js";
import { type Deployment, JOB_LIST, JOBS_FOLDER, LOG_PREFIX, WORK_PREFIX } from "./deployment.js";
import { resolveLocation } from "./locations.js";
import { schedulerPorts } from "./scheduler-ports.js";

export function createHost(deployment: Deployment): Host {
  return {
    ports: { ...schedulerPorts(deployment), objects: new S3ObjectStore() },
    catalog: deployedJobs(join(process.env.LAMBDA_TASK_ROOT!, JOBS_FOLDER)),
    policy: deployment.policy,
    workFolder: `s3://${deployment.bucket}/${WORK_PREFIX}`,
    logFolder: `s3://${deployment.bucket}/${LOG_PREFIX}`,
    stagingDisk: temporaryDisk(deployment.stagingBytes),
    sliceProcess: "own",
    maxMemoryBytes: Math.max(...deployment.tiers.map((tier) => tier.memoryBytes)),
    resolveLocation: (location, isFiles) => resolveLocation(deployment, location, isFiles),
    // Only slices announce. The API function needs this member too, since its presence is what adds the announce stage
    // to a new job.
    announce: async (job) => (await import("./announce.js")).announceEnd(deployment.runner, job),
  };
}

/** A job's code is imported only when that job is asked for, so one that can't load harms no other. */
function deployedJobs(folder: string): JobCatalog {
  const jobs: PackagedJob[] = JSON.parse(readFileSync(join(folder, JOB_LIST), "utf8"));
  // This runs as the handler is loaded, so the process's age is its cold start.
  const coldStartMs = performance.now();
  return {
    list: async () => jobs.map(({ name }) => name),
    async load(name) {
      if (name === VERIFY_JOB) return (await import("./verify/job.js")).verifyJob(coldStartMs);
      const packaged = jobs.find((job) => job.name === name);
      if (!packaged) return undefined;
      const job = await importJob(join(folder, packaged.bundle), `The job "${name}"`);
      return { ...packaged, job, filesFolder: join(folder, packaged.filesFolder) };
    },
  };
}
