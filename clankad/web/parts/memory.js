// A memory in a list.
import { html } from "../lib/html.js";
import { href } from "../lib/route.js";
import { day, dotted, timeSpan } from "../lib/words.js";

/** @type {Record<string, string>} */
const KIND_NAMES = { episode: "diary", self: "about itself", shared: "nickname or joke" };

/** @type {Record<string, string>} */
export const STORY_KINDS = {
  event: "event",
  location: "where the story is",
  present: "who is there",
  possession: "possession",
  quest: "quest",
  character: "character",
  bond: "bond",
  secret: "secret",
  place: "place",
};

/** @param {{memory: Memory}} props */
export const About = ({ memory }) =>
  html`<span class="meta">
    ${memory.status !== "current" && html`<span class="tag">${memory.status}</span>`}
    ${memory.outdated && html`<span class="tag">outdated</span>`}
    ${
      memory.level !== "normal" &&
      html`<span class="tag ${memory.level}">${memory.level === "seared" ? "pinned" : memory.level}</span>`
    }
    ${dotted(
      memory.story_kind
        ? dotted(STORY_KINDS[memory.story_kind] ?? memory.story_kind, memory.roleplay)
        : (KIND_NAMES[memory.kind] ?? memory.kind),
      day(memory.valid_from),
      ...Object.entries(memory.dates).map(([words, when]) => `${words}: ${when}`),
      memory.due_at && `due ${day(memory.due_at)}`,
      memory.yearly ? "every year" : !memory.due_at && memory.happened && `happened ${timeSpan(memory.happened)}`,
      memory.mentions > 1 && `said ${memory.mentions} times`,
      memory.first_text && "drifted",
      memory.author === "owner" && "your words",
    )}
  </span>`;

/** @param {{who: Who, memory: Memory, children?: Child}} props */
export const MemoryRow = ({ who, memory, children }) =>
  html`<li class=${memory.status === "current" ? "" : "ended"}>
    <a class="opens" href=${href(who.id, "memories", memory.id)}>
      <span class="said" dir="auto">${memory.text}</span>
      <${About} memory=${memory} />
    </a>
    ${children}
  </li>`;
