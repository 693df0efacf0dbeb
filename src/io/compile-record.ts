/** Makes a record of two things, such as a table's columns and the index of a row. */
export type MakeRecord<From, With> = (from: From, other: With) => Record<string, unknown>;

const MOST_KEPT = 64;
/** By their code. A loop that is handed a new function for each file has to be optimized again. */
const kept = new Map<string, unknown>();

/**
 * Compiles an object literal, which is several times as fast as storing each field under a name that varies.
 * `codeOf` gives a field's value as an expression in `from` and `other`, and must hold nothing from a user's data.
 */
export function compileRecord<From, With = void>(
  names: readonly string[],
  codeOf: (field: number) => string,
): MakeRecord<From, With> {
  // As JSON a name is only ever a string. In brackets, "__proto__" is a field like any other.
  const keyOf = (name: string): string => (name === "__proto__" ? '["__proto__"]' : JSON.stringify(name));
  const code = `return { ${names.map((name, field) => `${keyOf(name)}: ${codeOf(field)}`).join(", ")} };`;
  if (!kept.has(code)) {
    if (kept.size === MOST_KEPT) kept.clear();
    kept.set(code, new Function("from", "other", code));
  }
  return kept.get(code) as MakeRecord<From, With>;
}
