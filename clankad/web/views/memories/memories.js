// What it has kept: the list, the cards and the open threads.
import { get, post, utcOffset } from "../../lib/api.js";
import { html } from "../../lib/html.js";
import { useLoad, usePaged, useSettled } from "../../lib/loading.js";
import { href } from "../../lib/route.js";
import { CARDS, counted, KINDS, LEVELS, OWN_KINDS, wholeDate } from "../../lib/words.js";
import { Field, Heading, Tabs, useKeptFields } from "../../parts/controls.js";
import { ask } from "../../parts/dialog.js";
import { forget } from "../../parts/erasing.js";
import { MemoryRow } from "../../parts/memory.js";
import { Empty, listOf, tell, whenLoaded } from "../../parts/messages.js";
import { Story } from "./story.js";

const NO_FILTER = { query: "", kind: "", level: "", since: "", until: "", history: false };

/** @param {Who} who */
const add = (who) =>
  ask({
    title: "Add a memory",
    verb: "Add",
    start: { text: "", kind: "fact", level: "normal", about: "", happened: "" },
    fields: (bind) =>
      html`<${Field} label="In your own words" rows=${3} required autofocus ...${bind("text")}
          placeholder="My sister lives in Lisbon." />
        <div class="fields">
          <${Field} label="Kind" options=${KINDS} ...${bind("kind")} />
          <${Field} label="Level" options=${LEVELS} ...${bind("level")} />
        </div>
        <div class="fields">
          <${Field} label="About" hint="Names, with commas between, if you like." ...${bind("about")} />
          <${Field} label="When it happened" hint="Such as 2019 or last summer, if you like." ...${bind("happened")} />
        </div>`,
    async act({ about, happened, ...typed }) {
      const names = about.split(",").filter((name) => name.trim());
      const memory = { ...typed, about: names, happened: happened.trim() || null };
      if (!memory.text.trim()) throw new Error("Type what it should remember.");
      tell("Added.", ...(await post(`${who.path}/memories`, memory)).notices);
    },
  });

/** @param {{who: Who}} props */
function All({ who }) {
  const [filter, bind, setFilter] = useKeptFields(`${who.id} memories`, NO_FILTER);
  const settled = useSettled(filter);
  const [since, until] = [settled.since, settled.until].map(wholeDate);
  const diary = settled.kind ? settled.kind === "episode" : settled.query.trim() !== "";
  // Forgetting has a diary entry written anew, so the order of adding is not the order of its days.
  const sort = diary ? "date" : "added";
  /** @type {import("../../lib/loading.js").Paged<Memory>} */
  const list = usePaged(`${who.path}/memories`, { ...settled, since, until, diary, sort, utc_offset: utcOffset() });
  const empty = Object.values(settled).some(Boolean)
    ? html`<${Empty} title="No memory fits">
        Try other words, or <button class="link" onClick=${() => setFilter(NO_FILTER)}>clear the filters</button>.
      <//>`
    : html`<${Empty} title="Nothing kept yet">
        <a href=${href(who.id, "chat")}>Talk with ${who.name}</a> for a while, or add a memory yourself.
      <//>`;
  return html`<div class="filters" role="search">
      <${Field} label="Search" type="search" maxlength="1000" ...${bind("query")} />
      <${Field} label="Kind" options=${{ "": "Any", ...KINDS, ...OWN_KINDS, episode: "Diary" }} ...${bind("kind")} />
      <${Field} label="Level" options=${{ "": "Any", ...LEVELS }} ...${bind("level")} />
      <${Field} label="From" type="date" ...${bind("since")} />
      <${Field} label="To" type="date" ...${bind("until")} />
      <${Field} label="Include what has ended" type="checkbox" ...${bind("history")} />
    </div>
    ${listOf(list, (memory) => html`<${MemoryRow} key=${memory.id} who=${who} memory=${memory} />`, empty)}`;
}

/** @param {{who: Who}} props */
function Cards({ who }) {
  /** @type {import("../../lib/loading.js").Loaded<Page<Memory>>} */
  const standing = useLoad(() => get(`${who.path}/cards`), []);
  return whenLoaded(standing, ({ items }) => {
    if (!items.length) {
      return html`<${Empty} title="The cards are blank">
        Lasting things that you tell ${who.name} go here, and stay in view in every conversation.
      <//>`;
    }
    const cards = Object.entries({ ...CARDS, "": "To be filed tonight" }).map(([card, title]) => {
      const lines = items.filter((memory) => (memory.card ?? "") === card);
      return (
        lines.length > 0 &&
        html`<section class="card">
          <h2>${title}</h2>
          <ul class="lines">
            ${lines.map(({ id, text }) => html`<li><a class="said" href=${href(who.id, "memories", id)}>${text}</a></li>`)}
          </ul>
        </section>`
      );
    });
    return html`<p class="meta">These are in view in every conversation.</p><div class="cards">${cards}</div>`;
  });
}

/** @param {{who: Who}} props */
function Threads({ who }) {
  /** @type {import("../../lib/loading.js").Paged<Memory>} */
  const list = usePaged(`${who.path}/threads`);
  /** @param {Memory} thread */
  const close = (thread) =>
    ask({
      title: "Close this thread",
      verb: "Close it",
      start: { outcome: "" },
      fields: (bind) =>
        html`<p class="said">${thread.text}</p>
          <${Field} label="How did it turn out?" hint="You can leave this out." autofocus ...${bind("outcome")} />`,
      act: ({ outcome }) => post(`${who.path}/threads/${thread.id}/resolve`, { outcome: outcome.trim() || null }),
    });
  return listOf(
    list,
    (thread) =>
      html`<${MemoryRow} key=${thread.id} who=${who} memory=${thread}>
        <button class="quiet" aria-label="Close: ${thread.text}" onClick=${() => close(thread)}>Close</button>
      <//>`,
    html`<${Empty} title="Nothing is open">Mention something that is coming up, and ${who.name} will ask how it went.<//>`,
  );
}

/** @param {{who: Who, part: string}} props */
export function Memories({ who, part }) {
  if (/^\d+$/.test(part)) return html`<${Story} key=${part} who=${who} id=${part} />`;
  const Part = part === "cards" ? Cards : part === "threads" ? Threads : All;
  const links = [
    ["All", href(who.id, "memories"), Part === All],
    ["Cards", href(who.id, "memories", "cards"), Part === Cards],
    ["Open threads", href(who.id, "memories", "threads"), Part === Threads],
  ];
  return html`<div class="view">
    <${Heading} title="Memories" lead="${who.name} holds ${counted(who.counts.memories, "memory")}.">
      <button class="primary" onClick=${() => add(who)}>Add a memory</button>
      <button onClick=${() => forget(who)}>Forget a phrase</button>
    <//>
    <${Tabs} label="Memories" links=${links} />
    <${Part} who=${who} />
  </div>`;
}
