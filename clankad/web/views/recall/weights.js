// The weights of recall, to try and then to keep.
import { call, get } from "../../lib/api.js";
import { html } from "../../lib/html.js";
import { useLoad } from "../../lib/loading.js";
import { Button, Field } from "../../parts/controls.js";
import { tell, whenLoaded } from "../../parts/messages.js";

/** Each one's key under [recall], its label, and the ends of its slider. @type {[string, string, number, number][]} */
const SLIDERS = [
  ["fts_weight", "Keywords over meaning", 0, 1],
  ["speaker_boost", "The speaker asked about", 1, 3],
  ["time_boost", "The time asked about", 1, 4],
  ["thread_boost", "Open threads", 1, 3],
  ["mood_weight", "Mood", 0, 1],
  ["level_weights.faint", "Faint memories", 0.05, 3],
  ["level_weights.normal", "Normal memories", 0.05, 3],
  ["level_weights.vivid", "Vivid memories", 0.05, 3],
  ["level_weights.seared", "Pinned memories", 0.05, 3],
  ["min_relevance", "Least relevance", 0, 1],
  ["min_score", "Least score", 0, 1],
];
const ROOMY = matchMedia("(min-width: 70rem)");

/** @param {{changes: Record<string, number>, set: (changes: object) => void}} props */
export function Weights({ changes, set }) {
  const settings = useLoad(() => get("/recall/settings"), []);
  async function keep() {
    await call("PATCH", "/recall/settings", { changes });
    set({});
    tell("These weights now hold for every companion.");
  }
  /** @param {any} saved @param {(typeof SLIDERS)[number]} slider */
  function field(saved, [key, label, least, most]) {
    const value = changes[key] ?? key.split(".").reduce((table, name) => table[name], saved);
    return html`<${Field} type="range" label=${label} hint=${value.toFixed(2)} min=${least} max=${Math.max(most, value)} step="0.05"
      value=${value} set=${(/** @type {string} */ moved) => set({ ...changes, [key]: Number(moved) })} />`;
  }
  const untouched = !Object.keys(changes).length;
  return html`<details class="card weights" open=${ROOMY.matches}>
    <summary>Weights</summary>
    ${whenLoaded(settings, (saved) => SLIDERS.map((slider) => field(saved, slider)))}
    <div class="actions">
      <${Button} disabled=${untouched} act=${keep}>Keep these<//>
      <button class="quiet" disabled=${untouched} onClick=${() => set({})}>Reset</button>
    </div>
  </details>`;
}
