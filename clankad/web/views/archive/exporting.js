// An export as a download, which starts only once it is whole.
import { get, Problem } from "../../lib/api.js";
import { html } from "../../lib/html.js";
import { shared } from "../../lib/shared.js";
import { counted } from "../../lib/words.js";
import { Field } from "../../parts/controls.js";
import { ask } from "../../parts/dialog.js";
import { tell } from "../../parts/messages.js";

const TRIES = 5;
const WHAT = { archive: "The archive", history: "Its own conversations", beliefs: "What it has concluded" };
const FORMATS = { jsonl: "JSON Lines, which Clanka can import", markdown: "Markdown, to read" };
const gathered = shared(0);

/** @param {Who} who @param {Record<string, string>} query @param {AbortSignal} cancelled @returns {Promise<Blob[]>} */
async function gather(who, query, cancelled, tries = TRIES) {
  const parts = [];
  let after = null;
  gathered.set(0);
  try {
    do {
      /** @type {Shapes["ExportPage"]} */
      const { items, next } = await get(`${who.path}/archive/export`, { ...query, limit: 1000, after });
      parts.push(
        new Blob(items.map((item) => (query.format === "markdown" ? `${item.markdown}` : `${JSON.stringify(item)}\n`))),
      );
      gathered.set(gathered.get() + items.length);
      after = next;
    } while (after && !cancelled.aborted);
    return parts;
  } catch (error) {
    if (!(error instanceof Problem && error.code === "history_changed")) throw error;
    if (tries > 1) return await gather(who, query, cancelled, tries - 1);
    throw new Error("The history kept changing, so nothing was exported. Freezing it in the Doctor holds it still.");
  } finally {
    gathered.set(0);
  }
}

function Progress() {
  const count = gathered.use();
  return count > 0 && html`<p class="meta">${counted(count, "record")} so far…</p>`;
}

/** @param {Who} who @param {Record<string, string>} stores */
export const exportArchive = (who, stores, what = "archive", store = "") =>
  ask({
    title: "Export",
    verb: "Download",
    start: { what, store, format: "jsonl" },
    fields: (bind, values) =>
      html`<${Field} label="What" options=${WHAT} ...${bind("what")} />
        ${values.what === "archive" && html`<${Field} label="Store" options=${{ "": "Every store", ...stores }} ...${bind("store")} />`}
        <${Field} label="Format" options=${values.what === "beliefs" ? { ...FORMATS, jsonl: "JSON Lines, for other programs" } : FORMATS} ...${bind("format")} />
        <p class="meta">The file is not encrypted, and forgetting doesn't reach it.</p>
        <${Progress} />`,
    async act({ what, store, format }, cancelled) {
      const file = new Blob(await gather(who, { what, format, store: what === "archive" ? store : "" }, cancelled));
      if (cancelled.aborted) return;
      const download = `${who.id}-${what}.${format === "markdown" ? "md" : "jsonl"}`;
      const href = URL.createObjectURL(file);
      Object.assign(document.createElement("a"), { href, download }).click();
      URL.revokeObjectURL(href);
      tell(`Exported as ${download}.`);
    },
  });
