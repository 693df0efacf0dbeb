import type { ObjectStore } from "../core/object-store.js";
import type { Ports } from "../core/ports.js";
import { patiently } from "./patience.js";
import { SliceTimeoutError } from "./slice-timing.js";

/**
 * The object store as one attempt uses it: it outwaits throttling, and starts no write from `fenceAt` on.
 *
 * An object store has no conditional delete, so a holder that was stalled past its lease could otherwise remove
 * what its successor has published. The signal can't stop it: a reply may wake it before its timers do.
 */
export function attemptObjects(
  ports: Ports,
  signal: AbortSignal,
  fenceAt: number,
  onThrottled: () => void,
): ObjectStore {
  const { objects, clock } = ports;
  const checkFence = (): void => {
    if (clock.now() >= fenceAt) throw new SliceTimeoutError(false);
  };
  const reading = <T>(request: () => Promise<T>, own?: AbortSignal): Promise<T> =>
    patiently(ports, request, { signal: own ?? signal, onThrottled });
  const writing = (request: () => Promise<void>): Promise<void> =>
    reading(() => {
      checkFence();
      return request();
    });
  return {
    stat: (location) => reading(() => objects.stat(location)),
    read: (location, options) =>
      reading(() => objects.read(location, { signal, ...options }), options?.signal),
    list: (folder, options) => reading(() => objects.list(folder, options)),
    write: (location, bytes) => writing(() => objects.write(location, bytes)),
    compose: (target, sources, own) => writing(() => objects.compose(target, sources, own)),
    delete: (locations) => writing(() => objects.delete(locations)),
    upload(...request) {
      const upload = objects.upload(...request);
      return {
        write: (chunk) => upload.write(chunk),
        abort: () => upload.abort(),
        async close() {
          checkFence();
          return upload.close();
        },
      };
    },
  };
}
