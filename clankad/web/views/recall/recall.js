// What a message would bring to mind, and why.
import { post, utcOffset } from "../../lib/api.js";
import { html } from "../../lib/html.js";
import { useLoad, useSettled } from "../../lib/loading.js";
import { href } from "../../lib/route.js";
import { day, dotted } from "../../lib/words.js";
import { Field, Heading, useKeptFields } from "../../parts/controls.js";
import { Empty, listOf } from "../../parts/messages.js";
import { Cases, saveCase } from "./cases.js";
import { Weights } from "./weights.js";

/** @type {Record<string, string>} */
const SOURCES = { user: "you said", assistant: "it said", other: "someone said", episode: "diary" };
/** @type {Record<NonNullable<Shapes["WhyEmpty"]["cause"]>, string>} */
const CAUSES = {
  small_talk: "Small talk recalls nothing, on purpose. Try a name or a subject.",
  retired: "A memory matches, but it is retired.",
  corrected: "A memory used to match, but it has been corrected.",
  undone: "A memory used to match, but it has been undone or rolled back.",
  left_out: "Nothing matches well enough. Below is what came closest, and why it was left out.",
  no_match: "Nothing that it can recall matches these words. Try others.",
};

/**
 * A score is a product. So the bar starts at the relevance, grows by each factor over 1, and is cut back by the rest.
 * @param {Shapes["Recalled"]} item
 */
function steps({ relevance, factors }) {
  const found = [{ name: "relevance", label: relevance.toFixed(2), from: 0, to: relevance }];
  const telling = Object.entries(factors).filter(([, factor]) => factor.toFixed(2) !== "1.00");
  for (const [name, factor] of telling.sort((one, other) => other[1] - one[1])) {
    const from = found[found.length - 1].to;
    found.push({ name, label: `×${factor.toFixed(2)}`, from, to: from * factor });
  }
  return found.map((step, place) => ({ ...step, kind: place ? (step.to > step.from ? "lift" : "cut") : "base" }));
}

/** @param {{who: Who, item: Shapes["Recalled"], scale: number}} props */
function Score({ who, item, scale }) {
  const parts = Object.entries(item.parts).filter(([, value]) => value >= 0.005);
  const madeOf = parts.length ? ` (${parts.map(([name, value]) => `${name} ${value.toFixed(2)}`).join(", ")})` : "";
  const share = (/** @type {number} */ value) => `${(100 * value) / scale}%`;
  return html`<li class="score ${item.missed ? "missed" : ""}">
    <strong class="figure">${item.score.toFixed(2)}</strong>
    <div>
      <a class="said brief" href=${href(who.id, item.source === "memory" ? "memories" : "archive", item.id)}>${item.text}</a>
      <div class="bar" aria-hidden="true">
        ${steps(item).map(
          ({ name, label, kind, from, to }) =>
            html`<span key=${name} class=${kind} title="${name} ${label}"
              style=${{ left: share(Math.min(from, to)), width: share(Math.abs(to - from)) }} />`,
        )}
      </div>
      <ul class="legend">
        ${steps(item).map(({ name, label, kind }) => html`<li class=${kind}>${name} ${label}${kind === "base" && madeOf}</li>`)}
      </ul>
      <span class="meta">
        ${item.missed && html`<span class="tag">left out: ${item.missed}</span>`}
        ${dotted(SOURCES[item.kind] ?? item.kind, day(item.at))}
      </span>
    </div>
  </li>`;
}

/** @param {{who: Who, why: Shapes["WhyEmpty"]}} props */
const WhyEmpty = ({ who, why: { cause, memory } }) =>
  cause &&
  html`<${Empty} title="Nothing comes to mind">
    ${CAUSES[cause]} ${memory && html`<a href=${href(who.id, "memories", memory)}>Open that memory</a>`}
  <//>`;

/**
 * @param {Who} who @param {string} query @param {object} changes
 * @returns {Promise<Page<Shapes["Recalled"]> & {why?: Shapes["WhyEmpty"]}>}
 */
async function tryMessage(who, query, changes) {
  if (!query.trim()) return { items: [], next: null };
  const body = { query, changes, all: true, utc_offset: utcOffset() };
  /** @type {Page<Shapes["Recalled"]>} */
  const found = await post(`${who.path}/recall`, body);
  if (found.items.some((item) => !item.missed)) return found;
  return { ...found, why: await post(`${who.path}/recall/why-empty`, body) };
}

/** @param {{who: Who}} props */
export function Recall({ who }) {
  const [tried, bind] = useKeptFields(`${who.id} recall`, { query: "", changes: {} });
  const { query, changes } = useSettled(tried, 150);
  const found = useLoad(() => tryMessage(who, query, changes), [query, changes]);
  const items = found.data?.items ?? [];
  const scale = Math.max(1, ...items.flatMap((item) => steps(item).map((step) => step.to)));
  const why = found.data?.why;
  const empty = why
    ? null
    : html`<${Empty} title="Try a message">Type what you might say to ${who.name}. Nothing here is kept.<//>`;
  return html`<div class="view broad">
    <${Heading} title="Recall" lead="See what a message would bring to mind, and why." />
    <div class="bench">
      <div class="asking" role="search">
        <${Field} label="Message" type="search" ...${bind("query")} />
        <button disabled=${!query.trim() || found.stale} onClick=${() => saveCase(who, query, items)}>Save as a case</button>
      </div>
      <${Weights} changes=${tried.changes} set=${bind("changes").set} />
      <div class="stack">
        ${why && html`<${WhyEmpty} who=${who} why=${why} />`}
        ${listOf(found, (item) => html`<${Score} key=${item.source + item.id} who=${who} item=${item} scale=${scale} />`, empty, "rows scores")}
        <${Cases} who=${who} changes=${changes} choose=${bind("query").set} />
      </div>
    </div>
  </div>`;
}
