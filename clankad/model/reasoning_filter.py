"""Keeps a model's reasoning out of its reply while the reply streams."""

import re

from clankad.model.response_parsing import join_surrogates

# How each family of models opens and closes its reasoning.
TAGS = {
    "<think>": "</think>",
    "<THINK>": "</THINK>",
    "<thinking>": "</thinking>",
    "<thought>": "</thought>",
    "<reasoning>": "</reasoning>",
    "<seed:think>": "</seed:think>",
    "[THINK]": "[/THINK]",
    "◁think▷": "◁/think▷",
    "<|channel>thought": "<channel|>",
    "<|channel|>analysis": "<|channel|>final<|message|>",
    "<|begin_of_thought|>": "<|end_of_thought|>",
    "<|START_THINKING|>": "<|END_THINKING|>",
}
_PAIR_OF = {tag: pair for pair in TAGS.items() for tag in pair}
_ANY_TAG = re.compile("|".join(map(re.escape, _PAIR_OF)))
_TAG_PREFIXES = {tag[:length] for tag in _PAIR_OF for length in range(1, len(tag) + 1)}
_LONGEST_TAG = max(map(len, _PAIR_OF))


def _without_partial_tag(text: str) -> str:
    starts = range(max(0, len(text) - _LONGEST_TAG), len(text))
    return next((text[:start] for start in starts if text[start:] in _TAG_PREFIXES), text)


class ReasoningFilter:
    """Holds a model's output in `raw`, and gives the reply in it. A tag that occurs in `prompt` may be plain text.

    `template_opens` is whether the chat template itself opens the reasoning, so that only the closing tag is seen.
    """

    def __init__(self, prompt: str, *, template_opens: bool) -> None:
        self._tags_in_prompt = set(_ANY_TAG.findall(prompt))
        self._template_opens = template_opens
        self.raw = ""

    def _tags(self) -> tuple[str, str]:
        """Returns the pair of tags in use: the one that starts the output, or else the first not in the prompt."""
        text = self.raw.lstrip()
        for found in _ANY_TAG.finditer(text):
            if found.start() == 0 or found[0] not in self._tags_in_prompt:
                return _PAIR_OF[found[0]]
        return _PAIR_OF["<think>"]

    @property
    def has_only_closing_tag(self) -> bool:
        opening, closing = self._tags()
        before, closed, _ = self.raw.partition(closing)
        # Reasoning that the template opened may itself mention the tag.
        opened = before.lstrip().startswith(opening) if self._template_opens else opening in before
        return bool(closed) and not opened and (self._template_opens or closing not in self._tags_in_prompt)

    def reply(self, finish: str | None) -> str:
        """Returns the reply so far, without reasoning. `finish` is None while more may come."""
        (opening, closing), text = self._tags(), self.raw.lstrip()
        if self.has_only_closing_tag or (text.startswith(opening) and closing in text):
            text = text.partition(closing)[2]
        elif text.startswith(opening):
            if not (finish == "stop" and opening in self._tags_in_prompt):
                return ""
        elif self._template_opens and finish != "stop":
            return ""
        # Other tags may be part of a story, so they are reasoning only at the start.
        if opening == "<think>" and opening not in self._tags_in_prompt:
            text = re.sub(f"{re.escape(opening)}.*?(?:{re.escape(closing)}|$)", "", text, flags=re.DOTALL)
        text = text if finish else _without_partial_tag(text)
        return join_surrogates(text).strip()
