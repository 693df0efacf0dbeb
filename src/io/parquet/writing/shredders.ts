import { fieldOf, isRow } from "../../writing/rows.js";
import { type ColumnType, pathTo, storedLeafOf } from "../types/column-type.js";
import type { Leaf } from "../types/leaf.js";
import { entriesOf, isList, isNullIn, VALUE_BYTES } from "../types/learn.js";
import { leafNamed } from "../types/leaves.js";
import { calledFor, isAsRead, seenIn } from "../types/widening.js";
import type { ChunkWriter } from "./chunk-writer.js";

// A shredder takes a value apart into its leaves' chunks. See file/schema.ts for what the levels mean.

/** What the shredders of one row group share. */
export interface Shredding {
  /** Whether to refuse a value that the type could store, but from which a `Learner` would learn something. */
  isStrict: boolean;
  /** The size of the record so far. */
  bytes: number;
  /** What was refused last. The type is undefined for a field that has none. */
  refused?: { readonly path: string; readonly value: unknown; readonly type: ColumnType | undefined };
}

/** Where a type lies in the row. */
export interface Site {
  readonly path: string;
  /** The levels of what holds it. */
  readonly definition: number;
  readonly repetition: number;
  readonly shredding: Shredding;
  /** Called for each leaf, in order. */
  chunkFor(leaf: Leaf, definition: number, repetition: number): ChunkWriter;
}

export abstract class Shredder {
  /** Those of all its leaves. */
  chunks: readonly ChunkWriter[] = [];
  /** The definition level of a value that isn't null. */
  protected readonly definition: number;
  protected readonly shredding: Shredding;
  private readonly path: string;

  constructor(
    protected readonly type: ColumnType,
    site: Pick<Site, "path" | "definition" | "shredding">,
  ) {
    this.definition = site.definition + (type.required ? 0 : 1);
    this.shredding = site.shredding;
    this.path = site.path;
  }

  /** False if it is refused, in which case a part of it may have been written. */
  abstract add(value: unknown, repetition: number): boolean;

  /** For whatever `add` can't take as a value. */
  protected addNull(value: unknown, repetition: number): boolean {
    if (isNullIn(this.type, value) && !this.type.required) {
      return this.addLevels(repetition, this.definition - 1);
    }
    this.shredding.refused = { path: this.path, value, type: this.type };
    return false;
  }

  protected addLevels(repetition: number, definition: number): true {
    this.shredding.bytes += VALUE_BYTES;
    for (const chunk of this.chunks) chunk.addLevels(repetition, definition);
    return true;
  }

  protected refuseField(name: string, value: unknown): false {
    this.shredding.refused = { path: pathTo(this.path, name), value, type: undefined };
    return false;
  }
}

export function shredderOf(type: ColumnType, site: Site): Shredder {
  if (type.guess) return new NullShredder(type, site);
  if (type.leaf === "string" && !familiarityTest(type, leafNamed("string")!))
    return new StringShredder(type, site);
  if (storedLeafOf(type) !== undefined) return new LeafShredder(type, site);
  if (!type.fields) return new CollectionShredder(type, site);
  const definition = site.definition + (type.required ? 0 : 1);
  const members = type.fields.map((field) =>
    shredderOf(field, { ...site, definition, path: pathTo(site.path, field.name) }),
  );
  return new StructShredder(type, site, members, () => true);
}

/** For a type that is only a guess, which the first value replaces. */
class NullShredder extends Shredder {
  constructor(type: ColumnType, site: Site) {
    super(type, site);
    this.chunks = shredderOf({ ...type, guess: false }, site).chunks;
  }

  add(value: unknown, repetition: number): boolean {
    return this.addNull(value, repetition);
  }
}

class LeafShredder extends Shredder {
  private readonly leaf: Leaf;
  private readonly chunk: ChunkWriter;
  private readonly isFamiliar: ((value: unknown) => boolean) | undefined;

  constructor(type: ColumnType, site: Site) {
    super(type, site);
    this.leaf = leafNamed(storedLeafOf(type)!)!;
    this.chunk = site.chunkFor(this.leaf, this.definition, site.repetition);
    this.chunks = [this.chunk];
    this.isFamiliar = familiarityTest(type, this.leaf);
  }

  add(value: unknown, repetition: number): boolean {
    const { shredding, isFamiliar } = this;
    if (value === null || value === undefined || (isFamiliar && shredding.isStrict && !isFamiliar(value))) {
      return this.addNull(value, repetition);
    }
    const stored = this.leaf.store(value);
    if (stored === undefined) return this.addNull(value, repetition);
    shredding.bytes += this.chunk.add(stored, repetition);
    return true;
  }
}

/** The commonest leaf, on a path of its own. */
class StringShredder extends Shredder {
  private readonly chunk: ChunkWriter;

  constructor(type: ColumnType, site: Site) {
    super(type, site);
    this.chunk = site.chunkFor(leafNamed("string")!, this.definition, site.repetition);
    this.chunks = [this.chunk];
  }

