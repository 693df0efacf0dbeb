import { constants, rmdirSync } from "node:fs";
import { type FileHandle, link, open, realpath, stat, unlink } from "node:fs/promises";
import { dirname, resolve, sep } from "node:path";
import { JobFailureError, ObjectChangedError, ObjectMissingError } from "../../core/errors.js";
import {
  type Draft,
  type DraftOptions,
  type ListOptions,
  type ObjectInfo,
  type ObjectPage,
  type ObjectStore,
  type ObjectUpload,
  OWN_FOLDER,
  type ReadOptions,
  type StoredObject,
  type UploadOptions,
  type Versioned,
} from "../../core/object-store.js";
import { copyObjects } from "../copy-objects.js";
import { deleteFileIf, writeFileIf } from "./conditional-files.js";
import { checkName, copyIntoDraft, draftOf, pathOf, placeDrafts } from "./file-drafts.js";
import { explainFileError, isMissing } from "./file-errors.js";
import { describeFile, FileLister } from "./file-listing.js";
import { FileUpload } from "./file-upload.js";
import { hasVersion } from "./file-version.js";
import { endGrowth } from "./growing-files.js";
import { StagedFile, sweepStaging, syncFolder } from "./staged-file.js";

/** One read call takes a 32-bit length. */
const MAX_READ_BYTES = 2 ** 30;

export interface FileObjectStoreOptions {
  /** A folder that is Shardline's own. Below it, `delete` removes the folders that it empties. */
  readonly pruneUnder?: string;
}

/** Objects as files. Locations are absolute paths, and any number of processes may share them. */
export class FileObjectStore implements ObjectStore {
  private readonly root: string | undefined;
  // The lister removes the empty folders that it meets. A process killed in `delete` can leave some, and the retry
  // finds no file in them to delete.
  private readonly lister = new FileLister((folder) => this.prune(folder));

  constructor({ pruneUnder }: FileObjectStoreOptions = {}) {
    this.root = pruneUnder && resolve(pruneUnder);
  }

  async stat(location: string): Promise<ObjectInfo | undefined> {
    try {
      const stats = await stat(location, { bigint: true });
      if (stats.isFile()) return describeFile(location, stats);
      if (stats.isDirectory()) return undefined;
      throw new JobFailureError(
        `${location} is a pipe or device, which can't be read twice. Save it to a file.`,
      );
    } catch (error) {
      if (isMissing(error)) return undefined;
      throw explainFileError(error, "read", location);
    }
  }

  async read(location: string, options: ReadOptions = {}): Promise<Uint8Array> {
    options.signal?.throwIfAborted();
    try {
      // Without O_NONBLOCK, opening a pipe waits for a writer.
      const handle = await open(location, constants.O_RDONLY | constants.O_NONBLOCK);
      return await readRange(handle, location, options).finally(() => handle.close());
    } catch (error) {
      throw isMissing(error) ? new ObjectMissingError(location) : explainFileError(error, "read", location);
    }
  }

  async write(location: string, bytes: Uint8Array): Promise<void> {
    const upload = this.upload(location);
    await upload.write(bytes);
    await upload.close();
  }

  upload(location: string, signal?: AbortSignal, { earlierPieces }: UploadOptions = {}): ObjectUpload {
    const mayGrow = this.isPrivate(location);
    return new FileUpload(location, this.stage(location), signal, mayGrow ? earlierPieces : undefined);
  }

  async list(folder: string, options: ListOptions): Promise<ObjectPage> {
    if (this.isPrivate(folder)) await sweepStaging(this.root!);
    else if (this.owns(folder)) await sweepStaging(folder);
    return this.lister.page(folder, options);
  }

  async compose(target: string, sources: readonly StoredObject[], signal?: AbortSignal): Promise<void> {
    signal?.throwIfAborted();
    if (sources.length === 1 && (await this.hardLink(sources[0]!, target))) return;
    await copyObjects(this, sources, this.upload(target, signal), signal);
  }

  async delete(locations: readonly string[]): Promise<void> {
    await Promise.all(
      locations.map((location) =>
        unlink(location).catch((error) => {
          if (!isMissing(error)) throw explainFileError(error, "delete", location);
        }),
      ),
    );
    await this.afterDeleting(locations);
  }

