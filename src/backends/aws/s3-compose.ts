import { CopyObjectCommand } from "@aws-sdk/client-s3";
import { minPartBytes, type Part, type Piece, planParts } from "../../core/aws/part-plan.js";
import { ObjectChangedError } from "../../core/errors.js";
import { mapToRest } from "../../core/map-to-rest.js";
import type { Draft, DraftOptions, ObjectStore, StoredObject } from "../../core/object-store.js";
import type { S3Sender } from "./s3-clients.js";
import { addressOf, copySourceOf, explainedS3 } from "./s3-location.js";
import { Multipart, putObject, type SavedUpload } from "./s3-multipart.js";

const PARALLEL_PARTS = 12;
const PARALLEL_READS = 16;
/** A bound on the parts being joined at one time, which grow with the size of the whole. */
const JOIN_MEMORY_BYTES = 256 * 2 ** 20;

type Reader = Pick<ObjectStore, "read">;

/** See `ObjectStore.compose`. */
export async function composeObject(
  client: S3Sender,
  reader: Reader,
  target: string,
  sources: readonly StoredObject[],
  signal: AbortSignal | undefined,
): Promise<void> {
  const parts = planParts(sources);
  if (parts.length <= 1) {
    const pieces = parts.flatMap((part) => ("copy" in part ? part.copy : part.join));
    if (pieces.length !== 1) return putObject(client, target, await download(reader, pieces, signal), signal);
    const { location } = pieces[0]!.source;
    const command = new CopyObjectCommand({
      ...addressOf(target),
      CopySource: copySourceOf(location),
      // By default S3 copies tags and annotations, which takes permissions of their own.
      TaggingDirective: "REPLACE",
      AnnotationDirective: "EXCLUDE",
    });
    await explainedS3(client.send(command, { abortSignal: signal }), "write", target, location);
    return;
  }

  const multipart = new Multipart(client, target, signal);
  try {
    await mapToRest(parts, partsAtOnce(sources), (part, index) =>
      sendPart(multipart, index, part, reader, signal),
    );
    await multipart.complete();
  } catch (error) {
    await multipart.abort();
    throw error;
  }
}

/** See `ObjectStore.draft`. The draft is a multipart upload, however small, since only that can be used up. */
export async function draftObject(
  client: S3Sender,
  reader: Reader,
  target: string,
  sources: readonly StoredObject[],
  { earlier, isDue, from, signal }: DraftOptions,
): Promise<Draft> {
  const planned = planParts(sources, !from);
  const parts: Part[] = planned.length > 0 ? planned : [{ join: [] }];
  const saved = earlier?.state as SavedUpload | undefined;
  const multipart = new Multipart(client, target, signal, saved);
  let sent = saved?.parts.length ?? 0;
  function* untilDue(): Generator<number> {
    do yield sent++;
    while (sent < parts.length && !isDue?.());
  }
  try {
    await mapToRest(untilDue(), partsAtOnce(sources), (index) =>
      sendPart(multipart, index, parts[index]!, from ?? reader, signal),
    );
    return { target, isWhole: sent === parts.length, state: (await multipart.save()) as Draft["state"] };
  } catch (error) {
    if (!earlier) await multipart.abort();
    throw error;
  }
}

function partsAtOnce(sources: readonly StoredObject[]): number {
  return Math.min(PARALLEL_PARTS, Math.ceil(JOIN_MEMORY_BYTES / minPartBytes(sources)));
}

async function sendPart(
  multipart: Multipart,
  index: number,
  part: Part,
  reader: Reader,
  signal: AbortSignal | undefined,
): Promise<void> {
  if ("copy" in part) await multipart.copy(index, part.copy);
  else await multipart.upload(index, await download(reader, part.join, signal));
}

async function download(
  reader: Reader,
  pieces: readonly Piece[],
  signal: AbortSignal | undefined,
): Promise<Buffer> {
  const read = async ({ source: { location }, start, end }: Piece): Promise<Uint8Array> => {
    const bytes = await reader.read(location, { start, end, signal });
    if (bytes.length !== end - start) throw new ObjectChangedError(location);
    return bytes;
  };
  return Buffer.concat(await mapToRest(pieces, PARALLEL_READS, read));
}
