"""Retells a recalled memory a little more vaguely, during sleep. It can lose details, and never gain any."""

import re
from itertools import takewhile
from typing import Annotated

from pydantic import Field
from sqlalchemy import Connection

from clankad.companion.companion import Companion
from clankad.errors import ModelError
from clankad.memory import memories, memory_queries
from clankad.memory.job_queue import Job
from clankad.memory.memories import Memory
from clankad.memory.relations import RELATIONS, in_first_person
from clankad.memory.writer import Writer
from clankad.mind import names_and_numbers
from clankad.mind.model_questions import ask_per_memory, instruction, memory_key
from clankad.mind.prompt_prefix import Prefix
from clankad.mind.subject import FIRST_PERSON, POSSESSIVES, subject_of
from clankad.text.dates import RELATIVE
from clankad.text.tokens import estimate
from clankad.text.words import STOP_WORDS, is_looping, one_line, sentences, terms, topic_terms, words

PER_CALL, PER_NIGHT = 2, 6
LONGEST = 150  # Tokens.
# The share of its details that one night can take at full drift, and that all nights together can.
MAX_LOSS_PER_NIGHT = {"faint": 0.5, "normal": 0.35, "vivid": 0.15, "seared": 0.0}
MAX_TOTAL_LOSS = 0.5
_VAGUE_WORDS = "somewhere someone sometime somehow thing kind sort place vaguely remember recall mentioned"
_VAGUE = frozenset(terms(_VAGUE_WORDS))
_PREPOSITIONS = "in|at|on|near|during|with"
_NOUN_PHRASE = re.compile(
    rf"\b(?:an?|the|some|his|her|{_PREPOSITIONS}) (?!user\b)(?=([\w -]+))", re.IGNORECASE
)
_CLOSING_PHRASE = re.compile(
    rf"(?<!\bis)(?<!\bwas)(?<!\bare) (?:{_PREPOSITIONS}) ([\w -]+)(?=[.!]|$)", re.IGNORECASE
)
_ESSENTIAL = frozenset(terms("former ex late fake false toy imaginary alleged possible old new quit stopped"))
_QUALIFYING = frozenset(
    """not no never nor neither without almost could if maybe might perhaps probably should unless was were will
    would had""".split()
)
_QUOTED = re.compile(r'["“][^"”]+["”]')
_OF_THE_USER = frozenset("user you your they their".split())


def _details(text: str) -> list[str]:
    return [term for term in topic_terms(text) if term not in _VAGUE]


def _qualifiers(text: str) -> list[str]:
    return [word for word in words(text) if word in _QUALIFYING]


def _incidental(text: str) -> set[str]:
    """Return the terms that can go and leave the text true: describing words, and a closing place or manner."""
    found: list[str] = []
    for phrase in _NOUN_PHRASE.finditer(text):
        found += list(takewhile(lambda word: word not in STOP_WORDS, words(phrase[1])))[:-1]
    found += _CLOSING_PHRASE.findall(text)
    return set(terms(" ".join(found))) - _ESSENTIAL


def _fixed(memory: Memory) -> set[str]:
    """Return the details that may never go."""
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
    if memory.kind == "episode":
        return True
    is_first_person = any(FIRST_PERSON.intersection(words(source.quote)) for source in memory.evidence)
    return memory.form == "note" and memory.subject not in ("user", "companion") and not is_first_person


def plan(db: Connection, conversation_id: int, drift: float) -> list[tuple[int, int]]:
    """Return the ids of the recalled memories that can drift, each with how many details it may lose tonight."""
    planned = []
    for memory in filter(_may_drift, memory_queries.recalled_in(db, conversation_id)):
        nights = memory_queries.count_conversations_recalling(db, memory.id)
        whole, left = len(_details(memory.first_text or memory.text)), _details(memory.text)
        share = min(MAX_TOTAL_LOSS, nights * drift * MAX_LOSS_PER_NIGHT[memory.level])
        may_lose = int(whole * share) - (whole - len(left))
        if may_lose > 0 and set(left) - _fixed(memory):
            planned.append((memory.id, may_lose))
    return planned[:PER_NIGHT]


async def propose(companion: Companion, job: Job, prefix: Prefix, planned: dict[int, int]) -> dict[int, str]:
    found = await companion.vault.read(memories.by_id, planned)
    if not found:
        return {}
    lines = "\n".join(
        f"{memory_key(each.id)} (leave out at most {planned[each.id]} details): {one_line(each.text)}"
        for each in found.values()
    )
    schemas = {each.id: Annotated[str, Field(max_length=len(each.text) + 30)] for each in found.values()}
    question = instruction("drift", memories=lines)
    retellings = await ask_per_memory(companion, job, prefix, question, str, schemas)
    if any(not words(text) or is_looping(text) for text in retellings.values()):
        raise ModelError("The model's retelling of a memory was empty, or repeated itself.")
    return {memory_id: companion.redact(one_line(text)) for memory_id, text in retellings.items()}


def _fault(memory: Memory, retelling: str, may_lose: int) -> str | None:
    """Return why the retelling is refused, or None if it is acceptable."""
    old, new = memory.text, retelling
    before, after = _details(old), _details(new)
    # Small words count too: "from Ann" is not "for Ann". `in` consumes the iterator, which checks the order.
    rest, vague = iter(words(in_first_person(old))), words(f"a an the some something or other {_VAGUE_WORDS}")
    if not all(word in rest for word in words(in_first_person(new)) if word not in vague):
        return "It adds something, or changes the order."
    if _fixed(memory).intersection(before).difference(after):
        return "It loses a name, a number, a date, or something else that must stay."
    if len(before) - len(after) > may_lose:
        return "It loses too much."
    if _qualifiers(old) != _qualifiers(new):
        return "It changes what is denied or doubted."
    is_first_person = (FIRST_PERSON | POSSESSIVES).intersection(words(new))
    if memory.kind != "episode" and (subject_of(new) != subject_of(old) or is_first_person):
        return "It changes who it is about."
    if set(_QUOTED.findall(new)) - set(_QUOTED.findall(old)):
        return "It passes new words off as a quote."
    return None


def apply(writer: Writer, retellings: dict[int, str], planned: dict[int, int]) -> int:
    """Store the retellings that pass the checks, and return how many memories drifted."""
    drifted = 0
    for memory in filter(_may_drift, memories.by_id(writer.db, retellings).values()):
        retelling = retellings[memory.id]
        if _details(retelling) == _details(memory.text):
            continue
        if fault := _fault(memory, retelling, planned[memory.id]):
            writer.log_refusal({"id": memory.id, "text": retelling, "change": "drift"}, fault)
        else:
            drifted += writer.drift(memory, retelling)
    return drifted
