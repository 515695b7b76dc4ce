"""Reads an app's request: its system text, its history through the gate, and what it wants."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import takewhile
from typing import Any, Literal

from clankad.conversation.apps import added_text
from clankad.errors import BadInput
from clankad.intake import gate, markers
from clankad.text.words import whole

Json = dict[str, Any]
SLEEP = ("/sleep", "/quit")
PICTURE, FILE = "[a picture]", "[a file]"
_CHAT_TYPES = ("", "normal", "swipe", "regenerate", "continue")
CONTINUE = "[Continue your last message"
_IMPERSONATE = "[Write your next reply from the point of view of"
_NEXT_SPEAKER = "[Write the next reply only as"
_NUDGES = (CONTINUE, _IMPERSONATE, _NEXT_SPEAKER)
_TAVERN = "sillytavern"  # It puts this ahead of its word for a request.
_FILLER = "[start a new chat]"
# How the apps open their requests for titles, tags, summaries and pictures. None of those is streamed.
_CHORE = re.compile(
    r"### Task:[ \t]*\n(?!\s*Respond to the user query)|\[?Ignore previous instructions[.,]"
    r"|In the next response I want you to provide only"
)
_TITLE = re.compile(  # These come alone.
    r"Provide a concise, 5-word-or-less title|Analyze this conversation and provide|Generate a short, descriptive title"
)
_MEDIA = ("image_url", "input_audio", "video_url", "file")
MARKED_BY_HEADER = "The header X-Clanka-Type marked it as a task of the app's."
LOOKS_LIKE_A_TASK = "It was worded as a task of the app's, such as a title or a summary."
NO_MESSAGE = "It had no message of yours."


@dataclass(frozen=True)
class AppHistoryItem:
    """One message, with no aside, credential or doctor token in it."""

    role: Literal["user", "assistant", "tool"]
    text: str
    media: list[Json] = field(default_factory=list)
    tool_fields: Json = field(default_factory=dict)
    added: str = ""  # By the app, such as a document. It goes to the model, and is never stored.
    from_tools: bool = False  # Their pictures, which only a message in the user's role can carry.

    @property
    def is_talk(self) -> bool:
        return not (self.tool_fields or self.from_tools)


@dataclass(frozen=True)
class AppRequest:
    system: str  # The app's own, from the top of its request.
    notes: str  # Its later system text, which moves from one request to the next.
    history: list[AppHistoryItem]
    typed: str  # The newest message, as the user wrote it.
    newest: AppHistoryItem
    after: list[AppHistoryItem]  # Tool calls and their results, or a reply to be continued.
    chore: str | None  # Why it is taken for the app's own request, which is not recorded.
    kind: str = ""  # The app's own word for this request, if it sends one.
    asks_to_continue: bool = False

    @property
    def is_chore(self) -> bool:
        return self.chore is not None

    @property
    def partial(self) -> str | None:
        """An empty message gets a further reply, and those in a row are stored as one."""
        replies = [line.text for line in takewhile(lambda line: line.is_talk, reversed(self.after))]
        return " ".join(reversed(replies)) if replies else None


def _parts(message: Json) -> list[Json]:
    content = message.get("content") or []
    return [{"text": content}] if isinstance(content, str) else content


def _content(message: Json) -> tuple[str, list[Json]]:
    """A part of any other kind would get past the gate."""
    parts = _parts(message)
    media = [{"type": kind, kind: part.get(kind)} for part in parts if (kind := part.get("type")) in _MEDIA]
    return whole("\n".join(str(part["text"]) for part in parts if part.get("text"))), media


def _split(message: Json) -> added_text.Split:
    """An app adds the same to each part of a message."""
    parts = [added_text.split(whole(str(part["text"]))) for part in _parts(message) if part.get("text")]
    return added_text.Split(
        "\n\n".join(dict.fromkeys(each.attached for each in parts if each.attached)),
        "\n".join(each.typed for each in parts if each.typed),
        "\n\n".join(dict.fromkeys(each.instructions for each in parts if each.instructions)),
    )


def _typed(message: Json) -> str:
    attached, typed, _ = _split(message)
    return typed.strip() or (PICTURE if _content(message)[1] else FILE if attached else "")


def _shows_tool_images(message: Json) -> bool:
    text, media = _content(message)
    return bool(media) and added_text.OPEN_WEBUI_TOOL_IMAGES in text


# Each message comes again with every later one.
@lru_cache(2000)
def _safe(text: str, token: str | None) -> str:
    return gate.clean_text(text, token).text.strip()


@lru_cache(2000)
def _heard(text: str, token: str | None) -> tuple[str, list[str]]:
    clean = gate.clean_message(text, token) if text.strip() else None
    return (clean.text, clean.asides) if clean else ("", [])


def _tool_fields(message: Json, clean: Callable[[str], str]) -> Json:
    if message["role"] == "tool":
        return {"tool_call_id": message.get("tool_call_id") or ""}
    calls = [
        call | {"function": call["function"] | {"arguments": clean(whole(call["function"]["arguments"]))}}
        for call in message.get("tool_calls") or []
    ]
    return {"tool_calls": calls} if calls else {}


def gated(value: Any, token: str | None) -> Any:
    """Every string of a tool's description, say, as far in as it lies."""
    if isinstance(value, dict):
        return {key: gated(each, token) for key, each in value.items()}
    if isinstance(value, list):
        return [gated(each, token) for each in value]
    if isinstance(value, str) and (safe := _safe(value, token)) != value.strip():
        return safe
    return value  # With its spaces, which matter in a `stop`.


