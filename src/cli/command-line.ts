import { readFileSync } from "node:fs";
import { join } from "node:path";
import { inspect } from "node:util";
import { Command, CommanderError } from "commander";
import { messageOf, RequestError, ShardlineError } from "../core/errors.js";
import { packageFolder } from "../job-files/package-folder.js";
import { cancelCommand } from "./commands/cancel.js";
import { cleanCommand } from "./commands/clean.js";
import { initCommand } from "./commands/init.js";
import { inspectCommand } from "./commands/inspect.js";
import { listCommand } from "./commands/list.js";
import { logsCommand } from "./commands/logs.js";
import { pauseCommand } from "./commands/pause.js";
import { planCommand } from "./commands/plan.js";
import { resumeCommand } from "./commands/resume.js";
import { runCommand } from "./commands/run.js";
import { serveCommand } from "./commands/serve.js";
import { setCommand } from "./commands/set.js";
import { statusCommand } from "./commands/status.js";
import { verifyCommand } from "./commands/verify.js";
import { terminal } from "./display/terminal.js";

const FAILURE = 1;
const BAD_USAGE = 2;

const commands = [
  initCommand,
  inspectCommand,
  planCommand,
  runCommand,
  statusCommand,
  listCommand,
  logsCommand,
  pauseCommand,
  resumeCommand,
  setCommand,
  cancelCommand,
  cleanCommand,
  serveCommand,
  verifyCommand,
];

/** Runs the command line, and sets `process.exitCode`. */
export async function runProgram(args: readonly string[]): Promise<void> {
  const { description, version } = JSON.parse(readFileSync(join(packageFolder, "package.json"), "utf8"));
  const program = new Command("shardline")
    .description(description)
    .version(version)
    .exitOverride()
    .configureOutput({
      writeOut: (text) => terminal.print(text.trimEnd()),
      writeErr: (text) => terminal.note(text.trimEnd()),
      outputError: (text, write) => write(withGlobHint(text, args)),
      getOutHasColors: () => false,
      getErrHasColors: () => false,
    });
  for (const command of commands) program.addCommand(command.copyInheritedSettings(program));

  try {
    await program.parseAsync(args, { from: "user" });
  } catch (error) {
    if (error instanceof CommanderError && error.exitCode === 0) return;
    report(error, args.includes("--json"));
  }
}

function withGlobHint(message: string, args: readonly string[]): string {
  const mayBeGlob =
    message.includes("too many arguments") && args.some((arg) => arg === "--input" || arg === "-i");
  return mayBeGlob ? `${message}Put a glob in quotes, so that the shell leaves it alone.` : message;
}

function report(error: unknown, asJson: boolean): void {
  terminal.endLive();
  const isUsage = error instanceof CommanderError || error instanceof RequestError;
  process.exitCode = isUsage ? BAD_USAGE : FAILURE;
  const message = messageOf(error).replace(/^error: /, "");
  // Commander prints its own errors. Shardline's errors and those of system calls need only their message; anything
  // else is a bug, so its stack is printed.
  const isExplained = error instanceof ShardlineError || (error instanceof Error && "syscall" in error);
  if (!(error instanceof CommanderError)) terminal.note(`error: ${isExplained ? message : inspect(error)}`);
  const others = error instanceof RequestError ? error.mistakes.slice(1) : [];
  for (const other of others) terminal.note(`error: ${other.message}`);
  if (!asJson) return;
  const name = isUsage ? "RequestError" : error instanceof Error ? error.name : "Error";
  const field = error instanceof RequestError ? error.field : undefined;
  terminal.printJson({ error: { name, message, field, ...(others.length > 0 && { others }) } });
}
