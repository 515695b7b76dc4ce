// Bringing files in, by dropping or choosing them. It goes on while another view is open.
import { useRef, useState } from "preact/hooks";
import { get, upload } from "../../lib/api.js";
import { html } from "../../lib/html.js";
import { useLoad, usePolling } from "../../lib/loading.js";
import { changed, shared } from "../../lib/shared.js";
import { counted, dotted } from "../../lib/words.js";
import { Button, Field, useFields } from "../../parts/controls.js";
import { ask } from "../../parts/dialog.js";
import { Failure, Notices } from "../../parts/messages.js";
import { changeStore } from "./bulk.js";

/** @typedef {{name: string, who: string, report?: Shapes["ImportReport"], error?: Error}} Result */
/** @typedef {{who: Who, files: File[], options: {store: string, me: string}}} Drop */
const job = shared({
  drops: /** @type {Drop[]} */ ([]), // The first is being imported, and the others wait.
  current: /** @type {{name: string, sent: number, size: number} | null} */ (null),
  results: /** @type {Result[]} */ ([]),
});
const update = (/** @type {Partial<ReturnType<typeof job.get>>} */ part) => job.set({ ...job.get(), ...part });
const BROKEN_SHOWN = 10;
const MAY_BE_A_TRANSCRIPT = /\.(txt|text|md|csv|tsv)$/i;
const ROLES = { user: "you", assistant: "a companion", other: "someone else" };

/** @param {Shapes["Speaker"]} speaker */
const whoIs = ({ name, role, count }) => `${name} is ${ROLES[role]} (${counted(count, "message")})`;

/** Shows who is who, and gives the user's name in it, or null if they cancel.
 * @param {File} file @param {Shapes["Speaker"][]} speakers */
async function askForMe(file, speakers) {
  let answer = /** @type {string | null} */ (null);
  const names = Object.fromEntries(speakers.map(({ name }) => [name, name]));
  await ask({
    title: "Who is who?",
    verb: "Import",
    start: { me: speakers.find(({ role }) => role === "user")?.name ?? "" },
    fields: (bind) =>
      html`<p class="said">In ${file.name}, ${speakers.map(whoIs).join(", and ")}.</p>
        <${Field} label="Which is you?" options=${{ "": "None of them", ...names }} ...${bind("me")} />`,
    act: ({ me }) => (answer = me),
  });
  return answer;
}

/** @param {Drop} drop @param {File} file @param {number | null} batch @returns {Promise<Shapes["ImportReport"]>} */
async function importFile({ who, options }, file, batch) {
  const [path, { name, size }] = [`${who.path}/archive/import`, file];
  update({ current: { name, sent: 0, size } });
  if (!options.me && MAY_BE_A_TRANSCRIPT.test(name)) {
    const { speakers } = await upload(path, { ...options, name, dry_run: true }, file);
    const me = speakers.length ? await askForMe(file, speakers) : "";
    if (me === null) throw new Error("It was not imported.");
    options = { ...options, me };
  }
  return await upload(path, { ...options, name, batch }, file, (sent) => update({ current: { name, sent, size } }));
}

/** @param {Who} who @param {File[]} files @param {Drop["options"]} options */
async function importAll(who, files, options) {
  const { drops, results } = job.get();
  if (!files.length) return;
  update({ drops: [...drops, { who, files, options }], results: drops.length ? results : [] });
  if (drops.length) return;
  for (let drop; (drop = job.get().drops[0]); update({ drops: job.get().drops.slice(1), current: null })) {
    let batch = /** @type {number | null} */ (null);
    for (const file of drop.files) {
      /** @type {Result} */
      const result = { name: file.name, who: drop.who.id };
      await importFile(drop, file, batch).then(
        (report) => (result.report = report),
        (error) => (result.error = error),
      );
      batch = result.report?.batch ?? batch;
      update({ results: [...job.get().results, result] });
    }
    changed();
  }
}

/** The upload is only the start: most of the work may come after it. @param {{who: Who}} props */
function Progress({ who }) {
  const { drops, current } = job.use();
  /** @type {import("../../lib/loading.js").Loaded<Shapes["CompanionState"]>} */
  const state = useLoad(() => get(who.path), []);
  usePolling(state, 1000);
  const [imported, atFirst] = [state.data?.counts.imported, useRef(/** @type {number | undefined} */ (undefined))];
  atFirst.current ??= imported;
  const waiting = drops.slice(1).flatMap(({ files }) => files.map(({ name }) => name));
  const added = (imported ?? 0) - (atFirst.current ?? 0);
  const bar =
    current && current.sent < current.size
      ? html`<progress key="sending" aria-label="Importing" max=${current.size} value=${current.sent} />`
      : html`<progress key="reading" aria-label="Importing" />`;
  return html`${bar}
    <p class="meta said">
      Importing ${current?.name}${added > 0 && `: ${counted(added, "message")} so far`}. Keep this page open.
      ${waiting.length > 0 && ` Next: ${waiting.join(", ")}.`}
    </p>`;
}

