"""Parses a chat app's request into its system text, its history and its newest message, all through the gate."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import dropwhile, takewhile
from typing import Any, Literal

from clankad.conversation.apps import added_text
from clankad.errors import BadInput
from clankad.intake import gate, markers
from clankad.text.words import valid_unicode

Json = dict[str, Any]
END_COMMANDS = ("/sleep", "/quit")
PICTURE, FILE = "[a picture]", "[a file]"
_CHAT_TYPES = ("", "normal", "swipe", "regenerate", "continue")
CONTINUE_PROMPT = "[Continue your last message"
_IMPERSONATE = "[Write your next reply from the point of view of"
_NEXT_SPEAKER = "[Write the next reply only as"
_SPEAKER_ASKED_FOR = re.compile(rf"{re.escape(_NEXT_SPEAKER)} ([^\],\n]{{1,80}}?)\.?[\],]")
_SPEAKERS_LINE = re.compile(
    r"([^\n:]{1,80}): (.+)", re.DOTALL
)  # How SillyTavern sends a reply in a group chat.
_NUDGES = (CONTINUE_PROMPT, _IMPERSONATE, _NEXT_SPEAKER)
_TAVERN = "sillytavern"  # SillyTavern puts this before the request's type, in the header.
_FILLER = "[start a new chat]"
# How the apps open their requests for titles, tags, summaries and pictures. None of those is streamed.
_CHORE = re.compile(
    r"### Task:[ \t]*\n(?!\s*Respond to the user query)|\[?Ignore previous instructions[.,]"
    r"|In the next response I want you to provide only"
)
_TITLE = re.compile(  # These come with no history.
    r"Provide a concise, 5-word-or-less title|Analyze this conversation and provide|Generate a short, descriptive title"
)
_MEDIA = ("image_url", "input_audio", "video_url", "file")
MARKED_BY_HEADER = "The header X-Clanka-Type marked it as a task of the app's."
LOOKS_LIKE_A_TASK = "It was worded as a task of the app's, such as a title or a summary."
NO_MESSAGE = "It had no message of yours."


@dataclass(frozen=True)
class AppHistoryItem:
    """One message of an app's history, with no aside, credential or doctor token in it."""

    role: Literal["user", "assistant", "tool"]
    text: str
    media: list[Json] = field(default_factory=list)
    tool_fields: Json = field(default_factory=dict)
    added: str = ""  # By the app, such as a document. It goes to the model, and is never stored.
    from_tools: bool = False  # It holds pictures from tools, which only the user's role can carry.
    speaker: str | None = None  # In a group chat, the character who said it.

    @property
    def text_with_speaker(self) -> str:
        return f"{self.speaker}: {self.text}" if self.speaker else self.text

    @property
    def is_dialogue(self) -> bool:
        return not (self.tool_fields or self.from_tools)


@dataclass(frozen=True)
class AppRequest:
    system: str  # The app's own, from the top of its request.
    notes: str  # Its later system text, which moves from one request to the next.
    history: list[AppHistoryItem]
    incoming_text: str  # The newest message, as the user wrote it.
    newest: AppHistoryItem
    after: list[AppHistoryItem]  # Tool calls and their results, or a reply to be continued.
    task_reason: str | None  # Why it is taken for the app's own request, which is not recorded.
    kind: str = ""  # The app's own word for this request, if it sends one.
    asks_to_continue: bool = False
    speaker: str | None = None  # In a group chat, the character who is to answer.

    @property
    def is_app_task(self) -> bool:
        return self.task_reason is not None

    @property
    def replies_so_far(self) -> list[AppHistoryItem]:
        return list(takewhile(lambda item: item.is_dialogue, reversed(self.after)))[::-1]

    @property
    def partial_reply(self) -> str | None:
        """Return the unfinished reply that ends the request, if any."""
        return " ".join(item.text for item in self.replies_so_far) if self.replies_so_far else None

    @property
    def last_turns(self) -> list[str]:
        """Return the texts of the history's last few turns, without a greeting."""
        answered = dropwhile(lambda item: item.role != "user", self.history)
        return [item.text for item in answered if item.is_dialogue][-4:]


def _parts(message: Json) -> list[Json]:
    content = message.get("content") or []
    return [{"text": content}] if isinstance(content, str) else content


def _content(message: Json) -> tuple[str, list[Json]]:
    """Return the message's text and media. Parts of any other kind are dropped, as they would bypass the gate."""
    parts = _parts(message)
    media = [{"type": kind, kind: part.get(kind)} for part in parts if (kind := part.get("type")) in _MEDIA]
    return valid_unicode("\n".join(str(part["text"]) for part in parts if part.get("text"))), media


