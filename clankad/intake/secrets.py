"""Finds credentials in text. Ordinary talk about passwords must pass untouched."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from clankad.text.words import SMALL_TALK, STOP_WORDS


@dataclass(frozen=True)
class Secret:
    start: int
    end: int
    kind: str


_PREFIXED = "|".join(
    [
        r"sk-(?=[\w-]{0,200}[\dA-Z])[\w-]{16,}",
        r"[spr]k_(?:live|test)_\w{10,}",
        r"(?:gh[pousr]|github_pat|hf|npm|gsk|clk|whsec|r8|dop_v1|shpat)_(?=[\w-]{0,200}[\dA-Z]|[a-z]{20})[\w-]{20,}",
        r"(?:glpat|xai|pplx|pypi|xapp|xox[abeprs])-(?=[\w-]{0,200}[\dA-Z])[\w-]{16,}",
        r"(?:AKIA|ASIA)[0-9A-Z]{16}",
        r"AIza[\w-]{30,}",
        r"ya29\.[\w.-]{20,}",
        r"SG\.[\w-]{16,}\.[\w-]{16,}",
        r"\d{8,10}:AA[\w-]{30,}",
    ]
)
_PASSWORD = r"pass(?:word|wd|code|[ -]?phrase)|pwd?|contraseña|passwort|mot de passe|senha"
_KEY = r"(?:api|access|secret|private|licen[cs]e|encryption|recovery)[ _-]?key|token|secret|credentials?"
_IS = r"(?:['’]s|[ \t]+(?:is|was|es|ist|est|é|to|will be))(?:[ \t]+(?:now|still|just|actually|literally|set to))?"
_FOR = (
    r"(?:[ \t]+(?:for|to|on|at|of)(?:[ \t]+[\w.@'’-]{1,40}){1,5}?)?"
    r"(?:,[^,\n]{1,40},|[ \t]+(?:today|yesterday|now|again|back|here|there|btw))?"
)
_LINK = rf"""(?P<link>["'*]{{0,2}}[ \t]*(?:=>|:=|[:=])\*{{0,2}}\s*|{_FOR}(?:{_IS}[:,]?|:)\s+|[ \t]+)"""
_QUOTED = r"""(?:"[^"\n]{1,200}"|'[^'\n]{1,200}'|“[^”\n]{1,200}”|`[^`\n]{1,200}`)"""
_JUDGED = 500  # Characters of a value. The rest of a longer one goes with them.
_VALUE = rf"(?=(?P<secret>{_QUOTED}|\S{{1,{_JUDGED}}}))"
_LONG_RUN = re.compile(rf"(?<!\S)\S{{{_JUDGED},}}")
_SPOKEN_OF = frozenset(
    """access already always apparently awful blank broken case-sensitive changed complex complicated
    compromised correct different difficult easy embarrassing empty encrypted enough expired far forgotten getting gone
    hacked hard hidden impossible important incorrect invalid kept kinda known leaked less like log longer
    lost make missing my needed old one open optional pretty private probably protected rather rejected required reset
    ridiculous safe saved secret secure set short silly simple somewhere stolen stored strong stronger stupid
    super terrible unique unknown unlock use useless usually weak written wrong""".split()
)
_Check = Callable[[str, str], bool]


def _looks_random(value: str, _link: str = "") -> bool:
    mixed = re.search(r"\d", value) or re.search(r"[a-z][A-Z].*[a-z][A-Z]", value)
    return len(value) >= 8 and bool(mixed) and "://" not in value


def _is_password(value: str, link: str) -> bool:
    if value.startswith("[redacted") or not any(map(str.isalnum, value)):
        return False
    if not link.strip():  # "password hunter2", but not "password manager"
        return len(value) >= 5 and bool(re.search(r"\d", value))
    word = re.split(r"['’]", value.lower())[0]
    if "=" in link or (value.istitle() and word not in STOP_WORDS and "\n" not in link):
        return True
    adverb = re.fullmatch(r"[a-z]{5,}ly", word)
    participle = "was" in link and re.fullmatch(r"[a-z]{3,}ed", word)
    return not (word in STOP_WORDS or word in _SPOKEN_OF or word in SMALL_TALK or adverb or participle)


def _is_string_of_words(value: str, _link: str) -> bool:
    """Tell whether the value is words that make no sentence, like "blue moon rising"."""
    parts = value.lower().split()
    connected = (STOP_WORDS | SMALL_TALK).intersection(parts) or "[redacted" in value
    return len(parts) > 1 and not connected and 2 * len(_SPOKEN_OF.intersection(parts)) < len(parts)


def _is_passphrase(value: str, link: str) -> bool:
    return _is_string_of_words(value, link) or _is_password(value.split(" ")[0], "is")


def _is_key(value: str, link: str) -> bool:
    return _looks_random(value) or (link == "=" and len(value) >= 6 and not value.startswith("[redacted"))


def _always(_value: str, _link: str) -> bool:
    return True


_NAMED = r"(?i)(?<![a-z])"  # Not \b: DB_PASSWORD names a password too.
# Each rule names letters that every match holds. Looking for those first is what makes an import fast.
_RULES: list[tuple[str, list[str], re.Pattern[str], _Check]] = [
    (kind, marks.split(), re.compile(pattern), check)
    for kind, marks, pattern, check in [
        (
            "private key",
            "-----begin age-secret",
            r"(?s)(?P<secret>-----BEGIN [A-Z ]{0,30}PRIVATE KEY[A-Z ]{0,10}-----"
            r".*?(?:-----END [A-Z ]{1,50}-----|\Z)|AGE-SECRET-KEY-1\w{50,})",
            _always,
        ),
        (
            "API key",
            "sk- _ pat- xai- pplx- pypi- xapp- xox akia asia aiza ya29 sg. :aa",
            rf"(?a)(?<![\w-])(?P<secret>{_PREFIXED})",
            _always,
        ),
        ("token", "eyj", r"(?a)(?<![\w-])(?P<secret>eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*)", _always),
        (
            "token",
            "bearer authorization",
            r"(?i)\b(?:bearer|authorization: basic) (?P<secret>[\w.~+/=-]{12,})",
            _looks_random,
        ),
        (
            "token",
            "hooks",
            r"(?:hooks\.slack\.com/services|discord\.com/api/webhooks)/(?P<secret>[\w/-]{20,})",
            _always,
        ),
        ("password", "://", r"://[^\s:/@]{0,100}:(?P<secret>[^\s/]+)@", _always),
        (
            "password",
            "pin",
            rf"(?i)\bpin(?: code| number)?{_LINK}(?P<secret>\d{{4,8}})\b",
            lambda _, link: link != " ",
        ),
        (
            "password",
            "phrase",
            rf"(?i)\b(?:pass ?|seed |recovery )phrase{_FOR}(?:{_IS}:?|:)\s+(?P<secret>[^\n.,;!?]{{1,300}})",
            _is_passphrase,
        ),
        (
            "password",
            "pass pw contrase senha",
            rf"(?i)(?:(?<![a-z])(?:{_PASSWORD})|password){_LINK}{_VALUE}",
            _is_password,
        ),
        (
            "password",
            "password",
            rf"(?i)\bpassword{_FOR} is (?P<secret>[^\n.,;!?]{{1,200}})",
            _is_string_of_words,
        ),
        (
            "password",
            "パスワード 密",
            r"(?:パスワード|密码|密碼)\s*[は是:：]\s*(?!\[redacted)(?P<secret>[!-~]{4,})",
            _always,
        ),
        ("API key", "key token secret credential", rf"{_NAMED}(?:{_KEY}){_LINK}{_VALUE}", _is_key),
        (
            "API key",
            "key",
            rf"{_NAMED}key{_LINK}{_VALUE}",
            lambda value, _: len(value) >= 20 and _looks_random(value),
        ),
    ]
]
_MARKS = {mark for _, marks, _, _ in _RULES for mark in marks}

# A shared picture's link is signed for that one picture, and is no use without its signature.
_PICTURE_LINK = re.compile(r"(?i)\.(?:jpe?g|png|gif|webp)\?token=(?=eyJ)")

_VARIABLE = re.compile(r"\$\{?[A-Z]+(?:_[A-Z]+)+\}?")  # It says where the secret is kept.


def find(text: str) -> Iterator[Secret]:
    """Yield every secret in the text. They may overlap."""
    folded = text.replace("İ", "i").replace("ı", "i").casefold()  # As `re` ignores case.
    signatures = {link.end() for link in _PICTURE_LINK.finditer(text)} if "?token=" in folded else set()
    present = set(filter(folded.__contains__, _MARKS))
    long_runs: list[tuple[int, int]] = []
    for kind, marks, pattern, check in _RULES if present else ():
        for match in () if present.isdisjoint(marks) else pattern.finditer(text):
            value = "" if match.start("secret") in signatures else match["secret"].rstrip(".,;")
            value = "" if _VARIABLE.fullmatch(value) else value
            # A closing "!" or "?" may be part of the secret, so it is cut too, but it proves nothing.
            if value and check(value.rstrip("!?):") or value, match.groupdict().get("link") or ""):
                start = match.start("secret")
                end = start + len(value)
                if len(match["secret"]) == _JUDGED:
                    long_runs = long_runs or [run.span() for run in _LONG_RUN.finditer(text)]
                    end = next((last for first, last in long_runs if first <= start < last), end)
                yield Secret(start, end, kind)
