import json
from contextlib import suppress

from hypothesis import example, given
from hypothesis import strategies as st

from clankad.errors import BadInput
from clankad.soul.parse import Soul, SoulConfig, parse, read
from clankad.soul.write import archived_text, compose
from tests.properties.drawing import made_of, tries

NAMES = made_of("a", "é", " ", '"', "\\", "'", "#", "🎈", "+++", "{name}", "$x", most=4).map("N{}a".format)
PROSE = made_of("kind", " ", "\n", "\n+++\n", "-->", "<", "! ", "é", "# ", "\u2028").map("You{}.".format)
COMMENTS = made_of("hush", "\n", "<!-- ", "- ", " >", "\n+++\n").map("<!-- {} hush-->".format)
TRAITS = st.fixed_dictionaries(
    {"doctor_token": st.just("hush-hush")},
    optional={"drift": st.floats(0, 1), "time_sense": st.booleans(), "recall_window": st.integers(1, 5)},
)
TOML = made_of(
    *[
        "id",
        "name",
        "doctor_token",
        "archived",
        "drift",
        "x",
        ".",
        " = ",
        "\n",
        "[",
        "]",
        "{",
        "}",
        '"',
        "1",
        "nan",
    ],
    *["[x]\n", "[name]\n", "[[id]]\n", "name.a = 1\n", "x = 1\n", "# hush\n", "\0", "x = 2024-13-01\n"],
)


@tries(60)
@given(
    NAMES,
    TRAITS,
    st.lists(PROSE | COMMENTS),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from("\ufeff\n"),
)
def test_an_adopted_soul_keeps_its_traits_and_prose_and_no_comment_or_front_matter(
    name, traits, parts, end, top
):
    toml = "".join(f"{key} = {json.dumps(value)} # hush\n" for key, value in traits.items())
    text = compose("nova", name, top + f"+++\n{toml}+++\nHi.{''.join(parts)}".replace("\n", end))
    soul = parse(text, "soul", "nova")
    assert soul.config == SoulConfig(id="nova", name=name, **traits)
    assert "".join(soul.persona.split()) == "".join(
        "".join(["Hi.", *(part for part in parts if "hush" not in part)]).split()
    )
    kept = parse(archived_text(text, "Old", soul.persona), "soul", "nova")
    assert kept == Soul(soul.config.model_copy(update={"name": "Old", "archived": True}), soul.persona)


@tries(50)
@given(NAMES | st.sampled_from(["A --> B", "A\x1bB", "A\x7fB"]))
def test_a_new_soul_has_the_name_it_was_given_and_none_of_the_templates_comments(name):
    soul, plain = (parse(compose("nova", each, None), "soul", "nova") for each in (name, "NAME"))
    assert soul.config.name == name
    assert soul.persona == plain.persona.replace("NAME", name)


@tries(150)
@given(TOML)
@example("x = " + "9" * 5000)
@example("x = " + "[" * 5000)
def test_any_front_matter_is_read_or_faulted_at_a_line_of_the_file(toml):
    text = f"+++\n{toml}\n+++\nHi."
    reading = read(text)
    assert reading.persona == "Hi."
    assert reading.config or any(found.severity == "error" for found in reading.findings)
    assert all(1 <= found.line <= text.count("\n") + 1 for found in reading.findings)
    with suppress(BadInput):
        assert parse(compose("nova", "Nova", text), "soul", "nova").config.name == "Nova"
