"""Describes the cached start of a prompt, to which a background job appends its question."""

from dataclasses import dataclass

from clankad.model.request import Message, merge_same_role
from clankad.text.templates import fill


def answer_tokens(window: int) -> int:
    return min(window // 4, 2048)


@dataclass(frozen=True)
class Prefix:
    """A conversation's prompt as the model has it cached, which a background job extends."""

    messages: list[Message]
    is_complete: bool  # No turn has been dropped or cut.
    room: int  # Tokens free for what is added.
    room_alone: int  # The same, after the system message alone.
    answer_tokens: int
    guide: str  # The guide to taking notes, if there is room for it. Without it the model only picks quotes.

    def with_guide(self, question: str) -> str:
        """Put the guide ahead of the question, unless the system message has it."""
        ahead = f"{self.guide}\n\n{fill('clankad.mind', 'prompts/after_guide.md')}\n\n"
        return question if self.guide in self.messages[0]["content"] else ahead + question

    def with_question(self, text: str, *, alone: bool = False) -> list[Message]:
        """Return the messages with the question appended. With `alone`, only the system message precedes it."""
        return merge_same_role([*self.messages[: 1 if alone else None], Message(role="user", content=text)])
