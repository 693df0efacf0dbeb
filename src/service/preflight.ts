import pMap from "p-map";
import { messageOf, recoveryOf } from "../core/errors.js";
import type { JobItem } from "../engine/items.js";
import { createJob } from "../engine/job-transitions.js";
import { Ledger } from "../engine/ledger.js";
import type { Input } from "../io/input.js";
import { chainOf } from "../job/chain.js";
import { listContextOf } from "../plan/list-context.js";
import { Step } from "../plan/step.js";
import { targetsOf } from "../plan/targets.js";
import { checkPartitioned, givesWayTo, intentsOf, surveyUnclaimed } from "../stages/check-outputs.js";
import { listingOptionsOf } from "../stages/list-parts.js";
import { newInputsOf } from "../table/consumed-inputs.js";
import { checkUnreserved } from "../table/reservations.js";
import type { Host } from "./host.js";
import type { StartRequest } from "./job-service.js";
import { inputField } from "./locations.js";
import { Mistakes } from "./mistakes.js";
import { draftJob, loadJob } from "./start-request.js";

/** A look that takes longer, as at a huge folder, is left to planning. */
const PATIENCE_MS = 10_000;
const LOOKS_AT_ONCE = 16;

/** Throws a `JobFailureError` if planning would fail on the request's `field`. */
type Look = readonly [field: string, look: () => Promise<unknown>];

/**
 * Refuses a request whose job would fail at planning for one of its locations: an input with no files, an output that
 * is taken, a table that doesn't exist. It writes nothing, and runs no worker or hook. Planning still checks it all.
 */
export async function preflight(host: Host, request: StartRequest): Promise<void> {
  const mistakes = new Mistakes();
  const loaded = await loadJob(host, request.job);
  const draft = createJob(await draftJob(host, request, loaded, mistakes), "", host.policy, 0) as JobItem;
  const { chain } = new Step(draft, 0, loaded, host.workFolder);
  const signal = AbortSignal.timeout(PATIENCE_MS);
  const looks = [...inputLooks(host, chain, request, signal), ...outputLooks(host, chain.at(-1)!, request)];

  const errors: unknown[] = [];
  const take = ([, look]: Look, index: number): Promise<unknown> =>
    look().catch((error) => (errors[index] = error));
  await pMap(looks, take, { concurrency: LOOKS_AT_ONCE, signal }).catch(() => {});
  for (const [index, [field]] of looks.entries()) {
    // Any other error may pass, and planning has retries for it.
    if (recoveryOf(errors[index]) === "fail-job")
      mistakes.add(
        field,
        messageOf(errors[index]).replace("then resume the job", "then start the job again"),
      );
  }
  mistakes.refuseIfAny();
}

/** What any other location means is known only to the user's own Input or Output, which must run in a slice. */
const isTable = (location: string): boolean => location.startsWith("dynamodb://");

function inputLooks(host: Host, chain: readonly Step[], request: StartRequest, signal: AbortSignal): Look[] {
  const { objects } = host.ports;
  const newInputs = newInputsOf(chain.at(-1)!, objects);
  const list = async (step: Step, input: Input<unknown>, location: string): Promise<unknown> => {
    // If the output can't be read, that is the output's mistake.
    const mayBeEmpty = step.number === 0 && (await newInputs?.followsEarlierJob().catch(() => true));
    const options = { ...listingOptionsOf(step, host, objects), mayBeEmpty, signal };
    return input.list(listContextOf(step.job.name, [location], options), undefined);
  };
  return chainOf(chain.at(-1)!.job).flatMap(({ job, inputName }, number) =>
    job.sources.flatMap(({ input, upstream, name = inputName }, source) => {
      const step = chain[number]!;
      const locations = upstream ? [] : step.allSourceLocations[source]!;
      return locations.flatMap((location, row): Look[] =>
        location !== "" && (input.readsFiles || isTable(location))
          ? [[inputField(request.input, name, row), () => list(step, input, location)]]
          : [],
      );
    }),
  );
}

function outputLooks(host: Host, last: Step, request: StartRequest): Look[] {
  const targets = targetsOf(last);
  const fieldOf = (location: string): string => {
    const target = targets.find((one) => one.location === location);
    if (!target) return "rejected";
    return target.name !== undefined && request.outputs?.[target.name] ? `outputs.${target.name}` : "output";
  };
  const ledger = new Ledger(host.ports);
  const folders = intentsOf(last).map(
    (intent): Look => [
      fieldOf(intent.folder),
      async () => {
        await checkUnreserved({ job: last.item, ledger }, intent.folder, givesWayTo(last, host));
        await surveyUnclaimed(host.ports.objects, intent);
      },
    ],
  );
  const { outsideInputs: inputs, params } = last;
  const tables = targets
    .filter(({ location }) => isTable(location))
    .map(
      ({ output, location }): Look => [
        fieldOf(location),
        async () => output.check?.({ location, inputs, params }),
      ],
    );
  return [["settings.overwritePartitions", async () => checkPartitioned(last)], ...folders, ...tables];
}
