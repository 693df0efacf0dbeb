import type { Json } from "../core/json.js";
import { FileFormat } from "../io/file-format.js";
import type { Output } from "../io/output.js";
import { Outputs } from "../io/outputs.js";
import { alternatives, describeSchema, type JsonSchema } from "../io/schema-fields.js";
import { chainOf, type Link } from "../job/chain.js";
import type { Job } from "../job/definition.js";
import { checkMode } from "../table/modes.js";
import type { JobOutline, LocationOutline, ParamOutline } from "./job-service.js";
import { Mistakes } from "./mistakes.js";
import { type WriteMode, writeModes } from "./write-modes.js";

interface ParamSchema extends JsonSchema {
  readonly description?: string;
  readonly default?: Json;
  readonly enum?: readonly Json[];
  readonly const?: Json;
}

/** What a start request for this job can hold. With `hidesText`, no default is told that could be a secret. */
export function outlineOf(job: Job, hidesText: boolean): JobOutline {
  const chain = chainOf(job);
  const named = job.output instanceof Outputs ? [...job.output.named] : undefined;
  const outputs: [string | undefined, Output<unknown>][] =
    named ?? (job.output ? [[undefined, job.output]] : []);
  const schemas = chain.flatMap(({ job: { params } }) => (params ? [describeSchema(params, "input")] : []));
  const params = schemas.flatMap(({ properties = {}, required = [] }) =>
    Object.entries(properties).map(([name, schema]) =>
      paramOf(name, schema, required.includes(name), hidesText),
    ),
  );
  return {
    name: job.name,
    inputs: inputsOf(chain),
    outputs: outputs.map(([name, output]) => ({ name, isFiles: output.writesFiles === true })),
    // Jobs of a chain may share a parameter, which is required if any of them requires it.
    params: [...new Set(params.map(({ name }) => name))].map((name) => {
      const same = params.filter((param) => param.name === name);
      return same.find(({ required }) => required) ?? same[0]!;
    }),
    takesOtherParams: schemas.some(
      ({ properties, additionalProperties }) => !properties || additionalProperties,
    ),
    modes: modesOf(
      chain,
      outputs.map(([, output]) => output).filter(({ writesFiles }) => writesFiles),
    ),
    settings: job.settings ?? {},
  };
}

function inputsOf(chain: readonly Link[]): LocationOutline[] {
  const all = chain.flatMap(({ job, inputName }) =>
    job.sources
      .filter(({ upstream }) => !upstream)
      .map(({ name = inputName, input }) => ({ name, isFiles: input.readsFiles === true })),
  );
  // A request names all of its locations or gives one for all.
  const isNamed = all.some(({ name }) => name) && !all.some(({ name, isFiles }) => !name && isFiles);
  const names = isNamed ? [...new Set(all.flatMap(({ name }) => name ?? []))] : [undefined];
  return names.map((name) => ({
    name,
    isFiles: all.some((source) => source.isFiles && (!isNamed || source.name === name)),
  }));
}

function modesOf(chain: readonly Link[], folders: readonly Output<unknown>[]): WriteMode[] {
  if (folders.length === 0) return [];
  const arePartitioned = folders.every(
    (output) => output instanceof FileFormat && output.partitionBy.length > 0,
  );
  return (Object.keys(writeModes) as WriteMode[]).filter((mode) => {
    if (mode === "overwritePartitions") return arePartitioned;
    return new Mistakes().from(() => checkMode(chain, [writeModes[mode]]) ?? true);
  });
}

function paramOf(name: string, schema: ParamSchema, required: boolean, hidesText: boolean): ParamOutline {
  const options: ParamSchema[] = alternatives(schema).filter(({ type }) => type !== "null");
  const listed = options.map((one) => one.enum ?? (one.const === undefined ? undefined : [one.const]));
  const choices = listed.length > 0 && listed.every((some) => some !== undefined) ? listed.flat() : undefined;
  const types = new Set(options.map(({ type }) => type as string | undefined));
  const isHarmless = choices || typeof schema.default === "number" || typeof schema.default === "boolean";
  return {
    name,
    type: types.size === 1 ? [...types][0] : undefined,
    required,
    description: schema.description,
    choices,
    default: hidesText && !isHarmless ? undefined : schema.default,
  };
}
