// A companion's chats: finding, starting, renaming and deleting them.
import { post } from "../../lib/api.js";
import { html } from "../../lib/html.js";
import { useLoad, usePaged, useSettled } from "../../lib/loading.js";
import { chatHref } from "../../lib/route.js";
import { counted, dayAndTime, dotted, speaker } from "../../lib/words.js";
import { Button, Field, Heading, useKeptFields } from "../../parts/controls.js";
import { ask, confirm } from "../../parts/dialog.js";
import { Empty, listOf, tell } from "../../parts/messages.js";
import { startChat } from "./bar.js";

const [MOST_FOUND, CLOSE_ENOUGH] = [30, 0.3];

/** @param {Who} who @param {Shapes["ListedChat"]} chat */
const rename = (who, chat) =>
  ask({
    title: "Rename this chat",
    verb: "Rename",
    start: { title: chat.title },
    fields: (bind) =>
      html`<${Field} label="Title" hint="Without one, it is known by how it starts." autofocus ...${bind("title")} />`,
    act: ({ title }) => post(`${who.path}/chats/rename`, { conversation: chat.name, title }),
  });

/** @param {Who} who @param {Shapes["ListedChat"]} chat */
const remove = (who, chat) =>
  confirm({
    title: "Delete this chat?",
    verb: "Erase for good",
    danger: true,
    path: `${who.path}/archive/delete`,
    body: { chat: chat.name },
    describe: (/** @type {Shapes["Deletion"]} */ found) =>
      html`<p class="said" dir="auto">${chat.title}</p>
        <p>This erases ${counted(found.entries, "message")}, with their pictures and reminders, and ${counted(found.memories, "memory")} learnt only from them. It can't be undone.</p>`,
    then: () => tell("The chat is erased."),
  });

/** @param {{who: Who, query: string}} props */
function Messages({ who, query }) {
  const found = useLoad(async () => {
    /** @type {Page<Shapes["FoundTurn"]>} */
    const { items } = await post(`${who.path}/archive/search`, { query, limit: MOST_FOUND, store: "conversations" });
    return {
      items: items.filter((turn) => turn.chat && (turn.parts.keywords > 0 || turn.parts.meaning >= CLOSE_ENOUGH)),
      next: null,
    };
  }, [query]);
  /** @param {Shapes["FoundTurn"]} turn */
  const row = (turn) =>
    html`<li key=${turn.id}>
      <a class="opens" href=${chatHref(who.id, turn.chat ?? "", turn.id)}>
        <span class="said brief" dir="auto">${turn.text}</span>
        <span class="meta">${dotted(speaker(turn), dayAndTime(turn.at), turn.title)}</span>
      </a>
    </li>`;
  return html`<h2>Messages</h2>${listOf(found, row, html`<p class="meta">No message is like that.</p>`)}`;
}

/** @param {{who: Who}} props */
export function Chats({ who }) {
  const [typed, bind] = useKeptFields(`${who.id} chats`, { query: "" });
  const query = useSettled(typed.query.trim().toWellFormed());
  /** @type {import("../../lib/loading.js").Paged<Shapes["ListedChat"]>} */
  const list = usePaged(`${who.path}/chats`, { query: query.slice(0, 200) });
  /** @param {Shapes["ListedChat"]} chat */
  const row = (chat) =>
    html`<li class="entry" key=${chat.name}>
      <div>
        <a class="said" dir="auto" href=${chatHref(who.id, chat.name)}>${chat.title}</a>
        <span class="meta">${dayAndTime(chat.last_at)} ${chat.unread > 0 && html`<span class="unread">${chat.unread} new</span>`}</span>
      </div>
      ${
        !who.archived &&
        html`<div class="actions">
        <button class="quiet" aria-label="Rename ${chat.title}" onClick=${() => rename(who, chat)}>Rename</button>
        <${Button} class="quiet" aria-label="Delete ${chat.title}" act=${() => remove(who, chat)}>Delete<//>
      </div>`
      }
    </li>`;
  const empty = query
    ? html`<p class="meta">No chat has that in its title.</p>`
    : html`<${Empty} title="No chats yet">A chat is listed here from its first message.<//>`;
  return html`<div class="view">
    <button class="back link" onClick=${() => history.back()}>← Back</button>
    <${Heading} title="Chats" lead="${who.name} remembers all of them in each.">
      ${!who.archived && html`<button class="primary" onClick=${() => startChat(who)}>New chat</button>`}
    <//>
    <div class="filters" role="search"><${Field} label="Search" type="search" ...${bind("query")} /></div>
    ${listOf(list, row, empty)}
    ${query && html`<${Messages} who=${who} query=${query} />`}
  </div>`;
}
