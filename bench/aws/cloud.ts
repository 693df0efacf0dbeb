import { randomUUID } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import { basename, join } from "node:path";
import { setTimeout } from "node:timers/promises";
import type { Settings } from "../../src/job/settings.js";
import type { JobStatus } from "../../src/service/job-service.js";
import { type Deployed, deploy } from "../../test/support/aws/deploy.js";
import type { ProxyOptions, RecordedCall } from "../../test/support/aws/proxy.js";
import { jobFiles, type Workload } from "../workloads.js";

export interface CloudRun {
  readonly status: JobStatus;
  /** What the slice function asked of AWS. */
  readonly calls: readonly RecordedCall[];
}

/** The synthesized functions, on test servers. One slice runs at a time, so it has a core and the link to itself. */
export class Cloud {
  private readonly uploaded = new Set<string>();

  private constructor(readonly deployed: Deployed) {}

  static async use<T>(proxy: ProxyOptions, work: (cloud: Cloud) => Promise<T>): Promise<T> {
    const deployed = await deploy({ props: { jobs: Object.values(jobFiles) }, proxy, concurrency: 1 });
    // It expects a hundred slices at once, so it would take the backlog for lost wake-ups and send them again.
    deployed.sweepTimer.paused = true;
    try {
      return await work(new Cloud(deployed));
    } finally {
      await deployed.stop();
    }
  }

  async run(job: Workload["job"], folder: string, settings?: Settings): Promise<CloudRun> {
    const { aws, calls, client, dataFolder, template, triggers } = this.deployed;
    const input = `${dataFolder}${basename(folder)}/`;
    if (!this.uploaded.has(folder)) {
      for (const name of readdirSync(folder))
        await aws.objects.write(input + name, readFileSync(join(folder, name)));
      this.uploaded.add(folder);
    }
    const before = calls.length;
    const output = `${dataFolder}${randomUUID()}/`;
    let status = await client.start({ job, input, output, settings });
    while (!status.settled) status = await setTimeout(1000).then(() => client.status(status.id));
    if (status.status !== "succeeded") throw new Error(`${job} ${status.status}: ${status.error?.message}`);

    const { objects } = await aws.objects.list(output, { deep: true });
    await aws.objects.delete(objects.map(({ location }) => location));
    const role = template.byArn(triggers[0]!.target.resource.properties.Role).id;
    return { status, calls: calls.slice(before).filter(({ caller }) => caller === role) };
  }

  /** From each shard's claim to its last commit. */
  async shardSeconds({ id, stages }: JobStatus, stageName: string): Promise<number[]> {
    const stage = stages.find(({ name }) => name === stageName)!.id;
    const { items } = await this.deployed.client.shards(id, { stage, limit: 1000 });
    return items.map(({ startedAt, updatedAt }) => (Date.parse(updatedAt!) - Date.parse(startedAt!)) / 1000);
  }
}
