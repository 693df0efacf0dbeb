import { Token } from "aws-cdk-lib";
import * as z from "zod";
import { settingsSchema } from "../src/job/settings.js";

/**
 * What is wrong with the start request of a schedule or a task, worded to follow its name. Otherwise nobody would
 * hear of it before the first start. Values that come from a state, or from a deploy, can only be checked then.
 */
export function faultIn(
  id: string,
  { job, settings = {} }: { job: string; settings?: unknown },
  jobNames: readonly string[],
): string | undefined {
  if (!/^[a-z0-9][\w.-]{0,79}$/i.test(id)) {
    return 'begins the ids of its jobs, so its id must be up to 80 letters, digits, ".", "_" and "-".';
  }
  if (isKnown(job) && !jobNames.includes(job))
    return `starts "${job}", but the jobs are: ${jobNames.join(", ")}.`;
  if (!isKnown(settings)) return undefined;
  const known = Object.entries(Object(settings)).map(([name, value]) => [
    name,
    isKnown(value) ? value : undefined,
  ]);
  const { error } = settingsSchema.safeParse(Object.fromEntries(known));
  return error && `has wrong settings.\n${z.prettifyError(error)}`;
}

/** Neither a token nor a JSONata expression. */
function isKnown(value: unknown): boolean {
  return !Token.isUnresolved(value) && !(typeof value === "string" && value.startsWith("{%"));
}
