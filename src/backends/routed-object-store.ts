import type { MaybePromise } from "../core/json.js";
import type {
  Draft,
  DraftOptions,
  ListOptions,
  ObjectInfo,
  ObjectPage,
  ObjectStore,
  ObjectUpload,
  ReadOptions,
  StoredObject,
  UploadOptions,
  Versioned,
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

  upload(location: string, signal?: AbortSignal, options?: UploadOptions): ObjectUpload {
    let upload: ObjectUpload | undefined;
    const started = async (): Promise<ObjectUpload> => {
      upload ??= (await this.storeOf(location)).upload(location, signal, options);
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
    if (await this.holdsAll(store, sources)) await store.compose(target, sources, signal);
    else await copyObjects(this, sources, store.upload(target, signal), signal);
  }

  async delete(locations: readonly string[]): Promise<void> {
    for (const [store, group] of await this.byStore(locations, (location) => location))
      await store.delete(group);
  }

  async writeIf(
    location: string,
    bytes: Uint8Array,
    expected: string | undefined,
  ): Promise<string | undefined> {
    return (await this.storeOf(location)).writeIf(location, bytes, expected);
  }

  async deleteIf(objects: readonly Versioned[]): Promise<void> {
    for (const [store, group] of await this.byStore(objects, ({ location }) => location))
      await store.deleteIf(group);
  }

  async draft(target: string, sources: readonly StoredObject[], options: DraftOptions): Promise<Draft> {
    const store = await this.storeOf(target);
    return store.draft(
      target,
      sources,
      (await this.holdsAll(store, sources)) ? options : { ...options, from: this },
    );
  }

  async place(drafts: readonly Draft[]): Promise<(string | undefined)[]> {
    const versions = new Map<Draft, string | undefined>();
    for (const [store, group] of await this.byStore(drafts, ({ target }) => target)) {
      for (const [index, version] of (await store.place(group)).entries())
        versions.set(group[index]!, version);
    }
    return drafts.map((draft) => versions.get(draft));
  }

  async discard(drafts: readonly Draft[]): Promise<void> {
    for (const [store, group] of await this.byStore(drafts, ({ target }) => target))
      await store.discard(group);
  }

  private async holdsAll(store: ObjectStore, objects: readonly StoredObject[]): Promise<boolean> {
    const holders = await Promise.all(objects.map(({ location }) => this.storeOf(location)));
    return holders.every((holder) => holder === store);
  }

  private async byStore<T>(
    items: readonly T[],
    locationOf: (item: T) => string,
  ): Promise<Map<ObjectStore, T[]>> {
    const groups = new Map<ObjectStore, T[]>();
    for (const item of items) {
      const store = await this.storeOf(locationOf(item));
      if (!groups.has(store)) groups.set(store, []);
      groups.get(store)!.push(item);
    }
    return groups;
  }
}
