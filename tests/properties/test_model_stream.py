import json

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from pydantic import BaseModel

from clankad.errors import ModelError
from clankad.model import response_parsing
from clankad.model.reasoning_filter import ReasoningFilter
from clankad.model.structured import extract_json
from tests.properties.drawing import PLACES, cut, is_storable, made_of, spoilt, tries

BALLOON = "\ud83c\udf88"  # As JSON spells it, in two halves that a server may send apart.
REPLIES = made_of("Hi", " ", "\n", "<", "<b>", "think", BALLOON, "\u2028", "data:").map("So{}".format)
THOUGHTS = made_of("hush", "\n", "<", "</", "<think>", BALLOON).map("hush{}".format)


def joined(text):
    return text.encode("utf-16", "surrogatepass").decode("utf-16")


def sent(**delta):
    return response_parsing.parse_event_line(f"data: {json.dumps({'choices': [{'delta': delta}]})}\r")


@tries(100)
@given(
    st.sampled_from(["\n<think>{}</think>\n{}", "{}</think>{}", "{1}<think>{0}</think>"]),
    THOUGHTS,
    REPLIES,
    PLACES,
)
@example("{}</think>{}", "hush<think>", "So", [])
def test_a_reply_is_the_same_and_never_shows_reasoning_however_it_is_cut(layout, thought, reply, places):
    thinking = ReasoningFilter("hello", template_opens="<think>" not in layout)
    reply_in_full = joined(reply).strip()
    for piece in cut(layout.format(thought, reply), places):
        thinking.raw += sent(content=piece, reasoning_content=thought[:-1]).text
        assert reply_in_full.startswith(thinking.reply(None))
    assert thinking.reply("stop") == reply_in_full


@tries(60)
@given(st.lists(REPLIES, min_size=1, max_size=3), PLACES)
@example([BALLOON], [1])
def test_tool_calls_are_the_same_however_they_are_cut_and_interleaved(arguments, places):
    pieces = [
        {"index": index, "id": f"c{index}", "function": {"name": "f"}} for index in range(len(arguments))
    ]
    for row in zip(*(cut(each, places) for each in arguments), strict=True):
        pieces += [{"index": index, "function": {"arguments": part}} for index, part in enumerate(row)]
    assert response_parsing.assemble_tool_calls(
        [call for piece in pieces for call in sent(tool_calls=[piece]).tool_calls]
    ) == [
        {"id": f"c{index}", "type": "function", "function": {"name": "f", "arguments": joined(each)}}
        for index, each in enumerate(arguments)
    ]


CALL = {"index": 0, "id": "c", "function": {"name": "f", "arguments": "{}"}}
FRAME = {
    "choices": [
        {"delta": {"content": "Hi", "reasoning": "hm", "tool_calls": [CALL]}, "finish_reason": "stop"}
    ],
    "usage": {"prompt_tokens": 1},
    "error": None,
}


@tries(100)
@given(spoilt(FRAME))
@example({"choices": [{"delta": {"tool_calls": [{"function": True}]}}]})
@example({"choices": [{"delta": {"tool_calls": [{"index": []}]}}]})
def test_a_frame_with_any_one_value_replaced_is_read_or_named_as_the_servers_fault(frame):
    try:
        chunk = response_parsing.parse_chunk(json.dumps(frame))
        calls = response_parsing.assemble_tool_calls(list(chunk.tool_calls))
    except response_parsing.ServerRefusal as refusal:
        assert refusal.message and is_storable(refusal.message)
    except ModelError as error:
        assert "not a chat completion" in str(error)
    else:
        assert isinstance(chunk.text, str) and isinstance(chunk.reasoning, str)
        assert is_storable([calls, chunk.finish])
        assert all(isinstance(call["id"], str) for call in calls)


def test_a_tool_calls_arguments_may_come_as_an_object():
    chunk = sent(tool_calls=[{"id": 7, "function": {"name": "f", "arguments": {"a": 1}}}])
    [call] = response_parsing.assemble_tool_calls(chunk.tool_calls)
    assert (call["id"], call["function"]) == ("7", {"name": "f", "arguments": '{"a": 1}'})


def test_a_complaint_that_is_nested_too_deeply_to_read_is_quoted():
    assert response_parsing.ServerRefusal(500, "[" * 100_000).message == "[" * 300


class Kept(BaseModel):
    memories: list[str]


MEMORIES = st.lists(made_of("a", "{", "}", '"', "\\", "\n", "🎈", "\ud83d", '{"memories": []}'), max_size=3)
CHATTER = made_of("Sure", "{", "}", '"', "```json\n", "{}", '{"a": 1}', "[", ":")


@tries(60)
@given(CHATTER, MEMORIES, CHATTER)
@example("", ["a\ud83d"], "")
def test_an_answer_is_found_in_any_chatter_and_can_be_stored(before, memories, after):
    found = extract_json(before + json.dumps({"memories": memories}) + after, Kept)
    assert found.memories == [each.replace("\ud83d", "") for each in memories]


@tries(60)
@given(MEMORIES, st.integers(0, 2000))
def test_an_answer_that_is_cut_short_is_never_read_as_a_shorter_one(memories, place):
    text = json.dumps({"memories": memories})
    with pytest.raises(ModelError):
        extract_json(text[: place % len(text)], Kept)
