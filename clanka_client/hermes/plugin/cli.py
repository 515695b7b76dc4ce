"""`hermes -p NAME clanka` prints the lines of the profile's SOUL.md that Hermes's own scanner would block."""

import json
from argparse import ArgumentParser, Namespace

from .daemon import PROFILE


def clanka_command(_: Namespace) -> None:
    from tools.threat_patterns import scan_for_threats

    text = (PROFILE / "SOUL.md").read_text(encoding="utf-8-sig")
    lines = {
        name: line for line in reversed(text.splitlines()) for name in scan_for_threats(line, scope="context")
    }
    blocked_by = [lines.get(name, name) for name in scan_for_threats(text, scope="context")]
    print(json.dumps({"blocked_by": blocked_by}))


def register_cli(parser: ArgumentParser) -> None:
    parser.set_defaults(func=clanka_command)
