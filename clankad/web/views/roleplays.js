// The role-plays, and for each its recap, state and cast.
import { call, get, post } from "../lib/api.js";
import { html } from "../lib/html.js";
import { useLoad, usePaged } from "../lib/loading.js";
import { go, href } from "../lib/route.js";
import { counted, day, dotted } from "../lib/words.js";
import { Button, Field, Heading } from "../parts/controls.js";
import { ask, confirm } from "../parts/dialog.js";
import { MemoryRow, STORY_KINDS } from "../parts/memory.js";
import { Empty, listOf, tell, whenLoaded } from "../parts/messages.js";
import { play, startRoleplay, useRoleplays } from "./chat/roleplay.js";

const UNDOABLE = "The log under Doctor can undo that.";

/** @param {Shapes["ListedRoleplay"]} roleplay */
const detailsOf = ({ turns, last_at, world }) =>
  dotted(counted(turns, "turn"), last_at && `last played ${day(last_at)}`, world && `shared in the world ${world}`);

/** @param {Who} who @param {Shapes["RoleplayPage"]} roleplay */
const addNote = (who, roleplay) =>
  ask({
    title: "Add to the story",
    verb: "Add",
    start: { text: "", story_kind: "event", about: "" },
    fields: (bind) =>
      html`<${Field} label="What is so" rows=${3} required autofocus maxlength="2000" ...${bind("text")} />
        <${Field} label="What it is" options=${STORY_KINDS} ...${bind("story_kind")} />
        <${Field} label="Character" maxlength="100" hint="Whom it is about, if anyone." ...${bind("about")} />`,
    act: ({ about, ...note }) =>
      post(`${who.path}/memories`, { ...note, about: about.trim() ? [about] : [], roleplay: roleplay.name }),
  });

