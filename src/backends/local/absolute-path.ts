import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { RequestError } from "../../core/errors.js";

/**
 * A path that a user gave, made absolute. A leading `~` is the home folder: a shell expands it only at the start of an
 * unquoted word, and nothing does in a form or a program.
 */
export function absolutePath(path: string, field?: string): string {
  const [, user, rest = ""] = /^~([^/\\]*)(.*)$/s.exec(path) ?? [];
  if (user === "") return resolve(join(homedir(), rest));
  if (user === undefined || existsSync(`~${user}`)) return resolve(path);
  const message = `${path} starts with ~${user}, and only ~/ stands for a home folder. Give the full path, or write ./${path}`;
  throw new RequestError("invalid", message, field);
}
