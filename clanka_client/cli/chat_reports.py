"""The chat's slash commands that only print something."""

from itertools import islice

from clanka_client.cli.archive import store_line
from clanka_client.cli.output import (
    echo,
    memory_line,
    mood_line,
    print_notice,
    recalled_line,
    reminder_line,
    roleplay_line,
)
from clanka_client.companion import Companion
from clanka_client.shapes import Recalled

SHOWN_MEMORIES = 20


def status(companion: Companion) -> None:
    echo("\n".join(map(store_line, companion.stores())))


def roleplays(companion: Companion) -> None:
    echo("\n".join(map(roleplay_line, companion.roleplays())) or "You have played none yet.")
    print_notice("/roleplay NAME starts or resumes one.")


def memories(companion: Companion, roleplay: str | None) -> None:
    kept = list(islice(companion.memories(roleplay=roleplay), SHOWN_MEMORIES + 1))
    for memory in kept[:SHOWN_MEMORIES]:
        echo(memory_line(memory))
    if len(kept) > SHOWN_MEMORIES:
        print_notice("`clanka memories` shows them all.")
    if companion.state()["pending_jobs"]:
        print_notice("It is still deciding what to keep.")
    elif not kept:
        print_notice("Nothing kept yet.")


def why(companion: Companion, turn: int | None) -> None:
    def line(hit: Recalled) -> str:
        has_ended = hit["source"] == "memory" and companion.memory(hit["id"])["status"] != "current"
        return f"{recalled_line(hit)}  (no longer true)" if has_ended else recalled_line(hit)

    if turn is None:
        return print_notice("There is no reply to explain yet.")
    explanation = companion.why(turn)
    for heading, lines in (
        ("Recalled for that reply:", list(map(line, explanation["recalled"]))),
        ("Always in view:", list(map(memory_line, explanation["standing"]))),
    ):
        echo("\n".join([heading, *(lines or ["  nothing"])]))
    return None


def threads(companion: Companion) -> None:
    echo("\n".join(map(memory_line, companion.threads())) or "Nothing is open.")


def reminders(companion: Companion) -> None:
    echo("\n".join(map(reminder_line, companion.reminders())) or "No reminder is set.")


def mood(companion: Companion) -> None:
    state = companion.state()
    echo(f"It feels {state['feels']}: {mood_line(state['mood'])}")