def _is_command(text: str, token: str | None) -> bool:
    return text.strip().lower() in SLEEP or gate.is_doctor_token(text, token)


def _lines(messages: list[Json], token: str | None) -> list[AppHistoryItem]:
    """Each as Clanka would have stored it. A command, and the notice that answered it, were never talk."""
    lines, last_typed, asides, skipping = [], "", list[str](), False

    def clean(text: str) -> str:
        return markers.scrub(_safe(text, token), asides, last_typed)

    for message in messages:
        text, media = _content(message)
        if _shows_tool_images(message):
            line = AppHistoryItem("user", clean(text), media, from_tools=True)
        elif message["role"] == "user":
            attached, typed, instructions = _split(message)
            skipping = _is_command(typed, token)
            last_typed, asides = _heard(_typed(message), token)
            line = AppHistoryItem(
                "user", last_typed, media, added=_safe(f"{attached}\n\n{instructions}", token)
            )
        else:
            line = AppHistoryItem(message["role"], clean(text), [], _tool_fields(message, clean))
        if not skipping and (line.role == "user" or line.text or line.tool_fields):
            lines.append(line)
    return lines


def _unmerged(messages: list[Json]) -> list[Json]:
    """SillyTavern can be set to join neighbours of one role, and to make up a user's message ahead of a greeting."""
    *earlier, last = messages
    if last["role"] in ("user", "system") and isinstance(last.get("content"), str):
        text, nudge, speaker = last["content"].partition(f"\n\n{_NEXT_SPEAKER}")
        if nudge:
            messages = [*earlier, last | {"content": text}, {"role": "system", "content": nudge + speaker}]
    if [each["role"] for each in messages[:3]] == ["system", "user", "assistant"] and (
        _content(messages[1])[0].lower() == _FILLER
    ):
        return [messages[0], *messages[2:]]
    return messages


def _spoken(messages: list[Json], texts: list[str]) -> list[int]:
    """The places of those that are not the app's own text."""
    # Some servers take no system message late in a history, so apps can be set to send those as the user's.
    spoken = [
        place
        for place, message in enumerate(messages)
        if message["role"] not in ("system", "developer")
        and not texts[place].startswith(_NUDGES)
        and not (message["role"] == "user" and not _typed(message) and _split(message).instructions)
    ]
    while (
        [messages[place]["role"] for place in spoken[-2:]] == ["user"] * 2
        and texts[spoken[-1]].startswith("[")
        and texts[spoken[-1]].rstrip().endswith("]")
    ):
        spoken.pop()  # A note of the app's, after the user's own message.
    return spoken


