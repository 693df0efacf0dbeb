import type { Json } from "./json.js";

/** A `location` is an absolute path, `s3://bucket/key` or `memory://key`. Nothing in it is escaped. */
export interface StoredObject {
  readonly location: string;
  readonly size: number;
}

export interface ObjectInfo extends StoredObject {
  /** Changes whenever the content does. */
  readonly version: string;
  /** Under `realLocations`: where the object really is, if the listing came to it through a link. */
  readonly real?: string;
}

export interface ReadOptions {
  readonly start?: number;
  /** Exclusive. A range that passes the end is cut short, to nothing if need be. */
  readonly end?: number;
  /** Throw `ObjectChangedError` unless the object still has this version. */
  readonly version?: string;
  readonly signal?: AbortSignal;
}

export interface ListOptions {
  /** Also list what lies in subfolders. */
  readonly deep: boolean;
  /** List only what starts with this, below the folder. It holds no "/". */
  readonly prefix?: string;
  /** Follow each link to its end, and give that as `real`. */
  readonly realLocations?: boolean;
  /** The `next` of the page before. */
  readonly after?: string;
}

export interface ObjectPage {
  readonly objects: ObjectInfo[];
  /** Unless the listing is deep: the subfolders in this page's stretch of the order, each ending in "/". */
  readonly folders?: string[];
  /** Only its absence means the end. */
  readonly next?: string;
}

/** The default of `partBytes`. */
export const UPLOAD_PART_BYTES = 16 * 2 ** 20;

export interface UploadOptions {
  /**
   * Says that the object is the next piece of a file. A store that can do so without copying then starts it with the
   * bytes of the last of them, as its size will show. That one may come to read longer than its `size`, which
   * `compose` goes by.
   */
  readonly earlierPieces?: readonly StoredObject[];
  /**
   * For a store that sends an object in parts. It holds two, on disk if they are larger than the default. S3 bills
   * each part like a whole object, and an object below this size takes one request in all.
   */
  readonly partBytes?: number;
}

/** An object being written. Call one method at a time. */
export interface ObjectUpload {
  /** Resolves when there is room for more. The chunk is then the caller's again, to reuse. */
  write(chunk: Uint8Array): Promise<void>;
  /** Makes the object visible, whole and durable. */
  close(): Promise<StoredObject>;
  /** Drops what was written and waits for requests in flight. Never throws. */
  abort(): Promise<void>;
}

/** An object in one particular version. */
export type Versioned = Pick<ObjectInfo, "location" | "version">;

/**
 * An object that is stored where it will be published, but isn't visible under its name: an upload that hasn't
 * been completed, or a file that hasn't been renamed. It survives JSON, so any process can place it.
 */
export interface Draft {
  readonly target: string;
  /** Whether all of the sources are in it. Only then may it be placed. */
  readonly isWhole: boolean;
  /** The store's own. */
  readonly state: Json;
}

export interface DraftOptions {
  /** A location on the target's disk that no other draft uses, for a store that keeps its drafts as objects. */
  readonly at: string;
  /** What an earlier call returned for the same target and sources, to go on from. */
  readonly earlier?: Draft;
  /** Once this is true, the call returns what it has. Every call adds something. */
  readonly isDue?: () => boolean;
  /** Where the sources are, if not in the target's store. */
  readonly from?: Pick<ObjectStore, "read">;
  readonly signal?: AbortSignal;
}

export interface ObjectStore {
  /** Undefined if there is no such object; a folder isn't one. */
  stat(location: string): Promise<ObjectInfo | undefined>;
  /** Throws `ObjectMissingError` if there is no such object. The bytes are the caller's to keep. */
  read(location: string, options?: ReadOptions): Promise<Uint8Array>;
  /** Replaces the object atomically and durably. */
  write(location: string, bytes: Uint8Array): Promise<void>;
  upload(location: string, signal?: AbortSignal, options?: UploadOptions): ObjectUpload;
  /**
   * The objects under `folder`, which ends in "/", in UTF-8 byte order of their locations.
   * Folder markers are left out, and a folder that doesn't exist is empty.
   */
  list(folder: string, options: ListOptions): Promise<ObjectPage>;
  /** Atomically replaces `target` with the sources, of any number and size, joined. They stay in place. */
  compose(target: string, sources: readonly StoredObject[], signal?: AbortSignal): Promise<void>;
  /** Objects that are already gone are no error. */
  delete(locations: readonly string[]): Promise<void>;

  // A request may arrive long after its sender has given up. With the methods below, it then does no harm.

  /**
   * Writes the object only if it has the version `expected`, or with none only if it doesn't exist, and returns its
   * new version. Neither undefined nor an error proves that the write was lost. One call creates an object once at
   * most. A version may be a hash of the content, so never write the same bytes twice.
   */
  writeIf(location: string, bytes: Uint8Array, expected: string | undefined): Promise<string | undefined>;
  /** Deletes those of the objects that still have their versions. */
  deleteIf(objects: readonly Versioned[]): Promise<void>;
  /** Joins the sources into a durable draft of `target`. They stay in place. */
  draft(target: string, sources: readonly StoredObject[], options: DraftOptions): Promise<Draft>;
  /**
   * Makes each draft its target, atomically and durably. That uses the draft up, so placing it again changes nothing.
   * Returns each target's version, or undefined if the draft is gone and the target isn't what it became.
   */
  place(drafts: readonly Draft[]): Promise<(string | undefined)[]>;
  /** Drops those of the drafts that haven't been placed. */
  discard(drafts: readonly Draft[]): Promise<void>;
}

/** Every page of a listing at once, for a folder that is known to be small. */
export async function listAll(
  objects: Pick<ObjectStore, "list">,
  folder: string,
  deep = true,
): Promise<ObjectInfo[]> {
  const found: ObjectInfo[] = [];
  let after: string | undefined;
  do {
    const page = await objects.list(folder, { deep, after });
    found.push(...page.objects);
    after = page.next;
  } while (after !== undefined);
  return found;
}

export function asFolder(location: string): string {
  return location.endsWith("/") ? location : `${location}/`;
}

/** Where one attempt at a slice keeps what it writes. Nothing here is read unless a commit names it. */
export interface Scratch {
  readonly objects: ObjectStore;
  /** A location that no other call, in any attempt, returns. */
  newLocation(label: string): string;
  /** Fires when the attempt is over or out of time. */
  readonly signal: AbortSignal;
  /** For the upload of an output's piece, if the slice has room for larger parts than usual. */
  readonly partBytes?: number;
}

/** The folder in which Shardline keeps its own objects inside an output. Other tools skip names that start with "_". */
export const OWN_FOLDER = "_shardline/";
