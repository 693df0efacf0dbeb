import * as z from "zod";
import type { Json, JsonObject } from "../core/json.js";
import { limits } from "../core/limits.js";
import { NAME_PATTERN, NAME_RULE } from "../job/names.js";
import { type Settings, settingsChangeSchema, settingsSchema } from "../job/settings.js";
import type {
  Cost,
  Failure,
  JobChange,
  JobError,
  JobOutline,
  JobStatus,
  JobSummary,
  LocationOutline,
  LogEntry,
  LogPage,
  Page,
  ParamOutline,
  RejectedRecord,
  ShardStatus,
  StageStatus,
  StartRequest,
} from "../service/job-service.js";
import { jobStates } from "../service/job-states.js";
import { type WriteMode, writeModes } from "../service/write-modes.js";
import { type Problem, statusOfKind } from "./errors.js";
import { START_KEY_HEADER } from "./route-list.js";

type Fields<T> = { [Name in keyof Required<T>]: z.ZodType<T[Name]> };
type NoNarrower<T, Shape> = {
  [Name in keyof Shape]: Name extends keyof T
    ? [T[Name]] extends [z.output<Shape[Name]>]
      ? unknown
      : never
    : never;
};

/** An object schema that compiles only with the fields of `T`, each no wider and no narrower than there. */
function schemaOf<T>(): <Shape extends Fields<T> & z.ZodRawShape>(
  shape: Shape & NoNarrower<T, Shape>,
) => z.ZodObject<Shape, z.core.$strict> {
  return (shape) => z.strictObject(shape) as never;
}

const count = z.number().int().min(0);
const fraction = z.number().min(0).max(1);
const time = z.iso.datetime();
const tally = z.record(z.string(), z.number());
const location = z.string().min(1);

/** An object that is documented here and handed on untouched, since the job service explains its faults better. */
function checkedByService<T>(documented: z.ZodType): z.ZodType<T> {
  const { $schema: _, ...description } = z.toJSONSchema(documented);
  const isObject = (value: unknown): boolean => typeof value === "object" && !!value && !Array.isArray(value);
  return z
    .custom<T>(isObject, { error: "Invalid input: expected an object" })
    .refine((value) => nestsWithin(limits.nesting, value), `Nested more than ${limits.nesting} levels deep`)
    .meta(description);
}

/** A small body can nest deeply enough to overflow the stack of whatever walks it. */
function nestsWithin(levels: number, value: unknown): boolean {
  if (typeof value !== "object" || value === null) return true;
  return levels > 0 && Object.values(value).every((inner) => nestsWithin(levels - 1, inner));
}

export const jobChange = checkedByService<JobChange>(
  settingsChangeSchema.extend({
    rejected: location
      .optional()
      .describe("A folder for rejected records, for a job that has no place for them."),
  }),
);

const locations = z.union([location, z.array(location).min(1).readonly()]);

export const startRequest = schemaOf<StartRequest>()({
  job: z.string().min(1).describe("A deployed job's name, or locally the path of its file."),
  id: z.string().optional().describe("The same id with the same request is the same job."),
  input: z
    .union([locations, z.record(z.string(), locations)], {
      error: "Invalid input: expected a location, a list of them, or an object with either for each name",
    })
    .optional(),
  output: location.optional(),
  outputs: z.record(z.string(), location).optional().describe("For a job of outputs(), locations by name."),
  rejected: location.optional().describe("The folder for rejected records."),
  params: checkedByService<JsonObject>(z.looseObject({})).optional(),
  settings: checkedByService<Settings>(settingsSchema).optional(),
}).meta({ id: "StartRequest" });

export const startHeaders = z.object({
  [START_KEY_HEADER]: z
    .string()
    .regex(NAME_PATTERN, `it must be ${NAME_RULE}`)
    .optional()
    .describe("Names one attempt to start a job, however often it is sent."),
});

export const resumeRequest = z.strictObject({ acceptChangedCode: z.boolean().optional() });

// Number("") is 0, which would make `?stage=` mean the first stage.
const queryNumber = (schema: z.ZodNumber): z.ZodOptional<z.ZodType<number>> =>
  z.preprocess((text) => (/^\d+$/.test(String(text)) ? Number(text) : text), schema).optional();

export const noFields = z.strictObject({});
export const pageQuery = z.strictObject({
  cursor: z.string().optional().describe("The `next` of the page before."),
  limit: queryNumber(count.min(1).max(1000)).describe("A page may be shorter and not be the last."),
});
const givenTime = z.union([z.iso.datetime({ offset: true }), z.iso.date()], {
  error: "it must be a time, such as 2031-02-01T09:00:00Z, or a date",
});
export const listQuery = pageQuery.extend({
  status: z.enum(jobStates).optional(),
  name: z.string().max(100).optional().describe("Part of the job's name or id, in any letter case."),
  since: givenTime.optional().describe("Started at this time or later. A date is its midnight in UTC."),
  before: givenTime.optional().describe("Started before this time."),
});
export const outlineQuery = z.strictObject({ job: startRequest.shape.job });
export const shardsQuery = pageQuery.extend({
  stage: queryNumber(count).describe("A stage's id. By default, the current stage."),
});
export const logsQuery = pageQuery.extend({
  filter: z
    .string()
    .optional()
    .describe("Only entries with this text in their stage/shard, event, message or path."),
});
export const logFileQuery = z.strictObject({
  path: z.string().min(1).describe("The `file.path` of a log entry."),
  start: queryNumber(count).describe("The offset of the first byte."),
});

