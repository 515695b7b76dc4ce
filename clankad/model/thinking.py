"""Keeps a model's `<think>` reasoning out of its reply while the reply streams."""

import re

from clankad.model.wire import rejoined

OPEN, CLOSE = "<think>", "</think>"
_BLOCK = re.compile(f"{OPEN}.*?(?:{CLOSE}|$)", re.DOTALL)


def _without_half_a_tag(text: str) -> str:
    start = text.rfind("<")
    half = start >= 0 and any(tag.startswith(text[start:]) for tag in (OPEN, CLOSE))
    return text[:start] if half else text


class Thinking:
    """`prompt` tells a tag from a word that the user brought up.

    `template_opens` is whether the chat template itself opens the block, so that only its end is seen.
    """

    def __init__(self, prompt: str, *, template_opens: bool) -> None:
        self._open_is_a_word = OPEN in prompt
        self._close_is_a_word = CLOSE in prompt and not template_opens
        self._template_opens = template_opens
        self.raw = ""

    @property
    def only_closed(self) -> bool:
        before, closed, _ = self.raw.partition(CLOSE)
        # Reasoning that the template opened may itself speak of the tag.
        opened = before.lstrip().startswith(OPEN) if self._template_opens else OPEN in before
        return bool(closed) and not opened and not self._close_is_a_word

    def reply(self, finish: str | None) -> str:
        """The reply so far; `finish` is None while more may come."""
        text = self.raw.lstrip()
        if self.only_closed or (text.startswith(OPEN) and CLOSE in text):
            text = text.partition(CLOSE)[2]
        elif text.startswith(OPEN):
            if not (finish == "stop" and self._open_is_a_word):
                return ""
        elif self._template_opens and finish != "stop":
            return ""
        if not self._open_is_a_word:
            text = _BLOCK.sub("", text)
        text = text if finish else _without_half_a_tag(text)
        return rejoined(text).strip()
