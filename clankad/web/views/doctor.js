// The freeze, the jobs, the check, and the write log with its rollback.
import { post } from "../lib/api.js";
import { html } from "../lib/html.js";
import { usePaged, usePolling } from "../lib/loading.js";
import { counted, dayAndTime, dotted } from "../lib/words.js";
import { Button, Field, Heading } from "../parts/controls.js";
import { ask, Close, confirm, show } from "../parts/dialog.js";
import { Advice, Empty, listOf, Notices, tell } from "../parts/messages.js";
import { changesOf, Entry } from "../parts/writes.js";

const JOBS = {
  reflect: "Deciding what to keep",
  learn: "Learning from an import",
  sleep: "Writing the diary",
  wake: "Waking from a dream",
  consolidate: "Filing the cards",
  reread: "Reading memories under the new persona",
  reinterpret: "Reading some sources again",
  rewrite: "Writing a diary entry anew",
  upgrade: "Reading its past again",
  caption: "Describing a picture",
  summarize: "Looking back on a month, a year or a chapter",
  scenes: "Summing up a scene of a role-play",
  remind: "Setting a reminder",
  scrub: "Scrubbing what was erased",
};

/** @param {Who} who @param {number | string} to An entry of the log, or a time. */
function rollBack(who, to, include_seared = false) {
  /** @param {Shapes["Rollback"]} preview */
  const describe = (preview) =>
    html`<p>
        ${
          preview.changes_anything
            ? `Memories and mood go back to how they were on ${dayAndTime(preview.to)}. You can undo this.`
            : "Nothing would change. Pick an earlier point."
        }
        ${preview.jobs > 0 && ` ${counted(preview.jobs, "waiting job")} would be dropped.`}
      </p>
      ${changesOf(who, preview)}
      ${
        preview.seared_kept.length > 0 &&
        html`<p class="notice">
        <span>${counted(preview.seared_kept.length, "pinned memory")} would stay.</span>
        <${Button} act=${() => rollBack(who, to, true)}>Include pinned ones<//>
      </p>`
      }`;
  return confirm({
    title: "Roll back?",
    verb: "Roll back",
    path: `${who.path}/doctor/rollback`,
    body: { to, include_seared },
    describe,
    then: () => tell("Rolled back. Undo, at the top of the log, takes it back."),
  });
}

/** @param {Who} who */
const pickTime = (who) =>
  ask({
    title: "Roll back to a time",
    verb: "Show what would change",
    start: { at: "" },
    fields: (bind) =>
      html`<${Field} label="Time" type="datetime-local" max="9999-12-31T23:59" required autofocus ...${bind("at")} />`,
    act: ({ at }) => rollBack(who, new Date(at).toISOString()),
  });

/** @param {Who} who */
async function check(who, repair = false) {
  /** @type {Shapes["Checkup"]} */
  const { ok, items, repaired } = await post(`${who.path}/doctor/check`, { repair });
  const row = (/** @type {(typeof items)[number]} */ { name, ok, warning, faults, advice }) =>
    html`<li><div>
      <span><span class="tag ${ok ? "good" : warning ? "" : "bad"}">${ok ? "sound" : warning ? "warning" : "faulty"}</span> ${name.replaceAll("_", " ")}</span>
      ${!ok && html`<span class="meta"><span><${Advice} text=${[...faults, advice ?? ""].join(" ")} /></span></span>`}
    </div></li>`;
  show(
    ok ? "The memory is sound" : "The check found faults",
    html`<div class="stack">
      <${Notices} notices=${repaired} />
      <ul class="rows">${items.toSorted((one, other) => +one.ok - +other.ok).map(row)}</ul>
      <div class="actions">
        ${!ok && !repair && html`<${Button} class="primary" act=${() => check(who, true)}>Repair<//>`}
        <${Close} label="Close" />
      </div>
    </div>`,
  );
}

/** @param {{who: Who}} props */
function Jobs({ who }) {
  /** @type {import("../lib/loading.js").Paged<Shapes["ListedJob"]>} */
  const jobs = usePaged(`${who.path}/jobs`, {}, 10);
  usePolling(jobs, who.pending_jobs ? 2000 : null);
  /** @param {Shapes["ListedJob"]} job */
  const row = ({ id, kind, conversation, done, left, attempts, error, retry_at, repair }) =>
    html`<li key=${id}><div>
      <span><span class="tag ${error ? "bad" : ""}">${error ? "failed" : "pending"}</span> ${JOBS[kind]}</span>
      ${left !== null && html`<progress aria-label=${JOBS[kind]} max=${(done ?? 0) + left || 1} value=${done} />`}
      <span class="meta">
        ${dotted(
          conversation && `in ${conversation}`,
          left !== null && `${left.toLocaleString()} to go`,
          attempts && `tried ${counted(attempts, "time")}`,
          who.frozen && !repair ? "waits for the freeze to end" : retry_at && `next try ${dayAndTime(retry_at)}`,
        )}
      </span>
      ${error && html`<p class="held-up"><${Advice} text=${error} /></p>`}
    </div></li>`;
  return html`<div class="spread">
      <h2>Jobs</h2>
      ${who.failed_jobs > 0 && html`<${Button} act=${() => post(`${who.path}/jobs/retry`)}>Try the failed ones now<//>`}
    </div>
    ${listOf(jobs, row, html`<p class="meta">Nothing is waiting, and nothing has failed.</p>`, "rows jobs")}`;
}

/** @param {{who: Who}} props */
export function Doctor({ who }) {
  /** @type {import("../lib/loading.js").Paged<Shapes["Write"]>} */
  const log = usePaged(`${who.path}/doctor/log`, { steps: false });
  /** @param {Shapes["Write"]} write */
  const entry = (write) =>
    html`<${Entry} key=${write.id} who=${who} write=${write} among=${log.data?.items}>
      <${Button} class="quiet" aria-label="Roll back to entry ${write.id}" act=${() => rollBack(who, write.id)}>Roll back to here<//>
    <//>`;
  const empty = html`<${Empty} title="Nothing has been written">Each change to a memory or the mood will be listed here.<//>`;
  const toggle = () => post(`${who.path}/doctor/${who.frozen ? "unfreeze" : "freeze"}`);
  return html`<div class="view">
    <${Heading} title="Doctor" lead="Every change to the memory is logged, and can be taken back.">
      <${Button} act=${() => check(who)}>Check the memory<//>
    <//>
    <section class="card spread ${who.frozen ? "frozen" : ""}">
      <div>
        <h2>${who.frozen ? "Frozen" : "Not frozen"}</h2>
        <p class="meta">While it is frozen, nothing is said or kept. You can still look, and mend.</p>
      </div>
      <${Button} class=${who.frozen ? "primary" : ""} act=${toggle}>${who.frozen ? "Unfreeze" : "Freeze"}<//>
    </section>
    <${Jobs} who=${who} />
    <div class="spread"><h2>Write log</h2><button onClick=${() => pickTime(who)}>Roll back to a time</button></div>
    ${listOf(log, entry, empty, "timeline")}
  </div>`;
}
