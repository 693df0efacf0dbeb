import { sumTallies, type Tally } from "../../src/core/tally.js";
import { sizeOfItem } from "../../src/io/dynamodb/item-limits.js";
import { modelSort } from "../../test/simulation/scale/model.js";
import type { AwsCall } from "../../test/support/aws/aws-call.js";
import type { ProxyOptions } from "../../test/support/aws/proxy.js";
import { Cloud } from "../aws/cloud.js";
import { inputFolder } from "../inputs.js";
import type { Bench } from "../options.js";
import { printTable } from "../report.js";

const MEGABYTES = 120;
const FILES = 4;
/** Small enough for a merge stage of several bands, and for its shards and the sort's to take slices through the disk. */
const SETTINGS = { sortMemoryBytes: 80 * 1024, shards: 20, partitions: 70 };
const TOLERANCE = 0.15;

const KINDS = {
  objectReads: "S3 reads",
  objectWrites: "S3 writes, copies and listings",
  stateReadUnits: "DynamoDB read units",
  stateWriteUnits: "DynamoDB write units",
  messages: "SQS messages",
};

/** Sorts real bytes through the deployed functions, and fails unless the cost model foretold each kind of request. */
export async function checkModel({ data }: Pick<Bench, "data">): Promise<void> {
  const tallies = new Map<AwsCall, Tally>();
  const intercept: ProxyOptions["intercept"] = async (call, forward) => {
    if (call.service !== "dynamodb") return undefined;
    const reply = await forward();
    tallies.set(call, tableUsage(call, JSON.parse(String(reply.body))));
    return reply;
  };
  const input = await inputFolder(data, "records", MEGABYTES);
  const { status, calls } = await Cloud.use({ intercept }, (cloud) => cloud.run("sort", input, SETTINGS));
  const counted = sumTallies(calls.map((call) => tallies.get(call) ?? otherUsage(call)));
  const { usage, stages } = modelSort(MEGABYTES * 1e6, 1, SETTINGS, { files: FILES });

  const ran = status.stages.filter(({ name }) => ["map", "merge", "sort", "publish"].includes(name));
  const shards = [ran, stages].map((list) => list.map((stage) => stage.shards).join(", "));
  const errors = Object.keys(KINDS).map((kind) => usage[kind]! / counted[kind]! - 1);
  printTable(`A sort of ${MEGABYTES} MB with ${JSON.stringify(SETTINGS)}.`, [
    ["", "Counted", "Modelled", "Off by", "In `status`"],
    ["Shards of each stage", ...shards, "", ""],
    ...Object.entries(KINDS).map(([kind, label], index) => [
      label,
      ...[counted, usage].map((tally) => tally[kind]!.toFixed(0)),
      `${(100 * errors[index]!).toFixed(0)}%`,
      status.cost.usage[kind]!.toFixed(0),
    ]),
  ]);
  if (shards[0] !== shards[1] || errors.some((error) => !(Math.abs(error) <= TOLERANCE))) {
    throw new Error(`The model is off by more than ${100 * TOLERANCE}%, or has other stages.`);
  }
}

function otherUsage({ service, operation, input }: AwsCall): Tally {
  if (service === "sqs") return { messages: input.Entries.length };
  if (service !== "s3" || /^(Delete|Abort)/.test(operation)) return {};
  return /^(Get|Head)/.test(operation) ? { objectReads: 1 } : { objectWrites: 1 };
}

type Attributes = Parameters<typeof sizeOfItem>[0];

function tableUsage(
  { operation, input }: AwsCall,
  reply: { Item?: Attributes; Items?: Attributes[] },
): Tally {
  const units = (items: readonly Attributes[], bytes: number): number =>
    Math.max(1, Math.ceil(items.reduce((total, item) => total + sizeOfItem(item), 0) / bytes));
  return operation === "GetItem" || operation === "Query"
    ? { stateReadUnits: units(reply.Items ?? [reply.Item ?? {}], 4096) }
    : { stateWriteUnits: units([input.Item ?? {}], 1024) };
}