  add(value: unknown, repetition: number): boolean {
    if (typeof value !== "string") return this.addNull(value, repetition);
    const size = this.chunk.addText(value, repetition);
    this.shredding.bytes += size;
    return size >= 0 || this.addNull(value, repetition);
  }
}

/** Whether a value that the leaf can store calls for nothing new. Undefined if none can. */
function familiarityTest(type: ColumnType, leaf: Leaf): ((value: unknown) => boolean) | undefined {
  if (type.fields) return (value) => isRow(value) && Object.keys(value).length === 0;
  if (type.declared) return undefined;
  const seen = seenIn(type);
  const isSeen = (value: unknown): boolean => seen.includes(calledFor(value, type)!);
  const isOnly = (name: string | undefined): boolean => seen.length === 1 && seen[0] === name;
  if (isOnly("boolean") || (isOnly("string") && (type.inherited ?? "string") === "string")) return undefined;
  if (isOnly(type.inherited))
    return (value) => typeof value !== "string" || isAsRead(value, leaf, type.asText);
  if (type.inherited === undefined && leaf.name === "double") {
    const [whole, fraction] = [1, 0.5].map((number) => seen.includes(calledFor(number, type)!));
    return (value) =>
      typeof value === "number" ? (Number.isSafeInteger(value) ? whole! : fraction!) : isSeen(value);
  }
  return isSeen;
}

/** A list, or a map, which is stored as a list of pairs. */
class CollectionShredder extends Shredder {
  private readonly repetition: number;
  /** For the item or the key, and for a map's value. */
  private readonly first: Shredder;
  private readonly second: Shredder | undefined;

  constructor(type: ColumnType, site: Site) {
    super(type, site);
    this.repetition = site.repetition + 1;
    const inner = { ...site, definition: this.definition + 1, repetition: this.repetition };
    const member = (of: ColumnType, name: string): Shredder =>
      shredderOf(of, { ...inner, path: pathTo(site.path, name) });
    this.first = type.item ? member(type.item, "[]") : member(type.key!, "key");
    this.second = type.value && member(type.value, "value");
    this.chunks = [...this.first.chunks, ...(this.second?.chunks ?? [])];
  }

  add(value: unknown, repetition: number): boolean {
    const { first, second } = this;
    const items = second ? entriesOf(value) : isList(value) ? value : undefined;
    if (!items) return this.addNull(value, repetition);
    let level = repetition;
    for (const item of items) {
      const pair = item as [unknown, unknown];
      if (!(second ? first.add(pair[0], level) && second.add(pair[1], level) : first.add(item, level)))
        return false;
      level = this.repetition;
    }
    return level === this.repetition || this.addLevels(repetition, this.definition);
  }
}

interface Slot {
  readonly name: string;
  /** Undefined for a field that is left out. */
  readonly shredder: Shredder | undefined;
  readonly place: number;
  /** The last of the struct's values that had this field. */
  visit: number;
}

export class StructShredder extends Shredder {
  private readonly slots: readonly Slot[];
  private readonly byName: Map<string, Slot>;
  /** The fields of recent values by position. Records mostly have one shape, which saves looking names up. */
  private readonly recent: Slot[] = [];
  private visits = 0;

  /** `members` are for the type's fields. Others that aren't `isWritten` are passed over. */
  constructor(
    type: ColumnType,
    site: Pick<Site, "path" | "definition" | "shredding">,
    members: readonly Shredder[],
    private readonly isWritten: (name: string) => boolean,
  ) {
    super(type, site);
    this.slots = type.fields!.map(({ name, place }, index) => ({
      name,
      shredder: members[index],
      place,
      visit: 0,
    }));
    this.byName = new Map(this.slots.map((slot) => [slot.name, slot]));
    this.chunks = members.flatMap(({ chunks }) => chunks);
  }

  add(value: unknown, repetition: number): boolean {
    if (!isRow(value)) return this.addNull(value, repetition);
    const { recent, slots } = this;
    const visit = ++this.visits;
    let place = 0;
    let written = 0;
    for (const name in value) {
      const field = value[name];
      const usual = place < recent.length ? recent[place]! : undefined;
      const slot = usual !== undefined && usual.name === name ? usual : this.find(name, place);
      if (slot === undefined) return this.refuseField(name, field);
      place++;
      if (slot.shredder === undefined) continue;
      if (!slot.shredder.add(field, repetition)) return false;
      slot.visit = visit;
      written++;
    }
    if (written === slots.length) return true;
    for (const slot of slots) {
      if (slot.visit !== visit && !slot.shredder!.add(fieldOf(value, slot.name), repetition)) return false;
    }
    return true;
  }

  private find(name: string, place: number): Slot | undefined {
    const slot =
      this.byName.get(name) ??
      (this.isWritten(name) ? undefined : { name, shredder: undefined, place, visit: 0 });
    if (slot && slot.place >= 0 && slot.place < place) return this.shredding.isStrict ? undefined : slot;
    if (slot) this.recent[place] = slot;
    return slot;
  }
}
