"""Separates the user's words from what Hermes adds to them or sends in the user's role."""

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
_ADDED_BEFORE = re.compile(
    r"\A(?:\[(?:System note:|Note: model|(?:The u|U)ser (?:sent|attached) |Replying to|If you need a closer"
    r"|You can examine).*?\](?:\n+|\Z))+",
    re.DOTALL,
)
_ADDED_AFTER = re.compile(r"\n\n--- (?:Context Warnings|Attached Context) ---\n.*", re.DOTALL)
_BLOCKED = re.compile(r"\[BLOCKED: SOUL\.md [^\]]*\]")


def own_words(message: str) -> str | None:
    """Returns the part that the user wrote, or None. Hermes gives a message with pictures as "", which stays ""."""
    text = extract_user_instruction_from_skill_message(message)
    if text is None or text.startswith(_NOT_THE_USERS):
        return None
    words = _ADDED_AFTER.sub("", _ADDED_BEFORE.sub("", text)).strip()
    return None if message and not words else words


def without(message: Json, *texts: str) -> Json:
    """Removes those texts from a system message, along with Hermes's notice of a blocked SOUL.md."""
    if message["role"] not in ("system", "developer") or not isinstance(message["content"], str):
        return message
    content = _BLOCKED.sub("", message["content"])
    for text in texts:
        content = content.replace(text, "", 1)
    return message | {"content": content.strip()}


def with_only_the_users(messages: list[Json], typed: Json, words: str) -> list[Json] | None:
    """Gives the system role, which is never stored, to all but the user's `words` from the message `typed` on.

    Returns None if that message is gone, as when a long turn has been compressed.
    """
    if typed not in messages:
        return None
    index = len(messages) - 1 - messages[::-1].index(typed)
    content, replacement = typed["content"], [typed]
    if words and isinstance(content, str) and words in content:
        # Hermes joins a message that got no reply to the next. As history, it is neither stored again nor retracted.
        before, _, after = (part.strip() for part in content.rpartition(words))
        parts = ("user", before), ("user", words), ("system", after)
        replacement = [{"role": role, "content": text} for role, text in parts if text]
    later = [each | {"role": "system"} if each["role"] == "user" else each for each in messages[index + 1 :]]
    return [*messages[:index], *replacement, *later]