  writeIf(location: string, bytes: Uint8Array, expected: string | undefined): Promise<string | undefined> {
    return writeFileIf(location, bytes, expected);
  }

  async deleteIf(objects: readonly Versioned[]): Promise<void> {
    const deleted: string[] = [];
    for (const object of objects) if (await deleteFileIf(object)) deleted.push(object.location);
    await this.afterDeleting(objects.map(({ location }) => location));
    // A partition with no files must not stay behind as an empty folder.
    for (const location of deleted.filter((path) => !this.owns(path))) {
      removeEmptyFolders(dirname(location), (folder) => folder !== dirname(folder));
    }
  }

  async draft(target: string, sources: readonly StoredObject[], options: DraftOptions): Promise<Draft> {
    const { at, earlier, from, signal } = options;
    signal?.throwIfAborted();
    checkName(target);
    const isLinked = !earlier && !from && sources.length === 1 && (await this.hardLink(sources[0]!, at));
    return isLinked
      ? draftOf(target, at)
      : copyIntoDraft(target, sources, { ...options, from: from ?? this });
  }

  place(drafts: readonly Draft[]): Promise<(string | undefined)[]> {
    return placeDrafts(drafts);
  }

  discard(drafts: readonly Draft[]): Promise<void> {
    return this.delete(drafts.map(pathOf));
  }

  private async afterDeleting(locations: readonly string[]): Promise<void> {
    for (const folder of new Set(locations.map((location) => dirname(location)))) {
      // An old _SUCCESS must not come back after a power cut, beside files that were since replaced.
      if (!this.isPrivate(folder)) await syncFolder(folder);
      this.prune(folder);
    }
  }

  /**
   * False if no hard link can be made, as between two file systems. The caller then copies, and that reports any
   * error that matters.
   */
  private async hardLink(source: StoredObject, target: string): Promise<boolean> {
    const staged = this.stage(target);
    try {
      if (this.isPrivate(source.location) && !(await endGrowth(source))) return false;
      const file = await realpath(source.location);
      await staged.create((path) => link(file, path));
    } catch {
      await staged.discard();
      return false;
    }
    await staged.commit().catch(async (error) => {
      await staged.discard();
      throw explainFileError(error, "write", target);
    });
    return true;
  }

  /**
   * Temporary objects are all staged in one folder. A killed writer's leftovers are swept by the next write that
   * stages in the same folder, and a temporary object's own folder may never see another.
   */
  private stage(location: string): StagedFile {
    const target = resolve(location);
    return new StagedFile(target, this.isPrivate(target) ? this.root! : dirname(target));
  }

  private isPrivate(path: string): boolean {
    return this.root !== undefined && resolve(path).startsWith(this.root + sep);
  }

  /** Also true of Shardline's folder inside an output. */
  private owns(path: string): boolean {
    return this.isPrivate(path) || `${path}/`.includes(`/${OWN_FOLDER}`);
  }

  private prune(folder: string): void {
    removeEmptyFolders(folder, (path) => this.owns(path));
  }
}

/** Removes `folder` and those above it, for as long as each is empty and `may` be removed. */
function removeEmptyFolders(folder: string, may: (folder: string) => boolean): void {
  for (let path = folder; may(path); path = dirname(path)) {
    try {
      rmdirSync(path);
    } catch (error) {
      if (!isMissing(error)) return;
    }
  }
}

async function readRange(handle: FileHandle, location: string, options: ReadOptions): Promise<Uint8Array> {
  const { start = 0, end = Number.POSITIVE_INFINITY, version } = options;
  const stats = await handle.stat({ bigint: true });
  if (!stats.isFile()) throw new ObjectMissingError(location);
  const bytes = Buffer.allocUnsafeSlow(Math.max(0, Math.min(end, Number(stats.size)) - start));
  let filled = 0;
  while (filled < bytes.length) {
    const length = Math.min(bytes.length - filled, MAX_READ_BYTES);
    const { bytesRead } = await handle.read(bytes, filled, length, start + filled);
    if (bytesRead === 0) break;
    filled += bytesRead;
  }
  // Checked afterwards, so that a change made during the read is caught too.
  if (version !== undefined && !hasVersion(await handle.stat({ bigint: true }), version)) {
    throw new ObjectChangedError(location);
  }
  return bytes.subarray(0, filled);
}
