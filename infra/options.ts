import { Duration, RemovalPolicy, Size, SizeRoundingBehavior, StringConcat, Tokenization } from "aws-cdk-lib";
import { DISK_MB, FREE_DISK_MB, LEAN_MB, ONE_CORE_MB } from "../src/core/aws/lambda-sizes.js";
import { ShardlineError } from "../src/core/errors.js";
import type { EnginePolicy } from "../src/engine/policy.js";
import { DEPLOYMENT_VARIABLE } from "../src/functions/deployment.js";
import type { ShardlineProps } from "./props.js";

const defaults = {
  environment: {},
  secrets: {},
  synthEnvironment: {},
  timeout: Duration.minutes(5),
  // One whole core, and the most that a new account allows.
  memoryTiers: [ONE_CORE_MB, 3008],
  ephemeralStorageSize: Size.mebibytes(FREE_DISK_MB),
  layers: [],
  externalModules: [],
  maxRunTime: Duration.days(3),
  maxSlicesPerShard: 100_000,
  workRetention: Duration.days(14),
  historyRetention: Duration.days(90),
  removalPolicy: RemovalPolicy.RETAIN_ON_UPDATE_OR_DELETE,
} satisfies Partial<ShardlineProps>;

export type Options = ShardlineProps & Required<Pick<ShardlineProps, keyof typeof defaults>>;

/** Without `maxConcurrency`, the most slices at once on each tier. The sweeper lowers it to fit a small quota. */
export const DEFAULT_CONCURRENCY = 100;

/** The alarm on throttling has a metric for each, and CloudWatch allows no more. */
const MAX_TIERS = 10;
const MAX_ENVIRONMENT_BYTES = 4096;
/** A guess at a name, URL or ARN that is known only once deployed. */
const TOKEN_BYTES = 120;

/** The props with their defaults, or an error that says which is wrong. `path` is the construct's. */
export function checkedOptions(props: ShardlineProps, path: string): Options {
  const given = Object.entries(props).filter(([, value]) => value !== undefined);
  const options: Options = { ...defaults, ...Object.fromEntries(given), jobs: props.jobs };
  const { jobs, timeout, memoryTiers, maxSlicesPerShard, environment, secrets } = options;
  const [run, work, history] = [options.maxRunTime, options.workRetention, options.historyRetention].map(
    (duration) => duration.toMilliseconds(),
  ) as [number, number, number];
  const variables = [...Object.keys(environment), ...Object.keys(secrets)];

  const rules: [holds: boolean, message: string][] = [
    [jobs.length > 0, "`jobs` must list at least one job file."],
    [isBetween(timeout.toMilliseconds() / 1000, 10, 900), "`timeout` must be from 10 seconds to 15 minutes."],
    [
      isBetween(options.maxConcurrency ?? DEFAULT_CONCURRENCY, 2, 1000),
      "`maxConcurrency` must be a whole number from 2 to 1000.",
    ],
    [
      isBetween(memoryTiers.length, 1, MAX_TIERS) &&
        memoryTiers.every((size) => isBetween(size, 512, 10_240)) &&
        isDistinct(memoryTiers),
      `\`memoryTiers\` must list different sizes in MB, each from 512 to 10240, and at most ${MAX_TIERS}.`,
    ],
    [
      isBetween(
        options.ephemeralStorageSize.toMebibytes({ rounding: SizeRoundingBehavior.NONE }),
        FREE_DISK_MB,
        DISK_MB,
      ),
      `\`ephemeralStorageSize\` must be from ${FREE_DISK_MB} to ${DISK_MB} MiB.`,
    ],
    [
      isBetween(maxSlicesPerShard, 1, Number.MAX_SAFE_INTEGER),
      "`maxSlicesPerShard` must be a whole number above 0.",
    ],
    [run > 0 && run <= work, "`maxRunTime` must be above zero, and no longer than `workRetention`."],
    [history > work, "`historyRetention` must be longer than `workRetention`."],
    [options.vpc !== undefined || options.vpcSubnets === undefined, "`vpcSubnets` needs a `vpc`."],
    [
      isDistinct([...variables, DEPLOYMENT_VARIABLE]),
      `A variable may be in \`environment\` or \`secrets\` but not both, and ${DEPLOYMENT_VARIABLE} in neither.`,
    ],
  ];
  const broken = rules.find(([holds]) => !holds);
  if (broken) throw new ShardlineError(`${path}: ${broken[1]}`);
  return options;
}

/** Lambda's own refusal would come only in the middle of a deploy. */
export function checkEnvironmentSize(environment: Readonly<Record<string, string>>, path: string): void {
  const guess = { mapToken: () => "x".repeat(TOKEN_BYTES) };
  const text = Tokenization.reverseString(JSON.stringify(environment)).mapTokens(guess);
  const bytes = Buffer.byteLength(text.join(new StringConcat()));
  if (bytes <= MAX_ENVIRONMENT_BYTES) return;
  throw new ShardlineError(
    `${path}: the functions' variables would take about ${bytes} bytes, and Lambda allows ${MAX_ENVIRONMENT_BYTES}. ` +
      "Move large values from `environment` to `secrets`, or to a job's `files`.",
  );
}

/** The slices' functions: the user's from the smallest up, and then the lean one, if it would be a new size. */
export function tiersOf({ memoryTiers }: Options): { memorySize: number; isLean?: true }[] {
  const tiers = memoryTiers.toSorted((a, b) => a - b).map((memorySize) => ({ memorySize }));
  const hasRoom = tiers.length < MAX_TIERS && !memoryTiers.includes(LEAN_MB);
  return hasRoom ? [...tiers, { memorySize: LEAN_MB, isLean: true }] : tiers;
}

export function policyOf(options: Options): EnginePolicy {
  return {
    capacity: options.maxConcurrency ?? DEFAULT_CONCURRENCY,
    backOffMs: 2_000,
    idleMs: 60_000,
    billedMemoryBytes: Math.min(...options.memoryTiers) * 2 ** 20,
    maxRunMs: options.maxRunTime.toMilliseconds(),
    maxSlicesPerShard: options.maxSlicesPerShard,
    objectLifetimeMs: options.workRetention.toMilliseconds(),
    itemLifetimeMs: options.historyRetention.toMilliseconds(),
  };
}

function isBetween(value: number, min: number, max: number): boolean {
  return Number.isInteger(value) && value >= min && value <= max;
}

function isDistinct(values: readonly unknown[]): boolean {
  return new Set(values).size === values.length;
}
