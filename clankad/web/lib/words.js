// Numbers, times and names as the page writes them.

/** @param {Intl.DateTimeFormatOptions} options */
function written(options) {
  const format = new Intl.DateTimeFormat(undefined, options);
  return (/** @type {string | number | null} */ moment) => (moment ? format.format(new Date(moment)) : "undated");
}

export const day = written({ dateStyle: "medium" });
export const longDay = written({ dateStyle: "full" });
export const clock = written({ timeStyle: "short" });
export const longDayAndTime = written({ dateStyle: "full", timeStyle: "short" });
export const dayAndTime = written({ dateStyle: "medium", timeStyle: "short" });

const BY_PARTS = [{ year: "numeric" }, { year: "numeric", month: "long" }, { dateStyle: "medium" }].map(
  (options) => new Intl.DateTimeFormat(undefined, { .../** @type {object} */ (options), timeZone: "UTC" }),
);

/** A year, a month, a day, or two of one with a slash between. @param {string} label */
export function timeSpan(label) {
  const [first, last = first] = label.split("/");
  return BY_PARTS[first.split("-").length - 1].formatRange(new Date(first), new Date(last));
}

/** @param {number} count @param {string} one */
export function counted(count, one, many = one.endsWith("y") ? `${one.slice(0, -1)}ies` : `${one}s`) {
  return `${count.toLocaleString()} ${count === 1 ? one : many}`;
}

/** What a date field holds. A year that is half typed is no date yet. @param {string} date */
export const wholeDate = (date) => (date >= "1900" ? date : null);

/** Leaves out what is falsy. @param {unknown[]} parts */
export const dotted = (...parts) => parts.filter(Boolean).join(" · ");

/** @param {{role: string, speaker: string | null}} turn */
export function speaker({ role, speaker }) {
  if (role === "user" && (speaker ?? "owner") === "owner") return "You";
  return speaker ?? (role === "assistant" ? "Assistant" : "Someone");
}

export const KINDS = { fact: "Fact", preference: "Preference", promise: "Promise", thread: "Thread" };
export const OWN_KINDS = { self: "About itself", shared: "Nickname or joke" };
export const LEVELS = { faint: "Faint", normal: "Normal", vivid: "Vivid", seared: "Seared (pinned)" };
export const CARDS = {
  self: "Who you are",
  people: "Your people",
  projects: "Your projects",
  decisions: "Your decisions",
  ways: "Your ways",
  own: "Its own side",
};
