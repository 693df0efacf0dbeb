import { randomUUID } from "node:crypto";
import { resolve } from "node:path";
import { afterAll, afterEach, beforeAll, expect } from "vitest";
import { type Deployed, type DeployOptions, deploy } from "../support/aws/deploy.js";
import { CommandRun, folderWith, until } from "../support/cli.js";
import { pageOn } from "./support.js";

/**
 * Deploys these jobs of test/aws/jobs on the stand-ins, once for the test file. Gives a function that starts
 * `shardline serve --api` for one test, with a page on it. A test fails if a function's role is denied a call.
 */
export function deployedDashboard(jobs: readonly string[], options: Omit<DeployOptions, "props"> = {}) {
  let cloud: Deployed;
  beforeAll(async () => {
    cloud = await deploy({
      ...options,
      props: { jobs: jobs.map((job) => resolve(`test/aws/jobs/${job}.ts`)) },
    });
  });
  afterAll(() => cloud?.stop());
  afterEach(() => expect(cloud.denied.splice(0)).toEqual([]));

  /** Stores the lines in S3, and gives a request to run the job on them. */
  async function requestFor(job: string, lines: readonly string[]) {
    const folder = `${cloud.dataFolder}${randomUUID()}/`;
    await cloud.aws.objects.write(`${folder}in/lines.txt`, Buffer.from(`${lines.join("\n")}\n`));
    return { job, input: `${folder}in/`, output: `${folder}out/` };
  }

  async function run(job: string, lines: readonly string[], rest = {}) {
    return cloud.client.wait((await cloud.client.start({ ...(await requestFor(job, lines)), ...rest })).id);
  }

  /** `env` is the command's. By default its AWS credentials reach all of the stand-ins' S3. */
  return async (env: Record<string, string> = {}) => {
    const args = `serve --api ${cloud.apiUrl} --port 0 --json`;
    const command = new CommandRun(folderWith({}), args, { ...cloud.aws.env, ...env });
    await until(() => command.stdout.endsWith("}\n"));
    return { cloud, requestFor, run, ...(await pageOn(command.json)) };
  };
}
