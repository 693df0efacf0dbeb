import type { VNode } from "preact";
import type { JobStatus, StageStatus } from "../../service/job-service.js";
import { stateOf } from "../../service/status/labels.js";
import { formatDuration, formatNumber, msBetween, plural } from "../common/format.js";
import { Bar, Card, StateIcon } from "../common/parts.js";

/** The stage to show until the user picks one: where the job failed, or is working, or last handled records. */
export function stageOfInterest({ stages, status, error }: JobStatus): StageStatus | undefined {
  const current = stages.find((stage) => stage.status === "running" || stage.status === "stopped");
  const lastWithRecords = stages.findLast(({ statistics }) => statistics.recordsIn !== undefined);
  if (error) return stages.findLast(({ name }) => name === error.stage) ?? current;
  if (status === "succeeded") return lastWithRecords ?? stages.at(-1);
  return current ?? lastWithRecords ?? stages.at(-1);
}

interface StageListProps {
  readonly job: JobStatus;
  readonly selected: StageStatus | undefined;
  onSelect(id: number): void;
}

export function StageList({ job, selected, onSelect }: StageListProps): VNode {
  return (
    <Card title="Stages">
      <ol class="stages">
        {job.stages.map((stage) => (
          <li key={stage.id}>
            <button type="button" aria-pressed={stage.id === selected?.id} onClick={() => onSelect(stage.id)}>
              <StateIcon
                state={stage.status === "stopped" && stage.name === job.stage ? stateOf(job) : stage.status}
              />
              <span class="name">{stage.name}</span>
              <span class="unseen">{stage.status}</span>
              <span class="muted">{[shardCount(stage), timeTaken(stage)].filter(Boolean).join(" · ")}</span>
              {stage.status === "running" && <Bar value={stage.progress} state="running" label="Progress" />}
            </button>
          </li>
        ))}
      </ol>
    </Card>
  );
}

function shardCount({ shards, shardsDone, status }: StageStatus): string {
  if (shards <= 1) return "";
  const underWay = status === "running" || status === "stopped";
  return underWay ? `${formatNumber(shardsDone)} of ${formatNumber(shards)}` : plural(shards, "shard");
}

function timeTaken({ startedAt, endedAt, status }: StageStatus): string {
  return startedAt && (endedAt || status === "running") ? formatDuration(msBetween(startedAt, endedAt)) : "";
}
