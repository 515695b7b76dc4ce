// One memory: where it came from, what has become of it, and mending it.
import { useState } from "preact/hooks";
import { call, get, post } from "../../lib/api.js";
import { html } from "../../lib/html.js";
import { useLoad } from "../../lib/loading.js";
import { go, href } from "../../lib/route.js";
import { LEVELS } from "../../lib/words.js";
import { Button, Field } from "../../parts/controls.js";
import { ask } from "../../parts/dialog.js";
import { erase } from "../../parts/erasing.js";
import { Excerpt, Turns } from "../../parts/excerpt.js";
import { About, MemoryRow } from "../../parts/memory.js";
import { tell, whenLoaded } from "../../parts/messages.js";
import { Entry, undo } from "../../parts/writes.js";

const SOURCES_SHOWN = 3;
const ENTRIES_SHOWN = 40;

/** @param {{who: Who, story: Shapes["Story"]}} props */
function Mending({ who, story }) {
  const path = `${who.path}/memories/${story.id}`;
  /** @param {string} action */
  const last = (action) => story.history.findLast((write) => write.action === action);
  const edit = () =>
    ask({
      title: "Edit this memory",
      verb: "Save",
      start: { text: story.text, level: story.level },
      fields: (bind) =>
        html`<${Field} label="Wording" rows=${4} required autofocus ...${bind("text")} />
          <${Field} label="Level" options=${LEVELS} ...${bind("level")} />`,
      async act({ text, level }) {
        // Only what was changed here, or it would undo what another client has done since the form opened.
        const changes = { text: text === story.text ? null : text, level: level === story.level ? null : level };
        if (changes.text === null && changes.level === null) return;
        const saved = await call("PATCH", path, changes);
        tell("Saved.", ...saved.notices);
      },
    });
  const pinned = story.level === "seared";
  const pin = () =>
    pinned ? call("PATCH", path, { level: last("pin")?.before?.level ?? "vivid" }) : post(`${path}/pin`);
  const retirement = story.status === "retired" && last("retire");
  const retire = () => (retirement ? undo(who, retirement.id) : post(`${path}/retire`));
  const remove = () =>
    erase("Delete this memory?", `${who.path}/doctor/delete`, { ids: [story.id] }, () => go(href(who.id, "memories")));
  const exists = story.status !== "undone";
  return html`<div class="actions">
      ${exists && html`<button onClick=${edit}>Edit</button>`}
      ${story.status === "current" && html`<${Button} act=${pin}>${pinned ? "Unpin" : "Pin"}<//>`}
      ${exists && html`<${Button} act=${retire}>${retirement ? "Bring back" : "Retire"}<//>`}
      <${Button} class="risky" act=${remove}>Delete<//>
    </div>
    <p class="meta">
      A pinned memory never fades or drifts. A retired one is kept, but not recalled. Deleting erases it and the words that it came from.
    </p>`;
}

/** @param {{who: Who, story: Shapes["Story"]}} props */
function Sources({ who, story: { kind, turns, evidence } }) {
  const [most, setMost] = useState(SOURCES_SHOWN);
  const cited = turns.filter((turn) => evidence.some((source) => source.turn === turn.id));
  // A diary entry cites every turn of its conversation, and quotes none.
  const [step, diary] = kind === "episode" ? [10, true] : [1, false];
  const shown = cited.slice(0, most * step);
  return html`${
    diary
      ? html`<div class="card"><${Turns} turns=${shown} /></div>`
      : shown.map((turn) => html`<${Excerpt} key=${turn.id} who=${who} turn=${turn.id} evidence=${evidence} />`)
  }
    ${cited.length > shown.length && html`<button class="more" onClick=${() => setMost(most * 2)}>Show more</button>`}
    ${!cited.length && html`<p class="meta">The words that it came from have been taken back.</p>`}`;
}

/** @param {{who: Who, id: string}} props */
export function Story({ who, id }) {
  /** @type {import("../../lib/loading.js").Loaded<Shapes["Story"]>} */
  const loaded = useLoad(() => get(`${who.path}/memories/${id}`), []);
  const [entries, setEntries] = useState(ENTRIES_SHOWN);
  /** @param {string} title @param {Memory[]} others */
  const kin = (title, others) =>
    others.length > 0 &&
    html`<h2>${title}</h2>
      <ul class="rows">${others.map((memory) => html`<${MemoryRow} who=${who} memory=${memory} />`)}</ul>`;
  return html`<div class="view story">
    ${loaded.data?.roleplay ? html`<a class="back" href=${href(who.id, "roleplays")}>← Role-plays</a>` : html`<a class="back" href=${href(who.id, "memories")}>← Memories</a>`}
    ${!loaded.data && html`<h1 class="unseen">A memory</h1>`}
    ${whenLoaded(
      loaded,
      (story) =>
        html`<header class="stack">
            <h1 class="said" dir="auto">${story.text}</h1>
            <${About} memory=${story} />
            ${story.first_text && html`<p class="said"><span class="label">Before it drifted</span>${story.first_text}</p>`}
            <${Mending} who=${who} story=${story} />
          </header>
          ${kin("Replaced by", story.later)} ${kin("It replaced", story.earlier)}
          <h2>Where it came from</h2>
          <${Sources} who=${who} story=${story} />
          <h2>Its history</h2>
          <ul class="timeline">
            ${story.history
              .toReversed()
              .slice(0, entries)
              .map((write) => html`<${Entry} key=${write.id} who=${who} write=${write} />`)}
          </ul>
          ${story.history.length > entries && html`<button class="more" onClick=${() => setEntries(entries + ENTRIES_SHOWN)}>Show more</button>`}`,
    )}
  </div>`;
}
