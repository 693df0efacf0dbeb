import { inspect } from "node:util";
import type { Command } from "commander";
import * as z from "zod";
import { RoutedObjectStore } from "../../backends/routed-object-store.js";
import type { ObjectStore } from "../../core/object-store.js";
import { type BackendOptions, backendCommand, withBackend } from "../backend.js";
import { terminal } from "../display/terminal.js";
import { table } from "../display/text.js";
import { pauseAll, waitForJob } from "../follow-job.js";
import { onInterrupt } from "../interrupts.js";
import { numberParser } from "../setting-options.js";

export const serveCommand: Command = backendCommand("serve")
  .description("serve the dashboard and the HTTP API, to you alone, on this machine")
  .option(
    "--port <n>",
    "the port on 127.0.0.1; 0 takes any free one",
    numberParser(z.int().min(0).max(65_535)),
    4680,
  )
  .action((options: BackendOptions & { port: number }) =>
    withBackend({ ...options, create: true }, async (backend) => {
      const { serve } = await import("../../api/serve.js");
      const { machineObjects } = await import("../../backends/local/machine-objects.js");
      const objects = backend.local ? machineObjects({}) : onlyS3(machineObjects({}));
      const server = await serve({ jobs: backend.jobs, objects, port: options.port });
      // A start runs its job file's top-level code here, and what that leaves to fail later mustn't stop other jobs.
      process.on("unhandledRejection", (error) => terminal.note(`Unhandled rejection: ${inspect(error)}`));
      let ids: string[] = [];
      const howToResume = (): string =>
        ids.map((id) => `To go on: ${backend.commandLine("resume", id)}`).join("\n");
      const interrupted = new Promise<void>((resolve) => onInterrupt(resolve, howToResume));
      const { url, dashboardUrl, tokenFile } = server;
      if (options.json) terminal.printJson({ url, dashboardUrl, tokenFile });
      else {
        const addresses = table([
          ["Dashboard", dashboardUrl],
          ["API", `${url}, with the token in ${tokenFile}`],
        ]);
        terminal.print(`${addresses}\nWhoever has the token can act as you. Press Ctrl-C to stop.`);
      }

      await interrupted;
      await server.close();
      ids = backend.local?.runningIds() ?? [];
      if (ids.length === 0) return;
      await pauseAll(backend, ids);
      const stopped = await Promise.all(ids.map((id) => waitForJob(backend, id)));
      ids = stopped.filter(({ status }) => status === "paused").map(({ id }) => id);
      terminal.note(howToResume());
    }),
  );

/** A path in another server's job says nothing about the files of this machine. */
function onlyS3(objects: ObjectStore): ObjectStore {
  return new RoutedObjectStore((location) => {
    if (location.startsWith("s3://")) return objects;
    throw new Error("It is on the disk of the server that ran the job. Open that server's own dashboard.");
  });
}
