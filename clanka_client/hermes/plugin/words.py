"""Tells the user's words from what Hermes adds to them, or sends in the user's role."""

import re

from agent.skill_commands import extract_user_instruction_from_skill_message

from .daemon import Json

_NOT_THE_USERS = (
    "[IMPORTANT:",
    "[ASYNC DELEGATION",
    "[Continuing toward",
    "[SYSTEM:",
    "[System:",
    "[/",
    "[The work looks",
)
_AHEAD = re.compile(
    r"\A(?:\[(?:System note:|Note: model|(?:The u|U)ser (?:sent|attached) |Replying to|If you need a closer"
    r"|You can examine).*?\](?:\n+|\Z))+",
    re.DOTALL,
)
_BEHIND = re.compile(r"\n\n--- (?:Context Warnings|Attached Context) ---\n.*", re.DOTALL)
_BLOCKED = re.compile(r"\[BLOCKED: SOUL\.md [^\]]*\]")


def own_words(message: str) -> str | None:
    """None if the user wrote none of it. Hermes gives a message with pictures as "", which stays so."""
    text = extract_user_instruction_from_skill_message(message)
    if text is None or text.startswith(_NOT_THE_USERS):
        return None
    words = _BEHIND.sub("", _AHEAD.sub("", text)).strip()
    return None if message and not words else words


def without(message: Json, *texts: str) -> Json:
    """A system message less those texts, and less the notice that stands for a blocked SOUL.md."""
    if message["role"] not in ("system", "developer") or not isinstance(message["content"], str):
        return message
    content = _BLOCKED.sub("", message["content"])
    for text in texts:
        content = content.replace(text, "", 1)
    return message | {"content": content.strip()}


def with_only_the_users(messages: list[Json], typed: Json, words: str) -> list[Json] | None:
    """From the message `typed` on, whatever else has the user's role becomes system text, which is never stored.

    None if that message is gone, as when a long turn has been compressed.
    """
    if typed not in messages:
        return None
    place, said = len(messages) - 1 - messages[::-1].index(typed), [typed]
    content = typed["content"]
    if words and isinstance(content, str) and words in content:
        # Hermes joins a message that got no reply to the next. As history, it is neither stored again nor retracted.
        ahead, _, behind = (part.strip() for part in content.rpartition(words))
        parts = ("user", ahead), ("user", words), ("system", behind)
        said = [{"role": role, "content": text} for role, text in parts if text]
    later = [each | {"role": "system"} if each["role"] == "user" else each for each in messages[place + 1 :]]
    return [*messages[:place], *said, *later]
