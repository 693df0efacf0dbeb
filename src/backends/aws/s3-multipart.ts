import { randomUUID } from "node:crypto";
import {
  AbortMultipartUploadCommand,
  type CompletedPart,
  CompleteMultipartUploadCommand,
  CreateMultipartUploadCommand,
  HeadObjectCommand,
  ListPartsCommand,
  PutObjectCommand,
  UploadPartCommand,
  UploadPartCopyCommand,
} from "@aws-sdk/client-s3";
import type { Piece } from "../../core/aws/part-plan.js";
import { nameOf, statusOf } from "./errors.js";
import type { S3Sender } from "./s3-clients.js";
import { addressOf, copySourceOf, explainedS3, explainS3, type S3Address } from "./s3-location.js";
import { type Payload, payloadFields, streaming } from "./s3-payload.js";

/** The name of the metadata by which an upload knows its own object. */
const MARK = "shardline-upload";
/** The SDK sends a CRC-32 with each part, and S3 may refuse a kind of checksum that the upload wasn't created with. */
const ChecksumAlgorithm = "CRC32" as const;

export async function putObject(
  client: S3Sender,
  location: string,
  payload: Payload,
  abortSignal?: AbortSignal,
): Promise<void> {
  const command = streaming(
    new PutObjectCommand({ ...addressOf(location), ...payloadFields(payload) }),
    payload,
  );
  await explainedS3(client.send(command, { abortSignal }), "write", location);
}

/** See `ObjectStore.writeIf`. */
export async function putObjectIf(
  client: S3Sender,
  location: string,
  bytes: Uint8Array,
  expected: string | undefined,
): Promise<string | undefined> {
  const condition = expected === undefined ? { IfNoneMatch: "*" } : { IfMatch: expected };
  try {
    return (await client.send(new PutObjectCommand({ ...addressOf(location), Body: bytes, ...condition })))
      .ETag;
  } catch (error) {
    // 409 means that another write or a delete came between this one's start and its end.
    if (statusOf(error) === 412 || statusOf(error) === 409 || nameOf(error) === "NoSuchKey") return undefined;
    throw explainS3(error, "write", location);
  }
}

/** What another process needs to go on with an upload, or to complete it. */
export type SavedUpload = {
  readonly id: string;
  readonly mark: string;
  readonly parts: readonly { readonly etag: string; readonly crc?: string }[];
};

/** One multipart upload, created by its first part. Parts may be sent in parallel; `index` starts at 0. */
export class Multipart {
  private readonly parts: CompletedPart[];
  private readonly mark: string;
  private created: Promise<S3Address & { UploadId: string }> | undefined;

  constructor(
    private readonly client: S3Sender,
    private readonly location: string,
    private readonly abortSignal: AbortSignal | undefined,
    saved?: SavedUpload,
  ) {
    this.mark = saved?.mark ?? randomUUID();
    this.created = saved && Promise.resolve({ ...addressOf(location), UploadId: saved.id });
    this.parts = (saved?.parts ?? []).map(({ etag, crc }, index) => ({
      PartNumber: index + 1,
      ETag: etag,
      ChecksumCRC32: crc,
    }));
  }

  /** Call it with no part in flight, and none missing before the last. */
  async save(): Promise<SavedUpload> {
    const parts = this.parts.map(({ ETag, ChecksumCRC32 }) => ({ etag: ETag!, crc: ChecksumCRC32 }));
    return { id: (await this.create()).UploadId, mark: this.mark, parts };
  }

  async upload(index: number, payload: Payload): Promise<void> {
    const PartNumber = index + 1;
    const input = { ...(await this.create()), PartNumber, ...payloadFields(payload), ChecksumAlgorithm };
    const request = this.client.send(streaming(new UploadPartCommand(input), payload), {
      abortSignal: this.abortSignal,
    });
    const { ETag, ChecksumCRC32 } = await explainedS3(request, "write", this.location);
    this.parts[index] = { PartNumber, ETag, ChecksumCRC32 };
  }

  async copy(index: number, { source, start, end }: Piece): Promise<void> {
    const PartNumber = index + 1;
    const command = new UploadPartCopyCommand({
      ...(await this.create()),
      PartNumber,
      CopySource: copySourceOf(source.location),
      CopySourceRange: end - start === source.size ? undefined : `bytes=${start}-${end - 1}`,
    });
    const request = this.client.send(command, { abortSignal: this.abortSignal });
    const { CopyPartResult } = await explainedS3(request, "write", this.location, source.location);
    this.parts[index] = {
      PartNumber,
      ETag: CopyPartResult?.ETag,
      ChecksumCRC32: CopyPartResult?.ChecksumCRC32,
    };
  }

  async complete(): Promise<void> {
    if ((await this.place()) === undefined) throw new Error(`The upload of ${this.location} was aborted.`);
  }

  /** Completes the upload and returns the object's ETag. Undefined if the upload is gone and the object isn't its own. */
  async place(): Promise<string | undefined> {
    const upload = await this.create();
    const complete = async (Parts: CompletedPart[]): Promise<string | undefined> => {
      const command = new CompleteMultipartUploadCommand({ ...upload, MultipartUpload: { Parts } });
      return (await this.client.send(command, { abortSignal: this.abortSignal })).ETag;
    };
    try {
      return await complete(this.parts).catch(async (error) => {
        // A late repeat of a part has the same bytes, but under KMS encryption it has another ETag.
        if (nameOf(error) === "InvalidPart") return complete(await this.storedParts());
        throw error;
      });
    } catch (error) {
      // It may be gone because an earlier try, whose reply was lost, succeeded.
      if (nameOf(error) === "NoSuchUpload") return this.ownVersion();
      throw explainS3(error, "write", this.location);
    }
  }

  /** Frees the parts, which are billed until then. Never throws: the bucket's lifecycle rule is the backstop. */
  async abort(): Promise<void> {
    await this.created
      ?.then((upload) => this.client.send(new AbortMultipartUploadCommand(upload)))
      .catch(() => {});
  }

  private create(): Promise<S3Address & { UploadId: string }> {
    const address = addressOf(this.location);
    const input = { ...address, ChecksumAlgorithm, Metadata: { [MARK]: this.mark } };
    // This request takes no signal: if it were cut off, the upload might exist without our learning its id, and could
    // never be aborted.
    this.created ??= explainedS3(
      this.client.send(new CreateMultipartUploadCommand(input)),
      "write",
      this.location,
    ).then(({ UploadId }) => ({ ...address, UploadId: UploadId! }));
    return this.created;
  }

  private async storedParts(): Promise<CompletedPart[]> {
    const etags = new Map<number | undefined, string | undefined>();
    const upload = await this.create();
    let PartNumberMarker: string | undefined;
    do {
      const command = new ListPartsCommand({ ...upload, PartNumberMarker });
      const page = await this.client.send(command, { abortSignal: this.abortSignal });
      for (const { PartNumber, ETag } of page.Parts ?? []) etags.set(PartNumber, ETag);
      PartNumberMarker = page.IsTruncated ? page.NextPartNumberMarker : undefined;
    } while (PartNumberMarker !== undefined);
    return this.parts.map((part) => ({ ...part, ETag: etags.get(part.PartNumber) ?? part.ETag }));
  }

  private async ownVersion(): Promise<string | undefined> {
    try {
      const head = await this.client.send(new HeadObjectCommand(addressOf(this.location)));
      return head.Metadata?.[MARK] === this.mark ? head.ETag : undefined;
    } catch (error) {
      if (statusOf(error) === 404) return undefined;
      throw explainS3(error, "read", this.location);
    }
  }
}
