// Erasing for good: a memory, or a phrase.
import { html } from "../lib/html.js";
import { counted, day, dotted, timeSpan } from "../lib/words.js";
import { Field } from "./controls.js";
import { ask, confirm } from "./dialog.js";
import { tell } from "./messages.js";

const MOST_SHOWN = 100;

/** @param {Shapes["Erasure"]} erasure */
function counts({ turns, memories, episodes, fragments, log_entries }) {
  const all = {
    turn: turns,
    memory: memories,
    "diary entry": episodes,
    "dream fragment": fragments,
    "log entry": log_entries,
  };
  const some = Object.entries(all).filter(([, count]) => count);
  return some.map(([name, count]) => counted(count, name)).join(", ");
}

/** @param {Shapes["Erasure"]} preview */
function describe(preview) {
  if (!preview.found || !preview.matches) {
    return html`<p>Nothing in its memory holds that. Going on still erases it from backups, and keeps it out of imports.</p>`;
  }
  const { turns, memories, trimmed, other, reminders, pictures, summaries } = preview.matches;
  const rows = [
    ...memories.map((each) => [
      each.text,
      dotted(
        each.kind,
        each.level === "seared" && "pinned",
        each.rewritten ? "will be written anew" : each.collateral && "only shares a turn",
      ),
    ]),
    ...turns.map((each) => [
      each.text,
      dotted(each.role === "user" ? "you said" : "it said", day(each.at), each.left && `leaving: ${each.left}`),
    ]),
    ...other.map((text) => [text, "a name, a title or the reason for a mood"]),
    ...reminders.map((text) => [text, "a reminder"]),
    ...summaries.map((period) => [
      period.startsWith("chapter") ? "A chapter of a role-play" : `The diary's summary of ${timeSpan(period)}`,
      "will be written anew",
    ]),
    ...pictures.map(() => ["A picture", "with its caption"]),
  ];
  return html`<p>This erases ${counts(preview) || "what is below"}. It can't be undone.</p>
    ${turns.some((each) => each.role === "assistant") && html`<p class="meta">A reply that took up those words goes whole.</p>`}
    <ul class="rows">
      ${rows.slice(0, MOST_SHOWN).map(([text, about]) => html`<li><div><span class="said">${text}</span><span class="meta">${about}</span></div></li>`)}
    </ul>
    ${rows.length > MOST_SHOWN && html`<p>And ${(rows.length - MOST_SHOWN).toLocaleString()} more.</p>`}
    ${trimmed.length > 0 && html`<p>${counted(trimmed.length, "other memory")} will lose a source, and stay.</p>`}`;
}

/** @param {string} title @param {string} path @param {object} body @param {() => void} [afterwards] */
export function erase(title, path, body, afterwards) {
  /** @param {Shapes["Erasure"]} done */
  function then(done) {
    tell(
      counts(done) ? `Erased ${counts(done)}.` : "Erased.",
      "The Doctor lists a scrub until the backups are clean too.",
    );
    afterwards?.();
  }
  return confirm({ title, verb: "Erase for good", danger: true, path, body, describe, then });
}

/** @param {Who} who */
export const forget = (who) =>
  ask({
    title: "Forget a phrase",
    verb: "Show what would go",
    start: { phrase: "" },
    fields: (bind) =>
      html`<${Field} label="Phrase" required autofocus ...${bind("phrase")}
        hint="Whatever holds these words is erased: from the transcript, the memories, the diary, the log and the backups." />`,
    act: (body) => erase("Forget this?", `${who.path}/forget`, body),
  });
