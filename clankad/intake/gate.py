"""The one step between outside text and storage or a model."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from clankad.errors import BadInput
from clankad.intake import markers, secrets

MAX_MESSAGE = 100_000


@dataclass(frozen=True)
class CleanText:
    text: str
    redacted: list[str]

    @property
    def notices(self) -> list[str]:
        return (
            [f"Redacted before anything was stored or sent: {', '.join(self.redacted)}."]
            if self.redacted
            else []
        )


Gate = Callable[[str], CleanText]


@dataclass(frozen=True, kw_only=True)
class CleanMessage(markers.Opening):
    text: str
    asides: list[str]
    notices: list[str]


def clean_text(text: str, *doctor_tokens: str | None) -> CleanText:
    """Any text, from anywhere, without credentials or the doctor token."""
    found = list(secrets.find(text))
    for doctor_token in filter(None, doctor_tokens):
        matches = re.finditer(r"\s+".join(map(re.escape, doctor_token.split())), text, re.IGNORECASE)
        found += [secrets.Secret(match.start(), match.end(), "doctor token") for match in matches]
    parts: list[str] = []
    kinds: dict[str, None] = {}
    position = 0
    for secret in sorted(found, key=lambda secret: secret.start):
        if secret.start >= position:
            parts += [text[position : secret.start], f"[redacted {secret.kind}]"]
            kinds[secret.kind] = None
        position = max(position, secret.end)
    return CleanText("".join(parts) + text[position:], list(kinds))


def joined(parts: list[CleanText]) -> CleanText:
    kinds = dict.fromkeys(kind for part in parts for kind in part.redacted)
    return CleanText("".join(part.text for part in parts), list(kinds))


def is_doctor_token(message: str, doctor_token: str | None) -> bool:
    def bare(text: str) -> list[str]:
        return text.strip().rstrip(".!").casefold().split()  # A phone adds the full stop by itself.

    return doctor_token is not None and bare(message) == bare(doctor_token)


def clean_message(message: str, doctor_token: str | None) -> CleanMessage:
    """A user's chat message: the only text in which markers count."""
    # Markers come out first: a secret next to `||` must not swallow it, nor an aside split a secret.
    text, asides = markers.take_asides(message)
    text, opening = markers.take_opening(text)
    if not (text or asides) and opening == markers.Opening():
        raise BadInput("The message is empty.")
    aloud, *quiet = parts = [clean_text(part, doctor_token) for part in (text, *asides)]
    notices = joined(parts).notices
    if text.count(markers.UNHEARD) > message.count(markers.UNHEARD):
        notices.append(
            "What stood between || and || was taken as an aside and is not stored. Put code in backticks."
        )
    if markers.has_unclosed_aside(text):
        notices.append("A || has no partner, so the words beside it were heard and are stored.")
    return CleanMessage(
        **vars(opening), text=aloud.text, asides=[aside.text for aside in quiet], notices=notices
    )
