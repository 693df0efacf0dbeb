import { render, type VNode } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { keepPageKey } from "./common/page-key.js";
import { JobPage } from "./job/job-page.js";
import { JobList } from "./list/job-list.js";
import { StartPage } from "./start/start-page.js";

/** `visit` counts the moves from page to page. The list also rewrites its own address, which is no move. */
function pageAt(hash: string, visit: number): VNode {
  const id = /^#\/jobs\/(.+)/.exec(hash)?.[1];
  if (id) return <JobPage key={id} id={id} />;
  const [path, search] = hash.split(/\?(.*)/s);
  const query = new URLSearchParams(search);
  if (path === "#/start") return <StartPage key={visit} from={query.get("from") ?? undefined} />;
  return <JobList key={visit} query={query} />;
}

function App(): VNode {
  const [visit, setVisit] = useState(0);
  const main = useRef<HTMLElement>(null);
  useLayoutEffect(() => {
    addEventListener("hashchange", () => {
      setVisit((count) => count + 1);
      // The link that was followed is gone, and the keyboard would be left nowhere.
      main.current!.focus();
      scrollTo(0, 0);
    });
  }, []);
  return (
    <>
      <header class="top">
        <nav aria-label="Main">
          <a class="brand" href="#/">
            <img src="icon.svg" alt="" width="22" height="22" />
            Shardline
          </a>
          <a href="#/">Jobs</a>
          <a href="#/start">Start a job</a>
        </nav>
      </header>
      <main ref={main} tabIndex={-1}>
        {pageAt(location.hash, visit)}
      </main>
    </>
  );
}

keepPageKey();
render(<App />, document.body);
