"""What the properties draw their examples from."""

import io
import os
import zipfile
from copy import deepcopy
from functools import reduce
from operator import getitem

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

EXPLORE = int(os.environ.get("EXPLORE", "0"))


def tries(count):
    return settings(
        max_examples=count * (EXPLORE or 1),
        derandomize=not EXPLORE,
        deadline=None,
        database=None,
        suppress_health_check=[HealthCheck.too_slow],
    )


def made_of(*parts, most=8):
    """Random letters would never spell a marker or a tag."""
    return st.lists(st.sampled_from(parts), max_size=most).map("".join)


def cut(whole, places):
    ends = sorted(place % (len(whole) + 1) for place in places)
    return [whole[start:end] for start, end in zip([0, *ends], [*ends, len(whole)], strict=True)]


PLACES = st.lists(st.integers(0, 2000), max_size=8)
DATES = st.builds(
    "{}{}{}".format,
    st.sampled_from(
        ["2024-02-29", "0001-01-01", "9999-12-31", "1900-01-01", "March 3, 2024", "3 May 0001", ""]
    ),
    st.sampled_from(
        ["", "T00:00:00", " 23:59:59", " 4:05pm", " 25:61", " 1e999", " " + "9" * 29 + "m", " nan"]
    ),
    st.sampled_from(["", "Z", "+23:59", "-99:99", " +2400", " UTC+3", "+23:59:59"]),
)
ODD = st.sampled_from(
    [
        None,
        True,
        0,
        -1,
        2**63,
        10**400,
        1e308,
        -1e18,
        float("nan"),
        float("inf"),
        "",
        " ",
        "a\0b",
        "a\ud83d",
        "\udc80",
    ]
)
JSON = st.recursive(
    ODD | st.text(max_size=8) | st.integers() | st.floats(),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(
            st.sampled_from(["text", "type", "name", "id", "message", "\ud83d"]), inner, max_size=3
        )
    ),
    max_leaves=4,
)


def paths_in(value):
    steps = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    return [(step, *rest) for step, inner in steps for rest in [(), *paths_in(inner)]]


def replaced(document, path, value):
    document = deepcopy(document)
    reduce(getitem, path[:-1], document)[path[-1]] = value
    return document


def spoilt(document, values=ODD | JSON):
    """The document with any one value replaced."""
    return st.builds(replaced, st.just(document), st.sampled_from(paths_in(document)), values)


def zipped(name, content, method=zipfile.ZIP_DEFLATED):
    """Undated, so that the bytes are the same in every run."""
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr(zipfile.ZipInfo(name), content, method)
    return file.getvalue()


def damaged(data):
    """The bytes with a few of them changed."""
    changes = st.dictionaries(st.sampled_from(range(len(data))), st.integers(0, 255), min_size=1, max_size=3)
    return changes.map(lambda changed: bytes(changed.get(place, byte) for place, byte in enumerate(data)))


def is_storable(value):
    """Half a surrogate pair can't be written to a file or a database."""
    if isinstance(value, dict):
        return is_storable([*value, *value.values()])
    if isinstance(value, list):
        return all(map(is_storable, value))
    return not isinstance(value, str) or value.encode(errors="replace").decode() == value
