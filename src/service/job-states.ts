/** What a list can be filtered by: each status, with "stalled" told apart from "running". The dashboard loads this file. */
export const jobStates = ["running", "stalled", "paused", "succeeded", "failed", "cancelled"] as const;
