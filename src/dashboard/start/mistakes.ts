import type { Mistake } from "../../core/errors.js";
import { inFormWords, modeSettings } from "./words.js";

/**
 * The name of the control that each mistake belongs beside, with what to say there. A mistake inside a value, as at
 * "params.range.from", goes to the value's control. One that has no control goes under the empty name.
 */
export function placeMistakes(mistakes: readonly Mistake[], form: HTMLFormElement): Map<string, string> {
  const placed = new Map<string, string>();
  for (const { field = "", message } of mistakes) {
    const isMode = modeSettings.some((name) => field === `settings.${name}`);
    const paths = field
      .split(".")
      .map((_, dropped, parts) => parts.slice(0, parts.length - dropped).join("."));
    const path = paths.find((one) => form.elements.namedItem(one));
    const name =
      [isMode ? "mode" : path, `${field}[0]`].find((one) => one && form.elements.namedItem(one)) ?? "";
    const text = name ? inFormWords(message, path ?? field) : message;
    placed.set(name, placed.has(name) ? `${placed.get(name)}\n${text}` : text);
  }
  return placed;
}

/** Unfolds every control that has a mistake, and goes to the first. */
export function focusMistake(form: HTMLFormElement): void {
  const refused = [...form.querySelectorAll<HTMLElement>("[aria-invalid=true], [role=alert]")];
  for (const control of refused) control.closest("details")?.setAttribute("open", "");
  refused[0]?.focus({ preventScroll: true });
  refused[0]?.scrollIntoView({ block: "center" });
}
