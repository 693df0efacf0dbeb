import { resolve } from "node:path";
import { Command, InvalidArgumentError, Option } from "commander";
import { type Contender, isInstalled, peers } from "./contenders.js";
import { note } from "./report.js";
import { type Workload, workloads } from "./workloads.js";

const PARTS = ["peers", "scale", "start-up", "checkpoints", "floor", "calls", "aws", "shuffle"] as const;
export type PartName = (typeof PARTS)[number];

export interface Options {
  readonly parts: readonly PartName[];
  readonly workloads: readonly Workload[];
  readonly peers: readonly Contender[];
  /** In megabytes. */
  readonly size: number;
  readonly runs: number;
  /** In seconds. */
  readonly budget?: number;
  readonly data: string;
}

/** What a part of the benchmark is given. */
export interface Bench extends Options {
  /** The folder in which Shardline is installed, with the job files. */
  readonly project: string;
}

export function readOptions(): Options {
  const list = (flags: string, description: string, choices: readonly string[]): Option =>
    new Option(flags, description).choices(choices);
  const names = workloads.map(({ name }) => name);
  const given = new Command("npm run bench --")
    .addOption(list("--parts <names...>", "what to measure", PARTS).default(["peers"]))
    .addOption(list("--workloads <names...>", "the jobs to run", names).default(names, "all"))
    .addOption(list("--peers [names...]", "by default all that are installed", Object.keys(peers)))
    .option("--size <megabytes>", "of each input; `scale` also runs ten times this", wholeNumber, 500)
    .option("--runs <count>", "of each command", wholeNumber, 3)
    .option("--budget <seconds>", "stop repeating a command once its runs add up to this", wholeNumber)
    .option("--data <folder>", "where inputs are made and kept", "bench/data")
    .parse()
    .opts();
  return {
    parts: given.parts,
    workloads: workloads.filter(({ name }) => given.workloads.includes(name)),
    peers: choosePeers(given.peers === true ? [] : given.peers),
    size: given.size,
    runs: given.runs,
    budget: given.budget,
    data: resolve(given.data),
  };
}

function choosePeers(names: readonly string[] | undefined): Contender[] {
  return Object.entries(peers).flatMap(([name, peer]) => {
    if (names && !names.includes(name)) return [];
    if (isInstalled(peer)) return [peer];
    note(`${peer.name} is left out, because \`${peer.probe.join(" ")}\` fails.`);
    return [];
  });
}

function wholeNumber(text: string): number {
  if (!/^[1-9]\d*$/.test(text)) throw new InvalidArgumentError("Give a whole number above 0.");
  return Number(text);
}
