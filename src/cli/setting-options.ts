import { type Command, InvalidArgumentError, Option } from "commander";
import type { z } from "zod";
import { type Settings, settingsChangeSchema, settingsSchema } from "../job/settings.js";
import type { JobChange } from "../service/job-service.js";

const changeableNames = Object.keys(settingsChangeSchema.shape);

/** Adds a flag for every setting. */
export function addSettings(command: Command): Command {
  command.optionsGroup("Settings:");
  for (const [name, optional] of Object.entries(settingsSchema.shape)) {
    const schema = optional.unwrap();
    const flag = kebab(name);
    if (schema.type === "number")
      command.option(`--${flag} <n>`, schema.description ?? "", numberParser(schema));
    else if (schema.type === "enum") {
      command.addOption(new Option(`--${flag} <value>`, schema.description).choices(schema.options));
    } else addSwitch(command, flag, schema.description);
  }
  return command;
}

/** Adds a flag for each setting that a started job can change. Each number also takes the word "default". */
export function addChangeableSettings(command: Command): Command {
  command.option("--rejected <location>", "a folder for rejected records, if the job has no place for them");
  command.optionsGroup('Settings (each <n> is a number, or "default"):');
  for (const [name, optional] of Object.entries(settingsSchema.shape)) {
    if (!changeableNames.includes(name)) continue;
    const { type, description = "" } = optional.unwrap();
    const parse = numberParser(optional);
    if (type === "boolean") addSwitch(command, kebab(name), description);
    else
      command.option(`--${kebab(name)} <n>`, description, (text) =>
        text === "default" ? text : parse(text),
      );
  }
  return command;
}

/** A switch also gets a `--no-` form, to override a job file that turns it on. */
function addSwitch(command: Command, flag: string, description: string | undefined): void {
  command.option(`--${flag}`, description).addOption(new Option(`--no-${flag}`).hideHelp());
}

export function settingsOf(options: object): Settings | undefined {
  const given = Object.entries(options).filter(([name]) => Object.hasOwn(settingsSchema.shape, name));
  return given.length > 0 ? Object.fromEntries(given) : undefined;
}

export function changeOf(options: object): JobChange | undefined {
  const change = Object.entries(options).flatMap(([name, value]) => {
    if (name === "rejected") return [[name, value]];
    return changeableNames.includes(name) ? [[name, value === "default" ? null : value]] : [];
  });
  return change.length > 0 ? Object.fromEntries(change) : undefined;
}

export function numberParser(schema: z.ZodType): (text: string) => number {
  return (text) => {
    const number = text.trim() === "" ? Number.NaN : Number(text);
    if (Number.isNaN(number)) throw new InvalidArgumentError("It must be a number.");
    const issue = schema.safeParse(number).error?.issues[0];
    if (issue) throw new InvalidArgumentError(`${issue.message}.`);
    return number;
  };
}

function kebab(name: string): string {
  return name.replace(/[A-Z]/g, (capital) => `-${capital.toLowerCase()}`);
}
