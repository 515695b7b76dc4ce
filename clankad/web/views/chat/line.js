// One chat. It lives outside the view, so a reply goes on while another view is open.
import { get, post, Problem, socket, upload, usersClock } from "../../lib/api.js";
import { draft } from "../../lib/drafts.js";
import { DEFAULT_CHAT } from "../../lib/route.js";
import { changed, shared, version } from "../../lib/shared.js";

/** @typedef {{text: string, after: number}} Sent A message, and the newest one before it. */
/** @typedef {{text: string, reply: string, after: number, done?: Shapes["Reply"], version?: number}} Live */
/** @typedef {{text: string, reply: string, stored: string}} Shown */

/** A banner tells of these for as long as they hold. */
export const PASSING_REFUSALS = ["frozen", "persona_changed"];

/** @param {Shapes["PastExchange"]} past */
export const asStored = ({ message, reply }) => JSON.stringify([message.text, reply?.text]);

export class Line {
  live = shared(/** @type {Live | null} */ (null));
  outcome = shared(/** @type {{notices?: string[], error?: Error, episode?: number, undo?: number}} */ ({}));
  /** The picture for the next message. */
  attached = shared(/** @type {File | null} */ (null));
  /** What was typed and shown, asides included, by the message's turn. It is gone with the page. */
  asShown = /** @type {Map<number, Shown>} */ (new Map());
  /** The role-play for the next message, or null for real life. Until one is chosen, the chat stays in what it is in. */
  chosenRoleplay = shared(/** @type {string | null | undefined} */ (undefined));
  busy = false;
  #socket = /** @type {WebSocket | null} */ (null);
  #prepared = false;

  /** @param {Who} who @param {string} chat */
  constructor({ id, path }, chat) {
    const label = chat === DEFAULT_CHAT ? id : `${id} ${chat}`;
    this.path = path;
    this.chat = chat;
    this.draft = draft(`${label} message`, "");
    this.unconfirmed = draft(`${label} sent`, /** @type {Sent | null} */ (null));
  }

  /** A reply that ended out of view is left to the list, since it may have been erased meanwhile. */
  inView() {
    const { error } = this.outcome.get();
    if (this.live.get()?.done) this.live.set(null);
    if (error instanceof Problem && PASSING_REFUSALS.includes(error.code)) this.outcome.set({});
    return this;
  }

  /** Has the model load while the message is being typed. Sending would meet any refusal again. */
  prepare() {
    if (!this.#prepared) post(`${this.path}/prepare`, { conversation: this.chat }).catch(() => {});
    this.#prepared = true;
  }

  stop() {
    if (this.#socket?.readyState === WebSocket.OPEN) this.#socket.send('{"type": "stop"}');
  }

  /** @param {object} asking @param {Live} live @returns {Promise<Shapes["Reply"]>} */
  #stream(asking, live) {
    this.#prepared = false; // By the next message the model may have been unloaded.
    const line = (this.#socket = socket(`${this.path}/chat`));
    return new Promise((resolve, reject) => {
      line.onopen = () => line.send(JSON.stringify(asking));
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
    return (await get(`${this.path}/exchanges`, { conversation: this.chat, limit: 10 })).items;
  }

  /**
   * Shows `text` in place of every message past `after`, and streams the reply to it.
   * @param {Sent} sent @param {() => Promise<object> | object} asking Gives the frame to send.
   */
  async #ask({ text, after }, asking) {
    const live = { text, reply: "", after };
    this.busy = true;
    this.outcome.set({});
    this.live.set(live);
    try {
      const done = await this.#stream(await asking(), live);
      this.unconfirmed.set(null);
      if (text.includes("||")) await this.#keepAsShown(text, done).catch(() => {}); // It then shows as stored.
      // It stays on show until the list has been read anew.
      this.live.set(done.message_turn ? { ...live, reply: done.reply, done, version: version.get() } : null);
      // The page has a button for a reply that was cut off.
      this.outcome.set({ notices: done.notices.filter((each) => !each.includes("`max_reply_tokens`")) });
      return done;
    } catch (error) {
      this.live.set(null);
      this.outcome.set({ error: /** @type {Error} */ (error) });
    } finally {
      this.#socket?.close();
      this.#socket = null;
      this.busy = false;
      changed();
    }
  }

  /** @returns {Promise<string | null>} */
  async #roleplay() {
    const chosen = this.chosenRoleplay.get();
    if (chosen !== undefined) return chosen;
    return (await get(`${this.path}/chats`, { name: this.chat })).items.at(0)?.roleplay ?? null;
  }

  /** @param {string} typed @param {number} after */
  async send(typed, after) {
    const [text, file] = [typed.toWellFormed(), this.attached.get()];
    this.unconfirmed.set({ text: typed, after });
    this.draft.set("");
    const done = await this.#ask({ text, after }, async () => {
      const { picture } = file ? await upload(`${this.path}/pictures`, {}, file) : { picture: null };
      return {
        type: "message",
        text,
        picture,
        conversation: this.chat,
        roleplay: await this.#roleplay(),
        ...usersClock(),
      };
    });
    if (done && this.attached.get() === file) this.attached.set(null);
    if (done?.message_turn) this.chosenRoleplay.set(undefined); // The role-play may be renamed later.
    return done;
  }

  /** @param {Shapes["Turn"]} message @param {string} typed @param {number} newest */
  edit(message, typed, newest) {
    const text = typed.toWellFormed();
    this.unconfirmed.set({ text: typed, after: newest });
    return this.#ask({ text, after: message.id - 1 }, () => ({
      type: "edit",
      turn: message.id,
      text,
      ...usersClock(),
    }));
  }

  /** @param {Shapes["Turn"]} message @param {"regenerate" | "continue"} type @param {string} [hint] */
  askAgain({ id, text }, type, hint) {
    return this.#ask({ text, after: id - 1 }, () => ({ type, turn: id, hint: hint?.toWellFormed() }));
  }

  /** After a break: a message that the daemon doesn't have goes back into the draft. */
  async recover() {
    const sent = this.unconfirmed.get();
    if (!sent || this.busy) return;
    const items = await this.#newest();
    if (this.unconfirmed.get() !== sent) return;
    // Markers and asides are not stored. Where in doubt, it is better typed twice than lost.
    const stored = items.find(
      ({ message, reply }) =>
        (message.id > sent.after || (message.id === sent.after && !reply && message.text === sent.text)) &&
        message.text.split(/\s+/).every((word) => sent.text.includes(word)),
    );
    if (!stored) this.draft.set([sent.text, this.draft.get()].filter(Boolean).join("\n\n"));
    if (stored?.message.has_picture) this.attached.set(null);
    this.unconfirmed.set(null);
  }
}

/** @type {Map<string, Line>} */
const lines = new Map();

/** @param {Who} who @param {string} chat */
export function lineTo(who, chat) {
  const key = `${who.id} ${chat}`;
  const line = lines.get(key) ?? new Line(who, chat);
  lines.set(key, line);
  return line;
}
