// Reminders: listing, setting, moving and cancelling them.
import { post, usersClock } from "../lib/api.js";
import { html } from "../lib/html.js";
import { usePaged } from "../lib/loading.js";
import { dotted, longDayAndTime } from "../lib/words.js";
import { Button, Field, Heading } from "../parts/controls.js";
import { ask } from "../parts/dialog.js";
import { Empty, listOf, tell } from "../parts/messages.js";

const REPEATS = {
  once: "Once",
  daily: "Every day",
  weekdays: "Every weekday",
  weekly: "Every week",
  monthly: "Every month",
  yearly: "Every year",
};

/** @param {Shapes["Reminder"]} reminder */
export const reminderTime = ({ at, repeat }) => dotted(longDayAndTime(at), repeat && REPEATS[repeat].toLowerCase());

/** As a field for a date and a time holds it. @param {Date} at */
const onTheClock = (at) => new Date(at.getTime() - at.getTimezoneOffset() * 60_000).toISOString().slice(0, 16);

/** @param {(name: "at" | "repeat") => object} bind */
const timeFields = (bind) =>
  html`<${Field} label="When" type="datetime-local" required ...${bind("at")} />
    <${Field} label="Repeat" options=${REPEATS} ...${bind("repeat")} />`;

/** @param {string} at */
const timed = (at) => ({ at: new Date(at).toISOString(), time_zone: usersClock().time_zone });

/** @param {Who} who */
const add = (who) =>
  ask({
    title: "Set a reminder",
    verb: "Set",
    start: { text: "", at: "", repeat: "once" },
    fields: (bind) => html`<${Field} label="Remind me of" required autofocus ...${bind("text")} />${timeFields(bind)}`,
    act: ({ text, at, repeat }) =>
      post(`${who.path}/reminders`, { text, ...timed(at), repeat: repeat === "once" ? null : repeat }),
  });

/** @param {{who: Who, reminder: Shapes["Reminder"]}} props */
export function ReminderButtons({ who, reminder: { id, text, at, repeat } }) {
  const move = () =>
    ask({
      title: "Move this reminder",
      verb: "Move",
      start: { at: onTheClock(new Date(at)), repeat: repeat ?? "once" },
      fields: (bind) => html`<p class="said" dir="auto">${text}</p>${timeFields(bind)}`,
      act: (values) => post(`${who.path}/reminders/${id}/move`, { ...timed(values.at), repeat: values.repeat }),
    });
  const cancel = () =>
    post(`${who.path}/reminders/${id}/cancel`).then(() =>
      tell("The reminder is cancelled. `clanka doctor undo` brings it back."),
    );
  return (
    !who.archived &&
    html`<div class="actions">
      <button class="quiet" aria-label="Move the reminder: ${text}" onClick=${move}>Move</button>
      <${Button} class="quiet" aria-label="Cancel the reminder: ${text}" act=${cancel}>Cancel<//>
    </div>`
  );
}

/** @param {{who: Who}} props */
export function Reminders({ who }) {
  /** @param {Shapes["Reminder"]} reminder */
  const row = (reminder) =>
    html`<li class="entry" key=${reminder.id}>
      <div><span class="said" dir="auto">${reminder.text}</span><span class="meta">${reminderTime(reminder)}</span></div>
      <${ReminderButtons} who=${who} reminder=${reminder} />
    </li>`;
  const empty = html`<${Empty} title="No reminder is set">Ask in a chat: “Remind me at 5pm to call Mum.”<//>`;
  return html`<div class="view">
    <button class="back link" onClick=${() => history.back()}>← Back</button>
    <${Heading} title="Reminders" lead="${who.name} writes to you when one is due, as long as Clanka is running.">
      ${!who.archived && html`<button class="primary" onClick=${() => add(who)}>Set a reminder</button>`}
    <//>
    ${listOf(usePaged(`${who.path}/reminders`), row, empty)}
  </div>`;
}