/** @param {{who: Who, roleplay: Shapes["RoleplayPage"]}} props */
function Actions({ who, roleplay }) {
  const path = `${who.path}/roleplays/${roleplay.id}`;
  const others = useRoleplays(who).filter((each) => each.id !== roleplay.id);
  const rename = () =>
    ask({
      title: "Rename this role-play",
      verb: "Save",
      start: { name: roleplay.name },
      fields: (bind) => html`<${Field} label="Name" required autofocus maxlength="100" ...${bind("name")} />`,
      act: (body) => call("PATCH", path, body),
    });
  const join = () =>
    ask({
      title: "Which role-play is part of this one?",
      verb: "Make them one",
      start: { other: "" },
      fields(bind) {
        // A key that is a number would be put in the order of numbers.
        const options = Object.fromEntries([["", "Choose one"], ...others.map((each) => [`#${each.id}`, each.name])]);
        return html`<${Field} label="Role-play" required autofocus options=${options} ...${bind("other")} />`;
      },
      async act({ other }) {
        await post(`${path}/join`, { other: Number(other.slice(1)) });
        tell("They are one now.", UNDOABLE);
      },
    });
  async function download() {
    const file = new Blob([JSON.stringify(await get(`${path}/world-info`), null, 2)]);
    const link = { href: URL.createObjectURL(file), download: `${who.id}-roleplay-${roleplay.id}.json` };
    Object.assign(document.createElement("a"), link).click();
    URL.revokeObjectURL(link.href);
    tell(`Exported as ${link.download}.`, "The file is not encrypted, and forgetting doesn't reach it.");
  }
  const erase = () =>
    confirm({
      title: "Erase this role-play?",
      verb: "Erase for good",
      danger: true,
      path: `${path}/erase`,
      body: {},
      describe: (/** @type {Shapes["Deletion"]} */ found) =>
        html`<p>This erases ${counted(found.entries, "turn")}, with what was said out of character, and ${counted(found.memories, "memory")}. It can't be undone.</p>`,
      then: () => (go(href(who.id, "roleplays")), tell("The role-play is erased.")),
    });
  const share = () => call("PATCH", path, { in_world: !roleplay.world });
  return html`<div class="actions">
    <button class="primary" onClick=${() => play(who, roleplay.name, roleplay.chat)}>Play</button>
    <button onClick=${() => addNote(who, roleplay)}>Add a note</button>
    <button onClick=${rename}>Rename</button>
    ${others.length > 0 && html`<button onClick=${join}>Join</button>`}
    ${(who.world || roleplay.world) && html`<${Button} act=${share}>${roleplay.world ? "Stop sharing" : "Share with its world"}<//>`}
    <${Button} act=${download}>Export as World Info<//>
    <${Button} class="risky" act=${erase}>Erase<//>
  </div>`;
}

/** @param {{who: Who, name: string}} props */
function AllNotes({ who, name }) {
  const list = usePaged(`${who.path}/memories`, { roleplay: name, history: true });
  /** @param {Memory} memory */
  const row = (memory) => html`<${MemoryRow} key=${memory.id} who=${who} memory=${memory} />`;
  return html`<h2>Every note, newest first</h2>${listOf(list, row, html`<p class="meta">There is none yet.</p>`)}`;
}

/** @param {{who: Who, id: string}} props */
function RoleplayPage({ who, id }) {
  /** @type {import("../lib/loading.js").Loaded<Shapes["RoleplayPage"]>} */
  const loaded = useLoad(() => get(`${who.path}/roleplays/${id}`), []);
  /** @param {Memory[]} memories */
  const rows = (memories) =>
    html`<ul class="rows">${memories.map((memory) => html`<${MemoryRow} key=${memory.id} who=${who} memory=${memory} />`)}</ul>`;
  /** @param {Shapes["RoleplayPage"]} roleplay */
  const page = (roleplay) =>
    html`<header class="stack">
        <h1 dir="auto">${roleplay.name}</h1>
        <p class="meta">${detailsOf(roleplay)}</p>
        ${!who.archived && html`<${Actions} who=${who} roleplay=${roleplay} />`}
        <p class="meta">Open any line to edit it, or to see the words that it came from.</p>
      </header>
      <h2>The story so far</h2>
      <p class="said" dir="auto">${roleplay.recap || "Nothing has been kept of it yet."}</p>
      ${roleplay.scenes.length > 0 && html`<details><summary>The scenes that this is made of</summary>${rows(roleplay.scenes)}</details>`}
      ${roleplay.state.length > 0 && html`<h2>How things stand</h2>${rows(roleplay.state)}`}
      ${roleplay.cast.length > 0 && html`<h2>The cast</h2>`}
      ${roleplay.cast.map(({ name, memories }) => html`<h3 dir="auto">${name}</h3>${rows(memories)}`)}
      <${AllNotes} key=${roleplay.name} who=${who} name=${roleplay.name} />`;
  return html`<div class="view">
    <a class="back" href=${href(who.id, "roleplays")}>← Role-plays</a>
    ${!loaded.data && html`<h1 class="unseen">A role-play</h1>`}
    ${whenLoaded(loaded, page)}
  </div>`;
}

/** @param {{who: Who}} props */
function List({ who }) {
  /** @type {import("../lib/loading.js").Paged<Shapes["ListedRoleplay"]>} */
  const list = usePaged(`${who.path}/roleplays`, {});
  /** @param {Shapes["ListedRoleplay"]} roleplay */
  const row = (roleplay) =>
    html`<li key=${roleplay.id}>
      <a class="opens" href=${href(who.id, "roleplays", roleplay.id)}>
        <span class="said" dir="auto">${roleplay.name}</span>
        <span class="brief" dir="auto">${roleplay.recap}</span>
        <span class="meta">${detailsOf(roleplay)}</span>
      </a>
    </li>`;
  const empty = html`<${Empty} title="No role-plays yet">Start one, and ${who.name} remembers it from one evening to the next.<//>`;
  return html`<div class="view">
    <${Heading} title="Role-plays" lead="Each story is kept apart from the others, and from your real life.">
      ${!who.archived && html`<button class="primary" onClick=${() => startRoleplay(who)}>New role-play</button>`}
    <//>
    ${listOf(list, row, empty)}
  </div>`;
}

/** @param {{who: Who, part: string}} props */
export const Roleplays = ({ who, part }) =>
  /^\d+$/.test(part) ? html`<${RoleplayPage} key=${part} who=${who} id=${part} />` : html`<${List} who=${who} />`;
