import { randomBytes } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { crc32 } from "node:zlib";
import { afterAll, afterEach, beforeAll, beforeEach, describe, expect, it, onTestFinished, vi } from "vitest";
import { S3ObjectStore } from "../../src/backends/aws/object-store.js";
import {
  JobFailureError,
  ObjectChangedError,
  ObjectMissingError,
  ThrottledError,
} from "../../src/core/errors.js";
import { errorReply, xmlReply } from "../support/aws/aws-call.js";
import { type Fault, type ProxyOptions, startProxy } from "../support/aws/proxy.js";
import { type AwsServers, startAwsServers } from "../support/aws/servers.js";

const MiB = 2 ** 20;
let aws: AwsServers;
beforeAll(async () => {
  aws = await startAwsServers();
});
afterAll(() => aws.stop());
// A read is then repeated only when a test moves time on, and not because the machine is busy.
beforeEach(() => void vi.useFakeTimers({ toFake: ["setInterval", "clearInterval"] }));
afterEach(() => void vi.useRealTimers());

async function through(intercept: ProxyOptions["intercept"], maxAttempts?: number) {
  const proxy = await startProxy(aws.endpoints, { intercept });
  onTestFinished(() => proxy.stop());
  const { objects } = aws.connect({ ...proxy.connection, maxAttempts });
  return {
    objects,
    calls: (operation: string) => proxy.calls.filter((call) => call.operation === operation),
  };
}

/** Spoils the first requests of one operation. */
const first = (operation: string, ...faults: Fault[]) =>
  through((call) => (call.operation === operation ? faults.shift() : undefined));

const newLocation = () => `${aws.dataFolder}${randomBytes(6).toString("hex")}`;

async function stored(size: number, location = newLocation()) {
  const bytes = randomBytes(size);
  await aws.objects.write(location, bytes);
  return { location, size, bytes };
}

const holds = async (location: string, bytes: Buffer) => bytes.equals(await aws.objects.read(location));

it("finds its server through the SDK's variables when given no arguments", async () => {
  const { location, bytes } = await stored(10);
  for (const [name, value] of Object.entries(aws.env)) vi.stubEnv(name, value);
  onTestFinished(() => void vi.unstubAllEnvs());
  expect(await new S3ObjectStore().read(location)).toEqual(bytes);
});

