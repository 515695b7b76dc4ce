"""Settles a changed persona in one of three ways: continue, update or fork."""

import asyncio
import difflib
import re
from dataclasses import dataclass, replace

from sqlalchemy import Connection

from clanka_common.atomic_files import write_private
from clankad.companion.companion import Companion
from clankad.companion.registry import Created, Registry
from clankad.errors import BadFile, Conflict
from clankad.memory import chats, job_queue, vault_state
from clankad.memory.write_log import Stamp
from clankad.mind import reread
from clankad.soul.parse import Soul, same_persona
from clankad.soul.write import archived_text
from clankad.text.words import counted, one_line, sentences
from clankad.watched_files import read_text


@dataclass(frozen=True)
class Persona:
    persona: str
    changed: bool
    diff: list[str]


@dataclass(frozen=True)
class Updating:
    changed: bool
    left: int  # Memories still to be read again.


@dataclass(frozen=True)
class Forked(Created):
    archived: str


def _readable(companion: Companion) -> Soul:
    if problems := companion.soul_file.problems:
        raise BadFile(problems[0])
    return companion.soul


def _lines(persona: str) -> list[str]:
    """Split a persona into one sentence a line, however the file is wrapped."""
    blocks = re.split(r"(?m)^(#.*)$|\n(?=[-*] )|\n\n", persona)
    return [sentence for block in blocks if block for sentence in sentences(one_line(block))]


async def show(companion: Companion) -> Persona:
    current, settled = _readable(companion).persona, await companion.vault.read(vault_state.persona)
    if settled is None or same_persona(settled.text, current):
        return Persona(current, False, [])
    diff = difflib.unified_diff(_lines(settled.text), _lines(current), "settled", "now", n=1, lineterm="")
    return Persona(current, True, list(diff))


async def keep_memories(companion: Companion) -> bool:
    stamp = Stamp("owner", companion.shared.clock())
    return await companion.vault.write(vault_state.adopt_persona, _readable(companion).persona, stamp)


async def update(companion: Companion) -> Updating:
    persona = _readable(companion).persona

    def write(db: Connection) -> Updating:
        vault_state.require_unfrozen(db)
        changed = vault_state.adopt_persona(db, persona, Stamp("owner", companion.shared.clock()))
        if left := reread.count_left(db):
            job_queue.add(db, "reread")
        return Updating(changed, left)

    return await companion.vault.write(write)


async def fork(registry: Registry, companion: Companion) -> Forked:
    """Create a blank companion from the edited soul, then archive the old one, so an interruption loses no edit."""
    soul, path, now = _readable(companion), companion.soul_file.path, companion.shared.clock()
    await companion.vault.read(vault_state.require_unfrozen)
    settled = await companion.vault.read(vault_state.persona)
    if settled is None or same_persona(settled.text, soul.persona):
        raise Conflict("The persona has not changed. For a blank copy, use `clanka init NAME --from FILE`.")
    text = read_text(path)
    lore = companion.lore_file.current.as_toml()
    created = await registry.create(soul.config.name, text, instead_of=companion.id, lore=lore)

    def archive(db: Connection) -> int:
        vault_state.require_unfrozen(db)
        vault_state.set_archived(db, True, Stamp("owner", now))
        for conversation in chats.open_conversations(db):
            chats.update_conversation(db, conversation.id, ended_at=now)
        return job_queue.drop(db)

    dropped = await companion.vault.write(archive)
    old_name = f"{soul.config.name[:50]} (until {now:%Y-%m-%d %H:%M})"
    await asyncio.to_thread(write_private, path, archived_text(text, old_name, settled.text))
    if dropped:
        jobs = counted(dropped, "job")
        notice = f"The old companion had {jobs} left, now dropped. Its transcript is whole."
        created = replace(created, notices=[*created.notices, notice])
    return Forked(**vars(created), archived=companion.id)
