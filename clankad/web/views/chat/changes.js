// The buttons under an exchange: other tries at its reply, edits, and taking it back.
import { useRef, useState } from "preact/hooks";
import { post } from "../../lib/api.js";
import { html } from "../../lib/html.js";
import { changed } from "../../lib/shared.js";
import { Button, Field } from "../../parts/controls.js";
import { ask } from "../../parts/dialog.js";
import { isSendKey } from "./composer.js";
import { moveExchanges } from "./roleplay.js";

const BRANCHES = "What came after it will leave this chat, but it is still remembered.";

/**
 * @typedef {{who: Who, line: import("./line.js").Line, past: Shapes["PastExchange"], newest: number,
 *   begin: () => void}} Changing `begin` goes to the end of the chat, where a new reply is about to be.
 */

/** @param {KeyboardEvent & {currentTarget: HTMLTextAreaElement}} event */
const sendOnEnter = (event) => isSendKey(event) && (event.preventDefault(), event.currentTarget.form?.requestSubmit());

/** @param {Changing} changing */
export const editMessage = ({ line, past: { message }, newest, begin }) =>
  ask({
    title: "Edit your message",
    verb: "Send",
    start: { text: message.text },
    fields: (bind) =>
      html`<${Field} label="Your message" rows=${5} class="said" dir="auto" required autofocus onKeyDown=${sendOnEnter} ...${bind("text")}
        hint=${message.id === newest ? "Its reply, and what was kept of it, will be replaced." : `This starts a new branch. ${BRANCHES}`} />`,
    act: ({ text }) => void (begin(), line.edit(message, text.trim(), newest)),
  });

/** @param {Changing} changing */
const editReply = ({ who, line, past: { message, reply }, newest }) =>
  ask({
    title: `Edit ${who.name}'s reply`,
    verb: "Save",
    start: { text: reply?.text ?? "" },
    fields: (bind) =>
      html`<${Field} label="Reply" rows=${7} class="said" dir="auto" required autofocus ...${bind("text")}
        hint=${message.id === newest ? "The earlier wording stays as another try." : `This starts a new branch. ${BRANCHES}`} />`,
    act: ({ text }) =>
      post(`${who.path}/turns/${message.id}/edit-reply`, { text }).then(({ notices }) => line.outcome.set({ notices })),
  });

/** @param {Changing} changing */
const retryWithHint = ({ line, past, begin }) =>
  ask({
    title: "Ask again",
    verb: "Retry",
    start: { hint: "" },
    fields: (bind) =>
      html`<${Field} label="What should be different?" placeholder="Shorter, and no questions" maxlength="1000" autofocus
        hint="This is not stored." ...${bind("hint")} />`,
    act: ({ hint }) => void (begin(), line.askAgain(past.message, "regenerate", hint)),
  });

/** @param {Changing} changing */
export async function takeBack({ who, line, past }) {
  /** @type {Shapes["TakenBack"]} */
  const { write } = await post(`${who.path}/turns/${past.message.id}/take-back`);
  line.outcome.set({ undo: write });
  changed();
}

/** @param {Changing} props */
function Tries({ who, past: { message, reply, alternatives } }) {
  const place = alternatives.findIndex(({ id }) => id === reply?.id);
  /** It goes round, so that neither button is ever disabled under the focus. @param {number} step */
  const flip = (step) => () =>
    post(`${who.path}/turns/${message.id}/choose`, {
      reply: alternatives.at((Math.max(place, -step) + step) % alternatives.length)?.id,
    });
  return html`<span class="tries" role="group" aria-label="Tries">
    <${Button} class="quiet" aria-label="Earlier try" act=${flip(-1)}>‹<//>
    <span aria-live="polite">${place < 0 ? "–" : place + 1} of ${alternatives.length}</span>
    <${Button} class="quiet" aria-label="Later try" act=${flip(1)}>›<//>
  </span>`;
}

/** @param {Changing} changing */
export function Changes(changing) {
  const { line, past, newest, begin } = changing;
  const { message, reply, alternatives } = past;
  const isNewest = message.id === newest;
  const [open, setOpen] = useState(false);
  const opener = useRef(/** @type {HTMLElement | null} */ (null));
  /** @param {KeyboardEvent} event */
  const onKeyDown = ({ key }) => key === "Escape" && open && (setOpen(false), opener.current?.focus());
  /** @param {string} label @param {() => unknown} act */
  const button = (label, act) => html`<button type="button" class="quiet" onClick=${act}>${label}</button>`;
  /** @param {"regenerate" | "continue"} how */
  const again = (how) => () => (begin(), line.askAgain(message, how));
  return html`<div class="changes ${isNewest ? "newest" : ""}" onKeyDown=${onKeyDown}>
    ${alternatives.length > (reply ? 1 : 0) && html`<${Tries} ...${changing} />`}
    ${isNewest && (reply?.stopped || reply?.cut_off) && button("Continue", again("continue"))}
    ${isNewest && button("Retry", again("regenerate"))}
    ${isNewest && reply && button("Retry with a hint", () => retryWithHint(changing))}
    <button type="button" class="quiet" aria-expanded=${open} ref=${opener} onClick=${() => setOpen(!open)}>Change…</button>
    ${open && button("Edit your message", () => editMessage(changing))}
    ${open && reply && button("Edit the reply", () => editReply(changing))}
    ${open && !message.dreamt && html`<${Button} class="quiet" act=${() => moveExchanges(changing)}>Move<//>`}
    ${open && html`<${Button} class="quiet" act=${() => takeBack(changing).then(() => isNewest && begin())}>Take back<//>`}
  </div>`;
}
