import type { Command } from "commander";
import type { JobService, JobStatus, ShardStatus } from "../../service/job-service.js";
import { type BackendOptions, backendCommand, withBackend } from "../backend.js";
import { type Details, fullReport } from "../display/job-report.js";
import { outlierRows } from "../display/outliers.js";
import { terminal } from "../display/terminal.js";
import { followJob } from "../follow-job.js";

const REJECTS_SHOWN = 5;

export const statusCommand: Command = backendCommand("status")
  .description("show a job's stages, counters, error and cost")
  .argument("<id>")
  .option("--wait", "watch until the job stops, and exit with 1 unless it succeeded")
  .action((id: string, options: BackendOptions & { wait?: boolean }) =>
    withBackend(options, async (backend) => {
      if (options.wait) return followJob(backend, id, options);
      const status = await backend.jobs.status(id);
      if (options.json) terminal.printJson(status);
      else terminal.print(fullReport(status, await detailsOf(backend.jobs, status), backend));
    }),
  );

async function detailsOf(
  jobs: JobService,
  { id, stages, rejected, uncommittedRejects }: JobStatus,
): Promise<Details> {
  const compared = stages.filter(({ shards, statistics }) => shards > 1 && statistics.recordsIn);
  const outliers = await Promise.all(
    compared.map(async (stage) => outlierRows(stage.name, await shardsOf(jobs, id, stage.id))),
  );
  const rejects =
    rejected || uncommittedRejects ? await jobs.rejects(id, { limit: REJECTS_SHOWN }) : undefined;
  return { outliers: outliers.flat(), rejects: rejects?.items ?? [] };
}

async function shardsOf(jobs: JobService, id: string, stage: number): Promise<ShardStatus[]> {
  const shards: ShardStatus[] = [];
  let cursor: string | undefined;
  do {
    const page = await jobs.shards(id, { stage, cursor });
    shards.push(...page.items);
    cursor = page.next;
  } while (cursor !== undefined);
  return shards;
}