describe("reading", () => {
  it("asks only for the rest of a range after a body that breaks or stalls", async () => {
    const { location, bytes } = await stored(5000);
    const { objects, calls } = await first("GetObject", "cut-body", "stall-body");

    expect(await objects.read(location, { start: 1000, end: 9000 })).toEqual(bytes.subarray(1000));
    const ranges = calls("GetObject").map(({ headers }) => headers.range);
    expect(ranges).toEqual(["bytes=1000-8999", "bytes=3000-8999", "bytes=4000-8999"]);
  });

  it("never joins halves of two versions", async () => {
    const { location } = await stored(4000);
    let replacement: Buffer | undefined;
    const { objects } = await through(async (call) => {
      if (call.headers.range) replacement ??= (await stored(4000, location)).bytes;
      return replacement ? undefined : "cut-body";
    });
    expect(await objects.read(location)).toEqual(replacement);
  });

  it("reports a pinned object that changes between two tries", async () => {
    const { location } = await stored(4000);
    const { version } = (await aws.objects.stat(location))!;
    const { objects } = await through(async (call) => {
      if (call.headers.range) await stored(4000, location);
      return "cut-body" as const;
    });
    await expect(objects.read(location, { version })).rejects.toThrow(ObjectChangedError);
  });

  it("gives up on a body that never arrives", async () => {
    const { location } = await stored(10);
    const { objects } = await through(() => ({
      status: 200,
      headers: { "content-length": "10", connection: "close" },
      body: "",
    }));
    await expect(objects.read(location)).rejects.toThrow();
  });

  it("refuses a body that fails its checksum", async () => {
    const { location } = await stored(100);
    const { objects } = await through(async (_, forward) => ({
      ...(await forward()),
      body: Buffer.alloc(100),
    }));
    await expect(objects.read(location)).rejects.toThrow(/checksum/i);
  });

  it("stops a stalled read with the signal's reason", async () => {
    const { location } = await stored(4000);
    const stop = new AbortController();
    const { objects } = await through(() => {
      setTimeout(() => stop.abort(new Error("out of time")), 50);
      return "stall-body";
    });
    await expect(objects.read(location, { signal: stop.signal })).rejects.toThrow("out of time");
  });

  it("repeats a read that gets no answer", async () => {
    const { location, bytes } = await stored(4000);
    let requests = 0;
    const proxy = await startProxy(aws.endpoints, {
      intercept: () => (requests++ === 0 ? new Promise(() => {}) : undefined),
    });
    onTestFinished(() => proxy.stop());
    const { objects } = aws.connect({ ...proxy.connection, maxAttempts: 1 });
    const read = objects.read(location);
    while (requests === 0) await sleep(5);
    vi.advanceTimersByTime(1000);
    expect(await read).toEqual(bytes);
  });

  it.each([
    ["a range", { end: 4000 }],
    ["a whole object", {}],
  ])("asks for the rest of %s that stalls, without waiting for the socket's timeout", async (_, range) => {
    const { location, bytes } = await stored(4000);
    const faults: Fault[] = ["stall-body"];
    const proxy = await startProxy(aws.endpoints, { intercept: () => faults.shift() });
    onTestFinished(() => proxy.stop());
    const read = aws.connect({ ...proxy.connection, stallMs: 3_600_000 }).objects.read(location, range);
    while (!proxy.calls.some(({ headers }) => headers.range?.startsWith("bytes=2000-"))) {
      if (proxy.calls[0]?.status) vi.advanceTimersByTime(100);
      await sleep(10);
    }
    expect(await read).toEqual(bytes);
  });

  it("adds no repeat to the SDK's tries of a throttled read", async () => {
    const { location } = await stored(10);
    const { objects, calls } = await through((call) => {
      if (calls(call.operation).length > 1) vi.advanceTimersByTime(1000);
      return "slow-down";
    }, 3);
    await expect(objects.read(location)).rejects.toThrow(ThrottledError);
    expect(calls("GetObject").map(({ headers }) => headers["amz-sdk-request"])).toEqual(
      [1, 2, 3].map((attempt) => `attempt=${attempt}; max=3`),
    );
  });

  it("runs more reads at once than it has sockets", async () => {
    const { location, bytes } = await stored(600);
    const reads = Array.from(bytes, (_, start) => aws.objects.read(location, { start, end: start + 1 }));
    expect(Buffer.concat(await Promise.all(reads))).toEqual(bytes);
  });
});

describe("uploading", () => {
  it("keeps several parts in flight, and no more than two", async () => {
    let release = () => {};
    const released = new Promise<void>((resolve) => {
      release = resolve;
    });
    const proxy = await startProxy(aws.endpoints, {
      intercept: async (call) => void (call.operation === "UploadPart" && (await released)),
    });
    onTestFinished(() => proxy.stop());
    const bytes = randomBytes(41 * MiB);
    const upload = aws.connect({ ...proxy.connection, stallMs: 60_000 }).objects.upload(newLocation());
    const parts = () => proxy.calls.filter((call) => call.operation === "UploadPart");

    const written = upload.write(bytes).then(() => "written");
    await expect.poll(parts, { timeout: 60_000 }).toHaveLength(2);
    expect(await Promise.race([written, "waiting"])).toBe("waiting");
    release();
    await written;
    expect(await holds((await upload.close()).location, bytes)).toBe(true);
  });

  it("sends an object below the size of a part in one request", async () => {
    const { objects, calls } = await through(undefined);
    const upload = objects.upload(newLocation());
    await upload.write(Buffer.alloc(15 * MiB));
    await upload.close();
    expect([calls("PutObject").length, calls("CreateMultipartUpload").length]).toEqual([1, 0]);
  });

  it("sends a part again whose reply was lost", async () => {
    const { objects } = await first("UploadPart", "drop-reply", "server-error");
    const bytes = randomBytes(17 * MiB);
    const upload = objects.upload(newLocation());
    await upload.write(bytes);
    expect(await holds((await upload.close()).location, bytes)).toBe(true);
  });

  it.each([
    ["PutObject", 18, 1],
    ["UploadPart", 21, 2],
  ])("sends large parts from disk, and again after a failed %s", async (operation, size, parts) => {
    const { objects, calls } = await first(operation, "drop-reply", "server-error");
    const bytes = randomBytes(size * MiB);
    const upload = objects.upload(newLocation(), undefined, { partBytes: 20 * MiB });
    await upload.write(bytes);
    expect(await holds((await upload.close()).location, bytes)).toBe(true);
    expect(calls(operation)).toHaveLength(parts + 2);
    const checksum = Buffer.from(calls(operation)[0]!.headers["x-amz-checksum-crc32"] as string, "base64");
    expect(
      [bytes, bytes.subarray(0, 20 * MiB), bytes.subarray(20 * MiB)].map((part) => crc32(part)),
    ).toContain(checksum.readUInt32BE());
  });

  it("takes a repeated completion for the success that it was", async () => {
    const { objects, calls } = await first("CompleteMultipartUpload", "drop-reply");
    const upload = objects.upload(newLocation());
    await upload.write(Buffer.alloc(17 * MiB));
    expect(await upload.close()).toMatchObject({ size: 17 * MiB });
    expect(calls("CompleteMultipartUpload")).toHaveLength(2);
  });

  it("doesn't take an older object of the same size for its own", async () => {
    const { location } = await stored(17 * MiB);
    const { objects } = await through((call) =>
      call.operation === "CompleteMultipartUpload" ? errorReply(call, 404, "NoSuchUpload") : undefined,
    );
    const upload = objects.upload(location);
    await upload.write(Buffer.alloc(17 * MiB));
    await expect(upload.close()).rejects.toThrow("was aborted");
  });

  it("reports a part's failure, and frees the other parts", async () => {
    const { objects, calls } = await through((call) =>
      call.input.partNumber === "2" ? errorReply(call, 403, "AccessDenied") : undefined,
    );
    const upload = objects.upload(newLocation());
    await upload.write(Buffer.alloc(17 * MiB));
    await expect(upload.close()).rejects.toThrow("s3:PutObject");
    expect(calls("AbortMultipartUpload")).toHaveLength(1);
    expect(calls("CompleteMultipartUpload")).toEqual([]);
  });
});

