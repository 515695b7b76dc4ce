"""The first run at a terminal."""

import json
from contextlib import contextmanager
from pathlib import Path

import pexpect
import pytest

from clankad.model import setup
from clankad.soul import personas
from tests.scripted import keeps, proposal
from tests.world import CLANKA


@contextmanager
def first_run(empty):
    empty.start()
    with pexpect.spawn(CLANKA, ["chat"], encoding="utf-8", timeout=60, dimensions=(40, 200)) as screen:
        yield screen


def answer(screen, question, text):
    screen.expect_exact(question)
    screen.send(f"{text}\r")


def soul_of(world):
    [companion] = world.client.companions()
    return Path(companion["soul"]).read_text()


@pytest.mark.long
def test_it_asks_who_to_talk_to_and_shows_what_the_first_message_left(empty, model):
    model.will("reflect", keeps(proposal("I keep bees.", "The user keeps bees.")))
    with first_run(empty) as screen:
        answer(screen, "Choose a number", "9")
        screen.expect_exact("neither one of the numbers nor the path of a character card")
        answer(screen, "Choose a number", "3")
        answer(screen, "What will you call them?", "Vega")
        answer(screen, "you>", "I keep bees.")
        screen.expect_exact("Kept: The user keeps bees.")
        model.will(
            "reflect", keeps(proposal("I sold my bees.", "The user sold the bees."), no_longer_true="keeps")
        )
        screen.send("I sold my bees.\r")
        screen.expect_exact("No longer true: The user keeps bees.")
    assert "You are Vega, a steady companion" in soul_of(empty)


@pytest.mark.long
def test_a_card_can_be_dropped_in(empty, tmp_path):
    card = {
        "name": "Vega",
        "description": "{{char}} tends a lighthouse with {{user}}.",
        "personality": "",
        "first_mes": "Hi",
    }
    (tmp_path / "my card.json").write_text(json.dumps(card))
    with first_run(empty) as screen:
        answer(screen, "Choose a number", f"'{tmp_path}/my card.json' ")
        answer(screen, "What will you call them?", "")
        answer(screen, "What should they call you?", "Sam")
        screen.expect_exact("you>")
    assert "Vega tends a lighthouse with Sam" in soul_of(empty)


@pytest.mark.long
def test_an_installed_server_is_offered_and_contacted_only_after_a_yes(empty, model, monkeypatch):
    monkeypatch.setitem(setup.SERVER_URLS, "ollama", model.url)  # Never its real port.
    (Path.home() / ".ollama").mkdir()
    empty.configure(model=None)
    with first_run(empty) as screen:
        screen.expect_exact("Ollama is installed")
        assert empty.client.status()["model"]["builtin"]["state"] == "unloaded"
        screen.send("y\r")
        screen.expect_exact("Using scripted")
    assert empty.client.status()["model"]["base_url"] == model.url
    assert empty.client.welcome()["servers"] == []


@pytest.mark.parametrize("persona", [each.id for each in personas.READY_PERSONAS])
def test_each_ready_made_persona_passes_the_linter(empty, persona):
    empty.start()
    empty.client.create("Vega", persona=persona)
    assert empty.client.lint(soul_of(empty))["findings"] == []
