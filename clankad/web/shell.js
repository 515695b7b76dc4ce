// Chooses the companion and the view, and watches the companion for changes.
import { useEffect, useLayoutEffect, useRef } from "preact/hooks";
import { call, get, online, post } from "./lib/api.js";
import { html } from "./lib/html.js";
import { useListening } from "./lib/listening.js";
import { useLoad, usePolling } from "./lib/loading.js";
import { chatIn, href, route } from "./lib/route.js";
import { changed } from "./lib/shared.js";
import { Button, Heading } from "./parts/controls.js";
import { closeDialog, Dialog } from "./parts/dialog.js";
import { Advice, dropComplaint, Failure, tell, Toast, whenLoaded } from "./parts/messages.js";
import { Sidebar } from "./sidebar.js";
import { Archive } from "./views/archive/archive.js";
import { Chat } from "./views/chat/chat.js";
import { Chats } from "./views/chat/chats.js";
import { Doctor } from "./views/doctor.js";
import { Memories } from "./views/memories/memories.js";
import { Nights } from "./views/nights/nights.js";
import { People } from "./views/people/people.js";
import { Recall } from "./views/recall/recall.js";
import { Reminders } from "./views/reminders.js";
import { Roleplays } from "./views/roleplays.js";
import { Setup } from "./views/soul/setup.js";
import { Timeline } from "./views/timeline.js";

/** @type {Record<string, (props: {who: Who, part: string, turn: string}) => Child>} */
const VIEWS = {
  chat: Chat,
  chats: Chats,
  reminders: Reminders,
  memories: Memories,
  people: People,
  timeline: Timeline,
  roleplays: Roleplays,
  nights: Nights,
  recall: Recall,
  archive: Archive,
  doctor: Doctor,
};
const [WHILE_WORKING, AT_REST] = [1000, 4000];

function LanguageChoice() {
  /** @param {string} languages */
  const choose = (languages) => call("PUT", "/embedder", { languages });
  async function download() {
    tell("Downloading. You can go on talking meanwhile.");
    await choose("multilingual");
    tell("Recall now finds your language by meaning.");
  }
  return html`<${Button} act=${download}>Find it by meaning (480 MB)<//>
    <${Button} class="quiet" act=${() => choose("english")}>No, thanks<//>`;
}

/** @param {{who?: Who, view: string}} props */
function Banners({ who, view }) {
  /** @param {Child} text @param {Child} [remedy] */
  const banner = (text, remedy) => html`<div class="banner"><p>${text}</p>${remedy}</div>`;
  const away = html`<${Advice} text="Clanka isn't answering, so this page keeps trying. \`clanka daemon start\` starts it." />`;
  const unfreeze = () => post(`${who?.path}/doctor/unfreeze`);
  return html`<div class="banners" role="status">
    ${!online.use() && banner(away)}
    ${who?.archived && banner("This companion is archived. You can read it, but not talk with it.")}
    ${
      who?.frozen &&
      view !== "doctor" &&
      banner(
        "Frozen: nothing is said or kept, but you can look and mend.",
        html`<${Button} act=${unfreeze}>Unfreeze<//>`,
      )
    }
    ${
      who?.persona_changed &&
      view !== "soul" &&
      banner(
        "The persona has changed. Chat waits until you settle that.",
        html`<a href=${href(who.id, "soul")}>Settle it</a>`,
      )
    }
    ${who?.unsupported_language && banner(`You write in ${who.unsupported_language}, which recall finds only by its exact words.`, html`<${LanguageChoice} />`)}
    ${who?.problems.map((text) => banner(html`<${Advice} text=${text} />`))}
  </div>`;
}

/** Its state, and a nudge to every view when that has moved. @param {string | undefined} id */
function useWatched(id) {
  const path = `/companions/${encodeURIComponent(id ?? "")}`;
  /** @type {import("./lib/loading.js").Loaded<Who | null>} */
  const state = useLoad(async () => (id ? { ...(await get(path)), path } : get("/health").then(() => null)), [id]);
  const who = state.stale ? undefined : (state.data ?? undefined);
  const working = who && !who.frozen && who.pending_jobs > who.failed_jobs;
  usePolling(state, !online.use() || working ? WHILE_WORKING : AT_REST);
  const [seen, last] = [JSON.stringify(who), useRef(/** @type {string | undefined} */ (undefined))];
  useEffect(() => {
    if (seen && last.current) changed();
    last.current = seen;
  }, [seen]);
  return { state, who };
}

/** @param {{companions: Shapes["ListedCompanion"][]}} props */
function Rooms({ companions }) {
  const at = route.use();
  /** @param {string | null} id */
  const named = (id) => companions.find((each) => encodeURIComponent(each.id) === id || each.id === id);
  const listed =
    named(at.companion) ??
    named(localStorage.getItem("companion")) ??
    companions.find((each) => !each.archived) ??
    companions.at(0);
  const view = !listed || at.view === "soul" ? "soul" : Object.hasOwn(VIEWS, at.view) ? at.view : "chat";
  const { state, who } = useWatched(listed?.id);
  const main = useRef(/** @type {HTMLElement | null} */ (null));
  useListening(who?.path, (turn) => {
    const { view, part, turn: at } = route.get();
    const isInView = ["", "chat"].includes(view) && chatIn(part) === turn.chat && !at;
    if (!isInView) tell(`${turn.speaker} wrote: ${turn.text}`);
  });

  useEffect(() => {
    document.title = listed ? `${listed.name} · ${view} · Clanka` : "Clanka";
    if (listed) localStorage.setItem("companion", listed.id);
  }, [listed?.id, listed?.name, view]);
  useLayoutEffect(() => {
    closeDialog();
    dropComplaint();
    // Unless the view has put the focus somewhere itself.
    if (!main.current?.contains(document.activeElement)) main.current?.focus();
  }, [at]);

  const unopened = html`<div class="view">
    <${Heading} title="${listed?.name} can't be opened" />
    <${Failure} error=${state.error} again=${state.again} />
  </div>`;
  return html`<div class="shell">
    <button class="skip" onClick=${() => main.current?.focus()}>Skip to the content</button>
    <${Sidebar} companions=${companions} listed=${listed} who=${who} view=${view} />
    <main ref=${main} tabindex="-1" key=${listed?.id}>
      <${Banners} who=${who} view=${view} />
      ${
        view === "soul"
          ? html`<${Setup} listed=${listed} who=${who} part=${at.part} />`
          : who
            ? html`<${VIEWS[view]} who=${who} part=${at.part} turn=${at.turn} key=${view === "chat" ? `${at.part}/${at.turn}` : view} />`
            : state.error && !state.stale && unopened
      }
      <${Dialog} />
      <${Toast} />
    </main>
  </div>`;
}

export function Shell() {
  /** @type {import("./lib/loading.js").Loaded<Page<Shapes["ListedCompanion"]>>} */
  const companions = useLoad(() => get("/companions"), [route.use().companion]);
  return whenLoaded(companions, ({ items }) => html`<${Rooms} companions=${items} />`);
}
