"""Has the model write a soul from a brief."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

from clankad.companion.companion import SharedResources
from clankad.companion.registry import Created, Registry
from clankad.errors import ModelError
from clankad.intake.gate import clean_text
from clankad.mind.model_questions import instruction
from clankad.model.request import Message
from clankad.soul.lint import lint
from clankad.soul.parse import Finding, split_front_matter
from clankad.soul.write import guide
from clankad.text.words import is_looping, words
from clankad.watched_files import read_text

ROUNDS, MOST_TOKENS, FEWEST_WORDS = 3, 900, 12
_FENCED = re.compile(r"^```\w*\n(.*?)^```", re.DOTALL | re.MULTILINE)


@dataclass(frozen=True)
class Sketch:
    persona: str
    rounds: int
    faults: list[str]  # What lint still has to say.
    notices: list[str]


@dataclass(frozen=True)
class Drafted(Created):
    rounds: int
    findings: list[Finding]  # What lint still has to say.


def _persona(answer: str) -> str:
    """Strip from the answer a code fence, the model's own front matter, and any remark before the first heading."""
    body = split_front_matter(match[1] if (match := _FENCED.search(answer)) else answer)[1].strip()
    return re.sub(r"\A[^\n#]*:\s*\n(?=#)", "", body)


def _faults(persona: str, finish: str) -> tuple[list[str], bool]:
    """Return the faults to send back to the model, and whether the draft is usable in spite of them."""
    if finish == "length" or is_looping(persona):
        return ["It ran on too long. Keep it short, and say each thing once."], False
    if len(words(persona)) < FEWEST_WORDS:
        return ["It is too short to be a persona. Write all four sections."], False
    findings = lint(f'+++\nid = "draft"\nname = "Draft"\n+++\n{persona}').findings
    return [each.message for each in findings], all(each.severity == "warning" for each in findings)


async def sketch(shared: SharedResources, registry: Registry, name: str, brief: str) -> Sketch:
    """Have the model write and revise a persona, and return its best try. Nothing is created."""
    registry.require_unused_name(name)
    clean = clean_text(brief, None)
    question = instruction("draft", guide=guide(), name=clean_text(name, None).text, brief=clean.text)
    first = Message(role="user", content=question)
    messages, drafts, rounds = [first], list[tuple[list[str], str]](), 0
    with shared.model_queue.chatting():
        shared.model_queue.cached_conversation = None
        while rounds < ROUNDS:
            rounds += 1
            answer = await shared.model_queue.model.reply(messages, MOST_TOKENS, lambda _: None)
            persona = clean_text(_persona(answer.text), None).text
            faults, usable = _faults(persona, answer.finish)
            if usable:
                drafts.append((faults, persona))
            if not faults:
                break
            again = instruction("redraft", faults="\n".join(f"- {fault}" for fault in faults))
            last_try = Message(role="assistant", content=persona or "…")
            messages = [first, last_try, Message(role="user", content=again)]
    if not drafts:
        raise ModelError(
            f"The model wrote no usable soul in {ROUNDS} tries, so nothing was created. Try a larger model."
        )
    faults, persona = min(reversed(drafts), key=lambda each: len(each[0]))
    return Sketch(persona, rounds, faults, clean.notices)


async def draft(shared: SharedResources, registry: Registry, name: str, brief: str) -> Drafted:
    best = await sketch(shared, registry, name, brief)
    created = await registry.create(name, best.persona)
    findings = lint(read_text(Path(created.soul))).findings
    created = replace(created, notices=best.notices + created.notices)
    return Drafted(**vars(created), rounds=best.rounds, findings=findings)
