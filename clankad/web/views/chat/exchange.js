// A message and its reply, with what was recalled and kept in the margin.
import { useState } from "preact/hooks";
import { get } from "../../lib/api.js";
import { html } from "../../lib/html.js";
import { useLoad } from "../../lib/loading.js";
import { href } from "../../lib/route.js";
import { clock, counted, day, dotted } from "../../lib/words.js";
import { Button } from "../../parts/controls.js";
import { Markdown } from "../../parts/markdown.js";
import { Advice, whenLoaded } from "../../parts/messages.js";
import { Picture } from "../../parts/pictures.js";
import { ACTIONS, undo } from "../../parts/writes.js";
import { ReminderButtons, reminderTime } from "../reminders.js";
import { ONLY_A_PICTURE } from "./composer.js";
import { asStored } from "./line.js";

const RECALLED_SHOWN = 2;

/**
 * The daemon decides what an aside is. Once it has, nothing that it stored is shown as one.
 * @param {string} typed @param {string} stored
 */
function withAsides(typed, stored) {
  return typed
    .split(/(`[^`]*`|\|\|.+?\|\|)/s)
    .map((part, place) =>
      place % 2 && part.startsWith("||") && !stored.includes(part)
        ? html`<span class="aside"><span class="label">aside, not kept</span> ${part.slice(2, -2)}</span>`
        : part,
    );
}

/** @param {{who: Who, text: Child, reply?: string, kind: string, note: string, earlier?: Shapes["Turn"][], speaker?: string | null, below?: Child, children?: Child}} props */
const Talk = ({ who, text, reply, kind, note, earlier = [], speaker, below, children }) =>
  html`<article class="exchange ${kind}">
    ${text && html`<div class="message said" dir="auto"><span class="unseen">You: </span>${text}</div>`}
    <div class="reply">
      ${earlier.map((turn) => html`<span class="meta"><strong>${turn.speaker}</strong></span><${Markdown} text=${turn.text} />`)}
      <span class="meta"><strong>${speaker ?? who.name}</strong> ${note}</span>
      ${reply && html`<${Markdown} text=${reply} />`}
      ${below}
    </div>
    ${children}
  </article>`;

/** @param {{who: Who, turn: Shapes["Turn"]}} props */
export const WrittenFirst = ({ who, turn }) =>
  html`<${Talk} who=${who} reply=${turn.text} kind="first ${turn.muted ? "muted" : ""}"
    note=${dotted(clock(turn.at), turn.unprompted === "reminder" ? "a reminder" : "wrote first", turn.muted && "rolled back")} />`;

/** @param {{who: Who, live: import("./line.js").Live, dreaming: boolean}} props */
export function LiveExchange({ who, live, dreaming }) {
  const kind = `live ${(live.done?.dreamt ?? dreaming) ? "dreamt" : ""}`;
  const note = live.reply ? "" : "is thinking…";
  return html`<${Talk} who=${who} text=${withAsides(live.text, "")} reply=${live.reply} kind=${kind} note=${note} />`;
}

/** @param {Who} who @param {Shapes["Recalled"]} item @param {number[]} changed */
const recalledLine = (who, item, changed) =>
  item.source === "memory"
    ? html`<li><a class="brief" href=${href(who.id, "memories", item.id)}>${item.text}</a>${changed.includes(item.id) && html`<span class="label">changed since</span>`}</li>`
    : html`<li><a class="brief" href=${href(who.id, "archive", item.id)}>${day(item.at)}${item.kind === "other" && ", not your words"}: “${item.text}”</a></li>`;

/** @param {{who: Who, turn: number}} props */
function Standing({ who, turn }) {
  /** @type {import("../../lib/loading.js").Loaded<Shapes["Why"]>} */
  const why = useLoad(() => get(`${who.path}/turns/${turn}/recalled`), [turn]);
  /** @param {Memory} memory */
  const line = ({ id, text }) => html`<li><a class="brief" href=${href(who.id, "memories", id)}>${text}</a></li>`;
  return whenLoaded(why, ({ standing }) => html`<p class="label">From its cards</p><ul>${standing.map(line)}</ul>`);
}

/** @param {{who: Who, past: Shapes["PastExchange"]}} props */
function Recalled({ who, past: { recalled, changed, standing_count, message } }) {
  const [all, setAll] = useState(false);
  const shown = all ? recalled : recalled.slice(0, RECALLED_SHOWN);
  const further = Math.max(0, recalled.length - RECALLED_SHOWN) + standing_count;
  const label = recalled.length ? `${further} more in mind` : `${counted(further, "memory")} in mind`;
  return html`${
    shown.length > 0 &&
    html`<p class="label">Recalled</p><ul class="recalled">${shown.map((item) => recalledLine(who, item, changed))}</ul>`
  }
    ${all && standing_count > 0 && html`<${Standing} who=${who} turn=${message.id} />`}
    ${further > 0 && html`<button class="quiet" aria-expanded=${all} onClick=${() => setAll(!all)}>${all ? "Fewer" : label}</button>`}`;
}

/** @param {{who: Who, kept: Shapes["Kept"]}} props */
function Kept({ who, kept: { write, action, memory, undone_by } }) {
  const gone = undone_by || memory.status === "undone";
  const verb = undone_by ? "Redo" : "Undo";
  return html`<div class="kept ${gone ? "undone" : ""}">
    <p class="label">${gone ? "Undone" : (ACTIONS[action] ?? action)}</p>
    ${
      (undone_by || !gone) &&
      html`<${Button} class="quiet" act=${() => undo(who, undone_by ?? write)} aria-label="${verb}: ${memory.text}">${verb}<//>`
    }
    <a class="brief" href=${href(who.id, "memories", memory.id)}>${memory.text}</a>
  </div>`;
}

/** @param {{who: Who, past: Shapes["PastExchange"], shown?: import("./line.js").Shown, children: Child}} props */
export function Exchange({ who, past, shown, children }) {
  const { message, reply } = past;
  // What has been erased since must not stay on show.
  const intact = shown && reply && shown.stored === asStored(past);
  const note = dotted(
    clock((reply ?? message).at),
    message.dreamt && "in a dream",
    message.roleplay && `in ${message.roleplay}`,
    message.muted && "rolled back",
    reply ? (reply.stopped && "stopped") || (reply.cut_off && "cut off at its length limit") : "no reply",
  );
  const picture = message.has_picture && html`<${Picture} who=${who} turn=${message.id} caption=${past.caption} />`;
  const words = intact
    ? withAsides(shown.text, message.text)
    : message.text || html`<span class="label">nothing said aloud</span>`;
  return html`<${Talk} who=${who} note=${note} earlier=${past.earlier_replies} speaker=${message.roleplay && reply?.speaker}
    kind="${message.dreamt ? "dreamt" : ""} ${message.muted ? "muted" : ""}"
    text=${[picture, !(picture && message.text === ONLY_A_PICTURE) && words]} below=${children}
    reply=${intact ? shown.reply : reply?.text}>
    <div class="margin">
      <${Recalled} who=${who} past=${past} />
      ${past.kept.map((kept) => html`<${Kept} key=${kept.write} who=${who} kept=${kept} />`)}
      ${past.reminders.map(
        (reminder) =>
          html`<div class="reminder" key=${reminder.id}>
            <p class="label">Reminder</p>
            <p>${reminderTime(reminder)}: <span dir="auto">${reminder.text}</span></p>
            <${ReminderButtons} who=${who} reminder=${reminder} />
          </div>`,
      )}
      ${past.remarks.map((text) => html`<p class="held-up">${text}</p>`)}
      ${
        past.error
          ? html`<p class="held-up">Remembering is held up, and will be tried again. <${Advice} text=${past.error} /></p>`
          : past.reflecting && html`<p class="label">Deciding what to keep…</p>`
      }
    </div>
  <//>`;
}