const failure = schemaOf<Failure>()({
  name: z.string(),
  message: z.string(),
  stack: z.string().optional(),
  record: z.string().optional(),
  rejected: count.optional(),
}).meta({ id: "Failure" });

const jobError = schemaOf<JobError>()({ ...failure.shape, stage: z.string(), shard: count });

const stageStatus = schemaOf<StageStatus>()({
  id: count,
  name: z.string(),
  shards: count,
  status: z.enum(["pending", "running", "done", "stopped"]),
  shardsDone: count,
  progress: fraction,
  statistics: tally,
  startedAt: time.optional(),
  endedAt: time.optional(),
}).meta({ id: "StageStatus" });

const jobSummary = schemaOf<JobSummary>()({
  id: z.string(),
  name: z.string(),
  status: z.enum(["running", "paused", "succeeded", "failed", "cancelled"]),
  settled: z.boolean().describe("True once nothing more will run unless someone asks."),
  stalled: z.boolean().optional().describe("True if the job has work to do and nothing is doing it."),
  cleaned: z.boolean(),
  dryRun: z.boolean().optional(),
  limit: count.optional().describe("The job reads only this many records of each input."),
  stage: z.string().optional(),
  progress: fraction,
  createdAt: time,
  endedAt: time.optional(),
}).meta({ id: "JobSummary" });

export const jobStatus = schemaOf<JobStatus>()({
  ...jobSummary.shape,
  run: z.string(),
  request: startRequest,
  overrides: checkedByService<Settings>(settingsSchema),
  counters: tally,
  error: jobError.nullable(),
  notice: z.string().optional(),
  stages: z.array(stageStatus).readonly(),
  secondsLeft: z.number().optional().describe("An estimate for the current stage."),
  rejected: count,
  uncommittedRejects: count.optional().describe("Those that failed the job before they could be committed."),
  rejectedFolder: z.string().optional(),
  calls: z
    .object({ inFlight: count, perSecond: z.number(), retries: count, throttledMs: z.number() })
    .optional(),
  skipped: z.object({ files: count, titleLines: count }).optional(),
  temporaryBytes: count,
  cost: schemaOf<Cost>()({ usage: tally, dollars: z.number() }),
}).meta({ id: "JobStatus" });

export const startedJob = jobStatus.extend({
  repeated: z
    .literal(true)
    .optional()
    .describe("An earlier start had made this job, and this one started nothing."),
});

export const catalog = z.strictObject({ items: z.array(z.string()) });

const anyJson = z.any() as z.ZodType<Json>;
const locationOutlines = z
  .array(schemaOf<LocationOutline>()({ name: z.string().optional(), isFiles: z.boolean() }))
  .readonly();
const paramOutline = schemaOf<ParamOutline>()({
  name: z.string(),
  type: z.string().optional(),
  required: z.boolean(),
  description: z.string().optional(),
  choices: z.array(anyJson).readonly().optional(),
  default: anyJson.optional(),
});

export const jobOutline = schemaOf<JobOutline>()({
  name: z.string(),
  inputs: locationOutlines,
  outputs: locationOutlines,
  params: z.array(paramOutline).readonly(),
  takesOtherParams: z.boolean(),
  modes: z.array(z.enum(Object.keys(writeModes) as WriteMode[])).readonly(),
  settings: checkedByService<Settings>(settingsSchema),
}).meta({ id: "JobOutline" });

const shardStatus = schemaOf<ShardStatus>()({
  stage: count,
  shard: count,
  status: z.enum(["pending", "running", "waiting", "retrying", "done", "failed"]),
  slices: count,
  failures: count,
  restarts: count,
  progress: fraction,
  counters: tally,
  statistics: tally,
  workMs: z.number().describe("The time that committed slices worked, without waits."),
  runningMs: z.number().optional().describe("How long the running slice has worked, at least."),
  lastError: failure.optional(),
  startedAt: time.optional(),
  updatedAt: time.optional(),
}).meta({ id: "ShardStatus" });

const logEntry = schemaOf<LogEntry>()({
  at: time,
  stage: z.string(),
  shard: count,
  event: z.string(),
  message: z.string(),
  file: schemaOf<NonNullable<LogEntry["file"]>>()({ path: z.string(), size: count }).optional(),
}).meta({ id: "LogEntry" });

const rejectedRecord = schemaOf<RejectedRecord>()({
  stage: z.string(),
  shard: count,
  place: z.string(),
  reason: z.string(),
  committed: z.boolean(),
}).meta({ id: "RejectedRecord" });

const next = z.string().optional().describe("The cursor of the next page. Only its absence means the end.");

export const jobPage = schemaOf<Page<JobSummary>>()({ items: z.array(jobSummary), next });
export const shardPage = schemaOf<Page<ShardStatus>>()({ items: z.array(shardStatus), next });
export const rejectPage = schemaOf<Page<RejectedRecord>>()({ items: z.array(rejectedRecord), next });
export const logPage = schemaOf<LogPage>()({
  items: z.array(logEntry),
  next,
  tail: z.string().describe("A cursor past these entries, for following a job that is still logging."),
});

export const problem = z
  .object({
    error: schemaOf<Problem>()({
      kind: z.enum(Object.keys(statusOfKind) as Problem["kind"][]),
      message: z.string(),
      field: z.string().optional(),
      others: z
        .array(z.strictObject({ field: z.string().optional(), message: z.string() }))
        .readonly()
        .optional(),
    }),
  })
  .meta({ id: "Problem" });
