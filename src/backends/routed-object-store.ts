import type { MaybePromise } from "../core/json.js";
import type {
  ListOptions,
  ObjectInfo,
  ObjectPage,
  ObjectStore,
  ObjectUpload,
  ReadOptions,
  StoredObject,
} from "../core/object-store.js";
import { copyObjects } from "./copy-objects.js";

/** Sends each call to the store that holds its location. */
export class RoutedObjectStore implements ObjectStore {
  /** `storeOf` may load a store on first use, but must then keep returning the same instance. */
  constructor(private readonly storeOf: (location: string) => MaybePromise<ObjectStore>) {}

  async stat(location: string): Promise<ObjectInfo | undefined> {
    return (await this.storeOf(location)).stat(location);
  }

  async read(location: string, options?: ReadOptions): Promise<Uint8Array> {
    return (await this.storeOf(location)).read(location, options);
  }

  async write(location: string, bytes: Uint8Array): Promise<void> {
    return (await this.storeOf(location)).write(location, bytes);
  }

  upload(location: string, signal?: AbortSignal, earlierPieces?: readonly StoredObject[]): ObjectUpload {
    let upload: ObjectUpload | undefined;
    const started = async (): Promise<ObjectUpload> => {
      upload ??= (await this.storeOf(location)).upload(location, signal, earlierPieces);
      return upload;
    };
    return {
      write: async (chunk) => (await started()).write(chunk),
      close: async () => (await started()).close(),
      abort: async () => upload?.abort(),
    };
  }

  async list(folder: string, options: ListOptions): Promise<ObjectPage> {
    return (await this.storeOf(folder)).list(folder, options);
  }

  async compose(target: string, sources: readonly StoredObject[], signal?: AbortSignal): Promise<void> {
    const store = await this.storeOf(target);
    const holders = await Promise.all(sources.map(({ location }) => this.storeOf(location)));
    if (holders.every((holder) => holder === store)) await store.compose(target, sources, signal);
    else await copyObjects(this, sources, store.upload(target, signal), signal);
  }

  async delete(locations: readonly string[]): Promise<void> {
    const groups = new Map<ObjectStore, string[]>();
    for (const location of locations) {
      const store = await this.storeOf(location);
      if (!groups.has(store)) groups.set(store, []);
      groups.get(store)!.push(location);
    }
    for (const [store, group] of groups) await store.delete(group);
  }
}
