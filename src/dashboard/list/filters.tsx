import type { VNode } from "preact";
import { useId } from "preact/hooks";
import type { JobFilter } from "../../service/job-service.js";
import { jobStates } from "../../service/job-states.js";

interface FiltersProps {
  readonly filter: JobFilter;
  onChange(change: Partial<Record<keyof JobFilter, string>>): void;
}

/** The address holds UTC, so that it means the same to everyone, and the fields hold local time. */
function asLocal(iso = ""): string {
  const time = new Date(iso);
  if (Number.isNaN(time.getTime())) return "";
  return new Date(time.getTime() - time.getTimezoneOffset() * 60_000).toISOString().slice(0, 16);
}

export function Filters({ filter, onChange }: FiltersProps): VNode {
  const id = useId();
  const timeField = (name: "since" | "before", label: string): VNode => (
    <div class="field">
      <label for={`${id}-${name}`}>{label}</label>
      <input
        id={`${id}-${name}`}
        type="datetime-local"
        max="9999-12-31T23:59"
        defaultValue={asLocal(filter[name])}
        onInput={({ currentTarget: { value } }) => onChange({ [name]: value && new Date(value).toJSON() })}
      />
    </div>
  );
  return (
    <search class="filters">
      <div class="field">
        <label for={`${id}-name`}>Name or id</label>
        <input
          id={`${id}-name`}
          type="search"
          maxLength={100}
          defaultValue={filter.name ?? ""}
          onInput={({ currentTarget }) => onChange({ name: currentTarget.value.trim() })}
          spellcheck={false}
        />
      </div>
      <div class="field">
        <label for={`${id}-status`}>Status</label>
        <select
          id={`${id}-status`}
          value={filter.status ?? ""}
          onChange={({ currentTarget }) => onChange({ status: currentTarget.value })}
        >
          <option value="">Any</option>
          {jobStates.map((state) => (
            <option key={state} value={state}>
              {state[0]!.toUpperCase() + state.slice(1)}
            </option>
          ))}
        </select>
      </div>
      {timeField("since", "Started since")}
      {timeField("before", "Started before")}
    </search>
  );
}
