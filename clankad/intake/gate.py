"""Cleans text from outside. It is the one step between that text and storage or a model."""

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
        if not self.redacted:
            return []
        return [f"Redacted before anything was stored or sent: {', '.join(self.redacted)}."]


Gate = Callable[[str], CleanText]


@dataclass(frozen=True, kw_only=True)
class CleanMessage(markers.OpeningMarkers):
    """A user's message after the gate: redacted, and with its markers and asides taken out of the text."""

    text: str
    asides: list[str]
    notices: list[str]


def clean_text(text: str, *doctor_tokens: str | None) -> CleanText:
    """Redact credentials and the doctor token from any text, wherever it comes from."""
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


def is_doctor_token(incoming_text: str, doctor_token: str | None) -> bool:
    def bare(text: str) -> list[str]:
        return text.strip().rstrip(".!").casefold().split()  # A phone adds the full stop by itself.

    return doctor_token is not None and bare(incoming_text) == bare(doctor_token)


def clean_message(incoming_text: str, doctor_token: str | None) -> CleanMessage:
    """Clean a user's chat message, which is the only text in which markers count."""
    # Markers come out first: a secret next to `||` must not swallow it, nor an aside split a secret.
    text, asides = markers.take_asides(incoming_text)
    text, opening = markers.take_opening(text)
    if not (text or asides) and opening == markers.OpeningMarkers():
        raise BadInput("The message is empty.")
    clean, *clean_asides = parts = [clean_text(part, doctor_token) for part in (text, *asides)]
    notices = joined(parts).notices
    if text.count(markers.OMITTED) > incoming_text.count(markers.OMITTED):
        notices.append(
            "What stood between || and || was taken as an aside and is not stored. Put code in backticks."
        )
    if markers.has_unclosed_aside(text):
        notices.append("A || has no partner, so the words beside it were heard and are stored.")
    asides = [aside.text for aside in clean_asides]
    return CleanMessage(**vars(opening), text=clean.text, asides=asides, notices=notices)
