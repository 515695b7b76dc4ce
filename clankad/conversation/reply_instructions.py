"""Works out what the companion's traits and state ask of one reply. All of it goes in the last message."""

import re
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from sqlalchemy import Connection

from clankad.conversation.correction_notices import correction_notices_for
from clankad.conversation.recall_text import recall_line
from clankad.intake.gate import CleanMessage
from clankad.memory import mood, prompt_cues, transcript
from clankad.memory.chats import Conversation
from clankad.memory.prompt_cues import Cue
from clankad.memory.transcript import Turn
from clankad.soul.parse import SoulConfig
from clankad.text.due_dates import is_reminder
from clankad.text.templates import fill_entry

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


def cue_text(name: str, /, **values: object) -> str:
    """Return the instruction of that name from prompts/cues.toml, with a space before it."""
    return " " + fill_entry("clankad.conversation", "prompts/cues.toml", name, **values)


@dataclass
class ReplyInstructions:
    text: str = ""
    cues: list[Cue] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    tiredness: Tiredness = "rested"
    thread: tuple[Cue, str] | None = None  # With its line, which is memory and so must fit the budget.


def _thread(
    db: Connection,
    soul_config: SoulConfig,
    conversation: Conversation,
    now: datetime,
    given: list[tuple[int, Cue]],
) -> tuple[Cue, str] | None:
    """Pick an open thread to bring up, and return its cue and its line."""
    raised = [turn_id for turn_id, each in given if each.memory_id]
    recent = transcript.page(db, conversation.id, None, 2 * THREADS_APART, True) if raised else []
    if any(each.id == raised[-1] for each in recent):
        return None
    if len(raised) < MOST_DUE and (due := prompt_cues.due_thread(db, now)):
        reminds = due.subject == "companion" or is_reminder(due.statement)
        return Cue("due", due.id), recall_line(due) + cue_text("reminder" if reminds else "due")
    if raised:  # More than one in a conversation would be nagging.
        return None
    rested = prompt_cues.longest_waiting_thread(db, now, soul_config.persistence, conversation.id)
    return (Cue("thread", rested.id), recall_line(rested) + cue_text("thread")) if rested else None


def _pushback(db: Connection, soul_config: SoulConfig, turn: Turn) -> Literal["pushback", "let_go"] | None:
    """Decide whether to disagree. Each window has a quota, spread out, and disagreeing unasked uses it too."""
    if not _OPINION.search(turn.text[:4000]):
        return None
    allowed, window = round(MOST_PUSHBACKS * soul_config.contrariness), soul_config.pushback_window
    recent = transcript.latest_waking_turns(db, 2 * window)
    messages = [each.id for each in recent if each.role == "user" and each.id != turn.id][: window - 1]
    pushed = {turn_id for turn_id, each in prompt_cues.given_for(db, messages) if each.name == "pushback"}
    replies = [each for each in recent if each.role == "assistant"]
    pushed |= {each.parent_id or 0 for each in replies if _DISAGREEING.search(each.text)}
    ago = [index for index, turn_id in enumerate(messages, 1) if turn_id in pushed]
    if len(ago) >= allowed:
        return "let_go"
    return "pushback" if not ago or ago[0] >= window // allowed else None


def _tiredness(soul_config: SoulConfig, share: float) -> Tiredness:
    if share >= soul_config.sleep_at:
        return "sleepy"
    return "tired" if share >= soul_config.tired_at else "rested"


def _add_tiredness(
    db: Connection, instructions: ReplyInstructions, conversation: Conversation, given: list[tuple[int, Cue]]
) -> None:
    """Tell the model that it is tired. A sleepy one asks to sleep, but not with every message."""
    history = transcript.page(db, conversation.id, None, 2 * ASKS_AGAIN_AFTER + 2, True)
    asked = max((turn_id for turn_id, each in given if each.name == "sleepy"), default=None)
    since = sum(each.role == "user" and each.id > (asked or 0) for each in history)
    may_ask = not asked or since >= ASKS_AGAIN_AFTER
    name: Literal["sleepy", "tired"] = "sleepy" if instructions.tiredness == "sleepy" and may_ask else "tired"
    instructions.text += cue_text(name)
    if name == "sleepy" or not any(each.name in _NOTICES for _, each in given):
        instructions.cues.append(Cue(name))
        instructions.notices.append(_NOTICES[name])


def instructions_for(
    db: Connection,
    soul_config: SoulConfig,
    conversation: Conversation,
    turn: Turn,
    clean: CleanMessage,
    now: datetime,
    share: float,
) -> ReplyInstructions:
    """Collect the instructions for one reply. `share` is how much of the conversation's allowance is used."""
    instructions, feeling = ReplyInstructions(), mood.current(db)
    if feeling.in_words:
        instructions.text += cue_text("mood", mood=feeling.in_words)
    instructions.notices += correction_notices_for(db, turn)
    if clean.goodnight:
        instructions.text += cue_text("goodnight")
        return instructions
    given = prompt_cues.given_in(db, conversation.id)
    instructions.thread = _thread(db, soul_config, conversation, now, given)
    if pushback := _pushback(db, soul_config, turn):
        instructions.text += cue_text(pushback)
    if pushback == "pushback":
        instructions.cues.append(Cue("pushback"))
    instructions.tiredness = _tiredness(soul_config, share)
    if instructions.tiredness != "rested":
        _add_tiredness(db, instructions, conversation, given)
    return instructions
