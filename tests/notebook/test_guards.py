"""Guards, and drift between the notes and the code."""

import shutil

import pytest

from tests.projects import SECRET

pytestmark = pytest.mark.long


def places(project):
    return [f"{each['file']}:{each['line']}" for each in project.book.guard()["violations"]]


@pytest.mark.parametrize("with_git", [True, False])
def test_a_guard_fails_ci_and_speaks_after_an_edit_but_only_in_its_files(project, with_git):
    project.save(
        "Log, don't print",
        "guard",
        "- **Pattern**: `^\\s*print\\(`\n- **FILES:** src/**/*.{py,pyi}; !src/cli",
    )
    if not with_git:
        shutil.rmtree(project.root / ".git")
    project.write(".gitignore", "build\n")
    for name in ("src/cli/main.py", "tools/x.py", "src/x.js", "src/build/x.py"):
        project.write(name, "print(1)\n")
    project.write("src/allowed.py", "print(1)  # clanka: allow\n")
    project.write("src/binary.py", b"print(\0\xff")
    assert "1 guard found nothing" in project.world.cli("notes", "guard").stderr
    told = project.edit("src/a/b.py", f"x = 1\r\nprint('{SECRET}')\r\n")
    assert "src/a/b.py:2 breaks log-don-t-print" in told
    failed = project.world.cli("notes", "guard", status=1).stdout
    assert failed.startswith("src/a/b.py:2: Log, don't print")
    assert SECRET not in told + failed
    project.world.cli("notes", "guard", "tools", "src/allowed.py")
    assert project.edit("src/a/b.py", "x = 1\n") == ""


@pytest.mark.parametrize(
    ("pattern", "line"),
    [
        ('api_key = "sk-[A-Za-z0-9]{20,}"', f'api_key = "sk-{"a" * 30}"'),
        ("-----BEGIN RSA PRIVATE KEY-----", "-----BEGIN RSA PRIVATE KEY-----"),
        (r"postgres://\w+:\w+@", "postgres://me:mine@db"),
    ],
)
@pytest.mark.quick
def test_a_guard_against_secrets_keeps_its_pattern_but_no_whole_key(project, pattern, line):
    text = f"Pattern: {pattern}\nWhy: set PGPASSWORD=$DB_PASSWORD"
    assert project.save("No secrets", "guard", text)["text"] == text
    project.write("a.py", f"x = 1\n{line}\n")
    project.write("README.md", line)
    assert places(project) == ["a.py:2"]
    assert SECRET not in project.save("Leaked", "guard", f"Pattern: {SECRET}")["text"]


def test_a_misspelt_type_or_glob_is_pointed_out(project):
    project.write("a.py", "print(1)")
    project.save("No print", "guard", "Pattern: print\nFiles: scr/*.py")
    assert "covers none" in project.world.cli("notes", "guard").stderr
    project.write(".clanka/anchors/typo.md", "---\ntitle: x\ntype: guards\n---\n")
    assert "should perhaps be guard" in project.world.cli("notes", "guard", status=1).stderr


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ("Pattern: (a|aa)+$", "ran out of time"),
        ("Pattern: ((a{1000}){1000}){1000}", "repeats too often"),
        ("Pattern: (?x)((a{1 000}){1 000}){1 000}", "repeats too often"),
        ("Pattern: (", "not a regular expression"),
        ("Pattern: b\nFiles: {1..999999999}", "too many"),
    ],
)
def test_a_pathological_guard_is_stopped_and_named_and_the_others_still_run(project, lines, cause):
    project.save("A sound one", "guard", "Pattern: b$")
    project.save("Bad", "guard", lines)
    told = project.edit("a.py", "a" * 80 + "b\n")
    assert cause in told
    assert "breaks a-sound-one" in told
    project.book.remove("a-sound-one")
    assert cause in project.world.cli("notes", "guard", status=1).stdout


def test_drift_names_what_is_gone_and_what_the_map_lacks_once_a_session(project):
    project.write("shop/cart.py", "def add_item(): ...\nclass Cart: ...\n")
    project.write("shop/tax.py", "def vat_rate(): ...\n")
    project.world.cli("notes", "setup", "--yes")
    assert "- `shop/cart.py`: `add_item`, `Cart`" in (project.root / ".clanka/MAP.md").read_text()
    project.save(
        "Tax",
        "fact",
        "`vat_rate()` in shop/tax.py, beside `cart.py`. See https://x.example/a/b.html and Node.js.",
    )
    project.save("Old way", "regret", "`legacy_total` was slow.")
    assert project.book.drift() == []
    (project.root / "shop/tax.py").unlink()
    told = project.edit("shop/cart.py", "def add_item(): ...\nclass Cart: ...\ndef empty_cart(): ...\n")
    assert "tax names `vat_rate`" in told
    assert "tax names `shop/tax.py`" in told
    assert "MAP.md lacks `empty_cart`, of shop/cart.py" in told
    assert project.edit("shop/new.py", "x = 1\n").splitlines()[1:] == ["- MAP.md lacks `shop/new.py`."]
    assert len(project.world.cli("notes", "drift").stdout.splitlines()) == 6


@pytest.mark.quick
def test_the_map_of_a_large_project_is_short_and_asks_only_for_new_folders(project):
    for number in range(300):
        project.write(f"src/part{number % 10}/file{number}.py", "def work(): ...\n")
    project.write(".clanka/MAP.md", drawn := project.book.map()["text"])
    assert len(drawn.splitlines()) < 20
    project.write("src/part1/new.py", "")
    project.write("src/other/new.py", "")
    assert [each["name"] for each in project.book.drift()] == ["src/other/new.py"]


def test_a_match_is_on_its_first_line_with_text_and_an_unreadable_guard_fails_the_check(project):
    note = project.save("No print", "guard", "Pattern: ^\\s*print\\(")
    project.write("a.py", "x\n\n\nprint(1)  # clanka: allow\n\nprint(2)\n")
    project.write(".clanka/anchors/blank.md", "---\ntitle: Blank\n---\n`x`" + "\n" * 150_000 + "y")
    assert (places(project), project.book.drift()) == (["a.py:6"], [])
    with (project.files / f"{note['id']}.md").open("a") as file:
        file.write("<<<<<<< HEAD\n")
    assert "may be a guard" in project.world.cli("notes", "guard", status=1).stdout
