import { Readable } from "node:stream";
import { crc32 } from "node:zlib";
import type { PutObjectCommand, UploadPartCommand } from "@aws-sdk/client-s3";
import type { StagingFile } from "../../core/staging-disk.js";
import { openTemporaryFile } from "./staging-disk.js";

/** Node encrypts all that a socket is given at once, into a copy, so a body goes this much at a time. */
const CHUNK_BYTES = 2 ** 20;

/** A part of an upload that is too large for memory. Its checksum grows with it, so sending can start at once. */
export class DiskPart {
  length = 0;
  private crc = 0;
  private file: StagingFile | undefined = openTemporaryFile();

  get checksum(): string {
    const bytes = Buffer.alloc(4);
    bytes.writeUInt32BE(this.crc);
    return bytes.toString("base64");
  }

  append(chunk: Uint8Array): void {
    this.file!.write(this.length, chunk);
    this.crc = crc32(chunk, this.crc);
    this.length += chunk.length;
  }

  /** Throws once it is closed, as it may be under a request that has failed. */
  subarray(start: number, end: number): Uint8Array {
    return this.file!.read(start, Math.min(end, this.length) - start);
  }

  close(): void {
    this.file?.close();
    this.file = undefined;
  }
}

export type Payload = Uint8Array | DiskPart;

/** The fields of a command that say what it carries. */
export function payloadFields(payload: Payload): {
  Body: Uint8Array;
  ContentLength?: number;
  ChecksumCRC32?: string;
} {
  if (!(payload instanceof DiskPart)) return { Body: payload };
  return { Body: new Uint8Array(), ContentLength: payload.length, ChecksumCRC32: payload.checksum };
}

/** Has each of the command's tries stream the payload. The SDK is never given a stream, since it wouldn't retry one. */
export function streaming<C extends PutObjectCommand | UploadPartCommand>(command: C, payload: Payload): C {
  type Request = { readonly headers: Record<string, string> };
  const { middlewareStack } = command as PutObjectCommand;
  if (payload instanceof DiskPart) {
    // TLS and the checksum guard the bytes. Signing them would take another pass over them all.
    middlewareStack.add(
      (next) => (args) => {
        (args.request as Request).headers["x-amz-content-sha256"] = "UNSIGNED-PAYLOAD";
        return next(args);
      },
      { step: "build" },
    );
  } else if (payload.length <= CHUNK_BYTES) return command;

  function* chunks(): Generator<Uint8Array> {
    for (let at = 0; at < payload.length; at += CHUNK_BYTES) yield payload.subarray(at, at + CHUNK_BYTES);
  }
  middlewareStack.add(
    (next) => (args) =>
      new Promise((resolve, reject) => {
        const body = Readable.from(chunks(), { highWaterMark: 1 }).on("error", reject);
        next({ ...args, request: { ...(args.request as Request), body } }).then(resolve, reject);
      }),
    { step: "deserialize", priority: "low" },
  );
  return command;
}
