import { messageOf } from "../core/errors.js";
import { asFolder } from "../core/object-store.js";
import type { Link } from "../job/chain.js";
import type { Locations } from "../job/definition.js";
import type { JobSpec } from "../plan/spec.js";
import type { Host } from "./host.js";
import type { StartRequest } from "./job-service.js";
import type { Mistakes } from "./mistakes.js";
import { type Resolve, resolveOutputs } from "./output-locations.js";

type Resolved = Pick<JobSpec, "input" | "output" | "outputs" | "rejected" | "folders" | "rejectedFolder"> & {
  /** For each step, its `StepSpec.sources`. */
  readonly sources: (Locations | number)[][];
};

/**
 * Matches a request's locations to the chain's sources and output, and makes them absolute. One that has a mistake is
 * left empty.
 */
export function resolveLocations(
  host: Host,
  chain: readonly Link[],
  request: StartRequest,
  dryRun: boolean,
  mistakes: Mistakes,
): Resolved {
  const resolve: Resolve = (field, location, isFiles) => {
    try {
      return host.resolveLocation(location, isFiles);
    } catch (error) {
      mistakes.add(field, `${field}: ${messageOf(error)}`);
      return "";
    }
  };
  const { input, sources, files } = resolveInputs(chain, request.input, resolve, mistakes);
  const {
    output,
    outputs,
    folders: outputFolders,
  } = resolveOutputs(chain.at(-1)!.job, request, dryRun, resolve, mistakes);

  const ownRejected = outputFolders[0] && `${outputFolders[0][1]}_rejected/`;
  const givenRejected = request.rejected && resolve("rejected", request.rejected, true);
  const rejected = givenRejected ? asFolder(givenRejected) : undefined;
  const apart = rejected === ownRejected ? undefined : rejected;
  const written = apart ? [...outputFolders, ["rejected", apart] as const] : outputFolders;
  for (const [index, [field, folder]] of written.entries()) {
    const kind = field === "rejected" ? "rejected" : "output";
    const [, other] = written.slice(0, index).find(([, earlier]) => overlap(earlier, folder)) ?? [];
    if (other) {
      const subject = kind === "rejected" ? `folder for rejected records, ${folder},` : `output ${folder}`;
      mistakes.add(field, `The ${subject} overlaps the output ${other}.`);
    }
    const read = files.find((file) => overlap(file, folder));
    if (read) {
      const relation = contains(read, folder) ? "lies inside" : "holds";
      mistakes.add(field, `The ${kind} folder ${folder} ${relation} the input ${read}. Choose another.`);
    }
  }

  const folders = dryRun ? [] : written.map(([, folder]) => folder);
  return { input, output, outputs, rejected, sources, folders, rejectedFolder: apart ?? ownRejected };
}

/** The request's field for the source of this name. With `row`, for that one of its locations, if it has several. */
export function inputField(given: StartRequest["input"], name: string | undefined, row?: number): string {
  const isNamed = name !== undefined && !isLocations(given);
  const locations = isNamed ? given?.[name] : given;
  const hasRows = row !== undefined && Array.isArray(locations) && locations.length > 1;
  return `${isNamed ? `input.${name}` : "input"}${hasRows ? `[${row}]` : ""}`;
}

function resolveInputs(
  chain: readonly Link[],
  given: StartRequest["input"],
  resolve: Resolve,
  mistakes: Mistakes,
): Pick<Resolved, "input" | "sources"> & { files: string[] } {
  const wanted = chain.flatMap(({ job, inputName }) =>
    job.sources.filter((source) => !source.upstream).map((source) => source.name ?? inputName),
  );
  const names = [...new Set(wanted.filter((name) => name !== undefined))];
  const unnamed = isLocations(given) ? given : undefined;
  const byName = new Map(given === undefined || isLocations(given) ? [] : Object.entries(given));
  const advice = names.length > 0 ? `Its inputs are ${names.join(", ")}.` : "Give its location with no name.";
  for (const stray of [...byName.keys()].filter((name) => !names.includes(name)))
    mistakes.add(`input.${stray}`, `The job has no input named "${stray}". ${advice}`);
  if (unnamed !== undefined && names.length > 1)
    mistakes.add("input", `The job reads several inputs, so each location needs its name. ${advice}`);

  const files: string[] = [];
  const resolved = new Map<string | undefined, Locations>();
  const sources = chain.map(({ job, inputName }) =>
    job.sources.map((source) => {
      if (source.upstream) return chain.findIndex((link) => link.job === source.upstream);
      const name = unnamed === undefined ? (source.name ?? inputName) : undefined;
      const field = inputField(given, name);
      const locations = [unnamed ?? byName.get(name ?? "") ?? []].flat();
      const isFiles = source.input.readsFiles === true;
      if (locations.length > 1 && !isFiles)
        mistakes.add(
          field,
          `${field} has ${locations.length} locations, and only an input of files takes several.`,
        );
      if (locations.length === 0 || locations.includes("")) {
        if (isFiles) mistakes.add(field, `${field} is missing: ${job.name} needs files to read.`);
        return "";
      }
      const absolute = locations.map((location, row) => {
        const mark = isFiles && location.startsWith("@") ? "@" : "";
        const path = resolve(inputField(given, name, row), location.slice(mark.length), isFiles);
        if (isFiles && path) files.push(path);
        return path && mark + path;
      });
      resolved.set(name, absolute.length === 1 ? absolute[0]! : absolute);
      return resolved.get(name)!;
    }),
  );
  const isNamed = given !== undefined && unnamed === undefined;
  return { sources, files, input: isNamed ? Object.fromEntries(resolved) : resolved.get(undefined) };
}

function isLocations(given: StartRequest["input"]): given is Locations {
  return typeof given === "string" || Array.isArray(given);
}

function contains(outer: string, inner: string): boolean {
  return asFolder(inner).startsWith(asFolder(outer));
}

export function overlap(a: string, b: string): boolean {
  return contains(a, b) || contains(b, a);
}
