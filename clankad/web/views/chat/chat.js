// The chat: the same one as `clanka chat`'s.
import { useEffect, useMemo, useRef, useState } from "preact/hooks";
import { online, post } from "../../lib/api.js";
import { html } from "../../lib/html.js";
import { usePaged } from "../../lib/loading.js";
import { go, href } from "../../lib/route.js";
import { version } from "../../lib/shared.js";
import { dotted, longDay } from "../../lib/words.js";
import { Button } from "../../parts/controls.js";
import { complain, Empty, Failure, Notices, whenLoaded } from "../../parts/messages.js";
import { runErrand } from "../archive/bulk.js";
import { ModelProgress } from "../soul/model.js";
import { Composer } from "./composer.js";
import { Exchange, LiveExchange } from "./exchange.js";
import { lineTo } from "./line.js";

/** The terminal's commands, and the views that stand for them. @type {Record<string, string>} */
const COMMANDS = { "/memories": "memories", "/threads": "memories/threads", "/mood": "nights", "/status": "archive" };

/** @type {Record<string, string>} */
const HINTS = {
  "/help": `The commands here are /sleep, /quit (in a dream), ${Object.keys(COMMANDS).join(", ")}. Markers, below, lists the rest.`,
  "/why": "What it recalled stands beside each reply.",
};

/** @param {Shapes["Turn"]} message @param {Shapes["Turn"] | undefined} before */
function divider(message, before) {
  const [date, another] = [longDay(message.at), before?.conversation !== message.conversation];
  if (before && !another && longDay(before.at) === date) return null;
  const what = message.dreamt ? "A dream" : before && another && "After sleep";
  return html`<p class="divider meta">${dotted(what, date)}</p>`;
}

/** Read anew like all else, so that it goes if it is erased. @param {{who: Who, id: number}} props */
function Diary({ who, id }) {
  const newest = usePaged(`${who.path}/memories`, { kind: "episode" }, 1).data?.items.at(0);
  return (
    newest?.id === id &&
    html`<blockquote class="diary said"><span class="label">From its diary</span>${newest.text}</blockquote>`
  );
}

/** @param {{who: Who}} props */
export function Chat({ who }) {
  const line = useMemo(() => lineTo(who).inView(), [who.id]);
  const [live, outcome, unconfirmed] = [line.live.use(), line.outcome.use(), line.unconfirmed.use()];
  /** @type {import("../../lib/loading.js").Paged<Shapes["PastExchange"]>} */
  const list = usePaged(`${who.path}/exchanges`, {}, 20);
  const [sleeping, setSleeping] = useState(false);
  const scroller = useRef(/** @type {HTMLElement | null} */ (null));
  const newest = list.data?.items.at(0)?.message;
  const open = newest !== undefined && who.open_conversations.includes(newest.conversation);
  const dreaming = open && newest.dreamt;
  const arrived = !!live?.done && list.version > (live.version ?? 0);
  const connected = online.use();

  useEffect(() => void (arrived && line.live.get() === live && line.live.set(null)), [arrived]);
  useEffect(() => void line.recover().catch(() => {}), [version.use()]); // It is tried again on reconnecting.

  async function sleep() {
    setSleeping(true);
    try {
      /** @type {Shapes["Slept"]} */
      const slept = await post(`${who.path}/sleep`);
      line.outcome.set({ notices: [slept.summary ?? slept.detail], episode: slept.episode?.id });
    } finally {
      setSleeping(false);
    }
  }
  async function leaveDream() {
    await post(`${who.path}/dream/quit`);
    line.outcome.set({ notices: ["The dream is left, and nothing of it is kept."] });
  }
  /** @param {string} text */
  async function send(text) {
    const command = /^\/[a-z?]+$/i.test(text) ? text.toLowerCase() : "";
    const action = { "/sleep": sleep, "/quit": dreaming && leaveDream }[command];
    if (HINTS[command]) return (line.draft.set(""), line.outcome.set({ notices: [HINTS[command]] }));
    if (command && !action && !COMMANDS[command]) {
      return line.outcome.set({
        error: new Error(`There is no ${command} here; /help lists the commands. To say it, start with //.`),
      });
    }
    scroller.current?.scrollTo(0, 0);
    if (command) line.draft.set("");
    if (command) return action ? action() : go(href(who.id, COMMANDS[command]));
    const done = await line.send(text.replace(/^\/(?=\/[a-z?]+(\s|$))/i, ""), newest?.id ?? 0);
    if (done?.errand) await runErrand(who, done.errand);
  }

  /** @param {Page<Shapes["PastExchange"]>} page */
  function history({ items, next }) {
    // While a reply streams, the list may hold its message already.
    const past = items.filter(({ message }) => !live || arrived || message.id <= live.after).reverse();
    return html`${next && html`<button class="more" onClick=${list.more}>Show earlier</button>`}
      ${
        !past.length &&
        !live &&
        html`<${Empty} title="Say hello to ${who.name}">
        Tell it about your day. What it decides to keep appears beside each reply, where you can undo it.
      <//>`
      }
      ${past.map(
        (each, place) =>
          html`<div key=${each.message.id}>
            ${divider(each.message, past[place - 1]?.message)}
            <${Exchange} who=${who} past=${each} shown=${line.asShown.get(each.message.id)} />
          </div>`,
      )}`;
  }

  const unanswered = !list.data?.items.at(0)?.reply && !line.draft.get() && outcome.failed;
  const waiting = line.busy || !connected || !list.data || unconfirmed !== null;
  return html`<div class="chat ${dreaming ? "dreaming" : ""}">
    <h1 class="unseen">Chat with ${who.name}</h1>
    <div class="scroller" ref=${scroller} role="region" aria-label="The conversation" tabindex="0">
      <div class="talk">
        ${whenLoaded(list, history)}
        ${live && !arrived && html`<${LiveExchange} who=${who} live=${live} dreaming=${dreaming || live.text.startsWith("~~ ")} />`}
        ${
          unconfirmed &&
          !live &&
          html`<article class="exchange"><p class="message said">${unconfirmed.text}</p>
          <p class="reply meta">Kept here until Clanka answers. If it never arrived, it goes back into your draft.</p></article>`
        }
        <div class="afterword stack" role="status">
          ${live?.done && html`<span class="unseen">${live.reply}</span>`}
          ${(!newest || (line.busy && !live?.reply)) && html`<${ModelProgress} who=${who} />`}
          ${sleeping && html`<p class="loading">${dreaming ? "Waking…" : "Falling asleep…"}</p>`}
          ${outcome.episode && html`<${Diary} who=${who} id=${outcome.episode} />`}
          <${Notices} notices=${outcome.notices} />
          <${Failure} error=${outcome.error} again=${unanswered && !waiting && (() => send(unanswered).catch(complain))} />
        </div>
      </div>
    </div>
    <${Composer} who=${who} line=${line} waiting=${waiting} loading=${!list.data} typing=${() => newest && line.prepare()}
      send=${(/** @type {string} */ text) => send(text).catch(complain)}>
      ${open && html`<${Button} class="quiet" act=${sleep}>${dreaming ? "Wake" : "Sleep"}<//>`}
      ${dreaming && html`<${Button} class="quiet" act=${leaveDream}>Leave the dream<//>`}
    <//>
  </div>`;
}
