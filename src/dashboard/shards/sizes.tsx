import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { ShardStatus } from "../../service/job-service.js";
import {
  type Amount,
  type Comparison,
  compareSizes,
  OUTLIER_RATIO,
  type SizeStatistic,
  sizeStatistics,
} from "../../service/status/outliers.js";
import { formatBytes, formatCompact, formatRatio } from "../common/format.js";
import { useWidth } from "../common/hooks.js";
import { Card } from "../common/parts.js";
import { box, Layers } from "./marks.js";
import { Outliers } from "./outliers.js";

const height = 168;
const left = 52;

interface SizesProps {
  readonly shards: readonly ShardStatus[];
  readonly stageName: string;
  onSelect(shard: number): void;
}

const sizeNames: Record<SizeStatistic, string> = {
  bytesIn: "Bytes in",
  bytesOut: "Bytes out",
  recordsIn: "Records in",
};

export function SizesCard({ shards, stageName, onSelect }: SizesProps): VNode | null {
  const [chosen, setChosen] = useState<string>();
  const measures = sizeStatistics
    .filter((statistic) => shards.some(({ statistics }) => statistics[statistic]))
    .map((statistic) => ({ statistic, ...compareSizes(shards, statistic) }));
  const skewed = measures.filter(({ outliers }) => outliers.length > 0);
  const shown = measures.find(({ statistic }) => statistic === chosen) ?? skewed[0] ?? measures[0];
  if (!shown) return null;
  const { statistic, median, outliers } = shown;
  const format = statistic === "recordsIn" ? formatCompact : formatBytes;
  const noun = /(^|\.)(reduce|sort)$/.test(stageName) ? "Partition" : "Shard";
  const picker = (
    <>
      {median !== undefined && `median ${format(median)} `}
      <select
        aria-label="What to compare"
        value={statistic}
        onChange={(event) => setChosen(event.currentTarget.value)}
      >
        {measures.map(({ statistic }) => (
          <option key={statistic} value={statistic}>
            {sizeNames[statistic]}
          </option>
        ))}
      </select>
    </>
  );
  const measure = sizeNames[statistic].toLowerCase();
  return (
    <Card title={`${noun} sizes`} aside={picker}>
      <Bars {...shown} label={`Each shard's ${measure}`} format={format} />
      <Outliers
        label={
          <>
            <span class="swatch" /> Skewed
          </>
        }
        items={outliers}
        describe={({ shard, soFar, whole }) => [
          shard,
          `${whole > soFar ? "about " : ""}${format(whole)}${median ? `, ${formatRatio(whole / median)} median` : ""}`,
        ]}
        onSelect={onSelect}
      />
      {outliers.length === 0 && (
        <p class="note">
          {median === undefined
            ? "Too few shards have come far enough to tell skew."
            : `No skew in ${measure}: none is over ${OUTLIER_RATIO} times the median.`}
        </p>
      )}
    </Card>
  );
}

interface BarsProps extends Comparison {
  readonly label: string;
  format(size: number): string;
}

function Bars({ amounts: sizes, median, outliers, label, format }: BarsProps): VNode {
  const [ref, width] = useWidth();
  const count = sizes.length;
  const largest = Math.max(...sizes.map(({ whole }) => whole));
  const y = (size: number): number => height - (size / largest) * (height - 4);

  // Where shards outnumber bars, a bar stands for the largest of its shards: an average would hide skew.
  const barCount = Math.max(1, Math.min(count, Math.floor((width - left) / 4)));
  const bars = new Map<number, Amount>();
  for (const size of sizes) {
    const bar = Math.floor((size.shard * barCount) / count);
    if (size.whole >= (bars.get(bar)?.whole ?? 0)) bars.set(bar, size);
  }
  const pitch = (width - left) / barCount;
  const thickness = Math.min(pitch * 0.75, 40);
  const layers = new Layers(["past projected", "straggler projected", "past", "straggler"]);
  for (const [bar, { soFar: read, whole }] of bars) {
    const layer = whole >= (outliers.at(-1)?.whole ?? Number.POSITIVE_INFINITY) ? "straggler" : "past";
    const x = left + (bar + 0.5) * pitch - thickness / 2;
    layers.add(`${layer} projected`, box(x, y(whole), thickness, y(read) - y(whole)));
    layers.add(layer, box(x, y(read), thickness, height - y(read)));
  }

  return (
    <div class="chart" ref={ref}>
      <svg width={width} height={height + 20} role="img" aria-label={label}>
        {[0, largest / 2, largest].map((size) => (
          <g key={size}>
            <line x1={left} x2={width} y1={y(size)} y2={y(size)} />
            <text x={left - 6} y={y(size) + 4} text-anchor="end">
              {size === 0 ? "0" : format(size)}
            </text>
          </g>
        ))}
        {width > 0 && layers.draw()}
        {median !== undefined && <line class="median" x1={left} x2={width} y1={y(median)} y2={y(median)} />}
        <text x={left} y={height + 16}>
          #0
        </text>
        <text x={width} y={height + 16} text-anchor="end">
          #{count - 1}
        </text>
      </svg>
    </div>
  );
}
