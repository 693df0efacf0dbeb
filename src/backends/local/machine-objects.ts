import { realpathSync, statSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import type { ObjectStore } from "../../core/object-store.js";
import { MemoryObjectStore } from "../memory/object-store.js";
import { RoutedObjectStore } from "../routed-object-store.js";
import { absolutePath } from "./absolute-path.js";
import { FileObjectStore, type FileObjectStoreOptions } from "./object-store.js";

/** What a job on this machine can reach: files, S3 and this process's memory. */
export function machineObjects(options: FileObjectStoreOptions): ObjectStore {
  const files = new FileObjectStore(options);
  const memory = new MemoryObjectStore();
  let s3: Promise<ObjectStore> | undefined;
  return new RoutedObjectStore((location) => {
    if (!location.startsWith("s3://")) return location.startsWith("memory://") ? memory : files;
    // Imported on first use, so that a job on local files never loads the AWS SDK.
    s3 ??= import("../aws/object-store.js").then(({ S3ObjectStore }) => new S3ObjectStore());
    return s3;
  });
}

/** The absolute spelling of a path or `s3://` URL. */
export function resolveFiles(location: string): string {
  if (location.startsWith("s3://")) return location;
  if (/^[a-z][a-z0-9+.-]+:\/\//i.test(location))
    throw new Error(`${location} must be a path or an s3:// URL.`);
  return withRealFolders(absolutePath(location));
}

/** Two jobs must not reach one folder by two names. A link to a file keeps its name, which tells its format. */
function withRealFolders(path: string): string {
  try {
    if (statSync(path).isDirectory()) return realpathSync.native(path);
  } catch {
    // The path doesn't exist yet, or is a glob. If it can't be reached at all, the code that opens it reports why.
  }
  const parent = dirname(path);
  return parent === path ? path : join(withRealFolders(parent), basename(path));
}
