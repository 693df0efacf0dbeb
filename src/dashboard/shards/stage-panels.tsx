import type { VNode } from "preact";
import { useMemo, useRef, useState } from "preact/hooks";
import type { JobStatus, ShardStatus, StageStatus } from "../../service/job-service.js";
import { formatNumber } from "../common/format.js";
import { Alert, Card } from "../common/parts.js";
import { Mark, shardStates } from "./marks.js";
import { ShardDetail } from "./shard-detail.js";
import { ShardGrid } from "./shard-grid.js";
import { SizesCard } from "./sizes.js";
import { TimelineCard } from "./timeline.js";
import { useShards } from "./use-shards.js";

export function StagePanels({ job, stage }: { job: JobStatus; stage: StageStatus }): VNode {
  const [shards, error] = useShards(job, stage);
  const [chosen, setChosen] = useState<number>();
  const running = stage.status === "running";
  const selected = shards[chosen ?? (job.error?.stage === stage.name ? job.error.shard : 0)];
  const detail = useRef<HTMLDivElement>(null);
  // The charts can be a screen away from the shard's figures.
  const goTo = (shard: number): void => {
    setChosen(shard);
    detail.current?.scrollIntoView({ block: "nearest" });
  };

  // The status arrives more often than the shards of a large stage do, and needn't redraw them.
  const charts = useMemo(
    () => (
      <div class="charts">
        <TimelineCard
          shards={shards}
          now={running ? Date.now() : undefined}
          selected={selected?.shard ?? 0}
          onSelect={goTo}
        />
        <SizesCard shards={shards} stageName={stage.name} onSelect={goTo} />
      </div>
    ),
    [shards, running, selected?.shard],
  );
  const finders = (
    <div class="finders">
      <Legend shards={shards} after={selected?.shard ?? 0} onSelect={setChosen} />
      {shards.length > 1 && <ShardNumber count={shards.length} onSelect={setChosen} />}
    </div>
  );
  return (
    <>
      <Card title={`Shards of ${stage.name}`} aside={finders}>
        <Alert error={error} />
        {selected ? (
          <>
            <ShardGrid shards={shards} selected={selected} onSelect={setChosen} />
            <div ref={detail}>
              <ShardDetail shard={selected} />
            </div>
          </>
        ) : (
          <p class="muted">{stage.shards === 0 ? "This stage has no shards." : "Reading the shards…"}</p>
        )}
      </Card>
      {shards.length > 1 && shards.some(({ startedAt }) => startedAt) && charts}
    </>
  );
}

/** Follows what is typed. Enter has the browser say why a number isn't a shard's. */
function ShardNumber({ count, onSelect }: { count: number; onSelect(shard: number): void }): VNode {
  const follow = (input: HTMLInputElement): void => {
    if (input.value !== "" && input.validity.valid) onSelect(input.valueAsNumber);
  };
  return (
    <input
      type="number"
      min={0}
      max={count - 1}
      placeholder="Go to #"
      aria-label="Go to shard"
      onInput={({ currentTarget }) => follow(currentTarget)}
      onKeyDown={({ key, currentTarget }) =>
        key === "Enter" && currentTarget.reportValidity() && follow(currentTarget)
      }
    />
  );
}

interface LegendProps {
  readonly shards: readonly ShardStatus[];
  readonly after: number;
  onSelect(shard: number): void;
}

/** Each entry goes to the next shard in its state, which is how to find one among thousands. */
function Legend({ shards, after, onSelect }: LegendProps): VNode {
  return (
    <ul class="legend">
      {shardStates.map((state) => {
        const inState = shards.filter(({ status }) => status === state);
        const next = inState.find(({ shard }) => shard > after) ?? inState[0];
        return (
          <li key={state}>
            <button
              type="button"
              title={`Go to the next ${state} shard`}
              aria-disabled={!next}
              onClick={() => next && onSelect(next.shard)}
            >
              <Mark state={state} />
              <strong>{formatNumber(inState.length)}</strong> {state}
            </button>
          </li>
        );
      })}
    </ul>
  );
}
