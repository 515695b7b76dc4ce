// A soul.md in two boxes, linted as it is typed.
import { useEffect, useRef } from "preact/hooks";
import { call, post } from "../../lib/api.js";
import { draft } from "../../lib/drafts.js";
import { html } from "../../lib/html.js";
import { useLoad, useSettled } from "../../lib/loading.js";
import { counted } from "../../lib/words.js";
import { Field, Form } from "../../parts/controls.js";
import { Advice, tell, whenLoaded } from "../../parts/messages.js";

/** @typedef {{front: string, persona: string, revision: string}} Boxes */

/** Only for show: the daemon reads the two as one text. @param {Shapes["SoulFile"]} file @returns {Boxes} */
function boxesOf({ text, revision }) {
  const [, front = "", persona = text] = text.match(/^(\s*\+\+\+.*?\n\+\+\+ *)\n+(.*)$/s) ?? [];
  return { front, persona, revision };
}

/** @param {Boxes} boxes */
const above = ({ front }) => front && `${front}\n\n`;
/** @param {Boxes} boxes */
const textOf = (boxes) => above(boxes) + boxes.persona;

/** @param {{id: string, file: Shapes["SoulFile"], path: string}} props */
export function Editor({ id, file, path }) {
  const held = draft(`${id} soul`, /** @type {Boxes | null} */ (null));
  const [edited, saved] = [held.use(), boxesOf(file)];
  const boxes = edited ?? saved;
  const text = textOf(boxes);
  const settled = useSettled(text, 300);
  /** @type {import("../../lib/loading.js").Loaded<Shapes["Lint"]>} */
  const lint = useLoad(() => post("/souls/lint", { text: settled, companion: id }), [settled]);
  const area = useRef(/** @type {HTMLElement | null} */ (null));
  const differs = text !== textOf(saved);
  const overtaken = differs && boxes.revision !== file.revision;

  // The draft goes only once the file says the same, so that the old text never flashes back.
  useEffect(() => void (edited && !differs && held.set(null)), [edited, differs]);
  /** @param {"front" | "persona"} name */
  const bind = (name) => ({
    value: boxes[name],
    set: (/** @type {string} */ typed) => held.set({ ...boxes, [name]: typed }),
  });
  async function save() {
    const { revision } = await call("PUT", path, { text, revision: overtaken ? file.revision : boxes.revision });
    const since = held.get();
    if (since && since !== edited) held.set({ ...since, revision });
    tell("Saved.");
  }
  /** @param {number} line */
  function select(line) {
    const [persona, front] = area.current?.querySelectorAll("textarea") ?? [];
    const lines = text.split("\n");
    const start = lines.slice(0, line - 1).reduce((sum, each) => sum + each.length + 1, 0);
    const [box, from] = start < above(boxes).length ? [front, start] : [persona, start - above(boxes).length];
    box.closest("details")?.setAttribute("open", "");
    box.setSelectionRange(from, from); // Focusing scrolls to a caret, but not to a selection.
    box.focus();
    box.setSelectionRange(from, from + (lines[line - 1] ?? "").length);
  }
  /** @param {Shapes["Lint"]["findings"][number]} finding */
  const row = ({ severity, line, message }) =>
    html`<li>
      <span class="tag ${severity === "error" ? "bad" : ""}">${severity}</span>
      <span><${Advice} text=${message} /></span>
      <button type="button" class="link" aria-label="Show line ${line}" onClick=${() => select(line)}>Show</button>
    </li>`;
  const discard = differs && html`<button type="button" onClick=${() => held.set(null)}>Discard my changes</button>`;
  return html`<div class="editor" ref=${area}>
    <${Form} verb=${overtaken ? "Save mine over it" : "Save"} act=${save} beside=${discard}>
      <${Field} label="Persona" rows=${14} class="said" dir="auto" ...${bind("persona")} />
      <details>
        <summary>Name and traits</summary>
        <${Field} label="Front matter" rows=${12} class="settings" spellcheck=${false} ...${bind("front")} />
      </details>
      <div class="lint" role="status">
        ${whenLoaded(
          lint,
          ({ findings, tokens }) =>
            html`<ul>${findings.map(row)}</ul>
              <p class="meta">${findings.length ? "" : "Nothing to mend. "}The persona is about ${counted(tokens, "token")}.</p>`,
        )}
      </div>
      ${overtaken && html`<p class="notice">The file was changed elsewhere after you began. Discard your changes to see how.</p>`}
    <//>
  </div>`;
}
