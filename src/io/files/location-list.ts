import { homedir } from "node:os";
import { posix } from "node:path";
import { JobFailureError, messageOf } from "../../core/errors.js";
import { limits } from "../../core/limits.js";
import type { ObjectStore } from "../../core/object-store.js";
import type { ListContext } from "../input.js";
import { charsetByBom, utf8 } from "../lines/charset.js";
import { type Inventory, parseInventory } from "./inventory.js";

/** An input's locations, with each `@list` replaced by those in it. */
export interface Locations {
  readonly all: readonly string[];
  /** Where each first appears in `all`. */
  readonly numbers: ReadonlyMap<string, number>;
  /** For a location that is one file: the folder from which its path is counted. */
  folderOf(entry: number): string;
}

type Loaded = Locations | { readonly inventory: Inventory };

/** A long list is listed over hundreds of pages, and is read once for all that one attempt asks for. */
const loadedByAttempt = new WeakMap<
  ObjectStore,
  { readonly key: string; readonly signal: AbortSignal; readonly loaded: Loaded }
>();

export async function loadLocations(context: ListContext): Promise<Loaded> {
  const given = context.locations ?? [context.location];
  if (given[0] === "") throw new JobFailureError("This job reads files. Name them with --input.");
  const { signal } = context;
  const key = JSON.stringify(given);
  const known = loadedByAttempt.get(context.objects);
  if (known?.key === key && known.signal === signal) return known.loaded;
  const loaded = await load(context, given);
  if (given.some(isList)) loadedByAttempt.set(context.objects, { key, signal, loaded });
  return loaded;
}

function isList(location: string): boolean {
  return location.startsWith("@");
}

async function load(context: ListContext, given: readonly string[]): Promise<Loaded> {
  const entries: { location: string; list?: string }[] = [];
  for (const location of given) {
    if (!isList(location)) {
      entries.push({ location });
      continue;
    }
    const list = location.slice(1);
    const text = await readList(context, list);
    const inventory = parseInventory(list, text);
    if (inventory && given.length > 1)
      throw new JobFailureError(`${list} is an S3 Inventory, which must be its input's only location.`);
    if (inventory) return { inventory };
    for (const each of locationsIn(context, list, text)) entries.push({ location: each, list });
  }
  const all = entries.map(({ location }) => location);
  return {
    all,
    numbers: new Map(all.map((location, entry) => [location, entry] as const).reverse()),
    folderOf(entry) {
      const { location, list } = entries[entry]!;
      const folder = parentOf(list ?? location);
      return location.startsWith(folder) ? folder : rootOf(location);
    },
  };
}

async function readList({ objects }: ListContext, list: string): Promise<string> {
  const file = await objects.stat(list);
  if (!file) throw new JobFailureError(`There is no list of inputs at ${list}. Check the path.`);
  if (file.size > limits.inputListBytes) {
    throw new JobFailureError(
      `${list} is over ${limits.inputListBytes / 2 ** 20} MiB, the limit for a list of inputs. Name folders in it, or split it.`,
    );
  }
  const bytes = Buffer.from(await objects.read(list));
  const charset = charsetByBom(bytes);
  const text = (charset ?? utf8).decode(bytes.subarray(charset?.bom.length));
  if (text === undefined)
    throw new JobFailureError(`${list} isn't UTF-8 text. A list of inputs has a location on each line.`);
  return text;
}

function locationsIn({ resolveLocation }: ListContext, list: string, text: string): string[] {
  const folder = parentOf(list);
  const locations = text.split(/\r\n?|\n/).flatMap((line, index) => {
    if (line.trim() === "") return [];
    const location = locationOf(line, folder);
    try {
      return [resolveLocation?.(location) ?? location];
    } catch (error) {
      throw new JobFailureError(`${list}, line ${index + 1}: ${messageOf(error)}`);
    }
  });
  if (locations.length === 0)
    throw new JobFailureError(`${list} names no inputs. Put a location on each line.`);
  return locations;
}

function locationOf(line: string, folder: string): string {
  if (line.startsWith("~/") && !folder.includes("://")) return homedir() + line.slice(1);
  const isAbsolute = posix.isAbsolute(line) || /^\w+:(\/\/|\\)/.test(line);
  return isAbsolute ? line : folder + line.replace(/^\.\//, "");
}

/** The bucket that holds a location, or the top of its disk. */
export function rootOf(location: string): string {
  return /^(s3:\/\/[^/]*\/|\w+:\/\/|\/)?/.exec(location)![0];
}

function parentOf(location: string): string {
  return location.slice(0, location.lastIndexOf("/") + 1);
}
