import io
import json
from unittest.mock import patch

from hypothesis import example, given
from hypothesis import strategies as st

from clankad.archive import json_stream
from clankad.archive.formats.items import Broken
from tests.properties.drawing import JSON, made_of, tries

TRICKY = made_of('{"title":', "]", "}", ",", '"', "\\", "🎈", "\n", "\u2028")
OBJECTS = st.builds(lambda title, mapping: {"title": title, "mapping": mapping}, TRICKY, JSON)
READS = st.integers(30, 90)  # The first must hold the opening.


def streamed(text, read):
    with patch.object(json_stream, "READ", read):
        return list(json_stream.ObjectReader(io.StringIO(text), lambda found: "mapping" in found))


@tries(60)
@given(
    st.lists(OBJECTS | JSON, max_size=4),
    st.sampled_from(["%s", '{"items": %s}']),
    st.sampled_from([None, 1]),
    READS,
)
@example([10**40], "%s", None, 30)
@example(["a" * 23, 1.5], "%s", None, 30)
def test_an_array_read_in_pieces_agrees_with_json_loads(values, wrapper, indent, read):
    array = json.dumps(values, indent=indent)
    expected = [
        each if isinstance(each, dict) else Broken("not a JSON object")
        for each in json.loads(array)
        if each != {}
    ]
    assert repr(streamed(wrapper % array, read)) == repr(expected)  # NaN is not equal to itself.


@tries(60)
@given(st.lists(OBJECTS, min_size=1, max_size=3), st.integers(0, 2000), READS)
def test_an_array_that_is_cut_short_gives_what_was_whole_and_never_looks_whole(values, place, read):
    text = json.dumps(values)
    size = 1 + place % (len(text) - 1)
    *found, last = streamed(text[:size], read)
    whole = [each for count, each in enumerate(values, 1) if len(json.dumps(values[:count])) - 1 <= size]
    assert repr(found) == repr(whole)
    assert last.reason == "the file is cut short"


@tries(60)
@given(
    OBJECTS,
    st.sampled_from(['{"title": x}', '{"title": "a}', '{"title": [}', "}", "\0", "]", "]["]),
    OBJECTS,
    READS,
)
@example({"title": "", "mapping": 1}, "][", {"title": "", "mapping": 2}, 30)
def test_damage_between_two_objects_is_named_and_costs_neither(first, damage, last, read):
    found = streamed(f"[{json.dumps(first)}, {damage}, {json.dumps(last)}]", read)
    assert repr([found[0], found[-1]]) == repr([first, last])
    assert [type(each) for each in found[1:-1]] == [Broken]
