import { readdir, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { Metafile, Plugin } from "esbuild";

/**
 * Packages of many small modules that ordinary commands load. Node takes about a millisecond for each module, in every
 * process, and zod alone has a hundred. Write `import * as z from "zod"`: one `import { z }` keeps all of it.
 */
const INLINED = /^(zod|superjson|copy-anything|p-map|hyparquet|hyparquet-writer)(\/|$)/;

/** Puts those packages into the bundle, and leaves all others to be imported from where they are installed. */
export const inlinePackages: Plugin = {
  name: "inline-packages",
  setup(build) {
    build.onResolve({ filter: /^[^./]/ }, ({ path, kind }) =>
      kind === "entry-point" || INLINED.test(path) ? undefined : { external: true },
    );
    // Messages in other languages are half of zod's size. It imports English by another path.
    build.onLoad({ filter: /[\\/]zod[\\/]v4[\\/]locales[\\/]index\.js$/ }, () => ({
      contents: "export {};",
    }));
  },
};

/** Their licences ask to go with each copy of their code. */
export async function writeLicences({ inputs }: Metafile, outfile: string): Promise<void> {
  const folders = new Set(Object.keys(inputs).flatMap((path) => /.*node_modules\/[^/]+/.exec(path) ?? []));
  const licences = [...folders].map(async (folder) => {
    const file = (await readdir(folder)).find((name) => /^licen[cs]e/i.test(name))!;
    return `${folder.split("/").at(-1)}\n\n${await readFile(join(folder, file), "utf8")}`;
  });
  await writeFile(outfile, (await Promise.all(licences)).join("\n\n"));
}
