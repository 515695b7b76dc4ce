from datetime import datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from clankad.text.dates import dates_in, with_dates
from clankad.text.tokens import clip, estimate, pieces
from clankad.text.words import is_small_talk, sentences

WEDNESDAY = datetime.fromisoformat("2026-09-16T23:30:00-08:00")


@pytest.mark.parametrize(
    ("text", "when"),
    [
        ("Yesterday", "2026-09-15"),
        ("the day after tomorrow", "2026-09-18"),
        ("three weeks ago", "week of 2026-08-24"),
        ("a year ago", "2025"),
        ("I'll go in 4 months", "January 2027"),
        ("next June", "June 2027"),
        ("last December", "December 2025"),
        ("next Monday", "2026-09-21"),
        ("last Friday", "2026-09-11"),
    ],
)
def test_a_relative_date_is_worked_out(text, when):
    assert with_dates(text, dates_in(text, WEDNESDAY)) == f"{text} [{when}]"


@pytest.mark.parametrize(
    "text",
    [
        "next Friday",
        "next December",
        "the last week of term",
        "my last year",
        "I built it in two days",
        "1.5 years ago",
        "twenty five years ago",
        "two or three days ago",
        "half a year ago",
    ],
)
def test_a_date_with_two_readings_is_left_alone(text):
    assert dates_in(text, WEDNESDAY) == {}


def test_sentences_end_where_people_end_them():
    assert sentences('Dr. Lee paid 3.50. "Really?" So did I.\nはい。いいえ') == [
        "Dr. Lee paid 3.50.",
        '"Really?"',
        "So did I.",
        "はい。",
        "いいえ",
    ]


@settings(derandomize=True, deadline=None, database=None)
@given(st.text(max_size=300), st.integers(5, 60))
def test_cutting_to_size_keeps_within_it_and_pieces_lose_nothing(text, tokens):
    assert estimate(clip(text, tokens)) <= tokens
    assert "".join(pieces(text, tokens)) == text
    assert all(estimate(piece) <= tokens for piece in pieces(text, tokens))


def test_a_doubled_last_letter_is_still_small_talk():
    assert [is_small_talk(text) for text in ("hmm", "heyy", "aww okk", "bee")] == [True, True, True, False]