def _is_quiet_prompt(messages: list[Json], texts: list[str], spoken: list[int]) -> bool:
    """System text after a finished reply, which asks for neither more of it nor the next speaker."""
    if not spoken or messages[spoken[-1]]["role"] != "assistant":
        return False
    # A prefill may come after the prompt.
    has_prefill = len(spoken) > 1 and messages[spoken[-2]]["role"] == "assistant"
    start = spoken[-2] if has_prefill else spoken[-1]
    following = [text for place, text in enumerate(texts) if place > start and place != spoken[-1]]
    return any(following) and not any(text.startswith(_NUDGES) for text in following)


def _newest_message(messages: list[Json], spoken: list[int]) -> int | None:
    """The place of the user's last message."""
    places = [
        place
        for place in spoken
        if messages[place]["role"] == "user" and not _shows_tool_images(messages[place])
    ]
    return max(places, default=None)


def _has_task_wording(texts: list[str], *, streamed: bool, alone: bool) -> bool:
    """Whether one of the texts opens as an app's own request does. `alone` is that it came with no history."""
    if any(f"\n\n{_IMPERSONATE}" in f"\n\n{text}" for text in texts):
        return True
    return not streamed and any(_CHORE.match(text) or (alone and _TITLE.match(text)) for text in texts)


def _why_a_task(
    messages: list[Json], texts: list[str], spoken: list[int], header: str, streamed: bool
) -> str | None:
    """Why the request is taken for the app's own, such as for a title. None if it is chat."""
    kind = header.removeprefix(_TAVERN).strip()
    if kind not in _CHAT_TYPES:
        return MARKED_BY_HEADER
    # SillyTavern's connection test and raw prompts have the header of the request before. A chat has system text too.
    is_raw = header.startswith(_TAVERN) and len(messages) == 1
    if not streamed and (is_raw or (not kind and _is_quiet_prompt(messages, texts, spoken))):
        return LOOKS_LIKE_A_TASK
    newest = texts[_newest_message(messages, spoken) or 0 :]
    return LOOKS_LIKE_A_TASK if _has_task_wording(newest, streamed=streamed, alone=len(spoken) == 1) else None


def _system_texts(texts: list[str], spoken: list[int], token: str | None) -> tuple[str, str]:
    """The app's own text from before the first spoken message, and from after it."""
    top = spoken[0] if spoken else len(texts)
    # A summary that an app keeps in its system text may quote an aside.
    written = {
        place: _safe(markers.take_asides(texts[place])[0], token)
        for place in sorted(set(range(len(texts))) - set(spoken))
    }
    return (
        "\n\n".join(text for place, text in written.items() if text and place < top),
        "\n\n".join(text for place, text in written.items() if text and place > top),
    )


def read(messages: list[Json], header: str, streamed: bool, token: str | None) -> AppRequest:
    """Splits the request into its parts. `header` is X-Clanka-Type, and `token` the doctor token."""
    messages, header = _unmerged(messages), header.strip().lower()
    texts = [_content(message)[0].lstrip() for message in messages]
    spoken = _spoken(messages, texts)
    chore = _why_a_task(messages, texts, spoken, header, streamed)
    system, notes = _system_texts(texts, spoken, token)
    last, nothing = _newest_message(messages, spoken), AppHistoryItem("user", "")
    if last is None:  # A greeting to be written or continued: nothing has been said.
        history = _lines([messages[place] for place in spoken], token)
        return AppRequest(system, notes, history, "", nothing, [], chore or NO_MESSAGE)
    typed = _typed(messages[last])
    newest, *after = _lines([messages[place] for place in spoken if place >= last], token) or [nothing]
    if len(typed) > gate.MAX_MESSAGE and not chore:
        raise BadInput(f"A message is at most {gate.MAX_MESSAGE:,} characters.")
    if chore:  # It may quote a whole chat, with replies that repeat an aside.
        newest = replace(newest, text=markers.scrub(newest.text, _heard(typed, token)[1], ""))
    history = _lines([messages[place] for place in spoken if place < last], token)
    kind = header.removeprefix(_TAVERN).strip()
    asks_to_continue = kind == "continue" or CONTINUE in notes
    if kind == "normal" and after:  # The user has sent nothing new.
        kind = "continue"
    return AppRequest(system, notes, history, typed, newest, after, chore, kind, asks_to_continue)
