"""Counts redactions in ordinary talk: every string in a JSON file. Exits 1 if there are any.

Usage: python -m benchmarks.redaction FILE.json
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path

from clankad.intake.gate import clean_text


def strings(node: object) -> Iterator[str]:
    if isinstance(node, str):
        yield node
    elif isinstance(node, dict | list):
        for child in node.values() if isinstance(node, dict) else node:
            yield from strings(child)


if __name__ == "__main__":
    texts = list(strings(json.loads(Path(sys.argv[1]).read_bytes())))
    hits = [admitted.text for text in texts if (admitted := clean_text(text, None)).redacted]
    print(*hits, f"{len(hits)} of {len(texts)} texts had something redacted", sep="\n")
    sys.exit(bool(hits))