def _split(message: Json) -> added_text.MessageParts:
    """Separate what the app added from what the user typed. An app adds the same to each part of a message."""
    texts = [valid_unicode(str(part["text"])) for part in _parts(message) if part.get("text")]
    parts = [added_text.split(text) for text in texts]
    return added_text.MessageParts(
        "\n\n".join(dict.fromkeys(each.attached for each in parts if each.attached)),
        "\n".join(each.incoming_text for each in parts if each.incoming_text),
        "\n\n".join(dict.fromkeys(each.instructions for each in parts if each.instructions)),
    )


def _incoming_text(message: Json) -> str:
    attached, typed, _ = _split(message)
    if typed.strip():
        return typed.strip()
    if _content(message)[1]:
        return PICTURE
    return FILE if attached else ""


def _shows_tool_images(message: Json) -> bool:
    text, media = _content(message)
    return bool(media) and added_text.OPEN_WEBUI_TOOL_IMAGES in text


# These two are cached, since an app resends each message with every later one.
@lru_cache(2000)
def _redacted(text: str, token: str | None) -> str:
    return gate.clean_text(text, token).text.strip()


@lru_cache(2000)
def _text_and_asides(text: str, token: str | None) -> tuple[str, list[str]]:
    clean = gate.clean_message(text, token) if text.strip() else None
    return (clean.text, clean.asides) if clean else ("", [])


def _tool_fields(message: Json, scrub: Callable[[str], str]) -> Json:
    if message["role"] == "tool":
        return {"tool_call_id": message.get("tool_call_id") or ""}
    calls = []
    for call in message.get("tool_calls") or []:
        arguments = scrub(valid_unicode(call["function"]["arguments"]))
        calls.append(call | {"function": call["function"] | {"arguments": arguments}})
    return {"tool_calls": calls} if calls else {}


def redact_json(value: Any, token: str | None) -> Any:
    """Redact every string in a JSON value, such as a tool's description, however deeply it is nested."""
    if isinstance(value, dict):
        return {key: redact_json(each, token) for key, each in value.items()}
    if isinstance(value, list):
        return [redact_json(each, token) for each in value]
    if isinstance(value, str) and (safe := _redacted(value, token)) != value.strip():
        return safe
    return value  # With its spaces, which matter in a `stop`.


def _is_command(text: str, token: str | None) -> bool:
    return text.strip().lower() in END_COMMANDS or gate.is_doctor_token(text, token)


def _history_items(messages: list[Json], token: str | None) -> list[AppHistoryItem]:
    """Convert messages to the form that Clanka would have stored, leaving out commands and their answers."""
    items, last_clean, asides, skipping = [], "", list[str](), False

    def scrubbed(text: str) -> str:
        return markers.scrub_asides(_redacted(text, token), asides, last_clean)

    for message in messages:
        text, media = _content(message)
        if _shows_tool_images(message):
            item = AppHistoryItem("user", scrubbed(text), media, from_tools=True)
        elif message["role"] == "user":
            attached, typed, instructions = _split(message)
            skipping = _is_command(typed, token)
            last_clean, asides = _text_and_asides(_incoming_text(message), token)
            added = _redacted(f"{attached}\n\n{instructions}", token)
            item = AppHistoryItem("user", last_clean, media, added=added)
        else:
            item = AppHistoryItem(message["role"], scrubbed(text), [], _tool_fields(message, scrubbed))
        if not skipping and (item.role == "user" or item.text or item.tool_fields):
            items.append(item)
    return items


def _with_speakers(items: list[AppHistoryItem]) -> list[AppHistoryItem]:
    """Take the name from the start of each reply of a group chat."""
    lines = (
        (item, _SPEAKERS_LINE.fullmatch(item.text) if item.role == "assistant" else None) for item in items
    )
    return [replace(item, speaker=line[1], text=line[2]) if line else item for item, line in lines]


def _unmerged(messages: list[Json]) -> list[Json]:
    """Undo two SillyTavern options: joining neighbours of one role, and inventing a message before a greeting."""
    *earlier, last = messages
    if last["role"] in ("user", "system") and isinstance(last.get("content"), str):
        text, nudge, speaker = last["content"].partition(f"\n\n{_NEXT_SPEAKER}")
        if nudge:
            messages = [*earlier, last | {"content": text}, {"role": "system", "content": nudge + speaker}]
    roles = [each["role"] for each in messages[:3]]
    if roles == ["system", "user", "assistant"] and _content(messages[1])[0].lower() == _FILLER:
        return [messages[0], *messages[2:]]
    return messages


def _dialogue_indexes(messages: list[Json], texts: list[str]) -> list[int]:
    """Return the indexes of the messages that are dialogue, as opposed to the app's own text."""
    # Some servers take no system message late in a history, so apps can be set to send those as the user's.
    dialogue = [
        index
        for index, message in enumerate(messages)
        if message["role"] not in ("system", "developer")
        and not texts[index].startswith(_NUDGES)
        and not (message["role"] == "user" and not _incoming_text(message) and _split(message).instructions)
    ]
    while (
        [messages[index]["role"] for index in dialogue[-2:]] == ["user", "user"]
        and texts[dialogue[-1]].startswith("[")
        and texts[dialogue[-1]].rstrip().endswith("]")
    ):
        dialogue.pop()  # A note of the app's, after the user's own message.
    return dialogue


