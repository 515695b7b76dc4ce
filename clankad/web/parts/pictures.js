// Pictures. Each is fetched with the page's proof, and held only in memory.
import { useEffect, useRef, useState } from "preact/hooks";
import { getFile } from "../lib/api.js";
import { html } from "../lib/html.js";

export const PICTURE_TYPES = "image/jpeg,image/png,image/webp,image/gif";

/** An address for the file that `load` gives, for as long as it is shown. @param {() => Promise<Blob>} load @param {unknown[]} inputs */
export function useFileAddress(load, inputs) {
  const [address, setAddress] = useState("");
  useEffect(() => {
    const made = load().then(URL.createObjectURL, () => "");
    made.then(setAddress);
    return () => void made.then(URL.revokeObjectURL);
  }, inputs);
  return address;
}

/** @param {{who: Who, turn: number, caption: string | null}} props */
export function Picture({ who, turn, caption }) {
  const address = useFileAddress(() => getFile(`${who.path}/turns/${turn}/picture`), [turn]);
  return html`<div class="picture">${address && html`<img src=${address} alt=${caption ?? "Your picture"} title=${caption} />`}</div>`;
}

/** @param {{who: Who}} props */
function OwnAvatar({ who }) {
  const address = useFileAddress(() => getFile(`${who.path}/avatar`), [who.id, who.avatar]);
  return address ? html`<img class="avatar" src=${address} alt="" />` : html`<span class="avatar" />`;
}

/** Without a picture, it is the first letter of the name. @param {{who: Who}} props */
export const Avatar = ({ who }) =>
  who.avatar
    ? html`<${OwnAvatar} who=${who} />`
    : html`<span class="avatar" aria-hidden="true" data-letter=${[...who.name][0]} />`;

/** @param {{label: string, chosen: (file: File) => void}} props */
export function ChoosePicture({ label, chosen, ...rest }) {
  const input = useRef(/** @type {HTMLInputElement | null} */ (null));
  /** @param {{currentTarget: HTMLInputElement}} event */
  function onChange({ currentTarget }) {
    if (currentTarget.files?.[0]) chosen(currentTarget.files[0]);
    currentTarget.value = ""; // So that the same file can be chosen again.
  }
  return html`<button type="button" onClick=${() => input.current?.click()} ...${rest}>${label}</button>
    <input ref=${input} type="file" accept=${PICTURE_TYPES} hidden onChange=${onChange} />`;
}
