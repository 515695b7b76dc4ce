// Asking: with a few fields, or for a yes after a preview.
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { post, Problem } from "../lib/api.js";
import { html } from "../lib/html.js";
import { shared } from "../lib/shared.js";
import { Form, useFields } from "./controls.js";
import { Notices } from "./messages.js";

/** @typedef {{title: string, body: Child, closed: () => void}} Opened */
const opened = shared(/** @type {Opened | null} */ (null));

export function closeDialog() {
  opened.get()?.closed();
  opened.set(null);
}

/** @param {string} title @param {Child} body @returns {Promise<void>} Once it is closed. */
export function show(title, body) {
  closeDialog();
  return new Promise((closed) => opened.set({ title, body, closed }));
}

/** @param {{label?: string}} props */
export const Close = ({ label = "Cancel" }) => html`<button type="button" onClick=${closeDialog}>${label}</button>`;

/** @param {Opened} props */
function Modal({ title, body }) {
  const element = useRef(/** @type {HTMLDialogElement | null} */ (null));
  useLayoutEffect(() => {
    const dialog = element.current;
    dialog?.showModal();
    return () => dialog?.close(); // It gives the focus back.
  }, []);
  // The heading takes the focus unless a field asks for it, so that a stray Enter confirms nothing.
  return html`<dialog ref=${element} aria-labelledby="dialog-title" onCancel=${closeDialog}>
    <h2 id="dialog-title" tabindex="-1">${title}</h2>
    ${body}
  </dialog>`;
}

export function Dialog() {
  const now = opened.use();
  return now && html`<${Modal} key=${now} ...${now} />`;
}

/**
 * @template {object} T
 * @param {{title: string, verb: string, start: T, act: (values: T, cancelled: AbortSignal) => unknown,
 *   fields: (bind: (name: keyof T) => object, values: T) => Child}} asking
 */
export function ask({ title, verb, start, act, fields }) {
  const cancel = new AbortController();
  function Asking() {
    const [values, bind] = useFields(start);
    async function submit() {
      await act(values, cancel.signal);
      if (opened.get()?.body === body) closeDialog();
    }
    return html`<${Form} verb=${verb} act=${submit} beside=${html`<${Close} />`}>${fields(bind, values)}<//>`;
  }
  const body = html`<${Asking} />`;
  return show(title, body).then(() => cancel.abort());
}

/**
 * Shows a route's preview, and carries out exactly that. If it has lapsed, the new one is shown to confirm.
 * @template {{confirm: string, notices?: string[], changes_anything?: boolean}} T
 * @param {{title: string, verb: string, danger?: boolean, path: string, body: object,
 *   describe: (preview: T) => Child, then: (done: T) => void}} asking
 */
export async function confirm({ title, verb, danger, path, body, describe, then }) {
  const from = opened.get();
  /** @type {T} */
  const first = await post(path, body);
  if (opened.get() !== from) return; // The dialog that asked for it was cancelled meanwhile.
  function Confirming() {
    const [preview, setPreview] = useState(first);
    const idle = preview.changes_anything === false;
    async function submit() {
      try {
        const done = await post(path, { ...body, confirm: preview.confirm });
        closeDialog();
        then(done);
      } catch (error) {
        if (!(error instanceof Problem && error.code === "preview_lapsed")) throw error;
        setPreview(await post(path, body));
        throw new Error("Something changed meanwhile, so nothing was done. This is what it would do now.");
      }
    }
    const beside = html`<${Close} label=${idle ? "Close" : "Cancel"} />`;
    return html`<${Form} verb=${idle ? "" : verb} doing="Working…" danger=${danger} act=${submit} beside=${beside}>
      ${describe(preview)}
      <${Notices} notices=${preview.notices} />
    <//>`;
  }
  show(title, html`<${Confirming} />`);
}
