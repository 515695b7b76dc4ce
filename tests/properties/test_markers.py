from hypothesis import example, given
from hypothesis import strategies as st

from clankad.intake.markers import OMITTED, OpeningMarkers, scrub_asides, take_asides, take_opening
from clankad.text.words import fold
from tests.properties.drawing import made_of, tries

TALK = st.sampled_from(["aloud", "aloud,", "(aloud)", "I`m", "京都", "a | b", ">>3", "~~no~~"])
CODE = st.builds(
    "{0}x{1}y{0}".format,
    st.sampled_from(["`", "``", "```"]),
    made_of("||", " ", "code", " ||code|| ", most=4),
)
PRIVATE = st.builds(
    "{}hush{}".format, made_of("so ", "(", "`a || b` ", most=2), made_of("!", "\nnow", " `c`", " I`m", most=2)
)
ASIDE = st.builds(
    str.format,
    st.sampled_from(["||{}||", "|| {} ||", "||{} ||", "|| {}||", "(||{}||)", "は||{}||よ"]),
    PRIVATE,
)


@tries(150)
@given(st.lists(TALK | CODE | ASIDE, max_size=6), st.sampled_from([" ", "\n", ", "]))
@example(["||hush ||", "(||(hush||)"], " ")
@example(["|| hush ||", "|| hush||"], ", ")
def test_asides_are_never_heard_and_talk_and_code_around_them_are_untouched(parts, gap):
    heard, asides = take_asides(gap.join(parts))
    assert "hush" not in heard
    assert "".join(asides).count("hush") == sum("hush" in part for part in parts)
    if not any(
        part.endswith((" ||", "よ")) or part.startswith("|| ") for part in parts
    ):  # These pair two ways.
        for part in parts:
            assert "hush" in part or part in heard


@tries(60)
@given(
    st.permutations([">>3", "~~", "<<", "zz"]), st.integers(0, 4), made_of("hi", " ", "\n", "zz", ">>2", "é")
)
def test_opening_markers_count_in_any_order_and_leave_the_message_as_it_was(order, count, rest):
    marks = order[:count]
    opening = OpeningMarkers(3 if ">>3" in marks else None, "~~" in marks, "<<" in marks, "zz" in marks)
    assert take_opening(" ".join([*marks, f"so{rest}"])) == (f"so{rest}", opening)


@tries(60)
@given(
    st.sampled_from(["zeppelin", "Zürich", "4821", "Ελένη"]),
    st.sampled_from([str, str.upper, fold, "{}'s".format, "*{}*".format, "_{}_".format, "「{}」です".format]),
    *[made_of("well ", "garden, ", "\n", "🎈 ", "-", most=4)] * 2,
)
def test_a_reply_loses_an_asides_telling_word_in_any_spelling_and_keeps_the_rest(word, spelt, before, after):
    stored = scrub_asides(f"{before} {spelt(word)} {after}", [f"it is {word}"], "hello")
    assert fold(word) not in fold(stored)
    assert stored.startswith(before) and stored.endswith(after) and OMITTED in stored
