// The soul, the model and new companions. It works without a companion, and for one that can't be opened.
import { html } from "../../lib/html.js";
import { href } from "../../lib/route.js";
import { Heading, Tabs } from "../../parts/controls.js";
import { Creating } from "./creating.js";
import { Model } from "./model.js";
import { Persona } from "./persona.js";

/** @param {{listed?: Shapes["ListedCompanion"], who?: Who, part: string}} props */
export function Setup({ listed, who, part }) {
  const here = part === "model" ? part : part === "new" || !listed ? "new" : "";
  const parts = [...(listed ? [["Persona", ""]] : []), ["New companion", "new"], ["Model", "model"]];
  const links = parts.map(([name, key]) => [name, href(listed?.id ?? "", "soul", key), key === here]);
  return html`<div class="view">
    ${
      listed
        ? html`<${Heading} title="Soul and set-up" lead="Who ${listed.name} is, and the model that speaks for it." />`
        : html`<${Heading} title="Welcome" lead="Make a companion to talk with. What it remembers stays on this machine, encrypted." />`
    }
    <${Tabs} label="Set-up" links=${links} />
    ${here === "model" ? html`<${Model} />` : here ? html`<${Creating} />` : html`<${Persona} id=${listed?.id} who=${who} />`}
  </div>`;
}
