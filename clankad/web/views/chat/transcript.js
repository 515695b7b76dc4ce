// The part of a chat that is on show, and keeping the reader's place in it.
import { useLayoutEffect, useState } from "preact/hooks";
import { get } from "../../lib/api.js";
import { loadPages, useLoad } from "../../lib/loading.js";

const [STEP, AROUND] = [20, 10];

/**
 * @typedef {{id: number, past?: Shapes["PastExchange"], first?: Shapes["Turn"]}} Item An exchange, or what it wrote first.
 * @typedef {{items: Item[], hasEarlier: boolean, hasLater: boolean, newest?: Shapes["Turn"]}} Stretch Oldest first.
 * @typedef {{count: number, later: number, anchor?: {id: string, top: number}}} Place
 */

/** How far each chat was read, while the page is open. @type {Map<string, Place>} */
const places = new Map();

/** @param {Who} who @param {string} conversation @param {number | null} at @param {Place} place @returns {Promise<Stretch>} */
async function stretchOf({ path }, conversation, at, { count, later }) {
  /** @type {Page<Shapes["PastExchange"]>[]} */
  const [shown, end] = await Promise.all([
    loadPages(`${path}/exchanges`, { conversation, at, later: at && later }, count + (at ? later : 0)),
    at && get(`${path}/exchanges`, { conversation, limit: 1 }),
  ]);
  const newest = (end ?? shown).items.at(0)?.message;
  const hasLater = !!newest && newest.id !== shown.items.at(0)?.message.id;
  const [from, to] = [shown.next ? Number(shown.next) : 0, Math.max(at ?? 0, shown.items.at(0)?.message.id ?? 0)];
  /** @type {Page<Shapes["Turn"]>} */
  const written = await loadPages(`${path}/chats/unprompted`, { conversation, after: hasLater ? to + 1 : null }, count);
  const items = [
    ...shown.items.map((past) => ({ id: past.message.id, past })),
    ...written.items.filter(({ id }) => id > from).map((first) => ({ id: first.id, first })),
  ];
  // What comes before the oldest of its own messages would leave a gap.
  const gap = written.next && Number(written.next) > from ? Number(written.next) : 0;
  const whole = items.filter(({ id }) => id >= gap).sort((one, other) => one.id - other.id);
  return { items: whole, hasEarlier: !!(shown.next || gap), hasLater, newest };
}

/** @param {HTMLElement} scroller @param {Element} item */
const topOf = (scroller, item) => item.getBoundingClientRect().top - scroller.getBoundingClientRect().top;

/** The first thing in view, and where it stands. @param {HTMLElement} scroller */
function anchorIn(scroller) {
  const items = [...scroller.querySelectorAll("[data-turn]")];
  const first = items.find((each) => topOf(scroller, each) + each.clientHeight > 0);
  return first && { id: first.getAttribute("data-turn") ?? "", top: topOf(scroller, first) };
}

/**
 * @param {Who} who @param {string} chat @param {number | null} at The turn to open at. Without it, the end.
 * @param {{current: HTMLElement | null}} scroller
 */
export function useTranscript(who, chat, at, scroller) {
  const key = `${who.id} ${chat} ${at}`;
  const place = places.get(key) ?? { count: at ? AROUND : STEP, later: AROUND };
  places.set(key, place);
  const [, redraw] = useState(0);
  const loaded = useLoad(() => stretchOf(who, chat, at, place), [key, place.count, place.later]);

  useLayoutEffect(() => {
    const box = scroller.current;
    if (!box || loaded.stale || !loaded.data) return;
    const opened = at && loaded.data.items.findLast(({ id }) => id <= at)?.id;
    const { id, top } = place.anchor ?? { id: opened, top: box.clientHeight / 5 };
    const item = id && box.querySelector(`[data-turn="${id}"]`);
    if (item) box.scrollTop += topOf(box, item) - top;
    if (document.activeElement === document.body) box.focus({ preventScroll: true }); // Its button may have gone.
  }, [loaded.stale, !loaded.data]);

  return {
    ...loaded,
    /** For when it scrolls. At the very end it stays at the end, however much is added. */
    remember() {
      const box = scroller.current;
      if (box && !loaded.stale) place.anchor = box.scrollTop > -2 && !at ? undefined : anchorIn(box);
    },
    /** @param {"count" | "later"} side */
    showMore(side) {
      if (scroller.current) place.anchor = anchorIn(scroller.current);
      place[side] += STEP;
      redraw(place.count + place.later);
    },
  };
}
