import type { Readable } from "node:stream";
import { finished } from "node:stream/promises";
import { setTimeout } from "node:timers/promises";
import {
  GetObjectCommand,
  type GetObjectCommandInput,
  type GetObjectCommandOutput,
  HeadObjectCommand,
} from "@aws-sdk/client-s3";
import { backOffMs, REQUEST_BACK_OFF } from "../../core/back-off.js";
import { ObjectChangedError, ObjectMissingError } from "../../core/errors.js";
import type { ObjectInfo, ReadOptions } from "../../core/object-store.js";
import { statusOf } from "./errors.js";
import type { Repeatable, Repeater } from "./repeater.js";
import type { S3Sender } from "./s3-clients.js";
import { addressOf, explainS3 } from "./s3-location.js";

/** Requests in a row that may bring no new bytes before a read is given up. */
const FRUITLESS_TRIES = 4;
/** A body is stalled after this many ticks with no bytes. No tick passes while this process computes. */
const SILENT_TICKS = 4;
const TICK_MS = 500;

export async function statObject(client: S3Sender, location: string): Promise<ObjectInfo | undefined> {
  const address = addressOf(location);
  if (address.Key === "" || address.Key.endsWith("/")) return undefined;
  try {
    const { ContentLength, ETag } = await client.send(new HeadObjectCommand(address));
    return { location, size: ContentLength!, version: ETag! };
  } catch (error) {
    if (statusOf(error) === 404) return undefined;
    throw explainS3(error, "read", location);
  }
}

/** The SDK never retries a body that breaks, so this asks for the rest of the same version. */
export async function readObject(
  client: S3Sender,
  repeater: Repeater,
  location: string,
  options: ReadOptions,
): Promise<Uint8Array> {
  const { start = 0, end, version, signal } = options;
  signal?.throwIfAborted();
  if (end !== undefined && end <= start) return readNothing(client, location, version);

  let bytes: Buffer | undefined;
  let filled = 0;
  let pinned = version;
  for (let fruitless = 0, isFirst = true; ; isFirst = false) {
    const from = start + filled;
    const range = from === 0 && end === undefined ? undefined : `bytes=${from}-${end ? end - 1 : ""}`;
    const request = getObject(client, { ...addressOf(location), Range: range, IfMatch: pinned });
    const reply = await repeater.run(request, signal).catch((error) => {
      signal?.throwIfAborted();
      const status = statusOf(error);
      if (status === 412 || status === 416) return status;
      throw explainS3(error, "read", location);
    });
    if (reply === 416) return readNothing(client, location, version);
    if (reply === 412) {
      if (version !== undefined) throw new ObjectChangedError(location);
      // The object was replaced between two tries. The caller didn't pin a version, so start again rather than return
      // half of each.
      return readObject(client, repeater, location, options);
    }

    pinned = reply.ETag;
    bytes ??= Buffer.allocUnsafeSlow(reply.ContentLength!);
    try {
      // Only the first try gives up on a briefly stalled body. Later ones wait for the socket's timeout, so that a
      // short outage doesn't use them all up.
      const target = bytes;
      await drain(reply.Body as Readable, isFirst, (chunk) => {
        filled += chunk.copy(target, filled);
      });
      if (filled === bytes.length) return bytes;
      throw new Error(`S3 sent only ${filled} of ${bytes.length} bytes of ${location}.`);
    } catch (error) {
      signal?.throwIfAborted();
      fruitless = start + filled > from ? 0 : fruitless + 1;
      // If all the bytes came, the error is a checksum mismatch, and asking for the rest can't mend it.
      if (filled === bytes.length || fruitless === FRUITLESS_TRIES) throw error;
      await setTimeout(backOffMs(REQUEST_BACK_OFF, fruitless, Math.random()), undefined, { signal });
    }
  }
}

function getObject(client: S3Sender, input: GetObjectCommandInput): Repeatable<GetObjectCommandOutput> {
  return {
    send(abortSignal, onAnswer) {
      const command = new GetObjectCommand(input);
      // This step runs for each of the SDK's tries, and ends when the reply's headers are in.
      command.middlewareStack.add((next) => (args) => next(args).finally(onAnswer), { step: "deserialize" });
      return client.send(command, { abortSignal });
    },
    discard: ({ Body }) => (Body as Readable).destroy(),
  };
}

/** By events, since TLS gives a chunk for every 16 KB, and iterating would make several promises for each. */
async function drain(body: Readable, isImpatient: boolean, take: (chunk: Buffer) => void): Promise<void> {
  let silentTicks = 0;
  const timer = setInterval(() => {
    if (++silentTicks === SILENT_TICKS && isImpatient) body.destroy(new Error("S3's reply has stalled."));
  }, TICK_MS);
  body.on("data", (chunk) => {
    silentTicks = 0;
    take(chunk);
  });
  await finished(body).finally(() => clearInterval(timer));
}

/** S3 has no empty range, but the object must still exist and have the right version. */
async function readNothing(client: S3Sender, location: string, version?: string): Promise<Uint8Array> {
  const info = await statObject(client, location);
  if (!info) throw new ObjectMissingError(location);
  if (version !== undefined && info.version !== version) throw new ObjectChangedError(location);
  return Buffer.alloc(0);
}
