// A companion's persona, and settling a change to it.
import { useLayoutEffect, useRef } from "preact/hooks";
import { call, get, post, upload } from "../../lib/api.js";
import { html } from "../../lib/html.js";
import { useLoad } from "../../lib/loading.js";
import { go, href } from "../../lib/route.js";
import { changed } from "../../lib/shared.js";
import { counted } from "../../lib/words.js";
import { Button } from "../../parts/controls.js";
import { ask, Close, show } from "../../parts/dialog.js";
import { Markdown } from "../../parts/markdown.js";
import { complain, tell, whenLoaded } from "../../parts/messages.js";
import { Avatar, ChoosePicture } from "../../parts/pictures.js";
import { Editor } from "./editor.js";

/** @param {{who: Who}} props */
function Settling({ who }) {
  /** @type {import("../../lib/loading.js").Loaded<Shapes["Persona"]>} */
  const persona = useLoad(() => get(`${who.path}/soul`), []);
  const card = useRef(/** @type {HTMLElement | null} */ (null));
  // It appears above the Save button, which on a phone is a screen further down.
  useLayoutEffect(() => card.current?.scrollIntoView({ block: "end" }), [!persona.data]);
  const carryOn = () => post(`${who.path}/soul/continue`).then(() => tell("Settled. Its memories stay as they are."));
  const update = () =>
    post(`${who.path}/soul/update`).then(({ left }) => tell(`Settled. It will read ${counted(left, "memory")} again.`));
  const fork = () =>
    ask({
      title: "Start anew?",
      verb: "Archive and start anew",
      start: {},
      fields: () =>
        html`<p>${who.name} is archived with its old persona and all its memories. A blank companion takes its name.</p>`,
      act: () =>
        post(`${who.path}/soul/fork`).then(
          ({ id, notices }) => (go(href(id, "soul")), tell("Started anew.", ...notices)),
        ),
    });
  /** @param {string} line */
  function diffLine(line) {
    if (line.startsWith("@@")) return null;
    return html`<${{ "+": "ins", "-": "del" }[line[0]] ?? "span"}>${line.slice(1)}<//>`;
  }
  return html`<section ref=${card} class="card stack settling">
    <h2>The persona has changed</h2>
    ${whenLoaded(persona, ({ diff }) => html`<div class="diff said">${diff.slice(2).map(diffLine)}</div>`)}
    <p>Its memories were written by who it was before. What should become of them?</p>
    <div class="actions">
      <${Button} class="primary" act=${carryOn}>Keep them<//>
      <${Button} act=${update}>Have it read them again<//>
      <button onClick=${fork}>Start anew</button>
    </div>
  </section>`;
}

async function showGuide() {
  const { text } = await get("/souls/guide");
  show(
    "Writing a persona",
    html`<div class="stack"><${Markdown} text=${text} /><div class="actions"><${Close} label="Close" /></div></div>`,
  );
}

/** @param {Who} who */
async function showKey(who) {
  const { key } = await post(`${who.path}/key/show`);
  show(
    "Recovery key",
    html`<div class="stack">
      <p>Without its key this memory can't be opened. Keep a copy away from this machine, and show it to nobody.</p>
      <p><code>${key}</code></p>
      <div class="actions"><${Close} label="Close" /></div>
    </div>`,
  );
}

/** @param {{who: Who}} props */
function ChooseAvatar({ who }) {
  /** @param {File} file */
  const chosen = (file) => upload(`${who.path}/avatar`, {}, file, undefined, "PUT").then(changed, complain);
  return html`<div class="actions">
    <${Avatar} who=${who} />
    <${ChoosePicture} class="quiet" label="Choose an avatar" chosen=${chosen} />
    ${who.avatar && html`<${Button} class="quiet" act=${() => call("DELETE", `${who.path}/avatar`)}>Remove the avatar<//>`}
  </div>`;
}

/** @param {{id: string, who?: Who}} props */
export function Persona({ id, who }) {
  const path = `/companions/${encodeURIComponent(id)}/soul/file`;
  /** @type {import("../../lib/loading.js").Loaded<Shapes["SoulFile"]>} */
  const file = useLoad(() => get(path), []);
  return html`${who?.persona_changed && html`<${Settling} who=${who} />`}
    ${
      who?.counts.turns === 0 &&
      html`<p class="notice"><span>Change what you like, or <a href=${href(id, "chat")}>start talking</a> now.</span></p>`
    }
    ${who && !who.archived && html`<${ChooseAvatar} who=${who} />`}
    ${whenLoaded(file, (found) => html`<${Editor} id=${id} file=${found} path=${path} />`)}
    <div class="actions">
      <${Button} class="quiet" act=${showGuide}>How to write a persona<//>
      ${who && html`<${Button} class="quiet" act=${() => showKey(who)}>Show the recovery key<//>`}
    </div>`;
}
