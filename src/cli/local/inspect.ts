import { once } from "node:events";
import { createServer } from "node:net";
import { type Command, Option } from "commander";
import * as z from "zod";
import { messageOf, RequestError } from "../../core/errors.js";
import { terminal } from "../display/terminal.js";
import { numberParser } from "../setting-options.js";
import { pool } from "./pool.js";

interface InspectOptions {
  readonly inspect?: boolean;
  readonly inspectPort: number;
}

/** Adds `--inspect` to a command that runs slices. */
export function addInspect(command: Command): Command {
  const inspect = new Option(
    "--inspect",
    "wait for a debugger, and run slices in one process with no timeout",
  );
  const port = new Option("--inspect-port <n>", "the debugger's port on 127.0.0.1; 0 takes any free one")
    .argParser(numberParser(z.int().min(0).max(65_535)))
    .default(9229)
    .implies({ inspect: true });
  return command
    .addOption(inspect.conflicts("api"))
    .addOption(port)
    .hook("preAction", async () => {
      const { inspect, inspectPort } = command.opts<InspectOptions>();
      if (!inspect) return;
      await checkPort(inspectPort);
      pool.debuggerPort = inspectPort;
      terminal.note(
        "The job waits for a debugger: open chrome://inspect, or attach from your editor. " +
          "It stops once your code has loaded, so that you can set breakpoints.",
      );
    });
}

/** The child would find out only after the job had been created. */
async function checkPort(port: number): Promise<void> {
  const probe = createServer().listen(port, "127.0.0.1");
  await once(probe, "listening").catch((error) => {
    const message = `A debugger can't use port ${port}: ${messageOf(error)}. Choose another with --inspect-port.`;
    throw new RequestError("conflict", message);
  });
  await once(probe.close(), "close");
}
