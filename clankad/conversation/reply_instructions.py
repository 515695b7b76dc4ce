"""What the companion's traits and state ask of one reply. It all rides in the last message."""

import re
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from sqlalchemy import Connection

from clankad.conversation.correction_notices import confirmations
from clankad.conversation.recall_text import line
from clankad.intake.gate import CleanMessage
from clankad.memory import mood, prompt_cues, transcript
from clankad.memory.chats import Conversation
from clankad.memory.prompt_cues import Cue
from clankad.memory.transcript import Turn
from clankad.soul.parse import SoulConfig
from clankad.text.due_dates import is_reminder
from clankad.text.templates import phrase

Tiredness = Literal["rested", "tired", "sleepy"]
MOST_DUE = 3  # In one conversation. The rest wait for the next.
MOST_PUSHBACKS = 4  # In one window, at full contrariness.
ASKS_AGAIN_AFTER, THREADS_APART = 10, 4  # Messages.
_OPINION = re.compile(
    r"\b(?:I (?:think|reckon|believe|bet|plan|decided|want to)|I['’]ve decided|should|going to|gonna|best|worst|better"
    r"|overrated|pointless|obviously|agree|(?:good|great) idea)\b|\b(?:right|isn['’]t it)\?",
    re.IGNORECASE,
)
_DISAGREEING = re.compile(
    r"\bI (?:have to |must )?disagree|\bI (?:don['’]t|do not|can['’]t) agree|\bI['’]m not (?:so sure|convinced)"
    r"|\bI (?:don['’]t|do not) think (?:so|that|you)"
    r"|\b(?:a bad idea|a mistake|you['’]re wrong|push back|see it differently)\b",
    re.IGNORECASE,
)
_NOTICES = {
    "tired": "It is getting tired.",
    "sleepy": "It would like to sleep. /sleep, or a message that starts with zz, lets it; you can also go on.",
}


def cue(name: str, /, **values: object) -> str:
    return " " + phrase("clankad.conversation", "prompts/cues.toml", name, **values)


@dataclass
class Directions:
    text: str = ""
    cues: list[Cue] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    tiredness: Tiredness = "rested"
    thread: tuple[Cue, str] | None = None  # With its line, which is memory and so must fit the budget.


def _thread(
    db: Connection, soul_config: SoulConfig, talk: Conversation, now: datetime, given: list[tuple[int, Cue]]
) -> tuple[Cue, str] | None:
    raised = [turn_id for turn_id, each in given if each.memory_id]
    if raised and raised[-1] in [
        each.id for each in transcript.page(db, talk.id, None, 2 * THREADS_APART, True)
    ]:
        return None
    if len(raised) < MOST_DUE and (due := prompt_cues.thread_come_due(db, now)):
        reminds = due.subject == "companion" or is_reminder(due.statement)
        return Cue("due", due.id), line(due) + cue("reminder" if reminds else "due")
    if raised:  # One a conversation is a friend; more is a nag.
        return None
    rested = prompt_cues.thread_rested(db, now, soul_config.persistence, talk.id)
    return (Cue("thread", rested.id), line(rested) + cue("thread")) if rested else None


def _pushback(db: Connection, soul_config: SoulConfig, turn: Turn) -> Literal["pushback", "let_go"] | None:
    """Its share of each window, spread out. Disagreeing unasked counts against that too."""
    if not _OPINION.search(turn.text[:4000]):
        return None
    allowed, recent = (
        round(MOST_PUSHBACKS * soul_config.contrariness),
        transcript.last_awake(db, 2 * soul_config.pushback_window),
    )
    messages = [each.id for each in recent if each.role == "user" and each.id != turn.id][
        : soul_config.pushback_window - 1
    ]
    pushed = {turn_id for turn_id, each in prompt_cues.given_for(db, messages) if each.name == "pushback"}
    pushed |= {
        each.parent_id or 0 for each in recent if each.role == "assistant" and _DISAGREEING.search(each.text)
    }
    ago = [place for place, turn_id in enumerate(messages, 1) if turn_id in pushed]
    if len(ago) >= allowed:
        return "let_go"
    return "pushback" if not ago or ago[0] >= soul_config.pushback_window // allowed else None


def _tire(
    found: Directions,
    soul_config: SoulConfig,
    share: float,
    given: list[tuple[int, Cue]],
    history: list[Turn],
) -> None:
    found.tiredness = (
        "sleepy" if share >= soul_config.sleep_at else "tired" if share >= soul_config.tired_at else "rested"
    )
    if found.tiredness == "rested":
        return
    asked = max((turn_id for turn_id, each in given if each.name == "sleepy"), default=None)
    since = sum(each.role == "user" and each.id > (asked or 0) for each in history)
    name: Literal["sleepy", "tired"] = (
        "sleepy" if found.tiredness == "sleepy" and (not asked or since >= ASKS_AGAIN_AFTER) else "tired"
    )
    found.text += cue(name)
    if name == "sleepy" or not any(each.name in _NOTICES for _, each in given):
        found.cues.append(Cue(name))
        found.notices.append(_NOTICES[name])


def directions(
    db: Connection,
    soul_config: SoulConfig,
    talk: Conversation,
    turn: Turn,
    clean: CleanMessage,
    now: datetime,
    share: float,
) -> Directions:
    """`share` is how much of the conversation's allowance is used."""
    found, feeling = Directions(), mood.current(db)
    if feeling.in_words:
        found.text += cue("mood", mood=feeling.in_words)
    found.notices += confirmations(db, turn)
    if clean.goodnight:
        found.text += cue("goodnight")
        return found
    given = prompt_cues.given_in(db, talk.id)
    found.thread = _thread(db, soul_config, talk, now, given)
    if pushback := _pushback(db, soul_config, turn):
        found.text += cue(pushback)
        found.cues += [Cue("pushback")] * (pushback == "pushback")
    tired = share >= min(soul_config.tired_at, soul_config.sleep_at)
    _tire(
        found,
        soul_config,
        share,
        given,
        transcript.page(db, talk.id, None, 2 * ASKS_AGAIN_AFTER + 2, True) if tired else [],
    )
    return found
