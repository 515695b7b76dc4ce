// The bar above a chat: its title, and the way to the other chats, to a day and to the reminders.
import { useEffect } from "preact/hooks";
import { get, post, utcOffset } from "../../lib/api.js";
import { html } from "../../lib/html.js";
import { useLoad } from "../../lib/loading.js";
import { chatHref, go, href } from "../../lib/route.js";
import { changed } from "../../lib/shared.js";
import { Field } from "../../parts/controls.js";
import { ask } from "../../parts/dialog.js";

/** @param {Who} who */
export const startChat = (who) =>
  go(chatHref(who.id, `chat-${crypto.getRandomValues(new Uint32Array(1))[0].toString(36)}`));

/** @param {Who} who @param {string} conversation */
const jumpToDay = (who, conversation) =>
  ask({
    title: "Go to a day",
    verb: "Go",
    start: { day: "" },
    fields: (bind) => html`<${Field} label="Day" type="date" required autofocus ...${bind("day")} />`,
    act: ({ day }) =>
      get(`${who.path}/chats/day`, { day, conversation, utc_offset: utcOffset() }).then(({ id }) =>
        go(chatHref(who.id, conversation, id)),
      ),
  });

/** @param {{who: Who, chat: string, atEnd: boolean}} props */
export function Bar({ who, chat, atEnd }) {
  /** @type {import("../../lib/loading.js").Loaded<Page<Shapes["ListedChat"]>>} */
  const found = useLoad(() => get(`${who.path}/chats`, { name: chat }), [chat]);
  const listed = found.data?.items.at(0);
  const elsewhere = found.data ? who.unread - (listed?.unread ?? 0) : 0;
  useEffect(() => {
    if (!listed?.unread || !atEnd || document.hidden) return;
    post(`${who.path}/chats/read`, { conversation: chat }).then(changed, () => {}); // It then stays unread.
  }, [listed, who, atEnd]);
  return html`<nav class="chat-bar" aria-label="This chat">
    <p class="said" dir="auto">${listed?.title}</p>
    <a href=${href(who.id, "chats")}>All chats${elsewhere > 0 && html` <span class="unread">${elsewhere} new</span>`}</a>
    <a href=${href(who.id, "reminders")}>Reminders</a>
    ${listed && html`<button class="quiet" onClick=${() => jumpToDay(who, chat)}>Go to a day</button>`}
    ${listed && !who.archived && html`<button class="quiet" onClick=${() => startChat(who)}>New chat</button>`}
  </nav>`;
}
