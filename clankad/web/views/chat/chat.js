// One chat. The default one is also `clanka chat`'s.
import { useEffect, useMemo, useRef, useState } from "preact/hooks";
import { online, post, Problem } from "../../lib/api.js";
import { html } from "../../lib/html.js";
import { usePaged } from "../../lib/loading.js";
import { chatHref, chatIn, go, href } from "../../lib/route.js";
import { version } from "../../lib/shared.js";
import { dotted, longDay } from "../../lib/words.js";
import { Button } from "../../parts/controls.js";
import { complain, Empty, Failure, Notices, whenLoaded } from "../../parts/messages.js";
import { undo } from "../../parts/writes.js";
import { runErrand } from "../archive/bulk.js";
import { ModelProgress } from "../soul/model.js";
import { Bar, startChat } from "./bar.js";
import { Changes, editMessage, takeBack } from "./changes.js";
import { Composer } from "./composer.js";
import { Exchange, LiveExchange, WrittenFirst } from "./exchange.js";
import { lineTo, PASSING_REFUSALS } from "./line.js";
import { backToRealLife, chooseRoleplay, playByName } from "./roleplay.js";
import { useTranscript } from "./transcript.js";

/** The terminal's commands, and the views that stand for them. @type {Record<string, string>} */
const COMMANDS = {
  "/memories": "memories",
  "/threads": "memories/threads",
  "/mood": "nights",
  "/status": "archive",
  "/chats": "chats",
  "/reminders": "reminders",
};

/** @type {Record<string, string>} */
const HINTS = {
  "/help": `The commands here are /retry, /edit, /undo, /new, /roleplay, /real, /sleep, /quit (in a dream), ${Object.keys(COMMANDS).join(", ")}. Markers, below, lists the rest.`,
  "/why": "What it recalled stands beside each reply.",
};