describe("composing", () => {
  it("copies large pieces inside S3, and downloads only what fills up the small ones", async () => {
    const sizes = [100, 11 * MiB, 0, 5 * MiB, 3];
    const sources = await Promise.all(sizes.map((size) => stored(size, `${newLocation()} é+%20?#`)));
    const { objects, calls } = await through(undefined);
    const target = newLocation();

    await objects.compose(target, sources);
    expect(await holds(target, Buffer.concat(sources.map(({ bytes }) => bytes)))).toBe(true);
    expect(calls("UploadPartCopy")).toHaveLength(2);
    expect(calls("GetObject").reduce((sum, call) => sum + call.replyBytes!, 0)).toBe(5 * MiB + 3);
  });

  it("places a draft whose part was stored again under another ETag", async () => {
    const { objects, calls } = await through(({ operation, input }) => {
      if (operation !== "GetObject" || !input.uploadId) return undefined;
      return xmlReply(
        `<ListPartsResult><Part><PartNumber>1</PartNumber><ETag>${part.etag}</ETag></Part></ListPartsResult>`,
      );
    });
    const [target, source] = [newLocation(), await stored(10)];
    const draft = await objects.draft(target, [source], { at: newLocation() });
    const state = draft.state as { parts: { etag: string }[] };
    const part = state.parts[0]!;
    await objects.place([{ ...draft, state: { ...state, parts: [{ ...part, etag: '"earlier"' }] } }]);
    expect([calls("CompleteMultipartUpload").length, await holds(target, source.bytes)]).toEqual([2, true]);
  });

  it("sends the request that creates an object on a condition only once", async () => {
    const { objects, calls } = await through(() => "drop-reply");
    await expect(objects.writeIf(newLocation(), Buffer.from("a"), undefined)).rejects.toThrow();
    expect(calls("PutObject")).toHaveLength(1);
  });

  it("copies a source past 5 GB in ranges that cover it", async () => {
    const source = { location: newLocation(), size: 6 * 2 ** 30 + 1 };
    const { objects, calls } = await through(({ operation }) => {
      if (operation === "UploadPartCopy")
        return xmlReply('<CopyPartResult><ETag>"e"</ETag></CopyPartResult>');
      if (operation === "CompleteMultipartUpload")
        return xmlReply('<CompleteMultipartUploadResult><ETag>"e"</ETag></CompleteMultipartUploadResult>');
    });
    await objects.compose(newLocation(), [source]);

    let next = 0;
    for (const { headers } of calls("UploadPartCopy").sort(
      (a, b) => a.input.partNumber - b.input.partNumber,
    )) {
      const [start, last] = String(headers["x-amz-copy-source-range"]).match(/\d+/g)!.map(Number);
      expect(start).toBe(next);
      next = last! + 1;
    }
    expect(next).toBe(source.size);
    expect(calls("CopyObject")).toEqual([]);
  });

  it("names a missing source, and frees the parts", async () => {
    const missing = { location: newLocation(), size: 6 * MiB };
    const { objects, calls } = await through(undefined);
    await expect(objects.compose(newLocation(), [await stored(5 * MiB), missing])).rejects.toEqual(
      new ObjectMissingError(missing.location),
    );
    expect(calls("AbortMultipartUpload")).toHaveLength(1);
  });
});

