// A map of how people are related: you in the middle, your own people around you, and theirs beyond them.
import { html } from "../../lib/html.js";
import { href } from "../../lib/route.js";
import { counted } from "../../lib/words.js";
import { Empty } from "../../parts/messages.js";

const [WIDTH, HEIGHT, MOST, LONGEST] = [760, 640, 30, 16];
const CENTRE = { x: WIDTH / 2, y: HEIGHT / 2 };

/** @param {string} text */
const short = (text) => ([...text].length > LONGEST ? `${[...text].slice(0, LONGEST - 1).join("")}…` : text);

/** Each gets an equal angle, next to whoever they are related through. @param {Shapes["Person"][]} people */
function placed(people) {
  const ids = new Set(people.map((each) => each.id));
  /** @param {Shapes["Person"]} person */
  const isOuter = (person) => ids.has(person.related_to ?? 0);
  /** @param {Shapes["Person"]} person */
  const family = (person) => (isOuter(person) ? (person.related_to ?? 0) : person.id);
  const inOrder = people.toSorted((a, b) => family(a) - family(b) || Number(isOuter(a)) - Number(isOuter(b)));
  return inOrder.map((person, place) => {
    const angle = (2 * Math.PI * place) / inOrder.length - Math.PI / 2;
    // Many names need two rings, or they would overlap.
    const reach = isOuter(person) ? 1 : inOrder.length > 10 && place % 2 ? 0.86 : 0.62;
    return {
      person,
      x: CENTRE.x + Math.cos(angle) * reach * (CENTRE.x - 80),
      y: CENTRE.y + Math.sin(angle) * reach * (CENTRE.y - 55),
    };
  });
}

/** @param {{who: Who, everyone: Shapes["Person"][]}} props */
export function PeopleMap({ who, everyone }) {
  const alive = everyone.filter((each) => ["person", "pet"].includes(each.type));
  if (!alive.length) return html`<${Empty} title="Nobody to map">So far it knows only of places and projects.<//>`;
  const closestFirst = alive.toSorted(
    (a, b) => Number(!a.relation) - Number(!b.relation) || b.appears_with.length - a.appears_with.length,
  );
  const spots = placed(closestFirst.slice(0, MOST));
  const byId = new Map(spots.map((spot) => [spot.person.id, spot]));
  /** @typedef {{x: number, y: number}} Point */
  /** @param {Point} from @param {Point | undefined | false} to */
  const line = (from, to, kind = "") =>
    to && html`<line class=${kind} x1=${from.x} y1=${from.y} x2=${to.x} y2=${to.y} />`;
  const lines = spots.flatMap((spot) => {
    const { id, relation, related_to, appears_with } = spot.person;
    const shared = appears_with.filter((other) => other < id).map((other) => line(spot, byId.get(other), "shared"));
    return [line(spot, related_to ? byId.get(related_to) : !!relation && CENTRE), ...shared];
  });
  const nodes = spots.map(({ person: { id, name, relation, relation_may_have_ended, type }, x, y }) => {
    const caption = relation !== name && relation;
    const mark = relation_may_have_ended ? "?" : "";
    const label = caption ? `${name}, ${caption}` : name;
    return html`<a class=${type} href=${href(who.id, "people", id)} aria-label=${label + mark}>
      <circle cx=${x} cy=${y} r="9" />
      <text x=${x} y=${y - 15}>${short(name)}${caption ? "" : mark}</text>
      ${caption && html`<text class="relation" x=${x} y=${y + 27}>${short(caption)}${mark}</text>`}
    </a>`;
  });
  return html`<svg class="people-map" viewBox="0 0 ${WIDTH} ${HEIGHT}" role="group" aria-label="How your people are related">
      ${lines}
      <circle cx=${CENTRE.x} cy=${CENTRE.y} r="13" />
      <text x=${CENTRE.x} y=${CENTRE.y + 34}>You</text>
      ${nodes}
    </svg>
    <p class="meta">
      A solid line is a relation, and a dashed one joins those who share a memory. A question mark means that no current memory gives the relation.
      ${alive.length > MOST && ` The list has ${counted(alive.length - MOST, "other")}.`}
    </p>`;
}
