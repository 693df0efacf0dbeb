import type { StandardSchemaV1 } from "@standard-schema/spec";
import { type Mistake, RequestError } from "../core/errors.js";
import type { JsonObject } from "../core/json.js";
import { describeSchema, type JsonSchema } from "../io/schema-fields.js";

type Given = Record<string, unknown>;
type Path = readonly string[];

/**
 * Each schema's result for the parameters that it knows. Schemas drop unknown keys in silence, which would
 * let `dryrun` turn `dryRun` off, so a key that no schema looks at is refused here.
 */
export async function checkParams(
  schemas: readonly (StandardSchemaV1 | undefined)[],
  given: JsonObject,
): Promise<unknown[]> {
  const ignored = await Promise.all(schemas.map((schema) => ignoredPaths(schema, given)));
  const knows = (index: number, key: string): boolean =>
    !ignored[index]!.some((path) => path.length === 1 && path[0] === key);
  const unknown = Object.keys(given).find((key) => !schemas.some((_, index) => knows(index, key)));
  if (unknown !== undefined) throw unknownParameter([unknown], schemas);

  return Promise.all(
    schemas.map(async (schema, index) => {
      if (!schema) return {};
      const own = Object.fromEntries(Object.entries(given).filter(([key]) => knows(index, key)));
      const { input, output } = await validateSpelt(schema, own);
      // Inside a parameter, a schema may pass on what it doesn't look at.
      for (const path of await ignoredPaths(schema, input)) {
        const parent = path.slice(0, -1).reduce((value, key) => (value as Given | undefined)?.[key], output);
        if (isObject(parent) && !Object.hasOwn(parent, path.at(-1)!)) throw unknownParameter(path, [schema]);
      }
      return output;
    }),
  );
}

/** Not every Standard Schema can list its keys, so it is given a copy whose getters note what it reads. */
async function ignoredPaths(schema: StandardSchemaV1 | undefined, given: Given): Promise<Path[]> {
  const ignored = new Set<Path>();
  const watch = (value: unknown, parent: Path): unknown => {
    if (!isObject(value)) return value;
    const copy = Array.isArray(value) ? [] : {};
    for (const key of Object.keys(value)) {
      const path = [...parent, key];
      ignored.add(path);
      let held = watch(value[key], path);
      const get = (): unknown => {
        ignored.delete(path);
        return held;
      };
      Object.defineProperty(copy, key, {
        enumerable: true,
        configurable: true,
        get,
        set: (to) => (held = to),
      });
    }
    return copy;
  };
  const watched = watch(given, []);
  await schema?.["~standard"].validate(watched);
  return [...ignored];
}

/** A command line gives only strings, so one that the schema refuses is tried as what it spells. */
async function validateSpelt(
  schema: StandardSchemaV1,
  given: Given,
): Promise<{ input: Given; output: unknown }> {
  const input = { ...given };
  const untried = new Map(Object.entries(given).map(([key, value]) => [key, otherReadings(value)]));
  const firstComplaints = new Map<string, StandardSchemaV1.Issue>();
  for (;;) {
    const result = await schema["~standard"].validate(structuredClone(input));
    if (!result.issues) {
      // To a coercing schema, any string but the empty one is true.
      const output = result.value as Given | undefined;
      const misread = Object.keys(input).find(
        (key) => /^(false|0)$/i.test(`${input[key]}`) && output?.[key] === true,
      );
      if (misread === undefined || typeof input[misread] !== "string") return { input, output };
      input[misread] = false;
      continue;
    }
    const issues = new Map(result.issues.toReversed().map((issue) => [pathOf(issue)[0] ?? "", issue]));
    const complaints = [...issues].reverse();
    const [key, issue] = complaints.find(([key]) => untried.get(key)?.length) ?? [];
    if (key === undefined)
      throw RequestError.of(complaints.map(([key, last]) => mistakeOf(firstComplaints.get(key) ?? last)));
    // Of the readings that fail, the first that isn't the plain string has the most telling complaint.
    if (!firstComplaints.has(key) && input[key] !== given[key]) firstComplaints.set(key, issue!);
    input[key] = untried.get(key)!.shift();
  }
}

function otherReadings(value: unknown): unknown[] {
  if (typeof value !== "string") return [];
  if (/^-?(0|[1-9]\d*)$/.test(value)) {
    return Number.isSafeInteger(Number(value)) ? [Number(value), BigInt(value)] : [BigInt(value)];
  }
  try {
    return [JSON.parse(/^(true|false)$/i.test(value) ? value.toLowerCase() : value)];
  } catch {
    return [];
  }
}

function isObject(value: unknown): value is Given {
  return typeof value === "object" && value !== null;
}

function pathOf(issue: StandardSchemaV1.Issue): string[] {
  return (issue.path ?? []).map((part) => String(typeof part === "object" ? part.key : part));
}

function mistakeOf(issue: StandardSchemaV1.Issue): Mistake {
  const field = ["params", ...pathOf(issue)].join(".");
  return { field, message: `${field}: ${issue.message}` };
}

function unknownParameter(path: Path, schemas: readonly (StandardSchemaV1 | undefined)[]): RequestError {
  const field = ["params", ...path].join(".");
  const names = schemas.flatMap((schema) => {
    let parent: JsonSchema | undefined = describeSchema(schema, "input");
    for (const key of path.slice(0, -1)) parent = parent?.items ?? parent?.properties?.[key];
    return Object.keys(parent?.properties ?? {});
  });
  const listed = names.length > 0 ? ` The job takes ${[...new Set(names)].join(", ")}.` : "";
  const hint = schemas.some(Boolean) ? listed : " The job takes none: declare them in its `params`.";
  return new RequestError("invalid", `${field}: there is no such parameter.${hint}`, field);
}
