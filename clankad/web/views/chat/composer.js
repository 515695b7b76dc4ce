// Where a message is typed.
import { useLayoutEffect, useRef } from "preact/hooks";
import { online } from "../../lib/api.js";
import { html } from "../../lib/html.js";
import { ChoosePicture, useFileAddress } from "../../parts/pictures.js";

const LONGEST = 100_000;
const TOUCH = matchMedia("(pointer: coarse)");
const MARKERS = [
  ["||", "||", "An aside, said out of earshot and never kept"],
  [">>3 ", "", "Ask for about three paragraphs"],
  ["zz ", "", "Say this, then sleep"],
  ["~~ ", "", "After sleep: start a dream"],
  ["<< ", "", "In a dream: show an echo of waking talk"],
];

/** A phone has no Shift-Enter for a new line, and Enter also ends a composed character. @param {KeyboardEvent} event */
export const isSendKey = (event) => event.key === "Enter" && !event.shiftKey && !event.isComposing && !TOUCH.matches;

export const ONLY_A_PICTURE = "[a picture]";

/** @param {{file: File, remove: () => void}} props */
function Attached({ file, remove }) {
  const address = useFileAddress(async () => file, [file]);
  return html`<div class="attached">
    ${address && html`<img src=${address} alt=${file.name} />`}
    <button type="button" class="quiet" onClick=${remove}>Remove the picture</button>
  </div>`;
}

/** @param {{who: Who, line: import("./line.js").Line, waiting: boolean, loading: boolean, send: (text: string) => void, typing: () => void, children: Child}} props */
export function Composer({ who, line, waiting, loading, send, typing, children }) {
  const [text, attached] = [line.draft.use(), line.attached.use()];
  const message = text.trim() || (attached ? ONLY_A_PICTURE : "");
  const box = useRef(/** @type {HTMLTextAreaElement | null} */ (null));
  const tooLong = text.length > LONGEST;
  const ready = !waiting && !tooLong && message !== "";
  useLayoutEffect(() => void (TOUCH.matches || box.current?.focus()), []);
  useLayoutEffect(() => {
    box.current?.style.setProperty("height", "auto");
    box.current?.style.setProperty("height", `${box.current.scrollHeight}px`);
  }, [text]);

  // A quick typist can press Enter before the conversation has loaded. While Clanka is away that could be hours.
  const sendOnceLoaded = useRef(false);
  useLayoutEffect(() => {
    if (sendOnceLoaded.current && ready) send(message);
    sendOnceLoaded.current = false;
  }, [loading]);

  /** @param {Event} event */
  function submit(event) {
    event.preventDefault();
    if (ready) send(message);
    sendOnceLoaded.current = loading && online.get();
    box.current?.focus();
  }
  /** @param {KeyboardEvent} event */
  function onKeyDown(event) {
    if (isSendKey(event)) submit(event);
  }
  /** @param {{currentTarget: HTMLTextAreaElement}} event */
  function onInput({ currentTarget }) {
    sendOnceLoaded.current = false;
    line.draft.set(currentTarget.value);
    typing();
  }
  /** @param {ClipboardEvent} event */
  function onPaste({ clipboardData }) {
    const picture = [...(clipboardData?.files ?? [])].find(({ type }) => type.startsWith("image/"));
    if (picture && !clipboardData?.getData("text/plain")) line.attached.set(picture);
  }
  /** The second click of a double click on Send lands here. @param {MouseEvent} event */
  const stop = (event) => event.detail < 2 && line.stop();
  /** A pair goes round the selection, and any other at the start. @param {string} opening @param {string} closing */
  function mark(opening, closing) {
    const input = box.current;
    if (!input) return;
    const [from, to] = closing ? [input.selectionStart, input.selectionEnd] : [0, 0];
    input.setRangeText(opening + text.slice(from, to) + closing, from, to);
    const caret = closing ? to + opening.length : input.value.length;
    input.setSelectionRange(caret, caret);
    line.draft.set(input.value);
    document.getElementById("markers")?.hidePopover();
    input.focus();
  }

  return html`<form class="composer" autocomplete="off" onSubmit=${submit}>
    ${attached && !line.busy && html`<${Attached} file=${attached} remove=${() => (line.attached.set(null), box.current?.focus())} />`}
    <textarea ref=${box} rows="1" dir="auto" autocomplete="off" aria-label="Message" placeholder="Say something to ${who.name}"
      value=${text} onInput=${onInput} onKeyDown=${onKeyDown} onPaste=${onPaste} />
    ${tooLong && html`<p class="held-up" role="alert">A message is at most ${LONGEST.toLocaleString()} characters. Send it in parts.</p>`}
    <div class="actions">
      <button type="button" class="quiet" popovertarget="markers">Markers</button>
      <${ChoosePicture} class="quiet" label="Picture" chosen=${(/** @type {File} */ file) => (line.attached.set(file), box.current?.focus())} />
      ${children}
      ${
        line.busy
          ? html`<button type="button" class="send" onClick=${stop}>Stop</button>`
          : html`<button class="send primary" aria-disabled=${!ready}>Send</button>`
      }
    </div>
    <div id="markers" class="card" popover>
      ${MARKERS.map(
        ([opening, closing, meaning]) =>
          html`<button type="button" class="quiet" onClick=${() => mark(opening, closing)}>
            <code>${opening}…${closing}</code>${meaning}
          </button>`,
      )}
      <p class="meta">Enter sends, Shift-Enter starts a new line, and Escape stops a reply.</p>
    </div>
  </form>`;
}
