import { opendir, readFile, stat } from "node:fs/promises";
import { join } from "node:path";

const MOST_FOLDERS = 200;
/** A folder with more is data. */
const MOST_ENTRIES = 300;
const MOST_READ = 500;
const LARGEST_FILE_BYTES = 256 * 1024;
const SKIPPED = /^[._]|^(node_modules|dist|cdk\.out)$|=|\.(test|spec|d)\.\w+$/;

/** The files under `root` that look like job files, nearest first, as far as a short search goes. None is run. */
export async function findJobFiles(root: string): Promise<string[]> {
  const folders = [root];
  const sources: string[] = [];
  for (let next = 0; next < Math.min(folders.length, MOST_FOLDERS); next++) {
    let seen = 0;
    for await (const entry of await opendir(folders[next]!).catch(() => [])) {
      if (++seen > MOST_ENTRIES) break;
      if (SKIPPED.test(entry.name)) continue;
      const path = join(folders[next]!, entry.name);
      if (entry.isDirectory()) folders.push(path);
      else if (entry.isFile() && /\.[cm]?[jt]s$/.test(entry.name)) sources.push(path);
    }
  }
  const found: string[] = [];
  for (const path of sources.slice(0, MOST_READ))
    if (await definesJob(path).catch(() => false)) found.push(path);
  return found;
}

async function definesJob(path: string): Promise<boolean> {
  if ((await stat(path)).size > LARGEST_FILE_BYTES) return false;
  const text = await readFile(path, "utf8");
  return /\bdefineJob\s*[(<]/.test(text) && /^export default\b/m.test(text);
}
