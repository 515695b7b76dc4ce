// Deleting, renaming and learning in bulk. Each shows its preview first.
import { call } from "../../lib/api.js";
import { html } from "../../lib/html.js";
import { counted } from "../../lib/words.js";
import { Field } from "../../parts/controls.js";
import { ask, confirm } from "../../parts/dialog.js";
import { tell } from "../../parts/messages.js";
import { changesOf } from "../../parts/writes.js";
import { exportArchive } from "./exporting.js";

/** @param {{entries: number, conversations: number}} found */
const entries = (found) => `${counted(found.entries, "entry")} in ${counted(found.conversations, "conversation")}`;

/** @param {Who} who @param {string} name @param {object} change */
export const changeStore = (who, name, change) =>
  call("PATCH", `${who.path}/archive/stores/${encodeURIComponent(name)}`, change);

/** @param {Who} who @param {object} which */
export const remove = (who, which) =>
  confirm({
    title: "Delete from the archive?",
    verb: "Erase for good",
    danger: true,
    path: `${who.path}/archive/delete`,
    body: which,
    describe: (/** @type {Shapes["Deletion"]} */ found) =>
      html`<p>
        This erases ${entries(found)} of ${found.stores.join(", ")}, and ${counted(found.memories, "memory")} learnt only from them. It can't be undone.
      </p>
      ${found.files.length > 0 && html`<p class="said">From ${found.files.join(", ")}.</p>`}
      ${found.titles.length > 0 && html`<ul>${found.titles.map((title) => html`<li class="said">${title}</li>`)}</ul>`}
      ${found.kept > 0 && html`<p>Kept, since another import has them too: ${counted(found.kept, "entry")}.</p>`}`,
    then: (done) => tell(`Erased ${entries(done)}.`),
  });

/** @param {Who} who @param {object} body */
const relabel = (who, body) =>
  confirm({
    title: "Rename?",
    verb: "Rename",
    path: `${who.path}/archive/relabel`,
    body,
    describe: (/** @type {Shapes["Relabelling"]} */ found) =>
      html`<p>${entries(found)} will be labelled <strong>${found.to}</strong>. Nothing else changes.</p>`,
    then: (done) => tell(`Renamed to ${done.to}.`),
  });

/** @param {Who} who @param {{store: string, project?: string}} which */
export const rename = (who, which) =>
  ask({
    title: which.project ? "Rename the project" : "Rename the store",
    verb: "Show what would change",
    start: { to: which.project ?? which.store },
    fields: (bind) => html`<${Field} label="New name" required autofocus ...${bind("to")} />`,
    act: ({ to }) => relabel(who, { ...which, to }),
  });

/** @param {Who} who @param {number} batch */
export const learn = (who, batch, as_roleplays = false) =>
  confirm({
    title: as_roleplays ? "Learn each of its chats as a role-play?" : "Learn from this import?",
    verb: "Start",
    path: `${who.path}/archive/learn`,
    body: { batches: [batch], as_roleplays },
    describe: (/** @type {Shapes["Lesson"]} */ lesson) =>
      html`<p>
        ${who.name} will go through ${counted(lesson.messages, "message")} in the background, in about ${counted(lesson.calls, "call")} to the model. Chat comes first, and you can pause it.
      </p>`,
    then: () => tell("It has begun. The Doctor shows how far it is."),
  });

/** @param {Who} who @param {number} batch */
export const unlearn = (who, batch) =>
  confirm({
    title: "Take back what it learnt?",
    verb: "Unlearn",
    path: `${who.path}/archive/learn/rollback`,
    body: { batches: [batch] },
    describe: (/** @type {Shapes["Unlearnt"]} */ found) =>
      html`<p>${counted(found.memories.length, "memory")} would change. The imported entries stay.</p>${changesOf(who, found)}`,
    then: () => tell("Taken back. The Doctor's log can undo this."),
  });

/** What a chat message asked for. @param {Who} who @param {Shapes["Errand"]} errand */
export function runErrand(who, { action, store, batch, to, what }) {
  if (action === "export") return exportArchive(who, store ? { [store]: store } : {}, what ?? "archive", store ?? "");
  return action === "relabel" ? relabel(who, { store, to }) : remove(who, { store, batch });
}
