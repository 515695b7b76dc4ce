"""Separates the text that a chat app has added to a user's message from what the user typed."""

import re
from typing import NamedTuple

# Each is the exact marker of one app.
_OPEN_WEBUI_DOCUMENTS = re.compile(r"\s*### Task:\s*Respond to the user query.*</context>", re.DOTALL)
_OPEN_WEBUI_FILES = re.compile(r"\s*<attached_files>.*?</attached_files>", re.DOTALL)
_OPEN_WEBUI_INTERPRETER = re.compile(r"(?:\A\n?|\n\n)#### Code Interpreter\n\n")
OPEN_WEBUI_TOOL_IMAGES = "Here are the images from the tool results above."
_LIBRECHAT_DOCUMENTS = re.compile(r"\s*Attached document\(s\):\s*```md")
_FENCE = re.compile(r"(?P<gap>\n)?\n```(?P<rest>.*)")


class MessageParts(NamedTuple):
    attached: str  # Documents, or their names.
    incoming_text: str
    instructions: str  # The app's, to the model.


def _end_of_librechat_documents(text: str) -> int:
    """Find where the code block of documents ends. They and the user's words may both contain code blocks.

    In doubt the later end is taken, so that no document passes for the user's words.
    """
    if not _LIBRECHAT_DOCUMENTS.match(text):
        return 0
    fences = list(_FENCE.finditer(text))[:0:-1]
    # The user's own blocks are closed, so an even number of fences follows the end.
    ends = [fence for fence in fences[::2] if not fence["rest"].strip()]
    end = next((fence for fence in ends if fence["gap"]), ends[0] if ends else None)
    return end.end() if end else len(text)


def _end_of_attachment(text: str) -> int:
    match = _OPEN_WEBUI_DOCUMENTS.match(text) or _OPEN_WEBUI_FILES.match(text)
    return match.end() if match else _end_of_librechat_documents(text)


def split(text: str) -> MessageParts:
    start = 0
    for _ in range(3):  # An app may add more than one kind.
        start += _end_of_attachment(text[start:])
    interpreter = max(_OPEN_WEBUI_INTERPRETER.finditer(text, start), key=re.Match.start, default=None)
    end = interpreter.start() if interpreter else len(text)
    typed = re.sub("</?user_query>", "", text[start:end]) if start else text[:end]
    return MessageParts(
        text[:start].strip(), typed.strip() if start or interpreter else typed, text[end:].strip()
    )
