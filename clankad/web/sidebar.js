// Who is on show, the way to each view, and the theme.
import { useState } from "preact/hooks";
import { signOut } from "./lib/api.js";
import { html } from "./lib/html.js";
import { go, href, route } from "./lib/route.js";
import { Button, Field } from "./parts/controls.js";
import { Avatar } from "./parts/pictures.js";

const ICONS = {
  Chat: "M5 5h14a1 1 0 0 1 1 1v9a1 1 0 0 1-1 1h-8l-4 4v-4H5a1 1 0 0 1-1-1V6a1 1 0 0 1 1-1z",
  Memories: "M7 4h10v16l-5-4-5 4z",
  People: "M9 11a3 3 0 1 0 0-6 3 3 0 0 0 0 6zM3 19a6 6 0 0 1 12 0M16 5.5a3 3 0 0 1 0 5M18 14a6 6 0 0 1 3 5",
  Timeline: "M7 3v18M5 7h4M5 17h4M12 7h8M12 17h6",
  "Role-plays": "M4 5h16v7a8 8 0 0 1-16 0zM8 10h2M14 10h2M9 15a4 4 0 0 0 6 0",
  Nights: "M19.5 15A8 8 0 1 1 10 4.2 7 7 0 0 0 19.5 15z",
  Recall: "M4 7h16M4 12h11M4 17h6",
  Archive: "M4 5h16v4H4zM6 9v10h12V9M10 13h4",
  Doctor: "M3 12h4l3-7 4 14 3-7h4",
  Soul: "M12 3c1 4 6 6 6 11a6 6 0 0 1-12 0c0-2 1-4 3-5 0 2 1 3 2 3 1-3-1-5 1-9z",
};
/** By companion, the chat that was last open, which the Chat link goes back to. @type {Map<string, string>} */
const lastChat = new Map();
const THEMES = { auto: "As the system", light: "Light", dark: "Dark" };
const root = document.documentElement;
root.dataset.theme = localStorage.getItem("theme") ?? "auto";

function Options() {
  const [theme, setTheme] = useState(root.dataset.theme);
  /** @param {string} chosen */
  function choose(chosen) {
    localStorage.setItem("theme", (root.dataset.theme = chosen));
    setTheme(chosen);
  }
  return html`<${Field} label="Theme" options=${THEMES} value=${theme} set=${choose} />
    <${Button} act=${signOut}>Sign out<//>`;
}

/** @param {{companions: Shapes["ListedCompanion"][], listed?: Shapes["ListedCompanion"], who?: Who, view: string}} props */
export function Sidebar({ companions, listed, who, view }) {
  const names = Object.fromEntries(companions.map((each) => [each.id, each.name]));
  /** @param {string} id */
  const switchTo = (id) => go(href(id, view));
  const [id, { part }] = [listed?.id ?? "", route.use()];
  if (view === "chat") lastChat.set(id, part);
  const here = ["chats", "reminders"].includes(view) ? "chat" : view;
  /** @param {[string, string]} entry */
  function link([name, icon]) {
    const target = name.toLowerCase().replace("-", "");
    const failed = target === "doctor" && who?.failed_jobs;
    const parts = target === "chat" && lastChat.get(id) ? [lastChat.get(id) ?? ""] : [];
    return html`<a href=${href(id, target, ...parts)} aria-current=${here === target ? "page" : undefined}>
      <svg viewBox="0 0 24 24" aria-hidden="true"><path d=${icon} /></svg>
      <span>${name}</span>
      ${!!failed && html`<span class="dot" role="img" aria-label="(a job has failed)" />`}
      ${target === "chat" && !!who?.unread && html`<span class="dot new" role="img" aria-label="(unread messages)" />`}
    </a>`;
  }
  return html`<header class="who">
      <div>
        ${who && html`<${Avatar} who=${who} />`}
        <p class="name">${listed?.name ?? "Clanka"}</p>
        <p class="meta">${who && (who.frozen ? "is frozen" : `feels ${who.feels.replace("the user", "you").replace(/ and (?=.* and )/, ", ")}`)}</p>
      </div>
      <button class="quiet" popovertarget="options">Options</button>
      <div id="options" class="card stack" popover>
        ${companions.length > 1 && html`<${Field} label="Companion" options=${names} value=${listed?.id} set=${switchTo} />`}
        <${Options} />
      </div>
    </header>
    <nav class="rooms" aria-label="Views">${listed && Object.entries(ICONS).map(link)}</nav>`;
}
