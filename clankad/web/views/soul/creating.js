// A new companion: from a ready-made persona, a description or a character card.
import { post, upload } from "../../lib/api.js";
import { html } from "../../lib/html.js";
import { go, href } from "../../lib/route.js";
import { Field, Form, useFields } from "../../parts/controls.js";
import { tell } from "../../parts/messages.js";
import { ServerOffer, useWelcome } from "./model.js";

const STARTS = {
  template: "A ready-made persona",
  brief: "My description, written up by the model",
  card: "A character card",
};

export function Creating() {
  const [{ name, start, persona, brief, card, user }, bind] = useFields({
    name: "",
    start: "template",
    persona: "friend",
    brief: "",
    card: /** @type {File | null} */ (null),
    user: "",
  });
  const personas = Object.fromEntries(useWelcome()?.personas.map(({ id, summary }) => [id, summary]) ?? []);
  async function create() {
    /** @type {Shapes["Created"]} */
    const created =
      start === "card" && card
        ? await upload("/souls/card", { name, user }, card)
        : await (start === "brief" ? post("/souls/draft", { name, brief }) : post("/companions", { name, persona }));
    go(href(created.id, start === "template" ? "chat" : "soul"));
    tell(`${created.name} is ready.`, ...created.notices);
  }
  return html`<div class="narrow stack">
    <${ServerOffer} />
    <${Form} verb="Create" doing=${start === "brief" ? "The model is writing…" : "Creating…"} act=${create}>
      <${Field} label="Name" required ...${bind("name")} />
      <${Field} label="Start from" options=${STARTS} hint="You can rewrite the persona afterwards." ...${bind("start")} />
      ${start === "template" && html`<${Field} label="Who they are" options=${personas} ...${bind("persona")} />`}
      ${
        start === "brief" &&
        html`<${Field} label="Description" rows=${4} required placeholder="A retired lighthouse keeper, dry and patient." ...${bind("brief")} />`
      }
      ${
        start === "card" &&
        html`<${Field} label="Card" type="file" required hint="A picture, a JSON file or a CHARX file." ...${bind("card")} />
        <${Field} label="Your name" hint="It stands in for the card's {{user}}." ...${bind("user")} />`
      }
    <//>
  </div>`;
}
