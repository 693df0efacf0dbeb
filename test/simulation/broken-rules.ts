import type { Patch } from "./bundle.js";

/** One way to break one rule of the protocol. docs/simulation.md lists the rules. */
export interface BrokenRule {
  readonly rule: string;
  readonly name: string;
  readonly patches: readonly Patch[];
}

const broken = (rule: string, name: string, ...patches: Patch[]): BrokenRule => ({ rule, name, patches });

const ATTEMPT = "engine/attempt.ts";
const CHANGE = "table/folder-change.ts";
const HANDLER = "engine/handle-wake-up.ts";
const JOBS = "engine/job-transitions.ts";
const LEDGER = "engine/ledger.ts";
const SCHEDULER = "engine/scheduler.ts";
const STEPS = "table/swap-steps.ts";
const SWAP = "table/swap.ts";
const SWEEPER = "engine/sweeper.ts";

/** The first for each rule is the one that is caught soonest. */
export const BROKEN_RULES: readonly BrokenRule[] = [
  broken("1", "a shard with no item counts as done", [
    "engine/frontier.ts",
    'if (item?.status !== "done") return shard;',
    'if (item && item.status !== "done") return shard;',
  ]),
  broken("2", "a write isn't read back", [
    LEDGER,
    "(await state.get(item))?.version === item.version",
    "false",
  ]),
  broken("2", "a write isn't conditional", [
    LEDGER,
    "state.put(item, expected)",
    "state.put(item, (await state.get(item))?.version)",
  ]),
  broken("3", "a leased shard can be claimed", [
    HANDLER,
    "if (item?.lease) {",
    "if (item?.lease?.until <= now) {",
  ]),
  broken("3", "a shard that is backing off runs", [HANDLER, "notBeforeOf(item, job, stage) > now", "false"]),
  broken("3", "a paused job runs", [JOBS, 'if (job.status === "paused") return undefined;', ""]),
  broken(
    "3",
    "the next wake-up is sent before the commit",
    [ATTEMPT, "else await scheduler.wakeWhenDue(job, stage, written);", ""],
    [
      ATTEMPT,
      "const written = await scheduler.ledger.replace<ShardItem>(item.version, committed);",
      `if (!commit.done) await scheduler.wakeWhenDue(job, stage, committed);
       const written = await scheduler.ledger.replace<ShardItem>(item.version, committed);`,
    ],
  ),
  broken("4", "a holder writes objects after its lease", [
    "engine/attempt-objects.ts",
    "clock.now() >= fenceAt",
    "false",
  ]),
  broken("4", "a lease doesn't record that retry is forbidden", [
    ATTEMPT,
    "await this.forbidRetry(signal);",
    "{}",
  ]),
  broken("4", "an expired lease spends no retry", [SCHEDULER, "wish: undefined,", 'wish: "slow-down",']),
  broken("5", "runs are deleted before they are read", [
    "plan/temporary-objects.ts",
    "later.slice(last + 1).find(",
    "later.find(",
  ]),
  broken("5", "a slice deletes the checkpoint that it started from", [
    ATTEMPT,
    "const result = await task.run();",
    `const result = await task.run();
     if (this.item.checkpoint?.object) await slice.scratch.objects.delete([this.item.checkpoint.object.location]);`,
  ]),
  broken("5", "a slice's attempts share their objects' names", [ATTEMPT, "random.token()", "item.slice"]),
  broken("6", "any shard moves the frontier", [
    "engine/frontier.ts",
    "!== done) return false;",
    "< 0) return false;",
  ]),
  broken("6", "the new frontier isn't read again", [
    "engine/frontier.ts",
    'if (item?.status !== "done") return false;',
    "return false;",
  ]),
  broken("7", "the sweeper sends no wake-ups", [SWEEPER, "idle.slice(0, spare)", "[]"]),
  broken("7", "the sweeper takes a backlog for idleness", [SWEEPER, "idle.slice(0, spare)", "idle"]),
  broken("7", "the sweeper ends no stage", [
    SWEEPER,
    "return scheduler.endStage(job, stage, items);",
    "return;",
  ]),
  broken("7", "the index entry is written after the job", [
    "engine/control.ts",
    "await this.markUnsettled(id);\n    await ledger.replace",
    "await ledger.replace",
  ]),
  broken("8", "resuming keeps the epoch", [JOBS, "epoch: job.epoch + 1,", ""]),
  broken("8", "a wake-up doesn't see that its shard has failed", [
    HANDLER,
    "item && hasFailed(item, job)",
    "false",
  ]),
  broken("9", "old files go while the old manifest stands", [
    STEPS,
    "...hide, ...exchange,",
    "...exchange, ...hide,",
  ]),
  broken("9", "the manifest comes before the files", [
    STEPS,
    "...exchange, ...show,",
    "...show, ...exchange,",
  ]),
  broken("9", "a manifest comes before its pages", [
    STEPS,
    "[...addPages, ...hide, ...exchange, ...show,",
    "[...hide, ...exchange, ...show, ...addPages,",
  ]),
  broken("9", "a job that is publishing can be cancelled", [JOBS, "stage.irreversible &&", "false &&"]),
  broken("9", "a draft is placed before it is whole", [
    "stages/publish.ts",
    "group.every(({ isWhole }) => isWhole)",
    "true",
  ]),
  broken("10", "a failed job loses its objects", [
    SCHEDULER,
    "const { job, changed } = await this.ledger.updateJob(id, transition);",
    `const { job, changed } = await this.ledger.updateJob(id, (stored) => {
       const next = transition(stored);
       if (next.status !== "failed" || stored.status === "failed") return next;
       const clean = { name: "clean", shards: 1, id: next.nextStageId, startedAt: next.endedAt };
       return { ...next, closing: [...next.closing, clean], nextStageId: clean.id + 1 };
     });`,
  ]),
  broken("10", "clean doesn't wait for a live attempt", [
    "stages/clean.ts",
    "shard.lease.until > now",
    "false",
  ]),
  broken("10", "a claim doesn't read the job again", [
    HANDLER,
    "await ledger.job(job.id).catch(() => undefined)",
    "job",
  ]),
  broken("10", "a closing stage's failure fails the job", [
    JOBS,
    "if (!hasEnded(job)) return end(",
    "if (true) return end(",
  ]),
  broken("11", "an overwrite replaces an output that it never saw", [
    CHANGE,
    "identityOf(current) !== given.replaces",
    "false",
  ]),
  broken("11", "input files aren't pinned", [
    "io/files/input-file.ts",
    "context.lockInput ? part.spec.version : undefined",
    "undefined",
  ]),
  broken("12", "an incremental job commits files that another has added", [
    CHANGE,
    "if (given.inputsAreNew)",
    "if (false)",
  ]),
  broken("12", "a claim isn't exclusive", [
    "table/claim.ts",
    "scratch.objects.writeIf(location, bytes, stored?.version)",
    "scratch.objects.writeIf(location, bytes, (await scratch.objects.stat(location))?.version)",
  ]),
  broken("12", "an output may lie inside another", [
    "table/output-folder.ts",
    "if (!isOutput) return;",
    "return;",
  ]),
  broken("12", "a second folder's claim is broken without asking the lead", [
    SWAP,
    "await leadOf(objects, claim);",
    "claim;",
  ]),
  broken("13", "clean doesn't finish a committed swap", [
    "stages/clean.ts",
    '(await clearOwnClaim(slice, folder)) === "due"',
    "false",
  ]),
  broken("13", "a committed claim can be broken", [
    SWAP,
    "if (lead?.swap) {",
    "if (lead?.swap && lead.run === slice.job.run) {",
  ]),
  broken("13", "a finished swap leaves no receipt", [
    SWAP,
    "await objects.write(receiptOf(folders, run), new Uint8Array());",
    "",
  ]),
  broken("13", "a stalled attempt commits without looking again", [
    "table/commit.ts",
    " && (await isStillToPublish(slice, folders))",
    "",
  ]),
  broken("14", "a delete isn't conditional", [
    SWAP,
    "await objects.deleteIf(step.remove);",
    "await objects.delete(step.remove.map(({ location }) => location));",
  ]),
  broken("14", "the manifest is written, not placed", [
    SWAP,
    "const [version] = await this.placeCopies([step.show], number);",
    "const version = await objects.write(step.show.target, await objects.read(step.show.source.location)) ?? 1;",
  ]),
  broken("14", "a file is deleted by a version that can come back", [
    CHANGE,
    "{ remove: whose(true), bury: whose(false) }",
    "{ remove: [...whose(true), ...whose(false)], bury: [] }",
  ]),
  broken("14", "a draft is placed without being recorded", [
    SWAP,
    "await this.record({ steps, done: number, drafts })",
    "await Promise.resolve()",
  ]),
  broken("turn", "a wake-up from an earlier turn is taken", [HANDLER, "turn !== (item?.turn ?? 0)", "false"]),
];
