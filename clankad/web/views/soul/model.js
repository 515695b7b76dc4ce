// Choosing the model, and finding out whether it will do.
import { useState } from "preact/hooks";
import { call, get, post } from "../../lib/api.js";
import { html } from "../../lib/html.js";
import { useLoad, usePolling } from "../../lib/loading.js";
import { href } from "../../lib/route.js";
import { counted, dotted } from "../../lib/words.js";
import { Button, Field, Form, useFields } from "../../parts/controls.js";
import { Advice, Notices, tell, whenLoaded } from "../../parts/messages.js";

const SERVERS = {
  ollama: "Ollama",
  lmstudio: "LM Studio",
  llamacpp: "llama.cpp",
  other: "Another OpenAI-compatible server",
  builtin: "The built-in model",
};
const CHECKS = {
  chat: "Chat",
  structured_output: "Keeping memories",
  context_window: "Context window",
  extractor: "Taking notes",
};

function useStatus() {
  /** @type {import("../../lib/loading.js").Loaded<Shapes["Status"]>} */
  const status = useLoad(() => get("/status"), []);
  usePolling(status, status.data?.model.builtin ? 1500 : null);
  return status;
}

const DOING = {
  starting: "The built-in model is starting…",
  downloading: "Downloading the built-in model, once…",
  quantizing: "Compressing the model for this machine, once…",
  loading: "The built-in model is loading…",
};

/** @param {{done: number, total: number}} props */
function DownloadFigures({ done, total }) {
  const [first] = useState({ done, at: Date.now() });
  const perSecond = ((done - first.done) * 1000) / (Date.now() - first.at);
  return html`<p class="meta">${dotted(
    `${(done / 1e9).toFixed(1)} of ${(total / 1e9).toFixed(1)} GB`,
    perSecond > 0 && `${(perSecond / 1e6).toFixed(1)} MB a second`,
    perSecond > 0 && `about ${counted(Math.ceil((total - done) / perSecond / 60), "minute")} left`,
  )}</p>`;
}

/** @param {{loading: Shapes["BuiltinState"]}} props */
function Loading({ loading: { state, done, total, error, why } }) {
  if (state === "failed") return html`<p class="held-up"><${Advice} text=${error ?? ""} /></p>`;
  const picked = why && html`<p class="meta"><span><${Advice} text=${why} /></span></p>`;
  if (state === "ready" || state === "unloaded") return picked;
  return html`<p class="meta">${DOING[state]}</p>
    ${!!total && html`<progress aria-label="The built-in model" max=${total} value=${done} />`}
    ${state === "downloading" && html`<${DownloadFigures} done=${done} total=${total} />`}
    ${picked}`;
}

/** @returns {Shapes["Welcome"] | undefined} */
export const useWelcome = () => useLoad(() => get("/welcome"), []).data;

/** A server is contacted only when its button is pressed. */
export function ServerOffer() {
  /** @param {string} server */
  async function use(server) {
    /** @type {Shapes["ChosenModel"]} */
    const chosen = await call("PUT", "/model", { server });
    tell(`Now using ${chosen.model}.`, ...chosen.notices);
  }
  return useWelcome()?.servers.map(
    ({ server, title }) =>
      html`<p class="notice">
        <span>${title} is installed. With one of its models, the built-in one needn't be downloaded.</span>
        <${Button} act=${() => use(server)}>Use ${title}<//>
      </p>`,
  );
}

/** For the chat, which may have to wait for the built-in model. @param {{who: Who}} props */
export function ModelProgress({ who }) {
  const builtin = useStatus().data?.model.builtin;
  if (!builtin || builtin.state === "ready") return null;
  if (builtin.state !== "unloaded") return html`<${Loading} loading=${builtin} />`;
  return html`<${ServerOffer} /><p class="notice"><span>
    This uses the small built-in model, which the first message downloads if need be. That can be up to 6 GB. Or <a href=${href(who.id, "soul", "model")}>choose another</a>.
  </span></p>`;
}

/** @param {{current: Shapes["ModelState"], chosen: () => void}} props */
function Choosing({ current: { base_url }, chosen }) {
  const [values, bind, setValues] = useFields({
    server: base_url ? "other" : "ollama",
    url: base_url ?? "",
    model: "",
    key: "",
  });
  const [choice, setChoice] = useState(/** @type {Shapes["ChosenModel"] | null} */ (null));
  const { server, url, model, key } = values;
  const builtin = server === "builtin";
  async function use() {
    const named = builtin ? {} : { model: model.trim() || null, api_key: key.trim() || null };
    setChoice(await call("PUT", "/model", { server: server === "other" ? url.trim() : server, ...named }));
    setValues({ ...values, key: "" });
    chosen();
  }
  return html`<${Form} verb="Use it" doing="Asking the server…" act=${use}>
    <${Field} label="Server" options=${SERVERS} ...${bind("server")} />
    ${
      server === "other" &&
      html`<${Field} label="Its address" required placeholder="https://models.example/v1"
      hint="Whoever runs it will see what you say, and what is recalled." ...${bind("url")} />`
    }
    ${
      !builtin &&
      html`<${Field} label="Model" list="models" hint="Left blank, the one in use stays if the server has it; otherwise its first is taken." ...${bind("model")} />
      <${Field} label="API key" type="password" hint="Only if it needs one. A key that is saved stays saved." ...${bind("key")} />`
    }
    <datalist id="models">${choice?.models.map((name) => html`<option value=${name} />`)}</datalist>
    <div class="stack" role="status">
      ${choice && html`<${Notices} notices=${[`Now using ${choice.model ?? "the built-in model"}.`, ...choice.notices]} />`}
    </div>
  <//>`;
}

export function Model() {
  const status = useStatus();
  const [checks, setChecks] = useState(/** @type {Shapes["ModelCheck"][] | null} */ ([]));
  async function check() {
    setChecks(null);
    setChecks((await post("/model/check").finally(() => setChecks([]))).items);
  }
  /** @param {Shapes["ModelCheck"]} check */
  const row = ({ name, ok, detail }) =>
    html`<li><div>
      <span><span class="tag ${ok ? "good" : "bad"}">${ok ? "works" : "fails"}</span> ${CHECKS[name]}</span>
      <span class="meta"><span><${Advice} text=${detail} /></span></span>
    </div></li>`;
  return whenLoaded(
    status,
    ({ model, embedder, problems }) =>
      html`<section class="card stack">
          <div class="spread">
            <div>
              <h2>${model.name}</h2>
              <p class="meta">${dotted(model.base_url ?? "Built in; a check downloads it if need be", "every companion uses it")}</p>
            </div>
            <${Button} act=${check}>${checks ? "Check it" : "Checking…"}<//>
          </div>
          ${model.builtin && html`<${Loading} loading=${model.builtin} />`}
          <${Notices} notices=${[model.warning, embedder.state === "failed" && embedder.detail, ...problems].filter(Boolean)} />
          <div role="status">${!!checks?.length && html`<ul class="rows">${checks.map(row)}</ul>`}</div>
        </section>
        <h2>Choose another</h2>
        <div class="narrow"><${Choosing} current=${model} chosen=${() => setChecks([])} /></div>`,
  );
}
