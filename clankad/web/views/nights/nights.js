// The diary, under the mood.
import { html } from "../../lib/html.js";
import { usePaged } from "../../lib/loading.js";
import { href } from "../../lib/route.js";
import { clock, counted, dotted, longDay } from "../../lib/words.js";
import { Heading } from "../../parts/controls.js";
import { Empty, listOf } from "../../parts/messages.js";
import { Mood } from "./mood.js";

/** @param {{who: Who}} props */
export function Nights({ who }) {
  /** @type {import("../../lib/loading.js").Paged<Memory>} */
  const diary = usePaged(`${who.path}/memories`, { kind: "episode", sort: "date" }, 15);
  /** @param {Memory} episode */
  const entry = ({ id, text, valid_from, evidence, first_text }) =>
    html`<li key=${id}>
      <h3>${longDay(valid_from)}</h3>
      <p class="said" dir="auto">${text}</p>
      <a class="meta" href=${href(who.id, "memories", id)}>
        ${dotted(valid_from && clock(valid_from), counted(evidence.length, "turn"), first_text && "drifted since")}
      </a>
    </li>`;
  const empty = html`<${Empty} title="The diary is blank">
    ${who.name} writes here after each conversation. Press Sleep in <a href=${href(who.id, "chat")}>the chat</a> to end one.
  <//>`;
  return html`<div class="view">
    <${Heading} title="Nights" lead="What ${who.name} wrote before sleeping, and how it has felt." />
    <${Mood} who=${who} />
    <h2>Diary</h2>
    ${listOf(diary, entry, empty, "diary-pages")}
  </div>`;
}
