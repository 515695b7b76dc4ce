// The bar above a chat: its title, and the way to the other chats, to a day and to the reminders.
import { useEffect } from "preact/hooks";
import { get, post, utcOffset } from "../../lib/api.js";
import { html } from "../../lib/html.js";
import { useLoad } from "../../lib/loading.js";
import { chatHref, go, href, newChatName } from "../../lib/route.js";
import { changed } from "../../lib/shared.js";
import { Button, Field } from "../../parts/controls.js";
import { ask } from "../../parts/dialog.js";
import { backToRealLife, chooseRoleplay } from "./roleplay.js";

/** @param {Who} who */
export const startChat = (who) => go(chatHref(who.id, newChatName()));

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

/** @param {{who: Who, chat: string, line: import("./line.js").Line, atEnd: boolean}} props */
export function Bar({ who, chat, line, atEnd }) {
  /** @type {import("../../lib/loading.js").Loaded<Page<Shapes["ListedChat"]>>} */
  const found = useLoad(() => get(`${who.path}/chats`, { name: chat }), [chat]);
  const listed = found.data?.items.at(0);
  const chosen = line.chosenRoleplay.use();
  const roleplay = chosen === undefined ? listed?.roleplay : chosen;
  const elsewhere = found.data ? who.unread - (listed?.unread ?? 0) : 0;
  useEffect(() => {
    if (!listed?.unread || !atEnd || document.hidden) return;
    post(`${who.path}/chats/read`, { conversation: chat }).then(changed, () => {}); // It then stays unread.
  }, [listed, who, atEnd]);
  return html`<nav class="chat-bar" aria-label="This chat">
    <p class="said" dir="auto">${roleplay && html`<span class="tag">role-play</span> `}${roleplay ?? listed?.title}</p>
    ${!who.archived && html`<${Button} class="quiet" act=${() => (roleplay ? backToRealLife : chooseRoleplay)(who)}>${roleplay ? "Back to real life" : "Role-play"}<//>`}
    <a href=${href(who.id, "chats")}>All chats${elsewhere > 0 && html` <span class="unread">${elsewhere} new</span>`}</a>
    <a href=${href(who.id, "reminders")}>Reminders</a>
    ${listed && html`<button class="quiet" onClick=${() => jumpToDay(who, chat)}>Go to a day</button>`}
    ${listed && !who.archived && html`<button class="quiet" onClick=${() => startChat(who)}>New chat</button>`}
  </nav>`;
}
