import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { OutputContents, OutputView } from "../../service/inspect/job-output.js";
import type { JobStatus } from "../../service/job-service.js";
import { api } from "../common/api.js";
import { formatBytes, formatNumber, plural } from "../common/format.js";
import { usePolling } from "../common/hooks.js";
import { Alert, Card, Facts } from "../common/parts.js";

/** A card for each folder that a job has published to. They are read once. */
export function OutputCards({ job }: { job: JobStatus }): VNode {
  const [outputs, setOutputs] = useState<readonly OutputView[]>([]);
  const hasSucceeded = job.status === "succeeded";
  const error = usePolling(
    async (stale) => {
      const { items } = hasSucceeded ? await api.output(job.id) : { items: [] };
      if (!stale.aborted) setOutputs(items);
      return undefined;
    },
    [hasSucceeded],
  );
  return (
    <>
      {error && (
        <Card title="Output">
          <Alert error={error} />
        </Card>
      )}
      {outputs.map(({ name, location, contents, problem }) => (
        <Card
          key={location}
          title={name === undefined ? "Output" : `Output ${name}`}
          aside={<code>{location}</code>}
        >
          {contents ? (
            <Contents {...contents} owner={name ?? "the output"} />
          ) : (
            <p class="muted">{problem}</p>
          )}
        </Card>
      ))}
    </>
  );
}

function Contents({ owner, ...contents }: OutputContents & { owner: string }): VNode {
  const { format, records, files, bytes, isComplete, changedBy, columns, partitionBy, partitionCount } =
    contents;
  const atLeast = isComplete ? "" : "at least ";
  const typeText = (type: unknown): string => (typeof type === "string" ? type : JSON.stringify(type));
  const part = (
    title: string,
    count: number,
    header: readonly string[],
    rows: Rows,
    { isOpen = false, atLeast = "" } = {},
  ): VNode | false =>
    rows.length > 0 && (
      <details open={isOpen}>
        <summary>
          {title} ({rows.length < count && `the first ${rows.length} of `}
          {atLeast + formatNumber(count)})
        </summary>
        <Table label={`${title} of ${owner}`} header={header} rows={rows} />
      </details>
    );
  const schema = [
    ...columns.map(({ name, type }) => [name, typeText(type)]),
    ...partitionBy.map(({ name, type }) => [name, `${typeText(type)}, a partition column`]),
  ];
  const partitions = contents.partitions.map((one) => [
    one.folder,
    plural(one.files, "file"),
    formatBytes(one.bytes),
  ]);
  const named = contents.firstFiles.map((file) => [file.name, formatBytes(file.bytes)]);
  return (
    <div class="output">
      {changedBy !== undefined && (
        <p class="callout paused">
          The folder was last written by another run, of <bdi>{changedBy}</bdi>. This is what it holds now.
        </p>
      )}
      <Facts
        look="inline"
        facts={[
          ["Format", format],
          ["Records", formatNumber(records)],
          ["Files", atLeast + formatNumber(files)],
          ["Size", atLeast + formatBytes(bytes)],
        ]}
      />
      {part("Rows", records, contents.sample.header, contents.sample.rows, { isOpen: true })}
      {contents.problems.map((problem) => (
        <p key={problem} class="note">
          Unreadable: {problem}
        </p>
      ))}
      {part(
        contents.areColumnsSampled ? "Columns, from a sample" : "Columns",
        schema.length,
        ["Name", "Type"],
        schema,
      )}
      {part("Partitions", partitionCount, ["Folder", "Files", "Size"], partitions, { atLeast })}
      {part("Files", files, ["Name", "Size"], named, { atLeast })}
    </div>
  );
}

type Rows = readonly (readonly string[])[];

function Table({ label, header, rows }: { label: string; header: readonly string[]; rows: Rows }): VNode {
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, which the keyboard must be able to do too
    <section class="data" aria-label={label} tabIndex={0}>
      <table>
        <thead>
          <tr>
            {header.map((name, column) => (
              <th key={column} scope="col">
                {name}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((cells, row) => (
            <tr key={row}>
              {cells.map((cell, column) => (
                <td key={column}>{cell}</td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </section>
  );
}
