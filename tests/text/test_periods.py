from datetime import datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from clankad.memory.ages import grown_numbers
from clankad.text import languages, periods
from clankad.text.day_spans import DaySpan
from clankad.text.periods import find_period

NOW = datetime.fromisoformat("2026-03-04T00:30:00+09:00")  # A Wednesday.


def read(text, ahead=False):
    period = find_period(text, NOW, ahead=ahead)
    return period and DaySpan.of_period(period).label


@pytest.mark.parametrize(
    ("text", "label"),
    [
        ("What did we do last summer?", "2025-06/2025-08"),
        ("this winter", "2025-12/2026-02"),
        ("this weekend", "2026-03-07/2026-03-08"),
        ("the day after tomorrow", "2026-03-06"),
        ("just before 7 Jan 2024", "2024-01-07"),
        ("on 01.02.2024", "2024-02-01"),
        ("13/4/2025", "2025-04-13"),
        ("in Jan 2024", "2024-01"),
        ("¿qué hicimos el verano pasado?", "2025-06/2025-08"),
        ("me mudé hace tres años", "2023"),
        ("se casó en marzo de 2019", "2019-03"),
        ("qu'est-ce qu'on a fait l'été dernier", "2025-06/2025-08"),
        ("Was ist morgen los?", "2026-03-05"),
        ("o que fizemos ontem", "2026-03-03"),
        ("что было вчера", "2026-03-03"),
        ("先週は何をしましたか", "2026-02-23/2026-03-01"),
        ("去年の夏は何をした", "2025-06/2025-08"),
        ("2019年に引っ越した", "2019"),
        ("I lived there from 2015 to 2019", "2015/2019"),
        ("born on 5 May 1890", "1890-05-05"),
        ("we sat in the sun, may I add", None),
        ("my last year at school", None),
        ("twenty two years ago", None),
        ("3/4/2025", None),
        ("2026-13-01", None),
        ("Ich wohne hier mit der Katze", None),
        ("corro por la mañana", None),
    ],
)
def test_a_time_is_as_wide_as_its_words_in_any_language(text, label):
    assert read(text) == label


@pytest.mark.parametrize(
    ("text", "past", "coming"),
    [
        ("on Friday", "2026-02-27", "2026-03-06"),
        ("in June", "2025-06", "2026-06"),
        ("3 March", "2026-03-03", "2027-03-03"),
    ],
)
def test_a_time_with_no_year_is_the_last_one_or_for_a_plan_the_next(text, past, coming):
    assert (read(text), read(text, ahead=True)) == (past, coming)


def test_summer_starts_in_december_south_of_the_equator(monkeypatch):
    monkeypatch.setattr("clankad.text.hemisphere.time_zone", lambda: "Australia/Sydney")
    assert read("last summer") == "2025-12/2026-02"


@pytest.mark.long
def test_every_language_that_is_recognised_has_its_word_for_yesterday():
    for language in [*languages._LANGUAGES, "ja", "ko", "zh"]:
        phrases = periods.calendar_words(language).relative
        assert any(
            pattern.search(phrase) for phrase in phrases for pattern, _ in periods._patterns(language)
        ), language


@pytest.mark.long
@settings(deadline=None, database=None, derandomize=True, max_examples=500)
@given(
    st.lists(
        st.sampled_from(
            "in last 999 0 29 31 years ago February İ ſummer maİ 2099 1900 hace años de 年 3月 日 . / -".split()
        )
    ),
    st.sampled_from([" ", ""]),
)
def test_no_text_makes_the_reading_fail(parts, space):
    text = space.join(parts)
    label = read(text, ahead=True)
    assert label is None or DaySpan.of_label(label).days > 0
    assert all(each in text for each in grown_numbers(text, NOW.replace(year=2020), NOW))


@pytest.mark.parametrize(
    ("text", "grown"),
    [
        ("Milo is four.", {"four": "7 years"}),
        ("has worked there for 3 years", {"3 years": "6 years"}),
        ("mi hijo tiene cuatro años", {"cuatro años": "7 years"}),
        ("息子は4歳です", {"4歳": "7 years"}),
        ("has two cats", {}),
        ("My shoe size is 42.", {}),
        ("She lives at number 12.", {}),
        ("It costs $40.", {}),
        ("wakes at 6:30.", {}),
    ],
)
def test_only_a_number_that_may_be_an_age_grows(text, grown):
    assert grown_numbers(text, NOW.replace(year=2023), NOW) == grown
