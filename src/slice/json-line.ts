/** JSON for people to read, of values that plain JSON would refuse or show as `{}`. Without `spellBytes`, bytes are numbers. */
export function toJsonLine(value: unknown, spellBytes?: (bytes: Uint8Array) => string): string {
  function readable(this: Record<string, unknown>, key: string, part: unknown): unknown {
    // By now a Buffer's `toJSON` has made an object of `part`.
    if (spellBytes && this[key] instanceof Uint8Array) return spellBytes(this[key]);
    if (typeof part === "bigint") return String(part);
    return part instanceof Map || part instanceof Set ? [...part] : part;
  }
  return JSON.stringify(value, readable) ?? "null";
}
