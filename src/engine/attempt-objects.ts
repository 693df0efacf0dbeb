import type { ObjectStore } from "../core/object-store.js";
import type { Ports } from "../core/ports.js";
import { patiently } from "./patience.js";
import { SliceTimeoutError } from "./slice-timing.js";

interface Observer {
  onThrottled(): void;
  onStored(location: string, bytes: number): void;
}

/**
 * The object store as one attempt uses it: it outwaits throttling, and starts no write from `fenceAt` on.
 *
 * A holder that was stalled past its lease could otherwise leave temporary objects behind after the job has been
 * cleaned. The signal can't stop it: a reply may wake it before its timers do.
 */
export function attemptObjects(
  ports: Ports,
  signal: AbortSignal,
  fenceAt: number,
  { onThrottled, onStored }: Observer,
): ObjectStore {
  const { objects, clock } = ports;
  const checkFence = (): void => {
    if (clock.now() >= fenceAt) throw new SliceTimeoutError(false);
  };
  const reading = <T>(request: () => Promise<T>, own?: AbortSignal): Promise<T> =>
    patiently(ports, request, { signal: own ?? signal, onThrottled });
  const writing = <T>(request: () => Promise<T>): Promise<T> =>
    reading(() => {
      checkFence();
      return request();
    });
  return {
    stat: (location) => reading(() => objects.stat(location)),
    read: (location, options) =>
      reading(() => objects.read(location, { signal, ...options }), options?.signal),
    list: (folder, options) => reading(() => objects.list(folder, options)),
    async write(location, bytes) {
      await writing(() => objects.write(location, bytes));
      onStored(location, bytes.length);
    },
    compose: (target, sources, own) => writing(() => objects.compose(target, sources, own)),
    delete: (locations) => writing(() => objects.delete(locations)),
    deleteIf: (versions) => writing(() => objects.deleteIf(versions)),
    draft: (...request) => writing(() => objects.draft(...request)),
    place: (drafts) => writing(() => objects.place(drafts)),
    discard: (drafts) => writing(() => objects.discard(drafts)),
    // Never repeated, since one call may create the object only once.
    async writeIf(...request) {
      checkFence();
      return objects.writeIf(...request);
    },
    upload(location, ...rest) {
      const upload = objects.upload(location, ...rest);
      return {
        write(chunk) {
          onStored(location, chunk.length);
          return upload.write(chunk);
        },
        abort: () => upload.abort(),
        async close() {
          checkFence();
          return upload.close();
        },
      };
    },
  };
}
