import { ByteSink } from "../../src/core/byte-sink.js";
import type { StagingDisk } from "../../src/core/staging-disk.js";

/** A disk that refuses what a real one would have no room for, and counts its open files. */
export function memoryDisk(bytes: number): StagingDisk & { openFiles: number } {
  const disk = {
    bytes,
    openFiles: 0,
    open() {
      const file = new ByteSink();
      disk.openFiles++;
      return {
        write(offset: number, chunk: Uint8Array) {
          const end = offset + chunk.length;
          if (end > bytes) throw new Error("ENOSPC: the staging disk is full");
          file.reserve(Math.max(0, end - file.length));
          file.bytes.set(chunk, offset);
          file.length = Math.max(file.length, end);
        },
        read: (offset: number, length: number) =>
          Buffer.from(file.written().subarray(offset, offset + length)),
        close: () => void disk.openFiles--,
      };
    },
  };
  return disk;
}
