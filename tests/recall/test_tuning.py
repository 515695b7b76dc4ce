import pytest

from tests.recall.test_recall import THINGS

pytestmark = pytest.mark.long


@pytest.fixture
def cases(world, tmp_path):
    for thing in THINGS[:5]:
        world.nova.remember(f"The {thing} is in the loft")
    return tmp_path / "cases.toml"


def test_eval_prints_each_case_and_the_scores_and_fails_on_a_miss(world, cases):
    cases.write_text(
        '[[case]]\nquery = "kettle"\nexpect = ["KETTLE"]\n[[case]]\nquery = "morning!"\nreject = "loft"\n'
    )
    assert world.cli("eval", "Nova", cases).stdout.endswith("hit rate 100%, mean reciprocal rank 1.00\n")
    compared = world.cli("eval", "Nova", cases, "--set", 'signals_off=["keywords"]', status=1).stdout
    assert "hit at 1   -> MISS       kettle  (missing: KETTLE)" in compared
    assert world.data("eval", "Nova", cases, "--set", "level_weights.normal=2")["before"]["mrr"] == 1
    assert (
        "recall.fts_wieght: unknown key"
        in world.cli("eval", "Nova", cases, "--set", "fts_wieght=1", status=1).stderr
    )
    cases.write_text('[[case]]\nquery = "ladder"\nreject = ["loft"]\nstore = "conversations"\n')
    assert world.data("eval", "Nova", cases, status=1)["cases"][0]["unwanted"] == ["loft"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('[[case]]\nquery = "a"\nexpect = ["b"]\n\n[[case]]\nquery = "a"\n', ":5: a case needs"),
        ('[[case]]\nquery = "a"\nexpects = ["b"]\n', ":1: expects: unknown key"),
        ("[[case]]\nquery = a\n", "line 2"),
        ("", "[[case]] tables"),
    ],
)
def test_a_broken_cases_file_is_named_by_file_and_line(world, cases, text, cause):
    cases.write_text(text)
    error = world.cli("eval", "Nova", cases, status=1).stderr
    assert str(cases) in error
    assert cause in error


def test_tune_finds_a_better_threshold_and_writes_it_only_when_asked(world, cases):
    cases.write_text(
        "".join(f'[[case]]\nquery = "that rusty {thing}"\nexpect = ["{thing}"]\n' for thing in THINGS[:5])
    )
    world.configure(recall={"min_relevance": 0.95})
    before = world.home.config.read_text()
    tuned = world.data("tune", "Nova", cases)
    assert (tuned["current"]["hit_rate"], tuned["cross_validated"]["hit_rate"]) == (0, 1)
    assert world.home.config.read_text() == before
    world.cli("tune", "Nova", cases, "--write")
    world.cli("eval", "Nova", cases)
    assert "No change does better" in world.cli("tune", "Nova", cases).stderr
