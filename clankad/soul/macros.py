"""Fills in a card's {{macros}}. A persona stays the same from turn to turn, so each gets one fixed value."""

import re

_MACRO = re.compile(r"\{\{([^{}]+)\}\}|<(BOT|USER|CHAR)>", re.IGNORECASE)
_BRANCH = re.compile(
    r"\{\{\s*+(?:#?if\s(?P<condition>[^{}]*)|(?P<other>:?else)\s*|/(?:if)?\s*)\}\}", re.IGNORECASE
)
_ADDRESSING_THE_USER = re.compile(
    r", ?(?:\{\{user\}\}|<USER>)(?=[.!?,…\"”*]|$)", re.IGNORECASE | re.MULTILINE
)
NO_NAME = "the user"
_FALSE = ("", "0", "false", "off")


def _first_choice(choices: str) -> str:
    """Returns the first choice. They are separated by `::` after two colons, and by unescaped commas after one."""
    if choices.startswith(":"):
        return choices[1:].split("::")[0].strip()
    return re.split(r"(?<!\\),", choices)[0].replace("\\,", ",").strip()


class Macros:
    """Expands the macros of one card. `fields` are the card's own texts, which a condition may test."""

    def __init__(self, name: str, user: str, fields: dict[str, str]) -> None:
        self.unknown: set[str] = set()
        self._known = {"char": name, "bot": name, "user": user, "original": "", "newline": "\n", "trim": ""}
        self._fields = fields

    def _is_true(self, condition: str) -> bool:
        name = condition.strip().lower().removeprefix("!").strip()
        # A variable belongs to a chat in another app, so here it is unset.
        value = "" if name.startswith((".", "$")) else (self._known | self._fields).get(name, name)
        is_set = value.strip().lower() not in _FALSE
        return not is_set if condition.strip().startswith("!") else is_set

    def _expand(self, match: re.Match[str]) -> str:
        kind, _, rest = (match[1] or match[2]).strip().partition(":")
        kind = kind.lower()
        if kind in self._known:
            return self._known[kind]
        if kind in ("random", "pick"):
            return _first_choice(rest)
        if kind.startswith("if ") and rest.startswith(":"):
            return rest[1:] if self._is_true(kind[3:]) else ""
        if _BRANCH.fullmatch(match[0]):
            return match[0]
        if not kind.startswith(("//", "comment", "hidden_key")):
            self.unknown.add(kind[:40])
        return ""

    def _chosen_branches(self, text: str) -> str:
        kept, start, open_conditions = [], 0, list[bool]()
        for match in _BRANCH.finditer(text):
            if all(open_conditions[-20:]):
                kept.append(text[start : match.start()])
            start = match.end()
            if match["condition"] is not None:
                open_conditions.append(self._is_true(match["condition"]))
            elif open_conditions and match["other"]:
                open_conditions[-1] = not open_conditions[-1]
            elif open_conditions:
                open_conditions.pop()
        return "".join(kept) + text[start:]

    def expand(self, text: str) -> str:
        if self._known["user"] == NO_NAME:  # Nobody is greeted with "Evening, the user."
            text = _ADDRESSING_THE_USER.sub("", text)
        for _ in range(3):  # Macros may be nested.
            text = _MACRO.sub(self._expand, text)
        text = re.sub(r"(?im)^[^\S\n]*+(?:<START>|\+\+\+)[^\S\n]*$", "", self._chosen_branches(text))
        return re.sub("<!--+", "<!-", text).strip()  # In a soul, that would open a comment.
