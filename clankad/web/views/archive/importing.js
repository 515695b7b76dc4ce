// Bringing files in, by dropping or choosing them. It goes on while another view is open.
import { useState } from "preact/hooks";
import { upload } from "../../lib/api.js";
import { html } from "../../lib/html.js";
import { changed, shared } from "../../lib/shared.js";
import { counted, dotted } from "../../lib/words.js";
import { Field, useFields } from "../../parts/controls.js";
import { Failure, Notices } from "../../parts/messages.js";

/** @typedef {{name: string, report?: Shapes["ImportReport"], error?: Error}} Result */
const job = shared({ who: "", running: false, sent: 0, size: 0, results: /** @type {Result[]} */ ([]) });
const BROKEN_SHOWN = 10;

/** @param {Who} who @param {File[]} files @param {object} options */
async function importAll(who, files, options) {
  if (job.get().running || !files.length) return;
  const update = (/** @type {Partial<ReturnType<typeof job.get>>} */ part) => job.set({ ...job.get(), ...part });
  update({ who: who.id, running: true, sent: 0, size: files.reduce((sum, { size }) => sum + size, 0), results: [] });
  let [before, batch] = [0, /** @type {number | null} */ (null)];
  for (const file of files) {
    const { name } = file;
    /** @type {Result} */
    const result = await upload(`${who.path}/archive/import`, { ...options, name, batch }, file, (bytes) =>
      update({ sent: before + bytes }),
    ).then(
      (report) => ({ name, report }),
      (error) => ({ name, error }),
    );
    batch = result.report?.batch ?? batch;
    update({ sent: (before += file.size), results: [...job.get().results, result] });
  }
  update({ running: false });
  changed();
}

addEventListener("beforeunload", (event) => job.get().running && event.preventDefault());
// A file dropped beside the target would replace the page.
for (const kind of /** @type {const} */ (["dragover", "drop"])) {
  addEventListener(kind, (event) => event.dataTransfer?.types.includes("Files") && event.preventDefault());
}

/** @param {Shapes["ImportReport"]} report */
function Report({ imported, stores, skipped_because, redacted, files_ignored, broken, notices }) {
  const into = Object.keys(stores).join(", ");
  const faults = broken.map(({ file, line, conversation, reason }) =>
    dotted(file, line && `line ${line}`, conversation, reason),
  );
  return html`<span class="meta">
      ${dotted(
        `${counted(imported, "message")} imported${into && ` into ${into}`}`,
        ...Object.entries(skipped_because).map(([why, count]) => `${count.toLocaleString()} skipped: ${why}`),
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
  const { who: whose, running, sent, size, results } = job.use();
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
    job.set({ ...job.get(), who: who.id, results: [{ name: folder.name, error }] });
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
      <span class="meta">An export from ChatGPT, Claude, SillyTavern or Clanka; transcripts; notes. A zip is fine as it is.</span>
      <input class="unseen" type="file" multiple disabled=${running} onChange=${choose} />
    </label>
    <div class="fields">
      <${Field} label="Into the store" hint="Left blank, it is named after the format." ...${bind("store")} />
      <${Field} label="Your name in meetings" hint="Only for transcripts." ...${bind("me")} />
    </div>
    <div role="status">
      ${running && html`<progress aria-label="Importing" max=${size || 1} value=${sent} /><p class="meta">Importing. Keep this page open.</p>`}
      ${whose === who.id && results.length > 0 && html`<ul class="rows results">${results.map(row)}</ul>`}
    </div>`;
}
