// Searching every store, or one.
import { post, utcOffset } from "../../lib/api.js";
import { html } from "../../lib/html.js";
import { useLoad, useSettled } from "../../lib/loading.js";
import { chatHref, href } from "../../lib/route.js";
import { day, dotted, speaker, wholeDate } from "../../lib/words.js";
import { Field, useKeptFields } from "../../parts/controls.js";
import { Empty, listOf } from "../../parts/messages.js";

const [STEP, MOST] = [20, 200];
/** @param {Shapes["FoundTurn"]} turn */
const isClose = (turn) => turn.relevance >= 0.3;
const BLANK = { query: "", store: "", since: "", until: "", limit: STEP };

/** @param {{who: Who, stores: Record<string, string>}} props */
export function Search({ who, stores }) {
  const [typed, bind, setTyped] = useKeptFields(`${who.id} search`, BLANK);
  // The store that was searched last may have been renamed or deleted since.
  const store = Object.hasOwn(stores, typed.store) ? typed.store : "";
  const wanted = useSettled({ ...typed, store });
  /** @type {import("../../lib/loading.js").Loaded<Page<Shapes["FoundTurn"]>>} */
  const found = useLoad(async () => {
    const { query, limit, store, since, until } = wanted;
    const where = { store: store || null, since: wholeDate(since), until: wholeDate(until), utc_offset: utcOffset() };
    const { items } = query.trim()
      ? await post(`${who.path}/archive/search`, { query, limit, ...where })
      : { items: [] };
    return { items, next: items.length === limit && limit < MOST ? "more" : null };
  }, [wanted]);
  /** @param {Shapes["FoundTurn"]} turn @param {number} place @param {Shapes["FoundTurn"][]} all */
  const row = (turn, place, all) =>
    html`${place === all.findLastIndex(isClose) + 1 && html`<li class="meta">${place ? "The rest are" : "Nothing is close. These are"} only the nearest guesses.</li>`}
    <li key=${turn.id}>
      <a class="opens" href=${turn.chat ? chatHref(who.id, turn.chat, turn.id) : href(who.id, "archive", turn.id)}>
        <span class="said brief" dir="auto">${turn.text}</span>
        <span class="meta">${dotted(speaker(turn), day(turn.at), turn.store, turn.project, turn.title)}</span>
      </a>
    </li>`;
  const empty = wanted.query.trim()
    ? html`<${Empty} title="Nothing found">Try other words or another store. A date leaves out undated turns.<//>`
    : html`<${Empty} title="Search all that was said">Type a few words, or a question. The best turns come first.<//>`;
  return html`<div class="filters" role="search">
      <${Field} label="Search" type="search" ...${bind("query")} />
      <${Field} label="Store" options=${{ "": "Every store", ...stores }} ...${bind("store")} value=${store} />
      <${Field} label="From" type="date" ...${bind("since")} />
      <${Field} label="To" type="date" ...${bind("until")} />
    </div>
    ${listOf({ ...found, more: () => setTyped({ ...typed, limit: Math.min(MOST, typed.limit + STEP) }) }, row, empty)}`;
}
