// What has happened and what is planned, the latest first, with the diary's summaries of months and years.
import { utcOffset } from "../lib/api.js";
import { html } from "../lib/html.js";
import { loadPages, useLoad, usePaged, useSettled } from "../lib/loading.js";
import { href } from "../lib/route.js";
import { dotted, timeSpan, wholeDate } from "../lib/words.js";
import { Field, Heading, useKeptFields } from "../parts/controls.js";
import { Empty, listOf } from "../parts/messages.js";

const MOST_SOURCES = 31;

/** @param {{who: Who, summary?: Shapes["Summary"]}} props */
function Summary({ who, summary }) {
  if (!summary) return null;
  const links = summary.sources
    .slice(0, MOST_SOURCES)
    .map(
      (id, place) =>
        html` <a href=${href(who.id, "memories", id)} aria-label="Diary entry ${place + 1}">${place + 1}</a>`,
    );
  return html`<div class="card stack">
    <p class="said" dir="auto"><span class="label">Looking back on ${timeSpan(summary.period)}</span>${summary.text}</p>
    <p class="meta">From ${summary.sources.length} diary entries:${links}${summary.sources.length > MOST_SOURCES && " …"}</p>
  </div>`;
}

/** @param {{who: Who}} props */
export function Timeline({ who }) {
  const [filter, bind] = useKeptFields(`${who.id} timeline`, { since: "", until: "", diary: false });
  const settled = useSettled(filter);
  const [since, until] = [settled.since, settled.until].map(wholeDate);
  /** @type {import("../lib/loading.js").Paged<Shapes["Happening"]>} */
  const list = usePaged(`${who.path}/timeline`, {
    since,
    until,
    diary: settled.diary,
    order: "newest",
    utc_offset: utcOffset(),
  });
  /** @type {import("../lib/loading.js").Loaded<Page<Shapes["Summary"]>>} */
  const summaries = useLoad(() => loadPages(`${who.path}/summaries`, {}, Infinity), []);
  /** @param {string} period */
  const summaryOf = (period) =>
    html`<${Summary} who=${who} summary=${summaries.data?.items.find((each) => each.period === period)} />`;

  /** @param {Shapes["Happening"]} memory @param {number} place @param {Shapes["Happening"][]} all */
  function row(memory, place, all) {
    const [year, month, above] = [memory.when.slice(0, 4), memory.when.slice(0, 7), all[place - 1]?.when ?? ""];
    const notes = dotted(
      memory.kind === "episode" ? "diary" : !memory.happened && "said that day",
      memory.yearly && "every year",
      memory.status === "superseded" && "no longer so",
      memory.about.join(", "),
    );
    return html`<li key=${memory.id}>
      ${!above.startsWith(year) && html`<h2>${year}</h2>${summaryOf(year)}`}
      ${month !== year && !above.startsWith(month) && summaryOf(month)}
      <a class="opens" href=${href(who.id, "memories", memory.id)}>
        <span class="meta">${timeSpan(memory.when)}</span>
        <span><span class="said" dir="auto">${memory.text}</span><span class="meta">${notes}</span></span>
      </a>
    </li>`;
  }
  const empty =
    since || until
      ? html`<${Empty} title="Nothing in that time">${who.name} knows of nothing between those days.<//>`
      : html`<${Empty} title="Nothing has a time yet">
          <a href=${href(who.id, "chat")}>Tell ${who.name}</a> what you did last summer, or what is coming up.
        <//>`;
  return html`<div class="view">
    <${Heading} title="Timeline" lead="What has happened and what is planned. Open a line to see the words that it came from." />
    <div class="filters" role="search">
      <${Field} label="From" type="date" ...${bind("since")} />
      <${Field} label="To" type="date" ...${bind("until")} />
      <${Field} label="Include the diary" type="checkbox" ...${bind("diary")} />
    </div>
    ${listOf(list, row, empty, "happenings")}
  </div>`;
}
