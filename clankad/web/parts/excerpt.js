// A stretch of a conversation, with quotes marked in it.
import { useState } from "preact/hooks";
import { get } from "../lib/api.js";
import { html } from "../lib/html.js";
import { useLoad } from "../lib/loading.js";
import { chatHref } from "../lib/route.js";
import { dayAndTime, dotted, speaker } from "../lib/words.js";
import { whenLoaded } from "./messages.js";

const STEP = 10;
const MOST_AT_ONCE = 500;

/** @param {string} text @param {string[]} quotes */
function marked(text, quotes) {
  const places = quotes.map((quote) => [text.indexOf(quote), quote.length]).filter(([start]) => start >= 0);
  const parts = [];
  let done = 0;
  for (const [start, length] of places.sort((one, other) => one[0] - other[0])) {
    const [from, to] = [Math.max(start, done), start + length];
    if (to > done) parts.push(text.slice(done, from), html`<mark>${text.slice(from, to)}</mark>`);
    done = Math.max(done, to);
  }
  return [...parts, text.slice(done)];
}

/** @param {{turns: Shapes["Turn"][], evidence?: Shapes["Evidence"][], chosen?: number}} props */
export const Turns = ({ turns, evidence = [], chosen }) =>
  html`<ol class="excerpt">
    ${turns.map((turn) => {
      const quotes = evidence.filter((source) => source.turn === turn.id).map((source) => source.quote);
      return html`<li key=${turn.id} class=${quotes.length || turn.id === chosen ? "cited" : ""}>
        <span class="meta">${dotted(speaker(turn), dayAndTime(turn.at), turn.muted && "rolled back", turn.old_branch && "on an old branch")}</span>
        <p class="said" dir="auto">${marked(turn.text, quotes)}</p>
      </li>`;
    })}
  </ol>`;

/** @param {Who} who @param {number} turn @param {number} before @param {number} after */
async function turnsAround(who, turn, before, after) {
  /** @param {number} from @param {number} earlier @param {number} later @returns {Promise<Shapes["Turn"][]>} */
  async function load(from, earlier, later) {
    const asked = { earlier: Math.min(earlier, MOST_AT_ONCE), later: Math.min(later, MOST_AT_ONCE) };
    /** @type {Page<Shapes["Turn"]>} */
    const { items } = await get(`${who.path}/turns/${from}/around`, asked);
    const place = items.findIndex((each) => each.id === from);
    const ahead = earlier > place && place === MOST_AT_ONCE ? await load(items[0].id, earlier - place, 0) : [];
    const got = items.length - place - 1;
    const behind = later > got && got === MOST_AT_ONCE ? await load(items[place + got].id, 0, later - got) : [];
    return [...ahead.slice(0, -1), ...items, ...behind.slice(1)];
  }
  return load(turn, before, after);
}

/** One turn in its place, with more on either side for the asking.
 * @param {{who: Who, turn: number, evidence?: Shapes["Evidence"][]}} props */
export function Excerpt({ who, turn, evidence }) {
  const [reach, setReach] = useState({ before: 2, after: 2 });
  const around = useLoad(
    // One more on either side shows whether there is more.
    async () => ({ ...reach, items: await turnsAround(who, turn, reach.before + 1, reach.after + 1) }),
    [turn, reach],
  );
  /** @param {"before" | "after"} side @param {string} label */
  const further = (side, label) =>
    html`<button class="quiet" onClick=${() => setReach({ ...reach, [side]: reach[side] + Math.max(STEP, Math.floor(reach[side] / 2)) })}>${label}</button>`;
  return whenLoaded(around, ({ items, before, after }) => {
    const place = items.findIndex((each) => each.id === turn);
    const [start, end] = [place - before, place + after + 1];
    const { chat, old_branch } = items[place];
    return html`<div class="card">
      ${start > 0 && further("before", "Show what came before")}
      <${Turns} turns=${items.slice(Math.max(0, start), end)} evidence=${evidence} chosen=${turn} />
      ${end < items.length && further("after", "Show what came after")}
      ${chat && !old_branch && html`<p><a href=${chatHref(who.id, chat, turn)}>Open in the chat</a></p>`}
    </div>`;
  });
}
