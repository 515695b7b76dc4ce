"""A memory that comes up is told a little more vaguely afterwards. It can lose details, and never gain any."""

import re
from itertools import takewhile
from typing import Annotated

from pydantic import Field
from sqlalchemy import Connection

from clankad.companion.companion import Companion
from clankad.errors import ModelError
from clankad.memory import memories as stored
from clankad.memory import memory_queries
from clankad.memory.job_queue import Job
from clankad.memory.memories import Memory
from clankad.memory.writer import Writer
from clankad.mind import names_and_numbers
from clankad.mind.model_questions import ask_of_each, instruction, label
from clankad.mind.prompt_prefix import Prefix
from clankad.mind.subject import OWN, RELATIONS, SELF, in_first_person, subject_of
from clankad.text.dates import RELATIVE
from clankad.text.tokens import estimate
from clankad.text.words import STOP_WORDS, is_looping, one_line, sentences, terms, topic, words

PER_CALL, PER_NIGHT = 2, 6
LONGEST = 150  # Tokens.
# The share of its details that one night can take at full drift, and that all nights together can.
A_NIGHT = {"faint": 0.5, "normal": 0.35, "vivid": 0.15, "seared": 0.0}
AT_MOST = 0.5
_VAGUE_WORDS = "somewhere someone sometime somehow thing kind sort place vaguely remember recall mentioned"
_VAGUE = frozenset(terms(_VAGUE_WORDS))
_PLACING = "in|at|on|near|during|with"
_NOUN_PHRASE = re.compile(rf"\b(?:an?|the|some|his|her|{_PLACING}) (?!user\b)(?=([\w -]+))", re.IGNORECASE)
_CLOSING_PHRASE = re.compile(
    rf"(?<!\bis)(?<!\bwas)(?<!\bare) (?:{_PLACING}) ([\w -]+)(?=[.!]|$)", re.IGNORECASE
)
_ESSENTIAL = frozenset(terms("former ex late fake false toy imaginary alleged possible old new quit stopped"))
_QUALIFYING = frozenset(
    """not no never nor neither without almost could if maybe might perhaps probably should unless was were will
    would had""".split()
)
_QUOTED = re.compile(r'["“][^"”]+["”]')
_OF_THE_USER = frozenset("user you your they their".split())


def _details(text: str) -> list[str]:
    return [term for term in topic(text) if term not in _VAGUE]


def _qualifiers(text: str) -> list[str]:
    return [word for word in words(text) if word in _QUALIFYING]


def _incidental(text: str) -> set[str]:
    """Words that describe a thing, and a closing phrase of place or manner: all that can go and leave it true."""
    found: list[str] = []
    for phrase in _NOUN_PHRASE.finditer(text):
        found += list(takewhile(lambda word: word not in STOP_WORDS, words(phrase[1])))[:-1]
    found += _CLOSING_PHRASE.findall(text)
    return set(terms(" ".join(found))) - _ESSENTIAL


def _fixed(memory: Memory) -> set[str]:
    """The details that may never go."""
    text = memory.text
    held = [*names_and_numbers.names(text), *RELATIONS.intersection(words(text))]
    held += [word for word in words(text) if names_and_numbers.numbers(word)]
    held += [match[0] for match in (*_QUOTED.finditer(text), *RELATIVE.finditer(text))]
    if memory.kind == "episode":  # It retells what the user said about themselves.
        held += [each for each in sentences(text) if not _OF_THE_USER.isdisjoint(words(each))]
    return set(terms(" ".join(held))) | (set(_details(text)) - _incidental(text))


def _may_drift(memory: Memory) -> bool:
    if memory.author == "owner" or memory.is_open or memory.card or estimate(memory.text) > LONGEST:
        return False
    of_themselves = memory.subject == "user" or any(
        not SELF.isdisjoint(words(source.quote)) for source in memory.evidence
    )
    if memory.kind == "episode":
        return True
    return memory.form == "note" and not (of_themselves or memory.subject == "companion")


def plan(db: Connection, conversation_id: int, drift: float) -> list[tuple[int, int]]:
    """The memories that came up and can blur, each with the number of details that it may lose tonight."""
    planned = []
    for memory in filter(_may_drift, memory_queries.recalled_in(db, conversation_id)):
        nights = memory_queries.count_conversations_recalling(db, memory.id)
        whole, left = len(_details(memory.first_text or memory.text)), _details(memory.text)
        may_lose = int(whole * min(AT_MOST, nights * drift * A_NIGHT[memory.level])) - (whole - len(left))
        if may_lose > 0 and set(left) - _fixed(memory):
            planned.append((memory.id, may_lose))
    return planned[:PER_NIGHT]


async def propose(companion: Companion, job: Job, prefix: Prefix, planned: dict[int, int]) -> dict[int, str]:
    found = await companion.vault.read(stored.by_id, planned)
    if not found:
        return {}
    lines = "\n".join(
        f"{label(each.id)} (leave out at most {planned[each.id]} details): {one_line(each.text)}"
        for each in found.values()
    )
    wanted = {each.id: Annotated[str, Field(max_length=len(each.text) + 30)] for each in found.values()}
    tellings = await ask_of_each(companion, job, prefix, instruction("drift", memories=lines), str, wanted)
    if any(not words(text) or is_looping(text) for text in tellings.values()):
        raise ModelError("The model's retelling of a memory was empty, or repeated itself.")
    return {memory_id: companion.safe(one_line(text)) for memory_id, text in tellings.items()}


def _fault(memory: Memory, telling: str, may_lose: int) -> str | None:
    old, new = memory.text, telling
    before, after = _details(old), _details(new)
    # Small words count too: "from Ann" is not "for Ann".
    rest, vague = iter(words(in_first_person(old))), words(f"a an the some something or other {_VAGUE_WORDS}")
    faults = {
        "It adds something, or changes the order.": not all(
            word in rest for word in words(in_first_person(new)) if word not in vague
        ),
        "It loses a name, a number, a date, or something else that must stay.": not _fixed(memory)
        & set(before)
        <= set(after),
        "It loses too much.": len(before) - len(after) > may_lose,
        "It changes what is denied or doubted.": _qualifiers(old) != _qualifiers(new),
        "It changes who it is about.": memory.kind != "episode"
        and (subject_of(new) != subject_of(old) or bool((SELF | OWN).intersection(words(new)))),
        "It passes new words off as a quote.": not set(_QUOTED.findall(telling))
        <= set(_QUOTED.findall(memory.text)),
    }
    return next((fault for fault, found in faults.items() if found), None)


def apply(writer: Writer, tellings: dict[int, str], planned: dict[int, int]) -> int:
    """Returns how many drifted."""
    drifted = 0
    for memory in filter(_may_drift, stored.by_id(writer.db, tellings).values()):
        telling = tellings[memory.id]
        if _details(telling) == _details(memory.text):
            continue
        if fault := _fault(memory, telling, planned[memory.id]):
            writer.refuse({"id": memory.id, "text": telling, "change": "drift"}, fault)
        else:
            drifted += writer.drift(memory, telling)
    return drifted
