// The sizes of the slices' functions, in MB, on which the construct, the planner and the cost model agree.

/** Lambda gives a function one whole core at this size. */
export const ONE_CORE_MB = 1769;
/** Half a core, for stages that mostly wait for the network, which is no faster in a larger function. */
export const LEAN_MB = 885;
/** What Node, the SDK and the job's code take of a function's memory before any slice runs. */
export const RUNTIME_MB = 256;
/** Every function's disk. What the user's code doesn't need of it is for merges. */
export const DISK_MB = 10_240;
/** The disk that Lambda doesn't bill, which is also what the user's code has by default. */
export const FREE_DISK_MB = 512;
