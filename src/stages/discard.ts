import type { Slice } from "../engine/program.js";
import { kindOf, type StageKind } from "../plan/stage-kinds.js";
import { placeOf, stocksOf } from "../plan/temporary-objects.js";

/** The store deletes a thousand objects in a request, and makes several such requests at once. */
const DELETED_AT_ONCE = 8000;
/** The stages that store records. What others store is small. */
const STORING: readonly StageKind[] = ["map", "merge", "sort", "reduce", "assemble", "publish"];

/** Deletes the temporary objects that the slice's stage is the first not to need. False if the slice was due first. */
export async function discardSpent(slice: Slice, workFolder: string): Promise<boolean> {
  for (const stock of stocksOf(slice.job)) {
    const { maker, discarder } = stock;
    if (discarder?.id !== slice.stage.id) continue;
    if (!STORING.includes(kindOf(maker)) && !maker.statistics?.passingBytes) continue;
    const { folder, holds } = placeOf(workFolder, slice.job, stock);
    if (!(await empty(slice, folder, holds))) return false;
  }
  return true;
}

/** Deletes the folder's objects, or those that are `chosen`. False if the slice was due after some had gone. */
export async function empty(
  slice: Slice,
  folder: string,
  chosen = (_location: string): boolean => true,
): Promise<boolean> {
  const { objects } = slice.scratch;
  let after: string | undefined;
  do {
    const locations: string[] = [];
    do {
      const page = await objects.list(folder, { deep: true, after });
      locations.push(...page.objects.map(({ location }) => location).filter(chosen));
      after = page.next;
    } while (after !== undefined && locations.length < DELETED_AT_ONCE);
    await objects.delete(locations);
    if (after !== undefined && slice.isDue(slice.clock.now())) return false;
  } while (after !== undefined);
  return true;
}
