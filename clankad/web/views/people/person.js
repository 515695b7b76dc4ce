// One person: what is true of them, what was, and correcting who is who.
import { call, get, post } from "../../lib/api.js";
import { html } from "../../lib/html.js";
import { useLoad } from "../../lib/loading.js";
import { go, href } from "../../lib/route.js";
import { dotted } from "../../lib/words.js";
import { Button, Field } from "../../parts/controls.js";
import { ask } from "../../parts/dialog.js";
import { erase } from "../../parts/erasing.js";
import { MemoryRow } from "../../parts/memory.js";
import { tell, whenLoaded } from "../../parts/messages.js";

const TYPES = { person: "A person", pet: "A pet", place: "A place", project: "A project" };
const UNDOABLE = "`clanka doctor undo` takes it back.";

/** @param {Shapes["Person"]} person */
export const detailsOf = ({ name, relation, relation_may_have_ended, aliases }) =>
  dotted(
    [relation !== name && relation, relation_may_have_ended && "from an older memory"].filter(Boolean).join(", "),
    aliases.length > 0 && `also ${aliases.join(", ")}`,
  );

/** @param {Shapes["Person"]} person */
const described = (person) => (detailsOf(person) ? `${person.name} (${detailsOf(person)})` : person.name);

/** @param {{who: Who, person: Shapes["PersonPage"], everyone: Shapes["Person"][]}} props */
function Corrections({ who, person, everyone }) {
  const path = `${who.path}/people/${person.id}`;
  const others = everyone.filter((each) => each.id !== person.id);
  const memories = [...person.memories, ...person.history];
  const rename = () =>
    ask({
      title: `Rename ${person.name}`,
      verb: "Save",
      start: { name: person.name, type: person.type },
      fields: (bind) =>
        html`<${Field} label="Name" required autofocus maxlength="100" hint="It still knows them by their other names." ...${bind("name")} />
          <${Field} label="What it is" options=${TYPES} ...${bind("type")} />`,
      act: ({ name, type }) => call("PATCH", path, { name: name === person.name ? null : name, type }),
    });
  const merge = () =>
    ask({
      title: `Who else is ${person.name}?`,
      verb: "Make them one",
      start: { other: "" },
      fields(bind) {
        // A key that is a number would be put in the order of numbers.
        const options = Object.fromEntries([
          ["", "Choose someone"],
          ...others.map((each) => [`#${each.id}`, described(each)]),
        ]);
        return html`<${Field} label="The same as" required autofocus options=${options} ...${bind("other")} />`;
      },
      async act({ other }) {
        await post(`${path}/merge`, { other: Number(other.slice(1)) });
        tell("They are one now.", UNDOABLE);
      },
    });
  const split = () =>
    ask({
      title: "Which of these are about someone else?",
      verb: "Move them",
      start: /** @type {Record<string, any>} */ ({ name: "" }),
      fields: (bind) =>
        html`${memories.map(({ id, text }) => html`<${Field} label=${text} type="checkbox" ...${bind(`${id}`)} />`)}
          <${Field} label="That person's name" maxlength="100" hint="Leave it out if it is the same." ...${bind("name")} />`,
      async act({ name, ...ticked }) {
        const ids = Object.keys(ticked).filter((id) => ticked[id]);
        if (!ids.length) throw new Error("Tick at least one memory.");
        await post(`${path}/split`, { memories: ids.map(Number), name: name.trim() || null });
        go(href(who.id, "people"));
        tell("They are two now.", UNDOABLE);
      },
    });
  const forget = () => erase(`Forget ${person.name}?`, `${path}/forget`, {}, () => go(href(who.id, "people")));
  return html`<div class="actions">
    <button onClick=${rename}>Rename</button>
    ${others.length > 0 && html`<button onClick=${merge}>Merge</button>`}
    ${memories.length > 1 && html`<button onClick=${split}>Split</button>`}
    <${Button} class="risky" act=${forget}>Forget<//>
  </div>`;
}

/** @param {{who: Who, id: string, everyone: Shapes["Person"][]}} props */
export function PersonPage({ who, id, everyone }) {
  /** @type {import("../../lib/loading.js").Loaded<Shapes["PersonPage"]>} */
  const loaded = useLoad(() => get(`${who.path}/people/${id}`), []);
  /** @param {string} title @param {Memory[]} memories */
  const section = (title, memories) =>
    memories.length > 0 &&
    html`<h2>${title}</h2>
      <ul class="rows">${memories.map((memory) => html`<${MemoryRow} key=${memory.id} who=${who} memory=${memory} />`)}</ul>`;
  /** @param {Shapes["PersonPage"]} person */
  function page(person) {
    const linked = everyone.filter(
      (each) => person.appears_with.includes(each.id) || each.id === person.related_to || each.related_to === person.id,
    );
    const links = linked.map(
      (each, place) => html`${place > 0 && ", "}<a href=${href(who.id, "people", each.id)}>${each.name}</a>`,
    );
    return html`<header class="stack">
        <h1 dir="auto">${person.name}</h1>
        ${detailsOf(person) && html`<p class="meta">${detailsOf(person)}</p>`}
        ${linked.length > 0 && html`<p>See also ${links}.</p>`}
        <${Corrections} who=${who} person=${person} everyone=${everyone} />
        <p class="meta">Open a memory to see the words that it came from.</p>
      </header>
      ${section("Now", person.memories)} ${section("Earlier", person.history)}`;
  }
  return html`<div class="view">
    <a class="back" href=${href(who.id, "people")}>← People</a>
    ${!loaded.data && html`<h1 class="unseen">A person</h1>`}
    ${whenLoaded(loaded, page)}
  </div>`;
}
