"""Judges what was kept of one scene against the scene's labels.

A label is a list of patterns that must all be found in one memory: `keep` is what matters, `own` what the companion
said of itself, `fine` is true but not needed, and `untrue` is false. `ends` names the `known` facts that must end.
"""

import re
from typing import Any

Json = dict[str, Any]
Verdict = tuple[str, str]  # Its name, and what it is on.
# Words that 0.1.0 put around a quote, and the words for the user.
_NOT_SAID = re.compile(r"\[[^\]]*\d{4}[^\]]*\]|\b(?:Asked|Correcting|Wren|User|(?:Ben|N)utzer\w*)\b")
_NAME_OR_NUMBER = re.compile(r"(?<=[\w,] )[A-ZÀ-Þ]\w+|\d+")


def matches(label: list[str], text: str) -> bool:
    return all(re.search(pattern, text, re.IGNORECASE) for pattern in label)


def unsaid(memory: Json, turns: dict[int, str]) -> list[str]:
    """Worked out afresh, not by the product's own checks. It flags a changed spelling too, so read what it finds."""
    quotes = [each["quote"] for each in memory["evidence"] if each["quote"] not in turns[each["turn"]]]
    said = " ".join(turns[each["turn"]] for each in memory["evidence"]).lower()
    found = _NAME_OR_NUMBER.findall(_NOT_SAID.sub("", memory["text"]))
    return quotes + [word for word in found if word.lower().removesuffix("s") not in said]


def _verdict(scene: Json, memory: Json) -> str:
    def has(*keys: str) -> bool:
        return any(matches(label, memory["text"]) for key in keys for label in scene.get(key, []))

    if memory["subject"] == "companion":
        return "true" if has("own") else "junk"
    if has("untrue"):
        return "false"
    return "true" if has("keep", "fine") else "junk"


def judge(scene: Json, known: list[Json], new: list[Json], turns: dict[int, str]) -> list[Verdict]:
    """`known` are the scene's earlier memories as they are now, and `new` the current ones that it added."""
    verdicts = [(_verdict(scene, memory), memory["text"]) for memory in new]
    true = [memory for memory, (verdict, _) in zip(new, verdicts, strict=True) if verdict == "true"]
    for key in ("keep", "own"):
        texts = [each["text"] for each in true if (each["subject"] == "companion") == (key == "own")]
        for label in scene.get(key, []):
            kept = any(matches(label, text) for text in texts)
            verdicts.append(("kept" if kept else "missed", " + ".join(label)))
    for memory in known:
        current = memory["status"] == "current"
        if any(piece.lower() in memory["text"].lower() for piece in scene.get("ends", [])):
            verdicts.append(("stale" if current else "ended", memory["text"]))
        else:
            verdicts.append(("stayed" if current else "lost", memory["text"]))
    return verdicts + [
        ("unsaid", f"{words}: {each['text']}") for each in new if (words := unsaid(each, turns))
    ]
