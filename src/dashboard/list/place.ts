import { useLayoutEffect } from "preact/hooks";
import type { JobFilter } from "../../service/job-service.js";

/** Which jobs the list shows. It is all in the address. */
export interface Place extends JobFilter {
  readonly cursor?: string;
}

const NAMES = ["name", "status", "since", "before", "cursor"] as const;

export function placeIn(query: URLSearchParams): Place {
  return Object.fromEntries(NAMES.flatMap((name) => (query.get(name) ? [[name, query.get(name)]] : [])));
}

export function linkTo(place: Partial<Record<keyof Place, string>>): string {
  const query = new URLSearchParams(NAMES.flatMap((name) => (place[name] ? [[name, place[name]]] : [])));
  return query.size > 0 ? `#/?${query}` : "#/";
}

/** Notes in the history the link by which the list is left, and how far down the window it was. */
export function noteExit({ target }: Event): void {
  const link = (target as Element).closest("a");
  if (link) history.replaceState({ exit: link.hash, top: link.getBoundingClientRect().top, scrollY }, "");
}

/** After Back, returns to that link. The browser can't, since the rows come later than the page. */
export function useReturn(hasRows: boolean): void {
  useLayoutEffect(() => {
    if (!hasRows || !history.state?.exit) return;
    const { exit, top, scrollY } = history.state;
    const link = [...document.querySelectorAll<HTMLAnchorElement>("main a")].find(
      ({ hash }) => hash === exit,
    );
    link?.focus({ preventScroll: true });
    if (link) scrollBy(0, link.getBoundingClientRect().top - top);
    else scrollTo(0, scrollY);
    history.replaceState(null, "");
  }, [hasRows]);
}
