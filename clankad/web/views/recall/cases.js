// Saved queries, with what each should and should not bring up.
import { call, get, post, Problem } from "../../lib/api.js";
import { html } from "../../lib/html.js";
import { useLoad } from "../../lib/loading.js";
import { dotted } from "../../lib/words.js";
import { Button, Field } from "../../parts/controls.js";
import { ask } from "../../parts/dialog.js";
import { Notices, tell, whenLoaded } from "../../parts/messages.js";

/** @param {string} text */
const lines = (text) =>
  text
    .split("\n")
    .map((line) => line.trim())
    .filter(Boolean);

/** @param {Who} who @param {object} newCase @param {string} ifSaved */
async function save(who, newCase, ifSaved) {
  await call("POST", `${who.path}/recall/cases`, newCase, { if_saved: ifSaved });
  tell("The case is saved.");
}

/** @param {Who} who @param {object} newCase @param {string} saved What the earlier case holds, in words. */
const saveAgain = (who, newCase, saved) =>
  ask({
    title: "Change the saved case?",
    verb: "Save",
    start: { ifSaved: "add" },
    fields: (bind) =>
      html`<p class="said">${saved}</p>
        <${Field} label="What to do" options=${{ add: "Add to it", replace: "Replace it" }} ...${bind("ifSaved")} />`,
    act: ({ ifSaved }) => save(who, newCase, ifSaved),
  });

/** @param {Who} who @param {string} query @param {Shapes["Recalled"][]} found */
export const saveCase = (who, query, found) =>
  ask({
    title: "Save as a case",
    verb: "Save",
    start: { expect: lines(found.at(0)?.text ?? "").at(0) ?? "", reject: "" },
    fields: (bind) =>
      html`<p class="said">${query}</p>
        <${Field} label="It should bring up" rows=${2} autofocus hint="A few words to a line." ...${bind("expect")} />
        <${Field} label="It should not bring up" rows=${2} ...${bind("reject")} />
        <p class="meta">Cases go into a plain file beside the soul. It is not encrypted, and forgetting doesn't reach it.</p>`,
    async act({ expect, reject }, cancelled) {
      if (!(expect + reject).trim()) throw new Error("Say what it should bring up, or what it should not.");
      const newCase = { query, expect: lines(expect), reject: lines(reject) };
      try {
        await save(who, newCase, "refuse");
      } catch (error) {
        if (!(error instanceof Problem && error.code === "would_replace")) throw error;
        if (!cancelled.aborted) saveAgain(who, newCase, error.message);
      }
    },
  });

/** @param {{who: Who, changes: object, choose: (query: string) => void}} props */
export function Cases({ who, changes, choose }) {
  const path = `${who.path}/recall`;
  /** @type {import("../../lib/loading.js").Loaded<{book: Shapes["Casebook"], scores?: Shapes["Scores"]}>} */
  const loaded = useLoad(async () => {
    const book = await get(`${path}/cases`);
    const scores =
      book.cases.length && (await post(`${path}/evaluate`, { cases: book.text, file: book.path, changes }));
    return { book, scores };
  }, [changes]);
  /** @param {Shapes["Scores"]["cases"][number]} outcome */
  const row = ({ query, passed, missing, unwanted }) =>
    html`<li>
      <div>
        <button class="link said" onClick=${() => choose(query)}>${query}</button>
        <span class="meta">
          <span class="tag ${passed ? "good" : "bad"}">${passed ? "passes" : "fails"}</span>
          ${dotted(...missing.map((text) => `misses “${text}”`), ...unwanted.map((text) => `brings up “${text}”`))}
        </span>
      </div>
      <${Button} class="quiet" aria-label="Remove: ${query}" act=${() => post(`${path}/cases/remove`, { query })}>Remove<//>
    </li>`;
  return whenLoaded(
    loaded,
    ({ book, scores }) =>
      !!scores &&
      html`<h2>Cases</h2>
        <p class="meta">
          ${scores.cases.filter((each) => each.passed).length} of ${scores.cases.length} pass with these weights. They are in <code>${book.path}</code>.
        </p>
        <${Notices} notices=${scores.notices} />
        <ul class="rows">${scores.cases.map(row)}</ul>`,
  );
}
