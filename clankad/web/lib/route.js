// Where the page is: #/companion/view/part/turn. Nothing said goes there, since a browser's history is on disk.
import { shared } from "./shared.js";

function read() {
  const [start, companion = "", view = "", part = "", turn = ""] = location.hash.split("/");
  return start === "#" ? { companion, view, part, turn } : { companion: "", view: "", part: "", turn: "" };
}

export const route = shared(read());
addEventListener("hashchange", () => route.set(read()));

/** @param {string} companion @param {(string | number)[]} parts */
export const href = (companion, ...parts) => ["#", encodeURIComponent(companion), ...parts].join("/");
export const DEFAULT_CHAT = "default";
export const newChatName = () => `chat-${crypto.getRandomValues(new Uint32Array(1))[0].toString(36)}`;
/** @param {string} companion @param {string} chat @param {number[]} turn */
export const chatHref = (companion, chat, ...turn) => href(companion, "chat", encodeURIComponent(chat), ...turn);
/** The chat that a part of the address names. @param {string} part */
export const chatIn = (part) => new URLSearchParams(`chat=${part}`).get("chat") || DEFAULT_CHAT;
/** @param {string} hash */
export const go = (hash) => void (location.hash = hash);
