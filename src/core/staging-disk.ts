/** A nameless file, which goes when it is closed or its process ends. */
export interface StagingFile {
  write(offset: number, bytes: Uint8Array): void;
  /** Only what was written may be read. The bytes are the caller's to keep. */
  read(offset: number, length: number): Uint8Array;
  close(): void;
}

/** A slice's own disk, on a machine whose temporary objects lie across a network and are billed by the request. */
export interface StagingDisk {
  /** The most that a slice may put there. */
  readonly bytes: number;
  open(): StagingFile;
}