it("decodes listed keys as S3 encodes them", async () => {
  const entry = "<Contents><Key>in/a+b%2B%01%C3%A9</Key><Size>1</Size><ETag>e</ETag></Contents>";
  const { objects } = await through(() =>
    xmlReply(`<ListBucketResult><EncodingType>url</EncodingType>${entry}</ListBucketResult>`),
  );
  expect(await objects.list("s3://bucket/in/", { deep: true })).toEqual({
    objects: [{ location: "s3://bucket/in/a b+\u0001é", size: 1, version: "e" }],
  });
});

it("deletes a thousand keys at a time, and again those refused inside a 200 reply", async () => {
  const folder = `${newLocation()}/`;
  const locations = Array.from({ length: 1001 }, (_, index) => `${folder}${index}`);
  await Promise.all([0, 1, 2, 1000].map((index) => stored(1, locations[index])));
  const { objects, calls } = await first("DeleteObjects", "partial-batch", "partial-batch");

  await objects.delete(locations);
  expect((await aws.objects.list(folder, { deep: true })).objects).toEqual([]);
  expect(Math.max(...calls("DeleteObjects").map(({ input }) => input.Keys.length))).toBe(1000);
});

describe("errors", () => {
  const location = "s3://bucket/in/a.txt";
  const requests: [string, (objects: S3ObjectStore) => Promise<unknown>, string][] = [
    ["stat", (objects) => objects.stat(location), "s3:GetObject and s3:ListBucket"],
    ["read", (objects) => objects.read(location), "bucket.grantRead(runner)"],
    ["list", (objects) => objects.list("s3://bucket/in/", { deep: true }), "s3:ListBucket"],
    ["write", (objects) => objects.write(location, Buffer.alloc(1)), "bucket.grantReadWrite(runner)"],
    [
      "compose",
      (objects) => objects.compose(location, [{ location: "s3://work/a", size: 1 }]),
      "s3:PutObject",
    ],
    ["delete", (objects) => objects.delete([location]), "s3:DeleteObject"],
  ];

  it.each(requests)("fails the job with the grant to add when %s is denied", async (_, request, grant) => {
    const { objects } = await through((call) => errorReply(call, 403, "AccessDenied"));
    const error = (await request(objects).catch((error) => error)) as Error;
    expect(error).toBeInstanceOf(JobFailureError);
    expect(error.message).toContain(grant);
    expect(error.message).toContain("s3://bucket/in/");
  });

  it.each(requests)("slows the job down when %s stays throttled", async (_, request) => {
    const { objects } = await through(() => "slow-down", 1);
    await expect(request(objects)).rejects.toThrow(ThrottledError);
  });

  it("names the grant for a key that a delete was denied inside a 200 reply", async () => {
    const { objects } = await through(() =>
      xmlReply("<DeleteResult><Error><Key>in/a.txt</Key><Code>AccessDenied</Code></Error></DeleteResult>"),
    );
    await expect(objects.delete([location])).rejects.toThrow(
      `Access to ${location} was denied. Allow s3:DeleteObject`,
    );
  });

  it("names the key, not the bucket, when KMS is what denies a read", async () => {
    const said = "User: runner is not authorized to perform: kms:Decrypt on resource: key/1";
    const { objects } = await through((call) => errorReply(call, 403, "AccessDenied", said));
    await expect(objects.read(location)).rejects.toThrow("key.grantEncryptDecrypt(runner)");
  });

  it("slows the job down when KMS throttles a read", async () => {
    const { objects } = await through((call) => errorReply(call, 400, "KMS.ThrottlingException"), 1);
    await expect(objects.read(location)).rejects.toThrow(ThrottledError);
  });

  it("says to restore an archived object", async () => {
    const { objects } = await through((call) => errorReply(call, 403, "InvalidObjectState"));
    await expect(objects.read(location)).rejects.toThrow(`${location} is archived. Restore it`);
  });

  it("says that a bucket doesn't exist", async () => {
    await expect(aws.objects.list("s3://no-such-bucket/in/", { deep: true })).rejects.toThrow(
      "The bucket of s3://no-such-bucket/in/ doesn't exist.",
    );
  });
});
