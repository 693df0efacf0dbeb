import { JobFailureError } from "../../../core/errors.js";
import { limits } from "../../../core/limits.js";

/** Twice what most writers aim for. */
export const LARGE_PAGE_BYTES = 2 * 1024 * 1024;

/** Counts the large pages that the readers of one row group's columns hold whole. */
export class WholePages {
  private readonly sizes = new Map<object, number>();
  private total = 0;

  constructor(private readonly location: string) {}

  /** Call it before reading a page, which replaces the last one that `holder` had. Throws if it is too much. */
  hold(holder: object, size: number): void {
    const counted = size > LARGE_PAGE_BYTES ? size : 0;
    this.total += counted - (this.sizes.get(holder) ?? 0);
    if (counted > 0) this.sizes.set(holder, counted);
    else this.sizes.delete(holder);
    if (this.total <= limits.parquetPageBytes) return;
    const mebibytes = Math.ceil(this.total / 2 ** 20);
    const [what, advice] =
      this.sizes.size === 1
        ? [`a page of ${mebibytes} MiB`, "Write"]
        : [
            `${this.sizes.size} pages of ${mebibytes} MiB in all, for the same rows,`,
            "Name fewer `columns`, or write",
          ];
    throw new JobFailureError(
      `${this.location} has ${what} that can only be read whole, and the limit is ` +
        `${limits.parquetPageBytes / 2 ** 20} MiB. ${advice} the file again with smaller pages or row groups.`,
    );
  }
}
