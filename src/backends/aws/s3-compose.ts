import { CopyObjectCommand, type S3Client } from "@aws-sdk/client-s3";
import type { StoredObject } from "../../core/object-store.js";
import { mapToRest } from "./batches.js";
import { minPartBytes, type Piece, planParts } from "./part-plan.js";
import type { Repeater } from "./repeater.js";
import { addressOf, copySourceOf, explainedS3 } from "./s3-location.js";
import { Multipart, putObject } from "./s3-multipart.js";
import { readObject } from "./s3-read.js";

const PARALLEL_PARTS = 12;
const PARALLEL_READS = 16;
/** A bound on the parts being joined at one time, which grow with the size of the whole. */
const JOIN_MEMORY_BYTES = 256 * 2 ** 20;

export async function composeObject(
  client: S3Client,
  repeater: Repeater,
  target: string,
  sources: readonly StoredObject[],
  signal: AbortSignal | undefined,
): Promise<void> {
  const download = async (pieces: readonly Piece[]): Promise<Buffer> =>
    Buffer.concat(
      await mapToRest(pieces, PARALLEL_READS, ({ source, start, end }) =>
        readObject(client, repeater, source.location, { start, end, signal }),
      ),
    );

  const parts = planParts(sources);
  if (parts.length <= 1) {
    const pieces = parts.flatMap((part) => ("copy" in part ? part.copy : part.join));
    if (pieces.length !== 1) return putObject(client, target, await download(pieces), signal);
    const { location } = pieces[0]!.source;
    const command = new CopyObjectCommand({ ...addressOf(target), CopySource: copySourceOf(location) });
    await explainedS3(client.send(command, { abortSignal: signal }), "write", target, location);
    return;
  }

  const multipart = new Multipart(client, target, signal);
  const concurrency = Math.min(PARALLEL_PARTS, Math.ceil(JOIN_MEMORY_BYTES / minPartBytes(sources)));
  try {
    await mapToRest(parts, concurrency, async (part, index) =>
      "copy" in part ? multipart.copy(index, part.copy) : multipart.upload(index, await download(part.join)),
    );
    await multipart.complete();
  } catch (error) {
    await multipart.abort();
    throw error;
  }
}
