// Buttons, fields and forms that call the daemon.
import { useId, useLayoutEffect, useRef, useState } from "preact/hooks";
import { html } from "../lib/html.js";
import { changed } from "../lib/shared.js";
import { complain, Failure } from "./messages.js";

/** One call at a time. @param {() => unknown} act @param {(error: Error) => void} fail */
function useAction(act, fail) {
  const [busy, setBusy] = useState(false);
  /** @param {Event} event */
  async function run(event) {
    event.preventDefault();
    if (busy) return;
    setBusy(true);
    await Promise.resolve().then(act).catch(fail);
    setBusy(false);
    changed();
  }
  return { busy, run };
}

/** It is never `disabled` while it works, which would drop the focus. @param {{act: () => unknown}} props */
export function Button({ act, ...rest }) {
  const { busy, run } = useAction(act, complain);
  const button = useRef(/** @type {HTMLElement | null} */ (null));
  useLayoutEffect(() => {
    const element = button.current;
    // What it did may remove it, and the focus must not fall back to the top of the page.
    return () => void (element === document.activeElement && element?.closest("main")?.focus());
  }, []);
  return html`<button ref=${button} type="button" aria-disabled=${busy} onClick=${run} ...${rest} />`;
}

/** A browser takes spaces for an answer. @param {HTMLFormElement | null} form */
function requireFilled(form) {
  const fields = /** @type {HTMLInputElement[]} */ ([...(form?.querySelectorAll("[required]") ?? [])]);
  const blank = fields.find(({ value }) => !value.trim());
  blank?.focus();
  if (blank) throw new Error(`“${blank.labels?.[0].textContent}” can't be blank.`);
}

/**
 * A failure is shown in the form, which keeps what was typed.
 * @param {{act: () => unknown, verb: string, doing?: string, danger?: boolean, beside?: Child, children: Child}} props
 */
export function Form({ act, verb, doing = verb, danger, beside, children }) {
  const [error, setError] = useState(/** @type {Error | null} */ (null));
  const form = useRef(/** @type {HTMLFormElement | null} */ (null));
  const { busy, run } = useAction(() => (setError(null), requireFilled(form.current), act()), setError);
  return html`<form ref=${form} class="stack" autocomplete="off" onSubmit=${run}>
    ${children}
    <${Failure} error=${error} />
    <div class="actions">
      ${verb && html`<button class=${danger ? "danger" : "primary"} aria-disabled=${busy}>${busy ? doing : verb}</button>`}
      ${beside}
    </div>
  </form>`;
}

/**
 * A labelled input; a select with `options`, and a textarea with `rows`.
 * @param {{label: string, value: any, set: (value: any) => void, type?: string, hint?: Child,
 *   options?: Record<string, string>, rows?: number}} props
 */
export function Field({ label, value, set, type = "text", hint, options, rows, ...rest }) {
  const id = useId();
  /** @param {{currentTarget: HTMLInputElement}} event */
  const onInput = ({ currentTarget: input }) =>
    set(type === "checkbox" ? input.checked : type === "file" ? input.files?.[0] : input.value);
  const held = type === "checkbox" ? { checked: value } : type === "file" ? {} : { value };
  // A browser would keep what is typed, in the clear, to offer it again.
  const given = { id, onInput, autocomplete: "off", "aria-describedby": hint && `${id}-hint`, ...held, ...rest };
  const choices = Object.entries(options ?? {}).map(([key, name]) => html`<option value=${key}>${name}</option>`);
  return html`<div class="field ${type}">
    <label for=${id}>${label}</label>
    ${
      options
        ? html`<select ...${given}>${choices}</select>`
        : rows
          ? html`<textarea rows=${rows} ...${given} />`
          : html`<input type=${type} ...${given} />`
    }
    ${hint && html`<small id="${id}-hint">${hint}</small>`}
  </div>`;
}

/**
 * The values of some fields, and for each name the props of its `Field`.
 * @template {object} T
 * @param {T} start
 * @returns {[T, (name: keyof T) => {value: unknown, set: (value: unknown) => void}, (values: T) => void]}
 */
export function useFields(start) {
  const [values, setValues] = useState(start);
  /** @param {keyof T} name */
  const bind = (name) => ({
    value: values[name],
    set: (/** @type {unknown} */ value) => setValues((last) => ({ ...last, [name]: value })),
  });
  return [values, bind, setValues];
}

/** @type {Map<string, any>} */
const left = new Map();

/**
 * Fields that are as they were left, on coming back from a result.
 * @template {object} T
 * @param {string} name @param {T} blank
 */
export function useKeptFields(name, blank) {
  const fields = useFields(/** @type {T} */ (left.get(name) ?? blank));
  left.set(name, fields[0]);
  return fields;
}

/** Links to the parts of a view. @param {{label: string, links: [string, string, boolean][]}} props */
export const Tabs = ({ label, links }) =>
  html`<nav class="tabs" aria-label=${label}>
    ${links.map(([name, href, here]) => html`<a href=${href} aria-current=${here ? "page" : undefined}>${name}</a>`)}
  </nav>`;

/** @param {{title: string, lead?: Child, children?: Child}} props */
export const Heading = ({ title, lead, children }) =>
  html`<header class="heading">
    <div><h1 tabindex="-1">${title}</h1>${lead && html`<p>${lead}</p>`}</div>
    ${children && html`<div class="actions">${children}</div>`}
  </header>`;
