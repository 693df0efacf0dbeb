import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { JobStatus } from "../../service/job-service.js";
import { stateOf } from "../../service/status/labels.js";
import { api } from "../common/api.js";
import { formatDate } from "../common/format.js";
import { usePolling, useTitle } from "../common/hooks.js";
import { Alert, Badge, Labels } from "../common/parts.js";
import { OutputCards } from "../output/output-cards.js";
import { StagePanels } from "../shards/stage-panels.js";
import { RunAgain } from "../start/run-again.js";
import { Callouts } from "./callouts.js";
import { Controls } from "./controls.js";
import { CostCard, CountersCard, RequestCard, TimeCard } from "./figures.js";
import { LogCard } from "./log-card.js";
import { Overview } from "./overview.js";
import { RejectsCard } from "./rejects-card.js";
import { StageList, stageOfInterest } from "./stage-list.js";

export function JobPage({ id }: { id: string }): VNode {
  const [job, setJob] = useState<JobStatus>();
  const [changes, setChanges] = useState(0);
  const [chosenStage, setChosenStage] = useState<number>();
  useTitle(job ? `${job.name} (${stateOf(job)})` : id);
  const error = usePolling(
    async (stale) => {
      const status = await api.status(id);
      if (!stale.aborted) setJob(status);
      // A settled job can still be resumed from elsewhere.
      return status.settled ? 5000 : 1000;
    },
    [changes],
  );
  if (!job) return <Alert error={error} />;

  const changed = (status: JobStatus): void => {
    setJob(status);
    setChanges((count) => count + 1);
  };
  const stage = job.stages.find(({ id }) => id === chosenStage) ?? stageOfInterest(job);
  return (
    <>
      <div class="heading">
        <div>
          <div class="title">
            <h1>{job.name}</h1>
            <span role="status">
              <Badge status={stateOf(job)} />
            </span>
            <Labels job={job} />
          </div>
          <p class="muted">
            <code>{job.id}</code> · started {formatDate(job.createdAt)}
          </p>
        </div>
        <RunAgain job={job} />
        <Controls job={job} onChange={changed} />
      </div>
      <Alert error={error} />
      <Callouts job={job} />
      <Overview job={job} />
      <div class="job-layout">
        <div class="stages-area">
          <StageList job={job} selected={stage} onSelect={setChosenStage} />
        </div>
        <div class="main-area stack">
          {stage && <StagePanels key={stage.id} job={job} stage={stage} />}
          <OutputCards job={job} />
          <RejectsCard job={job} />
          <LogCard job={job} />
          <RequestCard request={job.request} />
        </div>
        <div class="figures-area stack">
          <CountersCard counters={job.counters} />
          <TimeCard stages={job.stages} />
          <CostCard job={job} />
        </div>
      </div>
    </>
  );
}
