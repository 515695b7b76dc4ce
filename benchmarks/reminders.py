"""Whether a model sets the reminders that it is asked for, and no others. The cases are model-written.

Usage: python -m benchmarks.reminders [--url URL --model NAME]

Each reply is fixed, and gives nothing away.
"""

from datetime import datetime, timedelta

import click

from benchmarks.quality import daemon_for
from benchmarks.rig import endpoint_options, wait_for_embedder, wait_for_jobs
from clanka_client.shapes import Reminder

# A message, and its time: so long ahead, or as `strftime` gives a part of it. None is no reminder.
CASES: list[tuple[str, timedelta | dict[str, str] | None]] = [
    ("Remind me at 5pm to call mum", {"%H:%M": "17:00", "within": "1"}),
    ("can u ping me in twenty minutes about the pasta", timedelta(minutes=20)),
    (
        "Recuérdame cada lunes a las 8 de la mañana que saque la basura",
        {"%a %H:%M": "Mon 08:00", "repeat": "weekly"},
    ),
    ("Erinnere mich morgen um 15 Uhr an den Zahnarzt", {"%H:%M": "15:00", "within": "2"}),
    ("rappelle-moi dans deux heures d'arroser les tomates", timedelta(hours=2)),
    ("don't let me forget my passport on friday at 7am", {"%a %H:%M": "Fri 07:00"}),
    ("remind me every day at 9.30pm to take my pills", {"%H:%M": "21:30", "repeat": "daily"}),
    ("you remind me of my old teacher", None),
    ("remind me, what did I say my cat was called?", None),
    ("my driving test is on thursday at 10", None),
]


def is_right(found: list[Reminder], wanted: timedelta | dict[str, str] | None, said: datetime) -> bool:
    if wanted is None or len(found) != 1:
        return wanted is None and not found
    at = datetime.fromisoformat(found[0]["at"])
    if isinstance(wanted, timedelta):
        return abs(at - said - wanted) < timedelta(minutes=1) and not found[0]["repeat"]
    parts = all(at.strftime(form) == text for form, text in wanted.items() if form.startswith("%"))
    is_near = at - said <= timedelta(days=int(wanted.get("within", 7)))
    return parts and is_near and found[0]["repeat"] == wanted.get("repeat")


@click.command()
@endpoint_options
def main(url: str | None, model: str | None) -> None:
    right = {True: 0, False: 0}
    with daemon_for(url, model, None, []) as client:
        companion = client.companion(client.create("Wren")["id"])
        companion.prepare()
        wait_for_embedder(client)
        for number, (text, wanted) in enumerate(CASES):
            turn = companion.begin_turn(text, chat := f"case {number}")["turn"]
            companion.finish_turn(turn, "Okay.")
            wait_for_jobs(companion)
            [exchange] = companion.exchanges(chat)
            found = exchange["reminders"]
            passed = is_right(found, wanted, datetime.fromisoformat(exchange["message"]["at"] or ""))
            right[wanted is not None] += passed
            print(
                "right" if passed else "WRONG",
                text,
                [(x["text"], x["at"], x["repeat"]) for x in found],
                flush=True,
            )
            companion.take_back(turn)  # So that no case is shown another's memories.
    asked = sum(wanted is not None for _, wanted in CASES)
    print(f"Set rightly: {right[True]} of {asked}. Rightly not set: {right[False]} of {len(CASES) - asked}.")


if __name__ == "__main__":
    main()
