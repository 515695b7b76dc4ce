import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from clankad.archive import format_detection
from clankad.archive.formats.items import PLAUSIBLE_YEARS, Broken, Message, Skipped
from clankad.clock import at_utc_offset, utc_offset_minutes
from clankad.errors import BadFile
from tests.exports import as_json, as_lines, chatgpt, node
from tests.properties.drawing import DATES, JSON, ODD, is_storable, made_of, paths_in, replaced, spoilt, tries

AT = "2025-02-10T12:00:00Z"
BLOCKS = [{"type": "text", "text": "Hi"}]
CLAUDE = {"uuid": "a", "parent_message_uuid": None, "sender": "human", "created_at": AT, "content": BLOCKS}
CODE = {"uuid": "a", "parentUuid": None, "sessionId": "s", "type": "user", "timestamp": AT, "cwd": "/shop"}
RECORD = {"conversation": "c", "id": "a", "role": "user", "speaker": "Ada", "text": "Hi", "at": AT}
SAID = {"speaker": {"display_name": "Ada"}, "text": "Hi", "timestamp": "00:01:02"}
EXPORTS = {
    "chatgpt": [chatgpt("c", "Hi", gizmo_id="g-p-1", create_time=1)],
    "claude": [{"uuid": "c", "name": "On", "project": {"name": "P"}, "chat_messages": [CLAUDE]}],
    "fathom": [{"title": "On", "created_at": AT, "transcript": [SAID]}],
    "claude-code": [{"summary": "On"}, CODE | {"message": {"id": "m", "content": BLOCKS}}],
    "sillytavern": [{"chat_metadata": {}}, {"name": "Ada", "is_user": True, "send_date": AT, "mes": "Hi"}],
    "imported": [
        {"type": "header", "version": 1, "exported_at": AT},
        RECORD | {"parent": "b", "title": "On", "project": "P", "store": "s", "status": "live"},
        {"type": "counts", "messages": 1},
    ],
}


def read(data, name="export.json"):
    items = list(format_detection.read(iter([data]), name))
    for item in items:
        assert is_storable(vars(item))
        if isinstance(item, Message) and item.at:
            assert at_utc_offset(item.at, utc_offset_minutes(item.at)).timestamp() == item.at.timestamp()
            assert PLAUSIBLE_YEARS[0] - 1 <= item.at.year <= PLAUSIBLE_YEARS[-1] + 1
    return items


def messages(items):
    return [item for item in items if isinstance(item, Message)]


def written(kind, records):
    return as_json(records) if kind in ("chatgpt", "claude", "fathom") else as_lines(*records)


@pytest.mark.parametrize("kind", EXPORTS)
def test_the_exports_that_get_spoilt_are_sound(kind):
    assert [(each.format, each.text) for each in messages(read(written(kind, EXPORTS[kind])))] == [
        (kind, "Hi")
    ]


SPOILT = {kind: spoilt(records, st.one_of(ODD, DATES, JSON)) for kind, records in EXPORTS.items()}


@pytest.mark.parametrize("kind", EXPORTS)
@tries(50)
@given(data=st.data())
def test_an_export_with_any_one_value_replaced_gives_storable_records_or_a_named_problem(kind, data):
    try:
        read(written(kind, data.draw(SPOILT[kind])))
    except BadFile as error:
        assert "newer Clanka" in str(error)


@pytest.mark.parametrize("kind", EXPORTS)
@pytest.mark.parametrize("value", ["g-p-\ud83d", f"March 3, 2024 {'9' * 29}m", "March 3, 2024 4:05pm -99:99"])
def test_half_an_emoji_or_an_impossible_time_is_storable_wherever_it_stands(kind, value):
    for path in paths_in(EXPORTS[kind]):
        read(written(kind, replaced(EXPORTS[kind], path, value)))


def tree(kind, parents, leaf):
    if kind == "chatgpt":
        nodes = [node(key, parent, "user", key) for key, parent in parents.items()]
        return [{"id": "c", "current_node": leaf, "mapping": {key: its[key] for its in nodes for key in its}}]
    if kind == "claude":
        said = [
            {"uuid": key, "parent_message_uuid": up, "sender": "human", "text": key}
            for key, up in parents.items()
        ]
        return [{"uuid": "c", "current_leaf_message_uuid": leaf, "chat_messages": said}]
    return [
        CODE | {"uuid": key, "parentUuid": up, "message": {"content": key}} for key, up in parents.items()
    ]


KEYS = st.sampled_from("abcde")


@tries(100)
@given(
    st.sampled_from(["chatgpt", "claude", "claude-code"]),
    st.dictionaries(KEYS, st.none() | KEYS, min_size=1),
    st.none() | KEYS,
)
def test_however_parents_are_tangled_each_message_comes_once_or_is_counted(kind, parents, leaf):
    items = read(written(kind, tree(kind, parents, leaf)))
    texts = [each.text for each in messages(items)]
    if [type(item) for item in items] == [Broken]:
        assert "loop" in items[0].reason
    else:
        assert texts and len(set(texts)) == len(texts)
        assert len(texts) + sum(item.count for item in items if isinstance(item, Skipped)) == len(parents)


@tries(100)
@given(
    st.sampled_from(
        ["---\ndate: {}\n---\n{}", "Call {}\nVIEW RECORDING\n@0:00 - Ada\n Hi\n@9:59:59 - Bo\n {}"]
    ),
    DATES,
    made_of("word", " ", "\n\n", "# ", "---", "é").map("So {}.".format),
)
@example("---\ndate: {}\n---\n{}", "2024-02-29 23:59:59-99:99", "So.")
@example("Call {}\nVIEW RECORDING\n@99:59:59 - Bo\n {}", "9999-12-30", "So.")
def test_a_note_or_a_meeting_keeps_its_words_whatever_its_date(layout, when, text):
    assert messages(read(layout.format(when, text).encode(), "a.md"))[-1].text.split() == text.split()
