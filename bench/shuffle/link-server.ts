import { execFileSync } from "node:child_process";
import { once } from "node:events";
import {
  createReadStream,
  createWriteStream,
  mkdirSync,
  readFileSync,
  statSync,
  writeFileSync,
} from "node:fs";
import type { IncomingMessage, ServerResponse } from "node:http";
import { createServer } from "node:https";
import type { AddressInfo } from "node:net";
import { dirname, join } from "node:path";
import { pipeline } from "node:stream/promises";
import { setTimeout } from "node:timers/promises";
import { ASSUMED } from "../../src/service/cost/speeds.js";

const FIRST_BYTE_MS = 30;
/** An idle link saves up no more than this, which only makes up for timers that fire late. */
const BURST_MS = 10;

/**
 * As much of S3 as reads and uploads need, over TLS, on this machine's files: a key is a path. Unlike the tests' proxy it
 * streams, so bytes move only while the client's event loop turns.
 */
export class LinkServer {
  /** While false, it goes as fast as it can. */
  isLimited = false;
  private freeAt = 0;
  /** For each multipart upload, where its next part starts. Parts begin in order. */
  private readonly nextPartAt = new Map<string, number>();
  private readonly server: ReturnType<typeof createServer>;
  readonly certificate: string;

  constructor(folder: string) {
    const key = join(folder, "key.pem");
    this.certificate = join(folder, "certificate.pem");
    const subject = ["-subj", "/CN=localhost", "-addext", "subjectAltName=IP:127.0.0.1"];
    const files = ["-keyout", key, "-out", this.certificate];
    execFileSync("openssl", ["req", "-x509", "-newkey", "rsa:2048", "-nodes", ...subject, ...files], {
      stdio: "ignore",
    });
    const options = {
      key: readFileSync(key),
      cert: readFileSync(this.certificate),
      ciphers: "TLS_AES_128_GCM_SHA256",
    };
    this.server = createServer(options, (request, response) =>
      this.serve(request, response).catch(() => response.destroy()),
    );
  }

  /** Resolves to its endpoint. */
  async listen(): Promise<string> {
    await once(this.server.listen(0, "127.0.0.1"), "listening");
    return `https://127.0.0.1:${(this.server.address() as AddressInfo).port}`;
  }

  close(): void {
    this.server.close();
    this.server.closeAllConnections();
  }

  private async serve(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const url = new URL(request.url!, "https://s3");
    const path = decodeURIComponent(url.pathname).replace(/^\/[^/]+/, "");
    const link = (chunks: AsyncIterable<Buffer>): AsyncGenerator<Buffer> => this.carry(chunks);
    if (this.isLimited) await setTimeout(FIRST_BYTE_MS);
    response.setHeader("etag", '"1"');
    if (request.method === "GET") {
      const [, from = "0", to = ""] = /(\d+)-(\d*)/.exec(request.headers.range ?? "") ?? [];
      const [start, end] = [Number(from), Math.min(to ? Number(to) : Infinity, statSync(path).size - 1)];
      response.writeHead(206, { "content-length": end + 1 - start }).flushHeaders();
      return pipeline(createReadStream(path, { start, end }), link, response);
    }
    if (!url.searchParams.has("uploadId")) {
      mkdirSync(dirname(path), { recursive: true });
      writeFileSync(path, "");
      this.nextPartAt.set(path, 0);
    }
    if (request.method === "POST")
      return void response.end("<Result><UploadId>1</UploadId><ETag>1</ETag></Result>");
    const start = this.nextPartAt.get(path)!;
    this.nextPartAt.set(path, start + Number(request.headers["content-length"]));
    await pipeline(request, link, createWriteStream(path, { flags: "r+", start }));
    response.end();
  }

  private async *carry(chunks: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
    for await (const chunk of chunks) {
      const now = performance.now();
      this.freeAt = this.isLimited
        ? Math.max(this.freeAt, now - BURST_MS) + (1000 * chunk.length) / ASSUMED.linkBytesPerSecond
        : now;
      if (this.freeAt > now + 1) await setTimeout(this.freeAt - now);
      yield chunk;
    }
  }
}
