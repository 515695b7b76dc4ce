"""A companion with nothing to do is left alone, and still does what comes due."""

import psutil
import pytest

from tests.world import eventually


def open_files(world):
    return [each.path for each in psutil.Process().open_files() if each.path.startswith(str(world.database))]


@pytest.fixture
def quick(world):
    world.configure(jobs={"poll_seconds": 0.01})
    return world


def test_its_files_are_closed_and_the_next_message_opens_them(quick, model):
    quick.tell("I keep bees.")
    assert open_files(quick)
    eventually(lambda: not open_files(quick))
    quick.say("What do I keep?", conversation="later")
    assert "I keep bees" in str(model.last_chat)


def test_it_still_gives_a_reminder_and_sleeps_on_a_quiet_conversation(quick, model):
    quick.tell("I keep bees.")
    quick.nova.remind("Feed the bees", "2026-03-05T09:00:00+01:00")
    eventually(lambda: not open_files(quick))
    quick.clock.set("2026-03-05T09:00:01+01:00")
    eventually(lambda: model.sent("sleep"))
    eventually(lambda: any("Feed the bees" in text for text in quick.turns()))
