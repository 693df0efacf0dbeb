import { writeFileSync } from "node:fs";
import { messageOf } from "../../core/errors.js";
import { snapshotJob } from "../../job-files/snapshot-job.js";
import { outlineOf } from "../../service/outline.js";
import type { OutlineReply } from "./read-outline.js";

// Taken out, so that the job file doesn't read them as its own.
const [file, folder, replyFile] = process.argv.splice(2) as [string, string, string];
const reply: OutlineReply = await snapshotJob(file, folder)
  .then(({ job }) => ({ outline: outlineOf(job, false) }))
  .catch((error) => ({ error: messageOf(error) }));
writeFileSync(replyFile, JSON.stringify(reply));
// A job file may have opened a connection that would keep this process alive.
process.exit(0);
