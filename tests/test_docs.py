"""The manual says what the code does."""

import json
import os
import pkgutil
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from clankad.api.openapi_spec import openapi
from clankad.settings import Settings
from clankad.soul.lint import lint
from clankad.soul.parse import SoulConfig
from scripts.generate import generated
from tests.world import ROOT


def page(name):
    return (ROOT / "docs" / name).read_text(encoding="utf-8")


def example(name, language, place=0):
    return re.findall(f"```{language}\n(.*?)```", page(name), re.DOTALL)[place]


def python_examples():
    return re.findall("```python\n(.*?)```", page("python.md"), re.DOTALL)


def test_generated_files_are_fresh():
    for path, text in generated().items():
        assert path.read_text(encoding="utf-8") == text, "run `make generate`"


def test_every_setting_is_documented_with_its_default():
    documented = dict(
        re.findall(
            r"^\| `(\w+\.\w+)` \| `?(.+?)`? \|",
            page("configuration.md").partition("## Files")[0],
            re.MULTILINE,
        )
    )
    defaults = {
        f"{section}.{key}": value
        for section, values in Settings().model_dump().items()
        for key, value in values.items()
    }
    assert {
        key: None if text == "unset" else tomllib.loads(f"x = {text}")["x"]
        for key, text in documented.items()
    } == defaults


def test_every_route_is_documented():
    for path, methods in openapi()["paths"].items():
        for method in methods:
            assert f"`{method.upper()} {path.replace('/v1/companions/{id}', 'C')}`" in page("api.md")


def test_every_key_of_a_soul_is_documented_and_the_example_is_sound():
    assert all(f"`{key}`" in page("soul.md") for key in SoulConfig.model_fields)
    assert lint(example("soul.md", "markdown")).findings == []


def test_the_examples_of_an_import_and_of_cases_work(world):
    assert world.nova.import_file([example("importing.md", "json").encode()])["imported"] == 1
    world.nova.remember("My sister's wedding is in Lisbon")
    assert world.nova.evaluate(example("recall.md", "toml", -1))["hit_rate"] == 1


def test_the_examples_of_embedders_are_valid_settings():
    local, served = (
        Settings(**tomllib.loads(example("recall.md", "toml", place))).embedder for place in (0, 1)
    )
    assert local.query_prefix
    assert served.base_url


def test_the_python_examples_run(world):
    done = subprocess.run(
        [sys.executable, "-c", "\n".join(python_examples())], capture_output=True, text=True
    )
    assert done.stdout.startswith("I hear you.\nfact: My sister lives in Lisbon.\n"), done.stderr
    assert done.stdout.endswith("I hear you.\nrested\nnot_found\n"), done.stderr


@pytest.mark.long
def test_the_python_examples_pass_mypy_and_a_misspelt_key_does_not(tmp_path):
    source = "\n".join(python_examples())
    (tmp_path / "right.py").write_text(source)
    (tmp_path / "wrong.py").write_text(source.replace('["reply"]', '["replay"]'))
    done = subprocess.run(
        [sys.executable, "-m", "mypy", "--strict", "--follow-imports=silent", "right.py", "wrong.py"],
        cwd=tmp_path,
        env=os.environ | {"MYPYPATH": str(ROOT)},
        capture_output=True,
        text=True,
    )
    [error] = [line for line in done.stdout.splitlines() if ": error: " in line]
    assert error.startswith("wrong.py")
    assert 'TypedDict "Reply" has no key "replay"' in error


@pytest.mark.system
def test_the_curl_example_runs(world, monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    done = subprocess.run(
        ["bash", "-ec", example("api.md", "bash")], capture_output=True, text=True, check=True
    )
    assert json.loads(done.stdout.splitlines()[-1])["items"][0]["text"] == "I keep bees."


@pytest.mark.long
def test_the_examples_of_a_notebook_run(project):
    script = example("notebooks.md", "sh") + example("notebooks.md", "sh", 1)
    done = subprocess.run(["bash", "-ec", script], capture_output=True, text=True, check=True)
    assert "may go against a decision" in done.stdout
    assert "1 guard found nothing" in done.stderr


def test_the_example_of_a_test_passes(world, model):
    defined = {}
    exec(example("developing.md", "python"), defined)
    defined["test_a_fact_is_kept"](world, model)
    assert model.sent("reflect")


def test_the_walk_through_a_message_names_functions_that_exist():
    steps = re.findall(r"^\| \d+ \| `(\S+\.py)`, `([\w.]+)` \|", page("architecture.md"), re.MULTILINE)
    assert len(steps) == 12
    for file, name in steps:
        assert callable(pkgutil.resolve_name(f"clankad.{file.removesuffix('.py').replace('/', '.')}:{name}"))


def test_every_link_between_the_pages_leads_somewhere():
    for path in (ROOT / "README.md", *ROOT.glob("docs/*.md")):
        for file, anchor in re.findall(
            r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)", path.read_text(encoding="utf-8")
        ):
            target = path.parent / file if file else path
            assert target.exists(), (path.name, file)
            headings = (
                re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE) if anchor else [""]
            )
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings], (
                path.name,
                anchor,
            )
