import { randomUUID } from "node:crypto";
import { closeSync, openSync, readSync, unlinkSync, writeSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { StagingDisk, StagingFile } from "../../core/staging-disk.js";

/** Files in the system's temporary folder. */
export function temporaryDisk(bytes: number): StagingDisk {
  return { bytes, open: openTemporaryFile };
}

/** Its calls are synchronous, since they mostly touch only the page cache. */
export function openTemporaryFile(): StagingFile {
  const path = join(tmpdir(), `shardline-${randomUUID()}`);
  const file = openSync(path, "wx+", 0o600);
  unlinkSync(path);
  return {
    write(offset, chunk) {
      for (let done = 0; done < chunk.length; ) {
        done += writeSync(file, chunk, done, chunk.length - done, offset + done);
      }
    },
    read(offset, length) {
      const chunk = Buffer.allocUnsafeSlow(length);
      return chunk.subarray(0, readSync(file, chunk, 0, length, offset));
    },
    close: () => closeSync(file),
  };
}
