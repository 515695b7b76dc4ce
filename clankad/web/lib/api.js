// The daemon's public API. Each call carries the proof that goes with the cookie.
import { changed, shared } from "./shared.js";

const PROOF = "proof";
export const online = shared(true);
export const signedIn = shared(localStorage.getItem(PROOF) !== null);
const proof = () => localStorage.getItem(PROOF) ?? "";

/** Where the daemon's advice is a command, and the page has a button for it. @type {Record<string, string>} */
const OWN_WORDS = {
  frozen: "The memory is frozen, so nothing was recorded. Unfreeze it first.",
  archived: "This companion is archived. You can read it, but not change it.",
  persona_changed: "The persona has changed, so nothing was recorded. Settle that under Soul first.",
};

export class Problem extends Error {
  /** @param {{detail: string, code: string, notices?: string[], plain?: string | null}} problem */
  constructor({ detail, code, notices = [], plain }) {
    super([OWN_WORDS[code] ?? plain ?? detail, ...notices].join(" "));
    this.code = code;
  }
}

/** @param {unknown} error */
export const isOffline = (error) => error instanceof Problem && error.code === "offline";

function gone() {
  online.set(false);
  return new Problem({ code: "offline", detail: "Clanka isn't answering. `clanka daemon start` starts it." });
}

/** @param {string} path @param {Record<string, unknown>} query */
function address(path, query) {
  const given = Object.entries(query).filter(([, value]) => (value ?? "") !== "");
  return `/v1${path}${given.length ? "?" : ""}${new URLSearchParams(given.map(([key, value]) => [key, `${value}`]))}`;
}

/** @param {number} status @param {string} text */
function answer(status, text) {
  // A proxy's own words, when the daemon behind it is away.
  if (status >= 400 && !text.startsWith("{")) throw gone();
  if (!online.get()) changed();
  online.set(true);
  const body = text ? JSON.parse(text) : null;
  if (status < 400) return body;
  throw new Problem(body);
}

/**
 * @param {string} method @param {string} path @param {object} [body] @param {Record<string, unknown>} query
 * @returns {Promise<any>}
 */
export async function call(method, path, body, query = {}) {
  const sent = proof();
  const [status, text] = await fetch(address(path, query), {
    method,
    headers: { "Clanka-Proof": sent, "Content-Type": "application/json" },
    // Half an emoji, left by a cut or a paste, can't be stored.
    body: JSON.stringify(body, (_, value) => (typeof value === "string" ? value.toWellFormed() : value)),
  }).then(
    async (response) => /** @type {const} */ ([response.status, await response.text()]),
    () => Promise.reject(gone()),
  );
  // Not if another tab has signed in again meanwhile, or if it was only a spent link that was refused.
  if (status === 401 && sent === proof() && !(method === "POST" && path === "/session")) forgetSession();
  return answer(status, text);
}

/** @param {string} path @param {Record<string, unknown>} [query] */
export const get = (path, query) => call("GET", path, undefined, query);
/** @param {string} path @param {object} [body] */
export const post = (path, body = {}) => call("POST", path, body);
export const utcOffset = () => -new Date().getTimezoneOffset();
export function usersClock() {
  const { timeZone } = Intl.DateTimeFormat().resolvedOptions();
  return {
    utc_offset: utcOffset(),
    time_zone: Intl.supportedValuesOf("timeZone").includes(timeZone) ? timeZone : null,
  };
}

/** @param {string} path */
export async function getFile(path) {
  const response = await fetch(address(path, {}), { headers: { "Clanka-Proof": proof() } });
  if (!response.ok) answer(response.status, await response.text());
  return response.blob();
}

/**
 * @param {string} path @param {Record<string, unknown>} query @param {File} file
 * @param {(bytes: number) => void} [progress] fetch can't tell this.
 * @param {string} [method]
 * @returns {Promise<any>}
 */
export async function upload(path, query, file, progress = () => {}, method = "POST") {
  const request = new XMLHttpRequest();
  request.open(method, address(path, query));
  request.setRequestHeader("Clanka-Proof", proof());
  request.upload.onprogress = (event) => progress(event.loaded);
  request.send(file);
  await new Promise((done) => (request.onloadend = done));
  if (request.status) return answer(request.status, request.responseText);
  throw new Problem({ code: "broke_off", detail: "The upload broke off. Send it again: only the rest is added." });
}

/** @param {string} path */
export function socket(path) {
  return new WebSocket(`${location.origin.replace("http", "ws")}/v1${path}`, ["clanka", proof() || "none"]);
}

/** @param {string} code */
export async function signIn(code) {
  localStorage.setItem(PROOF, (await post("/session", { code })).proof);
  signedIn.set(true);
}

function forgetSession() {
  localStorage.removeItem(PROOF);
  signedIn.set(false);
}

export async function signOut() {
  await call("DELETE", "/session");
  localStorage.clear();
  location.replace("/");
}

addEventListener("storage", () => signedIn.set(localStorage.getItem(PROOF) !== null));
