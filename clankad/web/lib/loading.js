// Hooks that load from the daemon, and load again whenever something has changed.
import { useEffect, useRef, useState } from "preact/hooks";
import { get, isOffline } from "./api.js";
import { version } from "./shared.js";

const LARGEST_PAGE = 1000;

/**
 * @template T
 * @typedef {{data?: T, error?: Error, stale: boolean, version: number, again: () => void}} Loaded
 */

/**
 * The last answer stays on show until the next has come. It is `stale` while it answers other `inputs`.
 * @template T
 * @param {() => Promise<T>} load @param {unknown[]} inputs
 * @returns {Loaded<T>}
 */
export function useLoad(load, inputs) {
  const [result, setResult] = useState(
    /** @type {{turn: number, key: string, asOf?: number, data?: T, error?: Error}} */ ({}),
  );
  const [tries, setTries] = useState(0);
  const turns = useRef(0);
  const key = JSON.stringify(inputs);
  useEffect(() => {
    const [turn, asOf] = [++turns.current, version.get()];
    load().then(
      (data) => setResult((last) => (last.turn > turn ? last : { turn, key, asOf, data })),
      // The banner tells of a daemon that is away, and what was on show may stay.
      (error) =>
        setResult((last) =>
          last.turn > turn || (isOffline(error) && last.key === key && last.data) ? last : { turn, key, error },
        ),
    );
  }, [key, tries, version.use()]);
  const { data, error, asOf = -1 } = result;
  return { data, error, stale: result.key !== key, version: asOf, again: () => setTries(tries + 1) };
}

/**
 * @template T
 * @typedef {Loaded<Page<T>> & {more: () => void}} Paged
 */

/** So many items of a list. @param {string} path @param {Record<string, unknown>} query @param {number} count */
export async function loadPages(path, query, count) {
  /** @type {Page<any>} */
  const list = { items: [], next: null };
  do {
    const limit = Math.min(LARGEST_PAGE, count - list.items.length);
    const page = await get(path, { ...query, limit, after: list.next ?? query.after });
    list.items.push(...page.items);
    list.next = page.next;
  } while (list.next && list.items.length < count);
  return list;
}

/**
 * A list that grows a page at a time. All of it is read anew, so nothing erased stays on show.
 * @param {string} path @param {Record<string, unknown>} query @param {number} size
 * @returns {Paged<any>}
 */
export function usePaged(path, query = {}, size = 40) {
  const key = JSON.stringify([path, query]);
  const [asked, setAsked] = useState({ key, count: size });
  const count = asked.key === key ? asked.count : size;
  const loaded = useLoad(() => loadPages(path, query, count), [key, count]);
  return { ...loaded, more: () => setAsked({ key, count: count + size }) };
}

/**
 * The value, once it has stopped changing.
 * @template T
 * @param {T} value
 */
export function useSettled(value, milliseconds = 200) {
  const [settled, settle] = useState(value);
  useEffect(() => {
    const timer = setTimeout(() => settle(value), milliseconds);
    return () => clearTimeout(timer);
  }, [JSON.stringify(value)]);
  return settled;
}

/**
 * Loads again so long after each answer, while the page is in view.
 * @param {Loaded<unknown>} loaded @param {number | null} milliseconds
 */
export function usePolling({ data, error, again }, milliseconds) {
  const latest = useRef(again);
  latest.current = again;
  useEffect(() => {
    if (milliseconds === null) return;
    const look = () => void (document.hidden || latest.current());
    const timer = setInterval(look, milliseconds);
    document.addEventListener("visibilitychange", look);
    return () => {
      clearInterval(timer);
      document.removeEventListener("visibilitychange", look);
    };
  }, [data, error, milliseconds]);
}
