import fc from "fast-check";
import { expect, it } from "vitest";
import { jsonl } from "../../src/io/index.js";
import { JsonShape } from "../../src/io/json/json-shape.js";
import { JsonTokens } from "../../src/io/json/json-tokens.js";
import { parseJson } from "../../src/io/lines/exact-json.js";
import { problems, read } from "./support.js";

const nameLists = fc.constantFrom(["id"], ["a", "b.c", "é"], ["__proto__", "constructor"], ['(")\\', "$|^"]);

/** JSON values, and text that is nearly one. */
const tokens = fc.oneof(
  fc.string({ unit: "binary", maxLength: 20 }).map((text) => JSON.stringify(text)),
  fc.string({ maxLength: 20 }).map((text) => `"${text}"`),
  fc.stringMatching(/^-?\d{1,18}(\.\d{0,20})?([eE][+-]?\d{0,3})?$/),
  fc.stringMatching(/^\d{1,17}$/),
  fc.stringMatching(/^-?\d{0,8}\.\d{0,9}$/),
  fc.stringMatching(/^"[a!# \]\\"nu0é\t~]{0,16}"$/),
  fc.constantFrom(
    "true",
    "false",
    "null",
    "nul",
    "falsy",
    "-",
    "1.2.3",
    "-0",
    "00",
    '"\t"',
    "[]",
    '{"id":1}',
    "",
    '1,"id":2',
  ),
);

it("parses a line as the general parser does, or not at all", () => {
  let fitted = 0;
  const members = fc.array(tokens, { minLength: 3, maxLength: 3 });
  const property = fc.property(nameLists, members, fc.constantFrom("", " ", "\t"), (names, values, space) => {
    const lineOf = (of: string[]) =>
      `{${names.map((name, i) => `${JSON.stringify(name)}:${space}${of[i]}`).join(`,${space}`)}}`;
    const bytes = Buffer.from(lineOf(values));
    const shape = JsonShape.of(JSON.parse(lineOf(["1", "2", "3"])))!;
    const parsed = shape.parse(new JsonTokens(bytes), 0, bytes.length);
    if (parsed === undefined) return;
    fitted++;
    expect(Object.entries(parsed)).toEqual(Object.entries(parseJson(lineOf(values)) as object));
    expect(Object.getPrototypeOf(parsed)).toBe(Object.prototype);
  });
  fc.assert(property, { seed: 1, numRuns: 5000 });
  expect(fitted).toBeGreaterThan(1000);
});

it("reads a file whose lines leave the first one's shape", async () => {
  const records = [{ a: 1 }, { a: "x" }, { b: 1 }, { a: [1] }, 7, { a: 1, b: 2 }, { a: null }];
  const all = Array.from({ length: 10 }, () => records).flat();
  expect(await read(jsonl(), all.map((record) => JSON.stringify(record)).join("\n"))).toEqual(all);
  expect(await problems(jsonl(), '{"a":1}\n{"a":01}\n')).toEqual([
    expect.stringMatching(/line 2: Not valid/),
  ]);
});

it("takes bytes that aren't UTF-8 for a bad record, in a line that has the usual shape", async () => {
  const lines = ['{"a":"x"}', '{"a":"\xe9"}', '{"a":"\xef\xbf\xbd"}', '{"a":"\\n\xe9"}', ""];
  expect(await problems(jsonl(), Buffer.from(lines.join("\n"), "latin1"))).toEqual([
    expect.stringMatching(/line 2: .*aren't valid UTF-8/),
    expect.stringMatching(/line 4: .*aren't valid UTF-8/),
  ]);
});
