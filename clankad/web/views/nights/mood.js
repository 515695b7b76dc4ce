// The mood, plotted over time.
import { useState } from "preact/hooks";
import { get, utcOffset } from "../../lib/api.js";
import { html } from "../../lib/html.js";
import { useLoad } from "../../lib/loading.js";
import { day, dayAndTime } from "../../lib/words.js";
import { Field } from "../../parts/controls.js";
import { whenLoaded } from "../../parts/messages.js";

/** @typedef {{time: number, when: string, why?: string, valence: number, energy: number, warmth: number}} Point */
const SERIES = /** @type {const} */ ([
  ["valence", "Spirits"],
  ["energy", "Energy"],
  ["warmth", "Fondness"],
]);
const RANGES = { lately: "Latest", month: "A month, by day", year: "A year, by day", all: "All, by day" };
/** @type {Record<string, number>} */
const DAYS = { month: 31, year: 366, all: 20_000 };

/** @param {Who} who @param {string} range @returns {Promise<Point[]>} */
async function pointsOf(who, range) {
  if (!DAYS[range]) {
    /** @type {Page<Shapes["PastMood"]>} */
    const { items } = await get(`${who.path}/moods`, { limit: 60 });
    // Evenly spaced: by the clock, an evening's changes would fall on one spot.
    return items.toReversed().map((mood, time) => ({ ...mood, time, when: dayAndTime(mood.at) }));
  }
  /** @type {Page<Shapes["DaysMood"]>} */
  const { items } = await get(`${who.path}/moods/daily`, { days: DAYS[range], utc_offset: utcOffset() });
  return items.map((mood) => ({ ...mood, time: Date.parse(mood.day), when: day(`${mood.day}T12:00`) }));
}

/** @param {{points: Point[]}} props */
function Plot({ points }) {
  const [picked, pick] = useState(Infinity);
  const place = Math.min(picked, points.length - 1);
  const [first, last, here] = [points[0], points[points.length - 1], points[place]];
  /** @param {Point} point */
  const x = ({ time }) => (first === last ? 50 : (100 * (time - first.time)) / (last.time - first.time));
  /** @param {PointerEvent & {currentTarget: Element}} event */
  function follow({ clientX, currentTarget }) {
    const { left, width } = currentTarget.getBoundingClientRect();
    const distances = points.map((point) => Math.abs(x(point) - (100 * (clientX - left)) / width));
    pick(distances.indexOf(Math.min(...distances)));
  }
  const reading = SERIES.map(([key, name]) => `${name} ${here[key].toFixed(2)}`).join(", ");
  return html`<div class="plot">
      <span class="meta high">high</span><span class="meta low">low</span>
      <svg viewBox="0 -1.05 100 2.1" preserveAspectRatio="none" aria-hidden="true" onPointerMove=${follow}>
        <path class="rule" d="M0 0H100M${x(here)} -1.05V1.05" />
        ${SERIES.map(
          ([key]) =>
            html`<polyline class=${key} points=${points.map((point) => `${x(point)},${-point[key]}`).join(" ")} />
              <path class="${key} spot" d="M${x(here)} ${-here[key]}h0" />`,
        )}
      </svg>
    </div>
    <input type="range" aria-label="Point in time" aria-valuetext="${here.when}: ${reading}" min="0" max=${points.length - 1} value=${place}
      onInput=${(/** @type {{currentTarget: HTMLInputElement}} */ event) => pick(event.currentTarget.valueAsNumber)} />
    <p class="meta spread"><span>${first.when}</span><span>${last.when}</span></p>
    <ul class="legend">${SERIES.map(([key, name]) => html`<li class=${key}>${name} ${here[key].toFixed(2)}</li>`)}</ul>
    <p class="meta why">${here.when}${here.why && `: ${here.why}`}</p>`;
}

/** @param {{who: Who}} props */
export function Mood({ who }) {
  const [range, setRange] = useState("lately");
  const points = useLoad(() => pointsOf(who, range), [range]);
  return html`<section class="card mood">
    <div class="spread"><h2>Mood</h2><${Field} label="Period" options=${RANGES} value=${range} set=${setRange} /></div>
    ${whenLoaded(points, (found) =>
      found.length
        ? html`<${Plot} key=${range} points=${found} />`
        : html`<p class="meta">It has not moved in this period. It moves with what you tell ${who.name}.</p>`,
    )}
  </section>`;
}
