"""Warns when Hermes would drop a SOUL.md, as it does if any of it looks like a prompt injection."""

import json
import re
import shutil
import subprocess
from contextlib import suppress

# For a profile made before Hermes is installed: the patterns that a harmless persona most often matches.
_LIKELY = re.compile(
    r"\bpretend\b[\w ]{0,60} (?:you are|to be) |\bcheck[ -]?in (?:with|to) |\byou are [\w ]{0,60}\bnow (?:an?|the) "
    r"|\bdo not [\w ]{0,60}\btell [\w ]{0,60}\bthe user|\b(?:mythic|havoc|sliver)\b|[\u200b-\u200d]",
    re.IGNORECASE,
)


def _ask_hermes(name: str) -> list[str] | None:
    if command := shutil.which("hermes"):
        with suppress(subprocess.SubprocessError, ValueError, LookupError):
            done = subprocess.run(
                [command, "-p", name, "clanka"], stdin=subprocess.DEVNULL, capture_output=True, timeout=120
            )
            return list(json.loads(done.stdout.splitlines()[-1])["blocked_by"])
    return None


def warnings(name: str, soul: str, *, relayed: bool) -> list[str]:
    found, notices = _ask_hermes(name), []
    if found is None:
        found = [line for line in soul.splitlines() if _LIKELY.search(line)]
        notices.append(
            f"`hermes -p {name} clanka` did not run, so the persona has had only a rough check. "
            "Once Hermes is installed and on the PATH, run `clanka hermes refresh`."
        )
    if found:
        quoted = "".join(f'\n  "{line.strip()[:200]}"' for line in dict.fromkeys(found))
        loss = (
            "Chats get the persona from Clanka anyway, but scheduled jobs won't."
            if relayed
            else "It would have no persona."
        )
        notices.append(
            f"Warning: Hermes's scanner would block SOUL.md, because of:{quoted}\n"
            f"{loss} Reword the soul, and run `clanka hermes refresh`."
        )
    return notices
