import type { VNode } from "preact";
import type { ShardStatus } from "../../service/job-service.js";
import { formatBytes, formatDuration, formatNumber, formatPercent } from "../common/format.js";
import { counterFacts, type Fact, Facts, FailureText } from "../common/parts.js";
import { Mark } from "./marks.js";

export function ShardDetail({ shard }: { shard: ShardStatus }): VNode {
  const { recordsIn, recordsOut, bytesIn, bytesOut, rejected } = shard.statistics;
  const measures: [name: string, value: number | undefined, format: (value: number) => string][] = [
    ["Progress", shard.progress, formatPercent],
    ["Worked", shard.workMs + (shard.runningMs ?? 0) || undefined, formatDuration],
    ["Slices", shard.slices, formatNumber],
    ["Bytes in", bytesIn, formatBytes],
    ["Bytes out", bytesOut, formatBytes],
    ["Records in", recordsIn, formatNumber],
    ["Records out", recordsOut, formatNumber],
    ["Rejected", rejected, formatNumber],
    ["Failed attempts", shard.failures || undefined, formatNumber],
    ["Restarts", shard.restarts || undefined, formatNumber],
  ];
  const facts = measures.flatMap(([name, value, format]): Fact[] =>
    value === undefined ? [] : [[name, format(value)]],
  );
  const counters = counterFacts(shard.counters);
  return (
    <section class="shard-detail" aria-label="Selected shard">
      <div class="summary">
        <div>
          <h3>Shard {shard.shard}</h3>
          <p>
            <Mark state={shard.status} /> {shard.status}
          </p>
        </div>
        <Facts facts={facts} look="inline" />
      </div>
      {counters.length > 0 && (
        <details>
          <summary>Its counters</summary>
          <Facts facts={counters} look="inline" />
        </details>
      )}
      {shard.lastError && (
        <details>
          <summary>Its last error: {shard.lastError.message}</summary>
          <FailureText failure={shard.lastError} />
        </details>
      )}
    </section>
  );
}
