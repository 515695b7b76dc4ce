from unittest.mock import patch

from hypothesis import example, given
from hypothesis import strategies as st

from clankad.intake import secrets
from clankad.intake.gate import clean_text
from tests.properties.drawing import made_of, tries

TALK = made_of(
    *"password|PASSWORD|paſſword|PİN|pin|pw|toKen|key|secret|seed phrase|Bearer|senha|密码|://|@|sk-".split(
        "|"
    ),
    *[" ", " ", " is ", " for ", ":", "=", "\n", '"', ", ", "my ", "4821", "hunter2hunter2"],
)
CARRIERS = [
    *"sk-{} ghp_{} xoxb-{} AIza{} token={} API_KEY={} password:{} postgres://ada:{}@db eyJ{0}.{0}.{0}".split(),
    *["Bearer {}", '"secret": "{}"', "my password is {}", "my passphrase is {}", "パスワードは{}"],
]


@tries(150)
@given(TALK, st.sampled_from(CARRIERS), st.sampled_from([8, 9, 60, 90, 130, 400]), TALK)
@example("", "AWS_SESSION_TOKEN={}", 250, "")
@example("", "postgres://ada:{}@db", 60, "")
def test_no_part_of_a_credential_survives_whatever_its_length_and_surroundings(before, carrier, size, after):
    stored = clean_text(f"{before} {carrier.format('Zq7L' * size)} {after}", None).text
    assert "q7" not in stored


@tries(150)
@given(TALK)
def test_looking_for_a_rules_marks_first_never_hides_a_secret(text):
    found = list(secrets.find(text))
    every_rule = [(kind, [""], *rest) for kind, _, *rest in secrets._RULES]
    with patch.multiple(secrets, _RULES=every_rule, _MARKS={""}):
        assert found == list(secrets.find(text))
