// Going between real life and a role-play, and moving exchanges from one to the other.
import { post } from "../../lib/api.js";
import { html } from "../../lib/html.js";
import { loadPages, useLoad } from "../../lib/loading.js";
import { chatHref, DEFAULT_CHAT, go, newChatName } from "../../lib/route.js";
import { counted } from "../../lib/words.js";
import { Field } from "../../parts/controls.js";
import { ask, closeDialog, show } from "../../parts/dialog.js";
import { tell } from "../../parts/messages.js";
import { lineTo } from "./line.js";

/** @param {Who} who @returns {Promise<Shapes["ListedRoleplay"][]>} */
const allRoleplays = async (who) => (await loadPages(`${who.path}/roleplays`, {}, Infinity)).items;

/** @param {Who} who */
export const useRoleplays = (who) => useLoad(() => allRoleplays(who), []).data ?? [];

/**
 * Goes to the chat of a role-play or, without a name, of real life.
 * @param {Who} who @param {string | null} name @param {string | null} chat
 */
export function play(who, name, chat) {
  const goesTo = chat ?? newChatName();
  lineTo(who, goesTo).chosenRoleplay.set(name);
  closeDialog();
  go(chatHref(who.id, goesTo));
}

/** @param {Who} who */
export const backToRealLife = (who) => play(who, null, DEFAULT_CHAT);

/** A name that is in use resumes that role-play. @param {Who} who @param {string} typed */
export async function playByName(who, typed) {
  const name = typed.trim().replace(/\s+/g, " ");
  const known = (await allRoleplays(who)).find((each) => each.name.toLowerCase() === name.toLowerCase());
  play(who, known?.name ?? name, known?.chat ?? null);
}

/** @param {Who} who */
export const startRoleplay = (who) =>
  ask({
    title: "Start a role-play",
    verb: "Start",
    start: { name: "" },
    fields: (bind) =>
      html`<${Field} label="Name" required autofocus maxlength="100" hint="Nothing in it is taken for your real life." ...${bind("name")} />`,
    act: ({ name }) => playByName(who, name),
  });

/** @param {Who} who */
export async function chooseRoleplay(who) {
  const played = await allRoleplays(who);
  if (!played.length) return void startRoleplay(who);
  const choices = played.map(
    ({ name, chat }) => html`<button type="button" dir="auto" onClick=${() => play(who, name, chat)}>${name}</button>`,
  );
  show(
    "Which role-play?",
    html`<div class="stack">
      ${choices}
      <div class="actions">
        <button type="button" class="primary" onClick=${() => startRoleplay(who)}>A new one</button>
        <button type="button" onClick=${closeDialog}>Cancel</button>
      </div>
    </div>`,
  );
}

/** @param {{who: Who, past: Shapes["PastExchange"], newest: number}} changing */
export async function moveExchanges({ who, past: { message }, newest }) {
  const others = (await allRoleplays(who)).filter(({ name }) => name !== message.roleplay);
  const places = [
    ...(message.roleplay ? [["real", "Real life"]] : []),
    ...others.map(({ name }) => [`=${name}`, name]),
    ["new", "A new role-play"],
  ];
  ask({
    title: "Move this exchange",
    verb: "Move",
    start: { to: places[0][0], name: "", later: false },
    fields: (bind, { to }) =>
      html`<${Field} label="To" autofocus options=${Object.fromEntries(places)} hint="What was kept of it is decided again there." ...${bind("to")} />
        ${to === "new" && html`<${Field} label="Name" required maxlength="100" ...${bind("name")} />`}
        ${message.id !== newest && html`<${Field} label="With every later exchange of this chat" type="checkbox" ...${bind("later")} />`}`,
    async act({ to, name, later }) {
      const roleplay = to === "real" ? null : to === "new" ? name : to.slice(1);
      /** @type {Shapes["Moved"]} */
      const moved = await post(`${who.path}/turns/${message.id}/move`, { roleplay, until: later ? newest : null });
      tell(`Moved ${counted(moved.turns, "turn")} to ${moved.roleplay ?? "real life"}.`);
    },
  });
}
