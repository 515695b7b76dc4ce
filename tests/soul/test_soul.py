from pathlib import Path

import pytest

from clankad.soul.lint import lint

GOOD = '+++\nid = "a"\nname = "A"\n+++\nYou are kind.\n\n## Values\n\n- Honesty.\n'


@pytest.mark.parametrize(
    ("old", "new", "severity", "line", "message"),
    [
        ('name = "A"', "name = A", "error", 3, "not valid TOML"),
        (
            'name = "A"',
            'name = "A"\ndrift = 1.5',
            "error",
            4,
            "drift: Input should be less than or equal to 1",
        ),
        ('name = "A"', 'name = "A"\nrecall_window = 6', "error", 4, "recall_window"),
        ('name = "A"', 'name = "A"\ndoctor_token = "a"', "error", 4, "at least 6 characters"),
        ('name = "A"', 'name = "A"\ndirft = 0.1', "warning", 4, "Did you mean drift?"),
        ('name = "A"\n', "", "error", 1, "name: Field required"),
        ("+++\nid", "id", "error", 1, "front matter"),
        ("- Honesty.", "- Honesty.\n<!-- oops", "error", 10, "never closed"),
        (
            "You are kind.",
            "<!-- TODO\n-->\nYou are [describe them].",
            "warning",
            7,
            "placeholder: [describe them]",
        ),
        ("- Honesty.", "<!-- none -->", "warning", 5, "No values"),
        ("You are kind.", "You are kind. " * 500, "warning", 5, "long"),
    ],
)
def test_lint_names_each_fault_by_its_line(old, new, severity, line, message):
    [found] = lint(GOOD.replace(old, new)).findings
    assert (found.severity, found.line) == (severity, line)
    assert message in found.message


@pytest.mark.parametrize(
    "text",
    ["\ufeff" + GOOD, GOOD.replace("\n", "\r\n"), GOOD.replace("\n", "  \n"), "\n\n" + GOOD, GOOD.strip()],
)
def test_a_soul_reads_the_same_however_it_was_saved(text):
    assert lint(text) == lint(GOOD)
    assert lint(text).findings == []


@pytest.mark.long
def test_warnings_fail_only_a_strict_lint_and_errors_always(world):
    world.edit_soul("## Values", "TODO\n\n## Values")
    assert world.data("soul", "lint", "Nova")["tokens"] > 100
    assert not world.data("soul", "lint", world.soul, "--strict", status=1)["ok"]
    world.edit_soul(world.soul.stem, "other")
    assert f"{world.soul}:2: error: id: must stay" in world.cli("soul", "lint", status=1).stdout


def test_comments_and_front_matter_never_reach_the_model(world, model):
    world.edit_soul("## Values", "<!-- private\nremark -->\n## Values")
    world.say("I keep bees.")
    world.nova.sleep()
    assert "kitchen table" in model.everything
    assert not any(word in model.everything for word in ("remark", "contrariness", "+++", world.soul.stem))


@pytest.mark.parametrize(
    "text", [GOOD.replace("+++\nYou", "drift = 0.9 # mine\n+++\nYou"), "You are kind.\r\n"]
)
@pytest.mark.long
def test_init_adopts_a_copy_of_a_file(world, tmp_path, text):
    source = tmp_path / "mine.md"
    source.write_text(text)
    created = world.data("init", 'Véga "../x"', "--from", source)
    soul = Path(created["soul"])
    assert soul.parent == world.home.souls
    assert "You are kind." in soul.read_text()
    assert ("drift = 0.9 # mine" in soul.read_text()) == ("drift" in text)
    assert [each["name"] for each in world.data("list")["items"]] == ["Nova", 'Véga "../x"']
    assert world.cli("chat", 'Véga "../x"', stdin="hello\n").stdout == "I hear you.\n"


@pytest.mark.long
def test_a_bad_file_or_a_taken_name_creates_nothing(world, tmp_path):
    source = tmp_path / "bad.md"
    source.write_text(GOOD.replace("+++\nYou", "drift = 7\n+++\nYou"))
    assert "drift" in world.cli("init", "Vega", "--from", source, status=1).stderr
    source.write_bytes(b"caf\xe9")
    assert "UTF-8" in world.cli("init", "Vega", "--from", source, status=1).stderr
    assert "already" in world.cli("init", "NOVA", status=1).stderr
    assert len(list(world.home.keys.glob("*.key"))) == 1


@pytest.mark.long
def test_a_changed_persona_stops_chat_until_it_is_settled(world, model):
    world.edit_soul("gentle humour", "wild humour")
    world.say("hello")
    world.nova.remember("I keep bees")
    world.edit_soul("## Values\n", "<!-- new -->\n\n## Values  \r\n")
    world.say("comments and spacing are no change")
    world.edit_soul("wild humour", "no humour")
    before = world.turns(), list(world.nova.memories())
    assert "clanka soul continue" in world.cli("chat", status=1).stderr
    assert world.post("messages", text="hello").json()["code"] == "persona_changed"
    assert world.data("soul", "continue") == {"changed": True}
    assert (world.turns(), list(world.nova.memories())) == before
    world.say("hello")
    assert "no humour" in model.last_chat[0]["content"]


def test_a_bad_edit_to_a_trait_is_named_while_the_last_good_soul_stays(world):
    world.say("hello")
    world.edit_soul("drift = 0.3", "drift = 3")
    [notice] = world.say("hello")["notices"]
    assert notice.startswith(f"{world.soul}:7: drift: Input should be less than or equal to 1.")
