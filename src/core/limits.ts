const KiB = 1024;
const MiB = 1024 * KiB;

/** Every limit that Shardline enforces. docs/limits.md gives the reasons. */
export const limits = {
  recordBytes: 32 * MiB,
  keyBytes: 64 * KiB,
  /** Levels of arrays and objects in a key, a shuffled value or a JSON record. */
  nesting: 200,
  /** What one Zstandard frame unpacks to, and how much of that its decoder must hold. */
  zstdFrameBytes: 8192 * MiB,
  zstdWindowBytes: 128 * MiB,
  /** The large pages of a Parquet row group's columns that must be held whole at once. */
  parquetPageBytes: 128 * MiB,
  workerStateBytes: 64 * MiB,
  /** Objects, arrays and the like in a saved state. Each takes far more memory to save than its few bytes of text. */
  workerStateObjects: 2_000_000,
  counters: 200,
  counterNameLength: 100,
  shards: 20_000,
  partitions: 10_000,
  /** Folders that `partitionBy` makes in one output, in one job. */
  outputPartitions: 100_000,
  /** Stretches of spills from which one output's files are assembled. One slice holds the list of them. */
  outputSegments: 5_000_000,
  inputFiles: 10_000_000,
  /** The folders and globs among one input's locations. */
  inputSearches: 10_000,
  inputListBytes: 32 * MiB,
  globAlternatives: 1_000,
  /** The files of one output whose names the job chose. */
  namedFiles: 1_000_000,
  chainedJobs: 10,
  requestBytes: 32 * KiB,
  recordsInFlight: 10_000,
  retryAfterSeconds: 86_400,
  logMessageLength: 2_000,
  logBytesPerSlice: 128 * KiB,
  consoleBytesPerSlice: 32 * KiB,
  logFileBytesPerSlice: 64 * MiB,
} as const;
