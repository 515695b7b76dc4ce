"""Lists the known model servers and their quirks.

A server can't be identified by its address, since any may be behind a proxy. So every quirk is tried with every
server, and the title only says where that quirk is known from.
"""

import re
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Server:
    title: str
    name: str = ""  # `clanka model use` takes this in place of the URL.
    url: str = ""
    command: str = ""  # This on the PATH, or the folder in the user's home, shows that it is installed.
    folder: str = ""
    window_path: str = ""  # The route that reports the context window, if its list of models doesn't.
    optional_in_names: str = ""  # A pattern for the parts of a model's name that can be left out.
    listing_headers: dict[str, str] = field(default_factory=dict)  # Headers that its list of models needs.
    # Patterns for refusals that name no option.
    refusal_patterns: dict[str, str] = field(default_factory=dict)


SERVERS = [
    Server(
        "Ollama",
        "ollama",
        "http://127.0.0.1:11434/v1",
        command="ollama",
        folder=".ollama",
        window_path="/api/ps",
        optional_in_names=":latest$",
        refusal_patterns={"reasoning_effort": "think|reasoning"},
    ),
    Server(
        "LM Studio",
        "lmstudio",
        "http://127.0.0.1:1234/v1",
        command="lms",
        folder=".lmstudio",
        window_path="/api/v0/models",
    ),
    Server(
        "llama.cpp",
        "llamacpp",
        "http://127.0.0.1:8080/v1",
        window_path="/props",
        refusal_patterns={
            "response_format": "json.schema|grammar",
            "system": r"system (?:role|message|prompt)s? (?:\w+ )?(?:not|un)|not support\w* .{0,12}system"
            "|roles must alternate",
        },
    ),
    Server(
        "vLLM",
        refusal_patterns={
            "tools": r"auto-tool-choice|support\w* .{0,12}(?:tool|function)"
            r"|(?:tool|function).{0,30}(?:not |un)(?:supported|enabled)"
        },
    ),
    Server("OpenRouter", optional_in_names="(?::(?:nitro|floor|online|exacto|thinking|extended))+$"),
    Server(
        "Gemini",
        optional_in_names="^models/",
        refusal_patterns={"frequency_penalty": "penalt", "presence_penalty": "penalt"},
    ),
    Server("Anthropic", listing_headers={"x-api-key": "{key}", "anthropic-version": "2023-06-01"}),
]
SERVER_URLS = {server.name: server.url for server in SERVERS if server.name}
_OPTIONAL = re.compile("|".join(server.optional_in_names for server in SERVERS if server.optional_in_names))


def is_same_model(one: str, other: str) -> bool:
    return _OPTIONAL.sub("", one) == _OPTIONAL.sub("", other)


# How servers word a refusal of a picture. A text-only server objects that the message's content is not a string.
PICTURE_REFUSAL = r"\bimage|\bvision\b|multi.?modal|content.{0,40}\bstring\b"
