// What is typed but not yet sent. A browser's storage is on disk, so it goes there encrypted, with the daemon's key.
import { shared } from "./shared.js";

const NONCE = 12;
/** @type {CryptoKey | undefined} A browser has no cryptography for plain HTTP from another machine. */
let key;
/** @type {Map<string, ReturnType<typeof shared<any>>>} */
const drafts = new Map();
/** @type {Set<string>} */
const unsaved = new Set();
/** Those that were typed in this tab, and not only read from the storage. @type {Set<string>} */
const typedHere = new Set();
let saving = Promise.resolve();

/** @param {string} hex */
const bytesOf = (hex) => Uint8Array.from(hex.match(/../g) ?? [], (pair) => parseInt(pair, 16));
/** @param {Uint8Array} bytes */
const hexOf = (bytes) => Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");

/** Opens every stored draft. @param {string} secret */
export async function openDrafts(secret) {
  key = await crypto.subtle?.importKey("raw", bytesOf(secret), "AES-GCM", false, ["encrypt", "decrypt"]);
  for (const name of Object.keys(localStorage)) {
    if (!key || !name.startsWith("draft ") || drafts.has(name)) continue;
    const stored = bytesOf(localStorage[name]);
    await crypto.subtle.decrypt({ name: "AES-GCM", iv: stored.slice(0, NONCE) }, key, stored.slice(NONCE)).then(
      (plain) => drafts.set(name, shared(JSON.parse(new TextDecoder().decode(plain)))),
      () => {}, // It is another home's, which once had this port.
    );
  }
}

/** @param {string} name @param {unknown} value */
async function save(name, value) {
  if (!value) localStorage.removeItem(name);
  else if (!key) return;
  else {
    const iv = crypto.getRandomValues(new Uint8Array(NONCE));
    const plain = new TextEncoder().encode(JSON.stringify(value));
    const sealed = await crypto.subtle.encrypt({ name: "AES-GCM", iv }, key, plain);
    localStorage.setItem(name, hexOf(iv) + hexOf(new Uint8Array(sealed)));
  }
  if (drafts.get(name)?.get() === value) unsaved.delete(name);
}

/**
 * @template T
 * @param {string} label @param {T} blank What there is without a draft. It must be falsy.
 * @returns {{get: () => T, use: () => T, set: (value: T) => void}}
 */
export function draft(label, blank) {
  const name = `draft ${label}`;
  const held = drafts.get(name) ?? shared(blank);
  drafts.set(name, held);
  return {
    ...held,
    set(value) {
      held.set(value);
      unsaved.add(name);
      typedHere.add(name);
      // Where storage is full, it stays unsaved, and leaving the page asks first.
      saving = saving.then(() => save(name, value)).catch(() => {});
    },
  };
}

addEventListener("beforeunload", (event) => unsaved.size && event.preventDefault());
// Tabs share the storage. A draft that another has sent goes from this one too, unless it was typed here.
addEventListener("storage", ({ key: name, newValue }) => {
  const held = newValue === null && drafts.get(name ?? "");
  const value = held && held.get();
  if (!name || !held || !value) return;
  if (!typedHere.has(name)) held.set(typeof value === "string" ? "" : null);
  else if (typeof value === "string") saving = saving.then(() => save(name, value)).catch(() => {});
});