def _is_quiet_prompt(messages: list[Json], texts: list[str], dialogue: list[int]) -> bool:
    """Tell whether system text follows a finished reply, and asks for neither more of it nor the next speaker."""
    if not dialogue or messages[dialogue[-1]]["role"] != "assistant":
        return False
    # A prefill may come after the prompt.
    has_prefill = len(dialogue) > 1 and messages[dialogue[-2]]["role"] == "assistant"
    start = dialogue[-2] if has_prefill else dialogue[-1]
    following = [text for index, text in enumerate(texts) if index > start and index != dialogue[-1]]
    return any(following) and not any(text.startswith(_NUDGES) for text in following)


def _newest_message(messages: list[Json], dialogue: list[int]) -> int | None:
    """Return the index of the user's last message."""
    from_user = [index for index in dialogue if messages[index]["role"] == "user"]
    return max((index for index in from_user if not _shows_tool_images(messages[index])), default=None)


def _has_task_wording(texts: list[str], *, streamed: bool, alone: bool) -> bool:
    """Tell whether a text opens as an app's own request does. `alone` means that it came with no history."""
    if any(f"\n\n{_IMPERSONATE}" in f"\n\n{text}" for text in texts):
        return True
    return not streamed and any(_CHORE.match(text) or (alone and _TITLE.match(text)) for text in texts)


def _why_a_task(
    messages: list[Json], texts: list[str], dialogue: list[int], header: str, streamed: bool
) -> str | None:
    """Return why the request is taken for a task of the app's, such as writing a title, or None if it is chat."""
    kind = header.removeprefix(_TAVERN).strip()
    if kind not in _CHAT_TYPES:
        return MARKED_BY_HEADER
    # SillyTavern's connection test and raw prompts have the header of the request before. A chat has system text too.
    is_raw = header.startswith(_TAVERN) and len(messages) == 1
    if not streamed and (is_raw or (not kind and _is_quiet_prompt(messages, texts, dialogue))):
        return LOOKS_LIKE_A_TASK
    newest = texts[_newest_message(messages, dialogue) or 0 :]
    alone = len(dialogue) == 1
    return LOOKS_LIKE_A_TASK if _has_task_wording(newest, streamed=streamed, alone=alone) else None


def _system_texts(texts: list[str], dialogue: list[int], token: str | None) -> tuple[str, str]:
    """Return the app's own text from before the first message of the dialogue, and from after it."""
    top = dialogue[0] if dialogue else len(texts)
    # A summary that an app keeps in its system text may quote an aside.
    written = {
        index: _redacted(markers.take_asides(texts[index])[0], token)
        for index in sorted(set(range(len(texts))) - set(dialogue))
    }
    return (
        "\n\n".join(text for index, text in written.items() if text and index < top),
        "\n\n".join(text for index, text in written.items() if text and index > top),
    )


def parse(messages: list[Json], header: str, streamed: bool, token: str | None) -> AppRequest:
    """Split the request into its parts. `header` is X-Clanka-Type, and `token` is the doctor token."""
    messages, header = _unmerged(messages), header.strip().lower()
    texts = [_content(message)[0].lstrip() for message in messages]
    dialogue = _dialogue_indexes(messages, texts)
    chore = _why_a_task(messages, texts, dialogue, header, streamed)
    system, notes = _system_texts(texts, dialogue, token)
    last, empty = _newest_message(messages, dialogue), AppHistoryItem("user", "")
    if last is None:  # A greeting to be written or continued: nothing has been said.
        history = _history_items([messages[index] for index in dialogue], token)
        return AppRequest(system, notes, history, "", empty, [], chore or NO_MESSAGE)
    incoming_text = _incoming_text(messages[last])
    latest = _history_items([messages[index] for index in dialogue if index >= last], token)
    newest, *after = latest or [empty]
    if len(incoming_text) > gate.MAX_MESSAGE and not chore:
        raise BadInput(f"A message is at most {gate.MAX_MESSAGE:,} characters.")
    if chore:  # It may quote a whole chat, with replies that repeat an aside.
        _, asides = _text_and_asides(incoming_text, token)
        newest = replace(newest, text=markers.scrub_asides(newest.text, asides, ""))
    history = _history_items([messages[index] for index in dialogue if index < last], token)
    kind = header.removeprefix(_TAVERN).strip()
    asks_to_continue = kind == "continue" or CONTINUE_PROMPT in notes
    if kind == "normal" and after:  # The user has sent nothing new.
        kind = "continue"
    request = AppRequest(system, notes, history, incoming_text, newest, after, chore, kind, asks_to_continue)
    if asked_for := _SPEAKER_ASKED_FOR.search(notes):
        return replace(
            request, history=_with_speakers(history), after=_with_speakers(after), speaker=asked_for[1]
        )
    return request
