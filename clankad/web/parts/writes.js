// How the write log reads, and taking an entry back.
import { post } from "../lib/api.js";
import { html } from "../lib/html.js";
import { href } from "../lib/route.js";
import { counted, dayAndTime, dotted } from "../lib/words.js";
import { Button } from "./controls.js";
import { tell } from "./messages.js";

/** @typedef {Record<string, any>} Snapshot */
/** @type {Record<string, string>} */
export const ACTIONS = {
  add: "Kept",
  merge: "Heard again",
  raise: "Held more firmly",
  supersede: "Replaced",
  resolve: "Closed",
  absorb: "Merged into another",
  withdraw: "Took back",
  retire: "Retired",
  restore: "Restored",
  drift: "Drifted",
  reread: "Read again",
  upgrade: "Began to read its past again",
  file: "Filed",
  edit: "Edited",
  pin: "Pinned",
  mood: "Mood moved",
  refuse: "Refused to keep",
  freeze: "Frozen",
  unfreeze: "Unfrozen",
  rollback: "Rolled back",
  undo: "Undid",
  erase: "Erased",
  erased: "Since erased",
  import: "Imported",
  continue: "Persona settled",
  mute: "Turns set aside",
  unmute: "Turns brought back",
  retract: "Turns hidden",
  unretract: "Turns shown",
  branch: "Turns left on an old branch",
  unbranch: "Turns back from an old branch",
  swipe: "Changed in a chat app",
  regenerate: "Asked again",
  choose: "Chose another reply",
  "edit-message": "Edited a message",
  "edit-reply": "Edited a reply",
  "take-back": "Took back an exchange",
  reminder: "Reminder",
  person: "Changed who is who",
  move: "Moved between real life and a role-play",
  scope: "Turns moved",
  roleplay: "Changed a role-play",
  identify: "Said whom it is about",
};
const FOR_GOOD = ["repair", "erased", "erase", "refuse"];
const COMPARED = ["status", "level", "card", "mentions"];
const MOST_SHOWN = 100;

/** @param {Who} who @param {number} write */
export async function undo(who, write) {
  /** @type {Shapes["Undone"]} */
  const { notices } = await post(`${who.path}/doctor/undo`, { write });
  if (notices.length) tell(...notices);
}

/** @param {{who: Who, id: number, before: Snapshot | null, after: Snapshot | null}} props */
function Change({ who, id, before, after }) {
  const moved = before && after ? COMPARED.filter((name) => before[name] !== after[name]) : [];
  return html`${before && after && before.text !== after.text && html`<del class="said">${before.text}</del>`}
    <a class="said" dir="auto" href=${href(who.id, "memories", id)}>${(after ?? before)?.text ?? `Memory ${id}`}</a>
    <span class="meta">${dotted(...moved.map((name) => `${name}: ${before?.[name] ?? "none"} → ${after?.[name] ?? "none"}`))}</span>`;
}

/** @param {Shapes["Write"]} write */
function subject({ action, before, after }) {
  /** @type {Snapshot} */
  const { to, write, turns, ...rest } = after ?? before ?? {};
  if (action === "rollback") return `to ${dayAndTime(to)}`;
  if (action === "undo") return `entry ${write}`;
  if (action === "import") return `import ${rest.batch}, listed under Archive`;
  if (action === "reminder") return rest.at && `for ${dayAndTime(rest.at)}`;
  if (action === "roleplay") return rest.name;
  if (action === "mood") return rest.why;
  if (action === "refuse" || action === "fragment") return rest.text || rest.note || rest.quote;
  if (Array.isArray(turns)) return counted(turns.length, "turn");
  const plain = Object.entries(after ?? {}).filter(([name, value]) => typeof value !== "object" && name !== "frozen");
  return dotted(...plain.map(([name, value]) => `${name.replaceAll("_", " ")}: ${value}`));
}

/** An undo can be undone in its turn. @param {Shapes["Write"]} write @param {Shapes["Write"][]} among @returns {boolean} */
const isUndone = (write, among) =>
  among.some((each) => each.action === "undo" && each.after?.write === write.id && !isUndone(each, among));

/** @param {{who: Who, write: Shapes["Write"], among?: Shapes["Write"][], children?: Child}} props */
export function Entry({ who, write, among = [], children }) {
  const undid = write.action === "undo" && among.find((each) => each.id === write.after?.write);
  const undone = isUndone(write, among);
  const what = ACTIONS[write.action] ?? write.action;
  const reversible = !FOR_GOOD.includes(write.action) && !write.part_of && !undone;
  const takeBack = () => undo(who, write.id);
  return html`<li class="entry ${write.part_of ? "step" : ""}">
    <div>
      <span class="meta">
        <strong>${what}</strong>
        ${dotted(`by ${["owner", "doctor"].includes(write.actor) ? "you" : write.actor}`, dayAndTime(write.at), `entry ${write.id}`, write.part_of && `part of ${write.part_of}`, undone && "undone since")}
      </span>
      ${
        write.memory
          ? html`<${Change} who=${who} id=${write.memory} before=${write.before} after=${write.after} />`
          : html`<span class="said">${dotted(subject(write), undid && (ACTIONS[undid.action] ?? undid.action), undid && undid.after?.text)}</span>`
      }
      ${write.reason && html`<span class="meta">${write.reason}</span>`}
    </div>
    <div class="actions">
      ${reversible && html`<${Button} class="quiet" act=${takeBack} aria-label="Undo entry ${write.id}">Undo<//>`}
      ${children}
    </div>
  </li>`;
}

/** What a rollback would do. @param {Who} who @param {Shapes["Unlearnt"]} changes */
export function changesOf(who, { memories, mood, fragments, muted_turns, unmuted_turns }) {
  /** @param {Shapes["MemoryChange"]} change */
  const row = ({ id, before, after }) =>
    html`<li class="entry"><div>
      <span class="meta"><strong>${after ? (before ? "Changes" : "Comes back") : "Goes"}</strong></span>
      <${Change} who=${who} id=${id} before=${before} after=${after} />
    </div></li>`;
  const besides = [
    memories.length > MOST_SHOWN && `${counted(memories.length - MOST_SHOWN, "more memory")} would change.`,
    mood && "The mood goes back too.",
    fragments && `${counted(fragments, "dream fragment")} would change.`,
    muted_turns && `${counted(muted_turns, "turn")} would stay in the transcript, but no longer be recalled.`,
    unmuted_turns && `${counted(unmuted_turns, "turn")} would be recalled again.`,
  ];
  return html`${memories.length > 0 && html`<ul class="rows">${memories.slice(0, MOST_SHOWN).map(row)}</ul>`}
    <p>${besides.filter(Boolean).join(" ")}</p>`;
}
