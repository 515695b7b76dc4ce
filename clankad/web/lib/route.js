// Where the page is: #/companion/view/part. Nothing said goes there, since a browser's history is on disk.
import { shared } from "./shared.js";

function read() {
  const [start, companion = "", view = "", part = ""] = location.hash.split("/");
  return start === "#" ? { companion, view, part } : { companion: "", view: "", part: "" };
}

export const route = shared(read());
addEventListener("hashchange", () => route.set(read()));

/** @param {string} companion @param {(string | number)[]} parts */
export const href = (companion, ...parts) => ["#", encodeURIComponent(companion), ...parts].join("/");
/** @param {string} hash */
export const go = (hash) => void (location.hash = hash);