/** Asked once for each store. @param {{who: Who, store: string}} props */
function WhosePast({ who, store }) {
  /** @param {boolean} own */
  async function answer(own) {
    await changeStore(who, store, { own });
    const settled = (/** @type {Result} */ { report, ...rest }) => ({
      ...rest,
      report: report && { ...report, undecided: report.undecided.filter((each) => each !== store) },
    });
    update({ results: job.get().results.map(settled) });
  }
  return html`<div class="card stack">
    <p class="said">Is the history in ${store} ${who.name}'s own past with you? Then it is recalled in chat, in ${who.name}'s own voice.</p>
    <div class="actions">
      <${Button} act=${() => answer(true)}>Yes, it is<//>
      <${Button} class="quiet" act=${() => answer(false)}>No, only search it<//>
    </div>
  </div>`;
}

addEventListener("beforeunload", (event) => job.get().drops.length && event.preventDefault());
// A file dropped beside the target would replace the page.
for (const kind of /** @type {const} */ (["dragover", "drop"])) {
  addEventListener(kind, (event) => event.dataTransfer?.types.includes("Files") && event.preventDefault());
}

/** @param {Shapes["ImportReport"]} report */
function Report({ imported, stores, skipped_because, redacted, files_ignored, broken, notices, replaced, speakers }) {
  const into = Object.keys(stores).join(", ");
  const faults = broken.map(({ file, line, conversation, reason }) =>
    dotted(file, line && `line ${line}`, conversation, reason),
  );
  return html`<span class="meta">
      ${dotted(
        `${counted(imported, "message")} imported${into && ` into ${into}`}`,
        ...Object.entries(skipped_because).map(([why, count]) => `${count.toLocaleString()} skipped: ${why}`),
        replaced && `${counted(replaced, "earlier message")} replaced`,
        ...speakers.map(whoIs),
        redacted && `${counted(redacted, "credential")} redacted`,
        files_ignored && `${counted(files_ignored, "other file")} left out`,
        broken.length && `${broken.length.toLocaleString()} could not be read`,
      )}
    </span>
    <${Notices} notices=${[...faults.slice(0, BROKEN_SHOWN), ...notices]} />`;
}

/** @param {{who: Who}} props */
export function Importing({ who }) {
  const [options, bind] = useFields({ store: "", me: "" });
  const [over, setOver] = useState(false);
  const { drops, results: all } = job.use();
  const results = all.filter((each) => each.who === who.id);
  const undecided = new Set(results.flatMap(({ report }) => report?.undecided ?? []));
  /** @param {DragEvent} event */
  function drop({ dataTransfer }) {
    setOver(false);
    const folder = [...(dataTransfer?.items ?? [])]
      .map((item) => item.webkitGetAsEntry())
      .find((each) => each?.isDirectory);
    if (!folder) return importAll(who, [...(dataTransfer?.files ?? [])], options);
    const error = new Error(
      "That is a folder, so nothing was imported. Drop its zip or its files, or use `clanka import`.",
    );
    update({ results: [...(drops.length ? all : []), { name: folder.name, who: who.id, error }] });
  }
  /** @param {{currentTarget: HTMLInputElement}} event */
  function choose({ currentTarget }) {
    importAll(who, [...(currentTarget.files ?? [])], options);
    currentTarget.value = "";
  }
  /** @param {Result} result */
  const row = ({ name, report, error }) =>
    html`<li><div class="stack"><strong class="said">${name}</strong>
      ${report ? html`<${Report} ...${report} />` : html`<${Failure} error=${error} />`}
    </div></li>`;
  return html`<label class="drop ${over ? "over" : ""}" onDragOver=${() => setOver(true)} onDragLeave=${() => setOver(false)} onDrop=${drop}>
      <span class="title">Drop files here, or choose them</span>
      <span class="meta">An export from ChatGPT, Claude, SillyTavern or Clanka; transcripts as text or CSV; notes. A zip is fine as it is.</span>
      <input class="unseen" type="file" multiple onChange=${choose} />
    </label>
    <div class="fields">
      <${Field} label="Into the store" hint="Left blank, it is named after the format." ...${bind("store")} />
      <${Field} label="Your name in transcripts" hint="Left blank, you are asked." ...${bind("me")} />
    </div>
    <div role="status">
      ${drops.length > 0 && html`<${Progress} who=${drops[0].who} />`}
      ${results.length > 0 && html`<ul class="rows results">${results.map(row)}</ul>`}
      ${[...undecided].map((store) => html`<${WhosePast} key=${store} who=${who} store=${store} />`)}
    </div>`;
}
