// One companion's chat. It lives outside the view, so a reply goes on while another view is open.
import { get, post, Problem, socket, utcOffset } from "../../lib/api.js";
import { draft } from "../../lib/drafts.js";
import { changed, shared, version } from "../../lib/shared.js";

/** @typedef {{text: string, after: number}} Sent A message, and the newest one before it. */
/** @typedef {{text: string, reply: string, after: number, done?: Shapes["Reply"], version?: number}} Live */
/** @typedef {{text: string, reply: string, stored: string}} Shown */

/** @param {Shapes["PastExchange"]} past */
export const asStored = ({ message, reply }) => JSON.stringify([message.text, reply?.text]);

export class Line {
  live = shared(/** @type {Live | null} */ (null));
  outcome = shared(/** @type {{notices?: string[], error?: Error, failed?: string, episode?: number}} */ ({}));
  /** What was typed and shown, asides included, by the message's turn. It is gone with the page. */
  asShown = /** @type {Map<number, Shown>} */ (new Map());
  #socket = /** @type {WebSocket | null} */ (null);
  #prepared = false;

  /** @param {Who} who */
  constructor({ id, path }) {
    this.path = path;
    this.draft = draft(`${id} message`, "");
    this.unconfirmed = draft(`${id} sent`, /** @type {Sent | null} */ (null));
  }

  get busy() {
    return this.#socket !== null;
  }

  /** A reply that ended out of view is left to the list, since it may have been erased meanwhile. */
  inView() {
    if (this.live.get()?.done) this.live.set(null);
    return this;
  }

  /** Has the model load while the message is being typed. Sending would meet any refusal again. */
  prepare() {
    if (!this.#prepared) post(`${this.path}/prepare`).catch(() => {});
    this.#prepared = true;
  }

  stop() {
    if (this.#socket?.readyState === WebSocket.OPEN) this.#socket.send('{"type": "stop"}');
  }

  /** @param {Live} live @returns {Promise<Shapes["Reply"]>} */
  #exchange(live) {
    this.#prepared = false; // By the next message the model may have been unloaded.
    const line = (this.#socket = socket(`${this.path}/chat`));
    return new Promise((resolve, reject) => {
      line.onopen = () => line.send(JSON.stringify({ type: "message", text: live.text, utc_offset: utcOffset() }));
      line.onclose = () => reject(new Error("The connection broke before the reply was finished."));
      line.onmessage = ({ data }) => {
        const frame = JSON.parse(data);
        if (frame.type === "done") resolve(frame);
        else if (frame.type === "error") reject(new Problem(frame));
        else this.live.set((live = { ...live, reply: frame.type === "reset" ? "" : live.reply + frame.text }));
      };
    });
  }

  /** @param {string} text @param {Shapes["Reply"]} done */
  async #keepAsShown(text, { message_turn, reply }) {
    const past = (await this.#newest()).find(({ message }) => message.id === message_turn);
    if (past) this.asShown.set(past.message.id, { text, reply, stored: asStored(past) });
  }

  /** @returns {Promise<Shapes["PastExchange"][]>} */
  async #newest() {
    return (await get(`${this.path}/exchanges`, { limit: 10 })).items;
  }

  /** @param {string} text @param {number} after */
  async send(text, after) {
    const live = { text: text.toWellFormed(), reply: "", after };
    this.unconfirmed.set({ text, after });
    this.draft.set("");
    this.outcome.set({});
    try {
      const answer = this.#exchange(live);
      this.live.set(live);
      const done = await answer;
      this.unconfirmed.set(null);
      if (text.includes("||")) await this.#keepAsShown(text, done).catch(() => {}); // It then shows as stored.
      // It stays on show until the list has been read anew.
      this.live.set(done.message_turn ? { ...live, reply: done.reply, done, version: version.get() } : null);
      this.outcome.set({ notices: done.notices });
      return done;
    } catch (error) {
      this.live.set(null);
      const model = error instanceof Problem && /^model/.test(error.code);
      this.outcome.set({ error: /** @type {Error} */ (error), failed: model ? text : undefined });
    } finally {
      this.#socket?.close();
      this.#socket = null;
      changed();
    }
  }

  /** After a break: a message that the daemon doesn't have goes back into the draft. */
  async recover() {
    const sent = this.unconfirmed.get();
    if (!sent || this.busy) return;
    const items = await this.#newest();
    if (this.unconfirmed.get() !== sent) return;
    // Markers and asides are not stored. Where in doubt, it is better typed twice than lost.
    const stored = items.some(
      ({ message }) => message.id > sent.after && message.text.split(/\s+/).every((word) => sent.text.includes(word)),
    );
    if (!stored) this.draft.set([sent.text, this.draft.get()].filter(Boolean).join("\n\n"));
    this.unconfirmed.set(null);
  }
}

/** @type {Map<string, Line>} */
const lines = new Map();

/** @param {Who} who */
export function lineTo(who) {
  const line = lines.get(who.id) ?? new Line(who);
  lines.set(who.id, line);
  return line;
}
