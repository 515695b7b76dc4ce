"""Lists the ready-made personas that a new companion can start from."""

from dataclasses import dataclass
from typing import Literal

from clankad.text.templates import fill

PersonaId = Literal["friend", "explorer", "coach", "storyteller"]


@dataclass(frozen=True)
class ReadyPersona:
    id: PersonaId
    summary: str


READY_PERSONAS = [
    ReadyPersona("friend", "A dry, gentle friend who remembers the small things"),
    ReadyPersona("explorer", "A curious talker who finds everything interesting"),
    ReadyPersona("coach", "A steady coach who helps you keep to your plans"),
    ReadyPersona("storyteller", "A playful storyteller with a taste for bad puns"),
]


def text_of(persona: PersonaId, name: str) -> str:
    return fill(__name__, f"{persona}.md", name=name)
