// The people, pets, places and projects in the memories: as a list, or as a map.
import { html } from "../../lib/html.js";
import { loadPages, useLoad } from "../../lib/loading.js";
import { href } from "../../lib/route.js";
import { Field, Heading, Tabs, useKeptFields } from "../../parts/controls.js";
import { Empty, whenLoaded } from "../../parts/messages.js";
import { PeopleMap } from "./map.js";
import { detailsOf, PersonPage } from "./person.js";

const GROUPS = { person: "People", pet: "Pets", place: "Places", project: "Projects" };

/** @param {{who: Who, everyone: Shapes["Person"][]}} props */
function List({ who, everyone }) {
  const [{ query }, bind] = useKeptFields(`${who.id} people`, { query: "" });
  const wanted = query.trim().toLocaleLowerCase();
  const found = everyone.filter((each) => `${each.name} ${detailsOf(each)}`.toLocaleLowerCase().includes(wanted));
  /** @param {Shapes["Person"]} person */
  const row = (person) =>
    html`<li key=${person.id}>
      <a class="opens" href=${href(who.id, "people", person.id)}>
        <span class="said" dir="auto">${person.name}</span>
        <span class="meta">${detailsOf(person)}</span>
      </a>
    </li>`;
  const groups = Object.entries(GROUPS).map(([type, title]) => {
    const ofType = found.filter((each) => each.type === type);
    return ofType.length > 0 && html`<h2>${title}</h2><ul class="rows">${ofType.map(row)}</ul>`;
  });
  return html`<div class="filters" role="search"><${Field} label="Search" type="search" ...${bind("query")} /></div>
    ${found.length ? groups : html`<${Empty} title="Nobody fits">Try another name, or a relation such as “sister”.<//>`}`;
}

/** @param {{who: Who, part: string}} props */
export function People({ who, part }) {
  /** @type {import("../../lib/loading.js").Loaded<Page<Shapes["Person"]>>} */
  const loaded = useLoad(() => loadPages(`${who.path}/people`, {}, Infinity), []);
  if (/^\d+$/.test(part))
    return html`<${PersonPage} key=${part} who=${who} id=${part} everyone=${loaded.data?.items ?? []} />`;
  const Part = part === "map" ? PeopleMap : List;
  const links = [
    ["List", href(who.id, "people"), Part === List],
    ["Map", href(who.id, "people", "map"), Part === PeopleMap],
  ];
  const empty = html`<${Empty} title="Nobody yet">
    <a href=${href(who.id, "chat")}>Tell ${who.name}</a> about someone in your life, and they get a page here.
  <//>`;
  return html`<div class="view">
    <${Heading} title="People" lead="Everyone that ${who.name} knows of, and the places and projects in your life." />
    <${Tabs} label="People" links=${links} />
    ${whenLoaded(loaded, ({ items }) => (items.length ? html`<${Part} who=${who} everyone=${items} />` : empty))}
  </div>`;
}
