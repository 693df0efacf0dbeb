import { type Mistake, RequestError } from "../core/errors.js";

/** Gathers what is wrong with a request, so that one refusal can name all of it. */
export class Mistakes {
  private readonly found: Mistake[] = [];

  /** A field keeps its first mistake, since later ones tend to follow from it. */
  add(field: string | undefined, message: string): void {
    if (!this.has(field)) this.found.push({ field, message });
  }

  has(field: string | undefined): boolean {
    return this.found.some((mistake) => mistake.field === field);
  }

  /** Takes the mistakes of a `RequestError`, and throws any other error. */
  note(error: unknown): undefined {
    if (!(error instanceof RequestError)) throw error;
    for (const { field, message } of error.mistakes) this.add(field, message);
  }

  /** The result of `check`, or undefined if it refuses. */
  from<T>(check: () => T): T | undefined {
    try {
      return check();
    } catch (error) {
      return this.note(error);
    }
  }

  refuseIfAny(): void {
    if (this.found.length > 0) throw RequestError.of(this.found);
  }
}