/** @param {Shapes["Turn"]} message @param {Shapes["Turn"] | undefined} before */
function divider(message, before) {
  const [date, another] = [longDay(message.at), before?.conversation !== message.conversation];
  if (before && !another && longDay(before.at) === date) return null;
  const what = message.dreamt ? "A dream" : before && another && (message.roleplay ? "A new scene" : "After sleep");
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

/** Escape stops a reply, unless it has a dialog or a menu to close. @param {import("./line.js").Line} line */
function useEscape(line) {
  useEffect(() => {
    /** @param {KeyboardEvent} event */
    const onKey = ({ key }) =>
      key === "Escape" && !document.querySelector("dialog[open], :popover-open") && line.stop();
    addEventListener("keydown", onKey);
    return () => removeEventListener("keydown", onKey);
  }, [line]);
}

/** @param {{who: Who, part: string, turn: string}} props */
export function Chat({ who, part, turn }) {
  const [chat, at] = [chatIn(part), /^[1-9]\d{0,14}$/.test(turn) ? Number(turn) : null];
  const line = useMemo(() => lineTo(who, chat).inView(), []);
  const [live, outcome, unconfirmed] = [line.live.use(), line.outcome.use(), line.unconfirmed.use()];
  const scroller = useRef(/** @type {HTMLElement | null} */ (null));
  const list = useTranscript(who, chat, at, scroller);
  const [sleeping, setSleeping] = useState(false);
  const newest = list.data?.newest;
  const last = list.data?.hasLater
    ? undefined
    : list.data?.items.findLast(({ past }) => past && !past.message.muted)?.past;
  const open = newest !== undefined && who.open_conversations.includes(newest.conversation);
  const dreaming = open && newest.dreamt;
  const arrived = !!live?.done && list.version > (live.version ?? 0);
  const connected = online.use();
  const waiting = line.busy || !connected || !list.data || unconfirmed !== null;

  useEffect(() => void (arrived && line.live.get() === live && line.live.set(null)), [arrived]);
  useEffect(() => void line.recover().catch(() => {}), [version.use()]); // It is tried again on reconnecting.
  useEscape(line);

  /** For a button that is about to go. A phone's keyboard would cover the reply, so there it is not the box. */
  function keepFocus() {
    const box = scroller.current?.parentElement?.querySelector("textarea");
    (matchMedia("(pointer: coarse)").matches || !box ? scroller.current : box)?.focus();
  }
  function toTheEnd() {
    if (at) go(chatHref(who.id, chat));
    scroller.current?.scrollTo(0, 0);
    setTimeout(keepFocus); // After any dialog has given the focus back.
  }
  async function sleep() {
    setSleeping(true);
    keepFocus();
    try {
      /** @type {Shapes["Slept"]} */
      const slept = await post(`${who.path}/sleep`, { conversation: chat });
      line.outcome.set({ notices: [slept.summary ?? slept.detail], episode: slept.episode?.id });
    } finally {
      setSleeping(false);
    }
  }
  async function leaveDream() {
    keepFocus();
    await post(`${who.path}/dream/quit`, { conversation: chat });
    line.outcome.set({ notices: ["The dream is left, and nothing of it is kept."] });
  }
  async function bringBack() {
    keepFocus();
    await undo(who, outcome.undo ?? 0);
    line.outcome.set({});
  }
  /** @param {Shapes["PastExchange"]} past */
  const changing = (past) => ({ who, line, past, newest: last?.message.id ?? newest?.id ?? 0, begin: toTheEnd });
  const retry = last && (() => (toTheEnd(), line.askAgain(last.message, "regenerate")));

  /** @param {string} text */
  async function send(text) {
    const [, roleplay] = text.match(/^\/roleplay\s+(.+)$/is) ?? [];
    if (roleplay) return (line.draft.set(""), playByName(who, roleplay));
    const command = /^\/[a-z?]+$/i.test(text) ? text.toLowerCase() : "";
    const action = {
      "/sleep": sleep,
      "/quit": dreaming && leaveDream,
      "/new": () => startChat(who),
      "/roleplay": () => chooseRoleplay(who),
      "/real": () => backToRealLife(who),
      "/retry": retry,
      "/edit": last && (() => editMessage(changing(last))),
      "/undo": last && (() => takeBack(changing(last))),
    }[command];
    if (HINTS[command]) return (line.draft.set(""), line.outcome.set({ notices: [HINTS[command]] }));
    if (command && !action && !COMMANDS[command]) {
      return line.outcome.set({
        error: new Error(`There is no ${command} here; /help lists the commands. To say it, start with //.`),
      });
    }
    if (command) line.draft.set("");
    if (command) return action ? action() : go(href(who.id, COMMANDS[command]));
    if (at) go(chatHref(who.id, chat));
    scroller.current?.scrollTo(0, 0);
    const done = await line.send(text.replace(/^\/(?=\/[a-z?]+(\s|$))/i, ""), newest?.id ?? 0);
    if (done?.errand) await runErrand(who, done.errand);
  }

  /** @param {import("./transcript.js").Item} item */
  function shown({ past, first }) {
    if (!past) return html`<${WrittenFirst} who=${who} turn=${first} />`;
    const { id, muted, dreamt, conversation } = past.message;
    const isFixed = who.archived || who.frozen || muted || (dreamt && !who.open_conversations.includes(conversation));
    return html`<${Exchange} who=${who} past=${past} shown=${line.asShown.get(id)}>
      ${!isFixed && html`<div inert=${line.busy}><${Changes} ...${changing(past)} /></div>`}
    <//>`;
  }
  /** @param {import("./transcript.js").Stretch} stretch */
  function history({ items: all, hasEarlier, hasLater }) {
    // While a reply streams, the list may hold its message already.
    const items = all.filter(({ id, first }) => !live || arrived || first || id <= live.after);
    const turns = items.map(({ past, first }) => past?.message ?? /** @type {Shapes["Turn"]} */ (first));
    const found = at && items.findLast(({ id }) => id <= at)?.id;
    return html`${hasEarlier && html`<button class="more" onClick=${() => list.showMore("count")}>Show earlier</button>`}
      ${
        !items.length &&
        !live &&
        html`<${Empty} title="Say hello to ${who.name}">
        Tell it about your day. What it decides to keep appears beside each reply, where you can undo it.
      <//>`
      }
      ${items.map(
        (item, place) =>
          html`<div key=${item.id}>
            ${divider(turns[place], turns[place - 1])}
            <div data-turn=${item.id} class=${item.id === found ? "found" : ""}>${shown(item)}</div>
          </div>`,
      )}
      ${
        hasLater &&
        html`<div class="more actions">
        <button onClick=${() => list.showMore("later")}>Show later</button>
        <a href=${chatHref(who.id, chat)}>Go to the newest</a>
      </div>`
      }`;
  }

  const code = outcome.error instanceof Problem ? outcome.error.code : "";
  const isSettled = PASSING_REFUSALS.includes(code) && !who.frozen && !who.persona_changed;
  const mayRetry = /^model/.test(code) && code !== "model_cannot_see" && !last?.reply && !waiting;
  return html`<div class="chat ${dreaming ? "dreaming" : ""}">
    <h1 class="unseen">Chat with ${who.name}</h1>
    <${Bar} who=${who} chat=${chat} line=${line} atEnd=${list.data?.hasLater === false} />
    <div class="scroller" ref=${scroller} role="region" aria-label="The conversation" tabindex="0" onScroll=${list.remember}>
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
          ${
            outcome.undo &&
            html`<div class="notice"><p>That exchange is taken back, with what was kept of it.</p>
            <${Button} act=${bringBack}>Bring it back<//></div>`
          }
          <${Notices} notices=${outcome.notices} />
          <${Failure} error=${isSettled ? null : outcome.error} again=${mayRetry && retry} />
        </div>
      </div>
    </div>
    ${
      !who.archived &&
      html`<${Composer} who=${who} line=${line} waiting=${waiting} loading=${!list.data} typing=${() => newest && !who.frozen && !who.persona_changed && line.prepare()}
      send=${(/** @type {string} */ text) => send(text).catch(complain)}>
      ${open && html`<${Button} class="quiet" act=${sleep}>${dreaming ? "Wake" : "Sleep"}<//>`}
      ${dreaming && html`<${Button} class="quiet" act=${leaveDream}>Leave the dream<//>`}
    <//>`
    }
  </div>`;
}
