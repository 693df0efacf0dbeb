import { asFolder } from "../core/object-store.js";
import { Outputs } from "../io/outputs.js";
import type { Job } from "../job/definition.js";
import type { JobSpec } from "../plan/spec.js";
import type { StartRequest } from "./job-service.js";
import type { Mistakes } from "./mistakes.js";

/** Makes a location absolute, or notes the field's mistake and gives "". */
export type Resolve = (field: string, location: string, isFiles: boolean) => string;

interface OutputLocations extends Pick<JobSpec, "output" | "outputs"> {
  /** The folder of each output that writes files, with the request's field that it comes from. */
  readonly folders: readonly (readonly [field: string, folder: string])[];
}

/** Matches a request's `output` and `outputs` to the job's. A dry run needs no folders. */
export function resolveOutputs(
  { name: job, output: format }: Job,
  request: Pick<StartRequest, "output" | "outputs">,
  dryRun: boolean,
  resolve: Resolve,
  mistakes: Mistakes,
): OutputLocations {
  const named = format instanceof Outputs ? format.named : undefined;
  const given = new Map(Object.entries(request.outputs ?? {}));
  for (const [name, location] of given) {
    if (named?.has(name)) continue;
    const advice = named ? ` Its outputs are ${[...named.keys()].join(", ")}.` : "";
    mistakes.add(
      `outputs.${name}`,
      `${job} has no output named "${name}".${advice} If you meant a folder, write ./${name}=${location}`,
    );
  }
  const locate = (field: string, location: string, isFiles: boolean): string => {
    const absolute = resolve(field, location, isFiles);
    return isFiles && absolute ? asFolder(absolute) : absolute;
  };
  const writesFiles = format?.writesFiles === true;
  if (!format && request.output)
    mistakes.add("output", `${job} has no output, so it takes no output location.`);
  if (named && !writesFiles && request.output)
    mistakes.add(
      "output",
      `No output of ${job} writes files, so each location needs its name: name=location.`,
    );
  const output = request.output ? locate("output", request.output, writesFiles) : undefined;

  if (!named) {
    if (writesFiles && !output && !dryRun) mistakes.add("output", `${job} needs an output folder.`);
    return { output, folders: writesFiles && output ? [["output", output]] : [] };
  }
  const outputs: Record<string, string> = {};
  const folders: [string, string][] = [];
  for (const [name, { writesFiles: isFiles = false }] of named) {
    const own = given.get(name);
    const field = own ? `outputs.${name}` : "output";
    const location = own ? locate(field, own, isFiles) : isFiles && output ? `${output}${name}/` : undefined;
    if (location) outputs[name] = location;
    if (isFiles && location) folders.push([field, location]);
    else if (isFiles && !dryRun)
      mistakes.add(
        field,
        `${job} needs a folder for ${name}. Give one for all its outputs, or ${name}=location.`,
      );
  }
  return { output, outputs, folders };
}
