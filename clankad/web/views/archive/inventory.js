// What the archive holds, by store, by import and by conversation.
import { useState } from "preact/hooks";
import { post } from "../../lib/api.js";
import { html } from "../../lib/html.js";
import { usePaged, usePolling } from "../../lib/loading.js";
import { href } from "../../lib/route.js";
import { counted, day, dayAndTime, dotted } from "../../lib/words.js";
import { Button, Field } from "../../parts/controls.js";
import { Empty, listOf } from "../../parts/messages.js";
import { changeStore, learn, remove, rename, unlearn } from "./bulk.js";

const NOTES_STORE = 2; // Every companion has this one, after its own transcript.

/** @param {{first?: string | null, last?: string | null}} dated */
const span = ({ first, last = null }) => first && [...new Set([day(first), day(last)])].join(" to ");

/** @param {Shapes["ListedStore"]} store */
function held(store) {
  const { count, embedded, undated, reason } = store;
  if (count === null) return `The count is unknown. ${reason}`;
  if (!count) return "Empty, and healthy";
  const indexed = embedded === count ? "all indexed" : `all found by keyword, ${embedded?.toLocaleString()} by meaning`;
  return dotted(counted(count, "entry"), span(store), undated && `${undated.toLocaleString()} undated`, indexed);
}

/** @param {{who: Who, stores: import("../../lib/loading.js").Loaded<Page<Shapes["ListedStore"]>>}} props */
export function Stores({ who, stores }) {
  /** @param {Shapes["ListedStore"]} store */
  function row(store) {
    const { name, auto_recall, own } = store;
    const toggle = () => changeStore(who, name, { auto_recall: !auto_recall });
    return html`<li key=${store.id}>
      <div><strong class="said">${name}</strong><span class="meta">${held(store)}</span></div>
      <div class="actions">
        <${Button} class="quiet" role="switch" aria-checked=${auto_recall} aria-label="Comes up in chat: ${name}" act=${toggle}>Comes up in chat<//>
        ${
          store.id > NOTES_STORE &&
          html`<${Button} class="quiet" role="switch" aria-checked=${!!own} aria-label="Its own past: ${name}" act=${() => changeStore(who, name, { own: !own })}>Its own past<//>`
        }
        ${store.id !== 1 && html`<button class="quiet" aria-label="Rename ${name}" onClick=${() => rename(who, { store: name })}>Rename</button>`}
        ${
          store.count !== 0 &&
          store.id !== 1 &&
          html`<${Button} class="quiet risky" aria-label="Delete ${name}" act=${() => remove(who, { store: name })}>Delete<//>`
        }
      </div>
    </li>`;
  }
  return html`${listOf(stores, row, null)}
    <p class="meta">
      To bring in your history from another app, <a href=${href(who.id, "archive", "import")}>import it</a>.
    </p>`;
}

/** @param {{who: Who}} props */
export function Batches({ who }) {
  /** @param {Shapes["Batch"]} batch */
  function row({ id, at, stores, count, undone, learning, learning_error, files }) {
    /** @param {string} verb @param {() => unknown} act */
    const action = (verb, act, kind = "") =>
      html`<${Button} class="quiet ${kind}" aria-label="${verb}: import ${id}" act=${act}>${verb}<//>`;
    const progress = learning_error ? `learning is held up: ${learning_error}` : `learning: ${learning}`;
    const turn = (/** @type {string} */ way) => () => post(`${who.path}/archive/learn/${way}`, { batches: [id] });
    return html`<li key=${id}>
      <div>
        <strong class="said">${counted(count, "entry")} in ${stores.join(", ")}</strong>
        <span class="meta">${dotted(`import ${id}`, dayAndTime(at), files.slice(0, 3).join(", "), undone ? "undone in the Doctor, and not searched" : progress)}</span>
      </div>
      <div class="actions">
        ${!undone && learning === "not begun" && action("Learn as role-play", () => learn(who, id, true))}
        ${!undone && (learning === "not begun" ? action("Learn from it", () => learn(who, id)) : action("Unlearn", () => unlearn(who, id)))}
        ${learning === "running" && action("Pause", turn("pause"))}
        ${learning === "paused" && action("Resume", turn("resume"))}
        ${action("Delete", () => remove(who, { batch: id }), "risky")}
      </div>
    </li>`;
  }
  const batches = usePaged(`${who.path}/archive/batches`, {}, 20);
  usePolling(batches, batches.data?.items.some((each) => each.learning === "running") ? 2000 : null);
  return listOf(batches, row, html`<p class="meta">There is none yet.</p>`);
}

/** @param {{who: Who, stores: Record<string, string>}} props */
export function Conversations({ who, stores }) {
  const [chosen, choose] = useState("");
  const store = Object.hasOwn(stores, chosen) ? chosen : "";
  /** @param {Shapes["ListedConversation"]} talk */
  function row(talk) {
    const { store, conversation, project } = talk;
    const byTime = !talk.title && talk.first;
    const title = byTime ? dayAndTime(byTime) : talk.title || conversation;
    return html`<li key=${talk.id}>
      <a class="opens" href=${talk.first_turn && href(who.id, "archive", talk.first_turn)}>
        <span class="said">${title}</span>
        <span class="meta">${dotted(store, project, byTime ? conversation : span(talk), counted(talk.count, "entry"))}</span>
      </a>
      <div class="actions">
        ${project && html`<button class="quiet" onClick=${() => rename(who, { store, project })}>Rename project</button>`}
        <${Button} class="quiet risky" aria-label="Delete ${title}" act=${() => remove(who, { store, conversation })}>Delete<//>
      </div>
    </li>`;
  }
  const empty = html`<${Empty} title="No conversations here">Talk with ${who.name}, or import your history.<//>`;
  return html`<div class="filters">
      <${Field} label="Store" options=${{ "": "Every store", ...stores }} value=${store} set=${choose} />
    </div>
    ${listOf(usePaged(`${who.path}/archive/conversations`, { store, order: "newest" }), row, empty)}`;
}
