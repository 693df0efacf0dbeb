import fc from "fast-check";
import { expect, it } from "vitest";
import { planParts } from "../../src/core/aws/part-plan.js";

const MiB = 2 ** 20;
const size = fc.oneof(
  fc.nat(100),
  fc.nat(20 * MiB),
  fc.integer({ min: 5 * MiB - 2, max: 5 * MiB + 2 }),
  fc.integer({ min: 0, max: 2 ** 38 }),
);

/** The rules of S3 that the plan for these sizes breaks. */
function brokenRules(sizes: number[]) {
  const sources = sizes.map((size, index) => ({ location: String(index), size }));
  const parts = planParts(sources);
  const broken = new Set<string>();
  if (parts.length > 10_000) broken.add("too many parts");

  const starts = [0];
  for (const size of sizes) starts.push(starts.at(-1)! + size);
  let position = 0;
  for (const [index, part] of parts.entries()) {
    const partStart = position;
    for (const { source, start, end } of "copy" in part ? [part.copy] : part.join) {
      if (starts[Number(source.location)]! + start !== position || end > source.size)
        broken.add("wrong bytes");
      if ("copy" in part && end - start < source.size && source.size <= 5 * MiB)
        broken.add("range of a small source");
      position += end - start;
    }
    if (position - partStart < 5 * MiB && index < parts.length - 1) broken.add("part too small");
    if (position - partStart > 5e9) broken.add("part too large");
  }
  if (position !== starts.at(-1)) broken.add("wrong length");
  return [...broken];
}

it("cuts any sources into parts that S3 accepts, each byte once and in order", () => {
  fc.assert(
    fc.property(fc.array(size, { maxLength: 15 }), (sizes) => {
      expect(brokenRules(sizes)).toEqual([]);
    }),
    { seed: 1, numRuns: 300 },
  );
});

it("stays within 10,000 parts for more sources than that", () => {
  expect(brokenRules(Array(30_000).fill(6 * MiB))).toEqual([]);
});
