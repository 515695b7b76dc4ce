import { useLayoutEffect, useState } from "preact/hooks";

/**
 * A value that several parts of the page watch.
 * @template T
 * @param {T} value
 */
export function shared(value) {
  /** @type {Set<() => void>} */
  const watchers = new Set();
  return {
    get: () => value,
    /** @param {T} next */
    set(next) {
      if (next === value) return;
      value = next;
      watchers.forEach((tell) => tell());
    },
    use() {
      const [, show] = useState(() => value);
      useLayoutEffect(() => {
        const tell = () => show(() => value);
        watchers.add(tell);
        tell();
        return () => void watchers.delete(tell);
      }, []);
      return value;
    },
  };
}

/** Goes up whenever what is on show may be stale. */
export const version = shared(0);
export const changed = () => version.set(version.get() + 1);
