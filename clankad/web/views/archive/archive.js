// Everything that was said or imported.
import { get } from "../../lib/api.js";
import { html } from "../../lib/html.js";
import { useLoad } from "../../lib/loading.js";
import { href } from "../../lib/route.js";
import { counted } from "../../lib/words.js";
import { Heading, Tabs } from "../../parts/controls.js";
import { Excerpt } from "../../parts/excerpt.js";
import { exportArchive } from "./exporting.js";
import { Importing } from "./importing.js";
import { Batches, Conversations, Stores } from "./inventory.js";
import { Search } from "./search.js";

/** @param {{who: Who, part: string}} props */
function Parts({ who, part }) {
  /** @type {import("../../lib/loading.js").Loaded<Page<Shapes["ListedStore"]>>} */
  const stores = useLoad(() => get(`${who.path}/archive/stores`), []);
  const names = Object.fromEntries((stores.data?.items ?? []).map(({ name }) => [name, name]));
  const parts = {
    Stores: html`<${Stores} who=${who} stores=${stores} />`,
    Search: html`<${Search} who=${who} stores=${names} />`,
    Conversations: html`<${Conversations} who=${who} stores=${names} />`,
    Import: html`<${Importing} who=${who} /><h2>Earlier imports</h2><${Batches} who=${who} />`,
  };
  const [here, shown] = Object.entries(parts).find(([name]) => name.toLowerCase() === part) ?? Object.entries(parts)[0];
  const links = Object.keys(parts).map((name) => [name, href(who.id, "archive", name.toLowerCase()), name === here]);
  const counts = stores.data?.items.map((each) => each.count);
  const all = counts?.includes(null) ? undefined : counts?.reduce((sum, each) => (sum ?? 0) + (each ?? 0), 0);
  const lead =
    typeof all === "number"
      ? `It holds ${counted(all, "entry")}, said here or imported.`
      : "All that was said here or imported.";
  return html`<${Heading} title="Archive" lead=${lead}>
      <button onClick=${() => exportArchive(who, names)}>Export</button>
    <//>
    <${Tabs} label="Archive" links=${links} />
    ${shown}`;
}

/** @param {{who: Who, part: string}} props */
export const Archive = ({ who, part }) =>
  html`<div class="view">
    ${
      /^\d+$/.test(part)
        ? html`<button class="back link" onClick=${() => history.back()}>← Back</button>
          <${Heading} title="In its conversation" />
          <${Excerpt} key=${part} who=${who} turn=${Number(part)} />`
        : html`<${Parts} who=${who} part=${part} />`
    }
  </div>`;
