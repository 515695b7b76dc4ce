// What the page says: passing notes, failures, and that there is nothing to show.
import { html } from "../lib/html.js";
import { route } from "../lib/route.js";
import { shared } from "../lib/shared.js";

const NOTE_LASTS = 8000;
const note = shared(/** @type {{text: string, failed: boolean} | null} */ (null));

/** For each command that the page can do too, the name and the address of the view that does it. */
const VIEW_OF = Object.entries({
  model: ["Soul › Model", "soul/model"],
  "soul continue": ["Soul", "soul"],
  "soul diff": ["Soul", "soul"],
  "soul fork": ["Soul › Start anew", "soul"],
  "key show": ["Soul › Show the recovery key", "soul"],
  "doctor log": ["Doctor", "doctor"],
  "doctor undo": ["Doctor › Undo", "doctor"],
  "doctor unfreeze": ["Doctor › Unfreeze", "doctor"],
  "doctor rollback": ["Doctor", "doctor"],
  jobs: ["Doctor", "doctor"],
  forget: ["Memories › Forget", "memories"],
  "memories retire": ["Memories", "memories"],
  people: ["People", "people"],
  archive: ["Archive", "archive"],
  stores: ["Archive", "archive"],
  export: ["Archive › Export", "archive"],
  import: ["Archive › Import", "archive/import"],
});

/** @param {string} code */
function asViewOrCode(code) {
  const [name, place] = VIEW_OF.find(([command]) => `${code} `.startsWith(`clanka ${command} `))?.[1] ?? [];
  return name ? html`<a href="#/${route.get().companion}/${place}">${name}</a>` : html`<code>${code}</code>`;
}

/** The daemon's messages put commands in backticks. @param {{text: string}} props */
export const Advice = ({ text }) =>
  text.split(/`([^`\n]+)`/).map((part, place) => (place % 2 ? asViewOrCode(part) : part));

/** @param {string[]} sentences */
export function tell(...sentences) {
  const shown = { text: sentences.join(" "), failed: false };
  note.set(shown);
  setTimeout(() => note.get() === shown && note.set(null), NOTE_LASTS + 40 * shown.text.length);
}

/** It stays until it is dismissed. @param {Error} error */
export const complain = (error) => note.set({ text: error.message, failed: true });

/** A failure belongs to the view that it happened in. */
export const dropComplaint = () => note.get()?.failed && note.set(null);

export function Toast() {
  const shown = note.use();
  return html`<div class="toasts" role="status">
    ${
      shown &&
      html`<div class="toast ${shown.failed ? "failed" : ""}">
      <p><${Advice} text=${shown.text} /></p>
      <button class="quiet" onClick=${() => note.set(null)}>Dismiss</button>
    </div>`
    }
  </div>`;
}

/** @param {{error?: Error | null, again?: () => void}} props */
export const Failure = ({ error, again }) =>
  error &&
  html`<div class="notice failed" role="alert">
    <p><${Advice} text=${error.message} /></p>
    ${again && html`<button type="button" onClick=${again}>Try again</button>`}
  </div>`;

/** @param {{notices?: string[]}} props */
export const Notices = ({ notices = [] }) =>
  notices.map((text) => html`<p class="notice"><span><${Advice} text=${text} /></span></p>`);

/** @param {{title: string, children: Child}} props */
export const Empty = ({ title, children }) =>
  html`<div class="empty"><p class="title">${title}</p><p>${children}</p></div>`;

/**
 * What was loaded, or why it wasn't.
 * @template T
 * @param {import("../lib/loading.js").Loaded<T>} loaded @param {(data: T) => Child} show
 */
export function whenLoaded({ data, error, again }, show) {
  if (error) return html`<${Failure} error=${error} again=${again} />`;
  return data === undefined ? html`<p class="loading">Loading…</p>` : show(data);
}

/**
 * @template T
 * @param {import("../lib/loading.js").Loaded<Page<T>> & {more?: () => void}} list
 * @param {(item: T, place: number, all: T[]) => Child} show @param {Child} empty
 */
export function listOf(list, show, empty, kind = "rows") {
  return whenLoaded(list, ({ items, next }) =>
    items.length
      ? html`<ul class=${kind} aria-busy=${list.stale}>${items.map(show)}</ul>
          ${next && html`<button class="more" onClick=${list.more}>Show more</button>`}`
      : empty,
  );
}
