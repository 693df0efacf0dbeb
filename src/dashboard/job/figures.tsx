import type { VNode } from "preact";
import type { Tally } from "../../core/tally.js";
import type { JobStatus, StageStatus, StartRequest } from "../../service/job-service.js";
import { labelledTimes } from "../../service/status/time-uses.js";
import { formatBytes, formatDollars, formatDuration, formatNumber } from "../common/format.js";
import { Card, counterFacts, type Fact, Facts } from "../common/parts.js";

export function CountersCard({ counters }: { counters: Tally }): VNode {
  const facts = counterFacts(counters);
  return (
    <Card title="Counters">
      {facts.length > 0 ? <Facts facts={facts} /> : <p class="muted">Nothing has been counted.</p>}
    </Card>
  );
}

const activities = {
  reading: "Reading",
  code: "Your code",
  sorting: "Sorting",
  writing: "Writing",
  throttled: "Throttled",
};

export function TimeCard({ stages }: { stages: readonly StageStatus[] }): VNode | null {
  const parts = labelledTimes(stages, activities);
  const total = parts.reduce((sum, { ms }) => sum + ms, 0);
  if (total === 0) return null;
  return (
    <Card title="Where the time went">
      <dl class="shares">
        {parts.map(({ label, ms }) => (
          <div key={label}>
            <dt>{label}</dt>
            <dd class="muted">{formatDuration(ms)}</dd>
            <dd>{Math.round((ms / total) * 100)}%</dd>
            <dd class="share">
              <progress value={ms / total} aria-hidden="true" />
            </dd>
          </div>
        ))}
      </dl>
      <p class="note">Summed over all shards' committed slices.</p>
    </Card>
  );
}

const usageNames = {
  gbSeconds: "Lambda GB-seconds",
  invocations: "Lambda invocations",
  objectReads: "S3 reads",
  objectWrites: "S3 writes",
  stateReadUnits: "DynamoDB read units",
  stateWriteUnits: "DynamoDB write units",
  messages: "SQS messages",
};

/** A small job has too little of these to show. */
const storageNames = { diskGbSeconds: "Lambda disk GB-seconds", storedGbHours: "S3 GB-hours" };

export function CostCard({ job: { cost, temporaryBytes } }: { job: JobStatus }): VNode {
  const facts = [
    ...Object.entries(usageNames),
    ...Object.entries(storageNames).filter(([key]) => (cost.usage[key] ?? 0) >= 0.01),
  ].map(([key, name]): Fact => [name, formatNumber(cost.usage[key] ?? 0)]);
  if (temporaryBytes > 0) facts.push(["Temporary objects kept", formatBytes(temporaryBytes)]);
  return (
    <Card title="Cost" aside={<strong>{formatDollars(cost.dollars)}</strong>}>
      <Facts facts={facts} />
      <p class="note">At list prices. For a local job, what the same work would cost on AWS.</p>
    </Card>
  );
}

export function RequestCard({ request }: { request: StartRequest }): VNode {
  const { id: _, ...fields } = request;
  const spell = (value: unknown): string => (typeof value === "string" ? value : JSON.stringify(value));
  const facts = Object.entries(fields).flatMap(([name, value]): Fact[] =>
    typeof value === "object"
      ? Object.entries(value).map(([key, inner]) => [`${name}.${key}`, spell(inner)])
      : [[name, spell(value)]],
  );
  return (
    <Card title="Request">
      <Facts facts={facts} look="code" />
    </Card>
  );
}
