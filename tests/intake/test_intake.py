import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from clankad.intake.gate import clean_message, clean_text
from clankad.intake.markers import scrub_asides

BODY = "Zq7Lm2Xv9Rt4Kp8Wn3Yb6Hd1Fs5Gc0Jx"


@pytest.mark.parametrize(
    ("text", "secret"),
    [
        ("my password is swordfish", "swordfish"),
        ("My password's Tr0ub4dor&3.", "Tr0ub4dor&3"),
        ("the wifi password for the cabin is sunflower, by the way", "sunflower"),
        ("I changed my password to hunter2", "hunter2"),
        ("Password:\nhunter2", "hunter2"),
        ("login ada password hunter2", "hunter2"),
        ('my password is "open the door"', '"open the door"'),
        ("DB_PASSWORD=secret", "secret"),
        ('{"password": "two words"}', '"two words"'),
        ("my passphrase is correct horse battery staple", "correct horse battery staple"),
        ("my password, by the way, is hunter2", "hunter2"),
        ("I changed my password today to hunter2", "hunter2"),
        ("My password is Welcome!", "Welcome!"),
        ("my password is correct horse battery staple", "correct horse battery staple"),
        ("my password is blue moon rising", "blue moon rising"),
        (f"https://example.org/a.png?token=ghp_{BODY}", f"ghp_{BODY}"),
        ("My PIN is 4821", "4821"),
        ("パスワードはneko1234です", "neko1234"),
        ("postgres://ada:p@ss1@db.example/x", "p@ss1"),
        (f"export MY_API_KEY={BODY}", BODY),
        (f"https://example.org/api?token={BODY}", BODY),
        (f"the token is {BODY}", BODY),
        (f"Authorization: Bearer {BODY}", BODY),
        *(
            (f"use {prefix}{BODY} there", prefix + BODY)
            for prefix in "sk- sk-ant-api03- ghp_ hf_ xoxb- AIza clk_".split()
        ),
        ("AKIA" + BODY[:16].upper(), "AKIA" + BODY[:16].upper()),
        (f"eyJ{BODY}.{BODY}.{BODY}", f"eyJ{BODY}.{BODY}.{BODY}"),
    ],
)
def test_a_credential_is_cut_out_and_nothing_else(text, secret):
    admitted = clean_text(text, None)
    assert admitted.text == text.replace(secret, f"[redacted {admitted.redacted[0]}]")
    assert clean_text(admitted.text, None).text == admitted.text


@pytest.mark.parametrize("end", ["\n-----END RSA PRIVATE KEY-----", ""])
def test_a_private_key_is_cut_out_even_when_the_paste_stops_short(end):
    assert (
        clean_text(f"here: -----BEGIN RSA PRIVATE KEY-----\n{BODY}\n{BODY}{end}", None).text
        == "here: [redacted private key]"
    )


@pytest.mark.parametrize(
    "text",
    [
        "I forgot my password again.",
        "My password is too short, and the password is expired.",
        "My password was rejected again.",
        "My password is getting old.",
        "Which password manager is good?",
        "I need a password to log in.",
        "I use my password to open the safe.",
        "The secret is butter. The key is patience.",
        "It's a token of my appreciation.",
        "My locker word is quillfrost.",
        "I read about sk-learn-and-other-libraries.",
        "Commit 3f2a9c1d8e7b6a5f4e3d2c1b0a9f8e7d6c5b4a39 broke it.",
        "See https://example.org:8080/a?b=c@d",
        f"Look: https://example.org/cat.jpg?token=eyJ{BODY}.{BODY}.{BODY}",
        "I bought a pin 2024 edition.",
    ],
)
def test_ordinary_talk_is_untouched(text):
    assert clean_text(text, None).text == text


@pytest.mark.parametrize(
    ("message", "heard", "asides"),
    [
        ("a ||one|| b ||two\nlines|| c", "a b c", ["one", "two\nlines"]),
        ("a || spaced || b", "a […] b", ["spaced"]),
        ("a||snug||b", "a[…]b", ["snug"]),
        ("a || b", "a || b", []),
        ("I`m sad ||about it|| but it`s fine", "I`m sad but it`s fine", ["about it"]),
        ("hi ||tea || coffee||", "hi", ["tea || coffee"]),
        ("a || b and ||hush||", "a || b and", ["hush"]),
        ("x||y and ||hush||", "x||y and", ["hush"]),
        ("`a || b || c`", "`a || b || c`", []),
        ("```\na || b\nc || d\n``` ||run `x || y` now||", "```\na || b\nc || d\n```", ["run `x || y` now"]),
        ("||my password is hunter2|| hi", "hi", ["my password is [redacted password]"]),
    ],
)
def test_asides_are_taken_out(message, heard, asides):
    result = clean_message(message, None)
    assert (result.text, result.asides) == (heard, asides)
    assert not any("partner" in notice for notice in result.notices)


def test_two_operators_taken_for_an_aside_leave_a_gap_and_the_user_is_told():
    heard = clean_message("I run make || true and test || exit daily", None)
    assert heard.text == "I run make […] exit daily"
    assert "taken as an aside" in heard.notices[0]


def test_an_aside_left_open_is_heard_and_the_user_is_told():
    assert "no partner" in clean_message("hi ||oops", None).notices[0]


@pytest.mark.parametrize(
    ("message", "heard", "paragraphs"),
    [(">>3 go", "go", 3), (">>999\ngo", "go", 20), ("x >>3", "x >>3", None), (">>3rd", ">>3rd", None)],
)
def test_a_length_marker_counts_only_at_the_start(message, heard, paragraphs):
    result = clean_message(message, None)
    assert (result.text, result.paragraphs) == (heard, paragraphs)


@pytest.mark.parametrize(
    ("reply", "aside", "stored"),
    [
        ("Zeppelins? For the party?", "a zeppelin at the party", "[…]? For the party?"),
        ("So it was me all along.", "it was me", "So […] all along."),
        ("京都に行くの？", "京都", "[…]？"),
        ("Nice 🎈", "🎈", "Nice […]"),
        ("A fine day.", "a zeppelin", "A fine day."),
    ],
)
def test_a_reply_is_stored_without_what_it_took_from_an_aside(reply, aside, stored):
    assert scrub_asides(reply, [aside], "the party is on") == stored


@settings(derandomize=True, deadline=None, database=None)
@given(*[st.text("ab |\n>3.", max_size=12)] * 2)
def test_a_snug_aside_is_never_heard_whatever_surrounds_it(before, after):
    assert "hush" not in clean_message(f"{before} ||hush|| {after}", None).text
