// What a job costs before any shuffle: a thread for each core reads lines and runs the job's `map`, whose emits
// are only counted. It prints the count. Usage: floor.mjs <job> <input folder>
import { once } from "node:events";
import { createReadStream, readdirSync } from "node:fs";
import { availableParallelism } from "node:os";
import { join } from "node:path";
import { isMainThread, parentPort, Worker, workerData } from "node:worker_threads";

// Keeping the last key and value stops V8 from skipping the work that makes them.
const emits = { count: 0, key: undefined, value: undefined };
function emit(key, value) {
  emits.count++;
  emits.key = key;
  emits.value = value;
}

let longest = "";
const mappers = {
  wordcount(line) {
    for (const word of line.split(" ")) {
      if (word === "") continue;
      if (word.length > longest.length) longest = word;
      emit(word, 1);
    }
  },
  groupby(line) {
    const visit = JSON.parse(line);
    emit(visit.user, visit.cents);
  },
  sort: (line) => emit(line.slice(0, 10), line),
  profiles(line) {
    const { user, url, country, cents, at } = JSON.parse(line);
    emit(user, { url, country, cents, at });
  },
};

async function mapFile(file, map) {
  let rest = "";
  for await (const text of createReadStream(file, "utf8")) {
    const lines = (rest + text).split("\n");
    rest = lines.pop();
    for (const line of lines) map(line);
  }
}

if (isMainThread) {
  const [job, input] = process.argv.slice(2);
  const files = readdirSync(input).map((name) => join(input, name));
  const cores = availableParallelism();
  const threads = Array.from({ length: cores }, (_, core) => {
    const own = files.filter((_, index) => index % cores === core);
    return once(new Worker(new URL(import.meta.url), { workerData: { job, files: own } }), "message");
  });
  console.log((await Promise.all(threads)).reduce((total, [count]) => total + count, 0));
} else {
  for (const file of workerData.files) await mapFile(file, mappers[workerData.job]);
  parentPort.postMessage(emits.count);
}
