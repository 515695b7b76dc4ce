"""Warnings by meaning, with the real embedder."""

import pytest

from benchmarks.note_warnings import outcomes
from tests.world import eventually

pytestmark = pytest.mark.real


@pytest.fixture
def project(project):
    project.world.configure(embedder={"enabled": True})
    project.book.index()
    eventually(lambda: project.world.client.status()["embedder"]["state"] == "ready", 300)
    return project


def test_a_rejected_approach_is_known_with_none_of_its_words(project):
    project.world.cli("notes", "setup", "--yes")
    project.start("monday")
    project.world.cli(
        "notes", "save", "Storing photos in the database", "-t", "regret", "-m", "Backups grew tenfold."
    )
    project.hook("SessionEnd", reason="other")
    project.world.restart()
    project.start("tuesday")
    assert "Backups grew tenfold." in project.prompt(
        "What if we put the uploaded images in a Postgres blob column?"
    )
    assert project.prompt("Make the footer grey") == ""


def test_most_related_prompts_warn_and_few_unrelated_ones(project):
    found = outcomes(
        project.book, lambda text: project.start("s", "clear") and project.prompt(text), "held_out"
    )
    # One prompt short of the measured figures, since processors round the model's sums differently.
    assert sum(found["related"]) >= 18
    assert sum(found["related, shown"]) >= 25
    assert sum(found["unrelated"] + found["near"]) <= 6


def test_a_regret_that_is_only_near_the_prompt_is_shown_without_a_warning(project):
    project.save("Storing photos in the database", "regret", "Backups grew tenfold.")
    advice = project.book.check("Show the newest photos first.")
    assert (advice["warnings"], [each["title"] for each in advice["notes"]]) == (
        [],
        ["Storing photos in the database"],
    )
