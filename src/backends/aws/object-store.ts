import { DeleteObjectsCommand, ListObjectsV2Command } from "@aws-sdk/client-s3";
import type { Connection } from "../../core/aws/client-config.js";
import { hasLongCopies } from "../../core/aws/part-plan.js";
import { mapToRest } from "../../core/map-to-rest.js";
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
} from "../../core/object-store.js";
import { type Refusal, sendInBatches } from "./batches.js";
import { Repeater } from "./repeater.js";
import { type S3Sender, type S3Senders, s3Senders } from "./s3-clients.js";
import { composeObject, draftObject } from "./s3-compose.js";
import { addressOf, explainedS3, explainS3 } from "./s3-location.js";
import { Multipart, putObject, putObjectIf, type SavedUpload } from "./s3-multipart.js";
import { readObject, statObject } from "./s3-read.js";
import { S3Upload } from "./s3-upload.js";

const MAX_DELETE_KEYS = 1000;
const PARALLEL_DRAFTS = 64;
/** How S3 refuses to delete an object that has another version, or is gone. */
const NOT_THAT_VERSION = new Set<unknown>(["PreconditionFailed", "NoSuchKey"]);

type Deletion = Pick<Versioned, "location"> & Partial<Versioned>;

/** Serves `s3://` locations, in any bucket and region that the credentials reach. */
export class S3ObjectStore implements ObjectStore {
  private readonly s3: S3Senders;
  private readonly repeater = new Repeater();
  /** Reads the pieces that a compose or a draft joins. */
  private readonly pieces: Pick<ObjectStore, "read"> = {
    read: (location, options = {}) => readObject(this.s3.patient, this.repeater, location, options),
  };

  constructor(private readonly connection?: Connection) {
    this.s3 = s3Senders(connection);
  }

  stat(location: string): Promise<ObjectInfo | undefined> {
    return statObject(this.s3.brief, location);
  }

  read(location: string, options: ReadOptions = {}): Promise<Uint8Array> {
    return readObject(this.s3.brief, this.repeater, location, options);
  }

  write(location: string, bytes: Uint8Array): Promise<void> {
    return putObject(this.s3.brief, location, bytes);
  }

  upload(location: string, signal?: AbortSignal, options?: UploadOptions): ObjectUpload {
    return new S3Upload(this.s3.patient, location, signal, options?.partBytes);
  }

  compose(target: string, sources: readonly StoredObject[], signal?: AbortSignal): Promise<void> {
    return composeObject(this.joiner(sources), this.pieces, target, sources, signal);
  }

  async list(folder: string, { deep, after, prefix = "" }: ListOptions): Promise<ObjectPage> {
    const { Bucket, Key } = addressOf(folder);
    const command = new ListObjectsV2Command({
      Bucket,
      Prefix: Key + prefix,
      Delimiter: deep ? undefined : "/",
      ContinuationToken: after,
      // A key may hold characters that XML can't carry.
      EncodingType: "url",
    });
    const reply = await explainedS3(this.s3.brief.send(command), "list", folder);
    const decode = (key: string): string =>
      reply.EncodingType === "url" ? decodeURIComponent(key.replaceAll("+", " ")) : key;
    const objects = (reply.Contents ?? [])
      .map((entry) => ({
        location: `s3://${Bucket}/${decode(entry.Key!)}`,
        size: entry.Size!,
        version: entry.ETag!,
      }))
      .filter(({ location }) => !location.endsWith("/"));
    const folders = (reply.CommonPrefixes ?? []).map(({ Prefix }) => `s3://${Bucket}/${decode(Prefix!)}`);
    const next = reply.NextContinuationToken;
    return { objects, ...(folders.length > 0 && { folders }), ...(next && { next }) };
  }

  delete(locations: readonly string[]): Promise<void> {
    return this.deleteIf(locations.map((location) => ({ location })));
  }

  async deleteIf(objects: readonly Deletion[]): Promise<void> {
    for (const bucket of new Set(objects.map(({ location }) => addressOf(location).Bucket))) {
      await sendInBatches(
        objects.filter(({ location }) => addressOf(location).Bucket === bucket),
        MAX_DELETE_KEYS,
        (batch) => this.deleteBatch(bucket, batch),
        (error, { location }) => explainS3(error, "delete", location),
        this.connection,
      );
    }
  }

  writeIf(location: string, bytes: Uint8Array, expected: string | undefined): Promise<string | undefined> {
    return putObjectIf(expected === undefined ? this.s3.once : this.s3.patient, location, bytes, expected);
  }

  draft(target: string, sources: readonly StoredObject[], options: DraftOptions): Promise<Draft> {
    return draftObject(this.joiner(sources), this.pieces, target, sources, options);
  }

  place(drafts: readonly Draft[]): Promise<(string | undefined)[]> {
    return mapToRest(drafts, PARALLEL_DRAFTS, (draft) => this.uploadOf(draft).place());
  }

  async discard(drafts: readonly Draft[]): Promise<void> {
    await mapToRest(drafts, PARALLEL_DRAFTS, (draft) => this.uploadOf(draft).abort());
  }

  private joiner(sources: readonly StoredObject[]): S3Sender {
    return hasLongCopies(sources) ? this.s3.copying : this.s3.patient;
  }

  private uploadOf({ target, state }: Draft): Multipart {
    return new Multipart(this.s3.patient, target, undefined, state as SavedUpload);
  }

  private async deleteBatch(Bucket: string, objects: readonly Deletion[]): Promise<Refusal<Deletion>[]> {
    const byKey = new Map(objects.map((object) => [addressOf(object.location).Key, object]));
    const Objects = [...byKey].map(([Key, { version }]) => ({ Key, ETag: version }));
    const command = new DeleteObjectsCommand({ Bucket, Delete: { Objects, Quiet: true } });
    const { Errors = [] } = await explainedS3(this.s3.patient.send(command), "delete", objects[0]!.location);
    return Errors.filter(({ Code }) => !NOT_THAT_VERSION.has(Code)).map(({ Key, Code, Message }) => ({
      entry: byKey.get(Key!)!,
      code: Code,
      message: Message,
    }));
  }
}
