import type { VNode } from "preact";
import type { ShardStatus } from "../../service/job-service.js";
import { compareWork } from "../../service/status/outliers.js";
import { formatDuration } from "../common/format.js";
import { useWidth } from "../common/hooks.js";
import { Card } from "../common/parts.js";
import { box, Layers, Mark, mark } from "./marks.js";
import { Outliers } from "./outliers.js";

const height = 168;
const margin = { left: 38, right: 14 };

/** Round times from 0 to `ms`, at most five of them. */
function ticksUpTo(ms: number): number[] {
  const seconds = [0.001, 0.005, 0.02, 0.1, 0.25, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800];
  const step =
    seconds.map((step) => step * 1000).find((step) => ms / step < 5) ?? 3.6e6 * Math.ceil(ms / 1.44e7);
  return Array.from({ length: Math.floor(ms / step) + 1 }, (_, index) => index * step);
}

interface Span {
  readonly shard: ShardStatus;
  readonly start: number;
  readonly end: number;
}

/** From a shard's first slice to its last, or to `now` if it is unfinished in a job that is running. */
function spanOf(shard: ShardStatus, now: number | undefined): Span | undefined {
  if (shard.startedAt === undefined) return undefined;
  const start = Date.parse(shard.startedAt);
  const last = Date.parse(shard.updatedAt ?? shard.startedAt);
  const over = shard.status === "done" || shard.status === "failed";
  return { shard, start, end: over ? last : Math.max(last, now ?? last) };
}

interface TimelineProps {
  readonly shards: readonly ShardStatus[];
  /** Absent if the job isn't running. */
  readonly now: number | undefined;
  readonly selected: number;
  onSelect(shard: number): void;
}

export function TimelineCard({ shards, now, selected, onSelect }: TimelineProps): VNode {
  const [ref, width] = useWidth();
  const spans = shards.flatMap((shard) => spanOf(shard, now) ?? []);
  const { median, outliers: stragglers } = compareWork(shards);
  const retried = shards.filter(({ failures }) => failures > 0).sort((a, b) => b.failures - a.failures);

  const first = Math.min(...spans.map(({ start }) => start));
  const lengthMs = Math.max(1, ...spans.map(({ end }) => end - first));
  const x = (ms: number): number => margin.left + (ms / lengthMs) * (width - margin.left - margin.right);
  const rowHeight = height / shards.length;
  const thickness = Math.max(1, Math.min(rowHeight * 0.7, 12));

  const layers = new Layers(["past", "running", "straggler", "failed", "ringed retrying", "ringed failed"]);
  const slow = new Set(stragglers.map(({ shard }) => shard));
  for (const span of spans) {
    const { shard, status, failures } = span.shard;
    const [left, right] = [x(span.start - first), x(span.end - first)];
    const middle = (shard + 0.5) * rowHeight;
    const usual = status === "done" ? "past" : "running";
    const layer = status === "failed" ? "failed" : slow.has(shard) ? "straggler" : usual;
    const thick = slow.has(shard) ? Math.max(thickness, 2.5) : thickness;
    layers.add(layer, box(left, middle - thick / 2, Math.max(right - left, 1), thick));
    if (failures > 0) {
      const state = status === "failed" ? "failed" : "retrying";
      layers.add(`ringed ${state}`, mark(state, right - 4, middle - 4, 8));
    }
  }

  // Where several rows share a pixel, a click is meant for the one that is drawn to stand out.
  const onClick = ({ clientY }: MouseEvent): void => {
    const y = clientY - ref.current!.getBoundingClientRect().top;
    const isNear = ({ shard }: { shard: number }): boolean => Math.abs((shard + 0.5) * rowHeight - y) <= 2;
    const marked = rowHeight < 2 ? [...stragglers, ...retried].find(isNear) : undefined;
    if (y < height) onSelect(marked?.shard ?? Math.max(0, Math.floor(y / rowHeight)));
  };

  return (
    <Card title="Timeline" aside={median ? `median work ${formatDuration(median)}` : undefined}>
      <div class="chart" ref={ref}>
        {/* biome-ignore lint/a11y/useKeyWithClickEvents: the keyboard reaches each shard in the grid, or by its number */}
        <svg
          class="rows"
          width={width}
          height={height + 20}
          role="img"
          aria-label="When each shard ran, one row a shard"
          onClick={onClick}
        >
          <rect
            class="chosen"
            x={margin.left}
            y={selected * rowHeight}
            width={Math.max(0, width - margin.left)}
            height={Math.max(rowHeight, 2)}
          />
          {ticksUpTo(lengthMs).map((ms) => (
            <g key={ms}>
              <line x1={x(ms)} x2={x(ms)} y2={height} />
              <text x={x(ms)} y={height + 16} text-anchor="middle">
                {ms === 0 ? "0" : formatDuration(ms)}
              </text>
            </g>
          ))}
          <text y={9}>#0</text>
          <text y={height}>#{shards.length - 1}</text>
          {width > 0 && layers.draw()}
        </svg>
      </div>
      <Outliers
        label={
          <>
            <span class="swatch" /> Stragglers
          </>
        }
        items={stragglers}
        describe={({ shard, soFar, whole }) => [
          shard,
          whole > soFar ? `about ${formatDuration(whole)} of work` : `worked ${formatDuration(soFar)}`,
        ]}
        onSelect={onSelect}
      />
      <Outliers
        label={
          <>
            <Mark state="retrying" /> Failed attempts
          </>
        }
        items={retried}
        describe={({ shard, failures }) => [shard, `×${failures}`]}
        onSelect={onSelect}
      />
      {stragglers.length === 0 && (
        <p class="note">
          {median === undefined
            ? "Too few shards have come far enough to tell stragglers."
            : "No stragglers."}
        </p>
      )}
    </Card>
  );
}
