"""`doctor check` finds each kind of damage, and `--repair` mends what is derived."""

import pytest

from clanka_common import start_at_login
from tests.scripted import keeps, proposal

pytestmark = pytest.mark.long


def failing(checkup):
    return [each["name"] for each in checkup["items"] if not each["ok"]]


@pytest.fixture
def lived(world, model):
    model.will("reflect", keeps(proposal("I keep bees."), mood="glad"))
    world.tell("I keep bees.", "I own a kayak.")
    world.nova.sleep()
    return world


@pytest.mark.parametrize(
    ("damage", "found"),
    [
        ("DELETE FROM turn_terms WHERE rowid = 1", ["indexes"]),
        (
            "DELETE FROM memory_terms WHERE rowid = 1; INSERT INTO memory_terms (rowid, terms) VALUES (1, 'x y')",
            ["indexes"],
        ),
        ("INSERT INTO turn_terms (rowid, terms) VALUES (99, 'ghost')", ["indexes"]),
        ("UPDATE turns SET term_count = 40", ["indexes"]),
        ("INSERT INTO turn_vectors VALUES (99, x'00')", ["structure", "indexes"]),
        ("UPDATE memories SET level = 'seared'", ["log"]),
        ("UPDATE memories SET text = 'I fly planes' WHERE id = 1", ["indexes", "log"]),
        ("UPDATE evidence SET quote = 'I fly planes' WHERE memory_id = 1", ["facts", "log"]),
        ("DELETE FROM evidence WHERE memory_id = 2; DELETE FROM memories WHERE id = 2", ["indexes", "log"]),
        ("DELETE FROM writes WHERE memory_id = 2", ["log"]),
        ("UPDATE moods SET valence = -1", ["log"]),
    ],
)
def test_damage_to_what_is_derived_is_found_and_repaired(lived, damage, found):
    before = list(lived.nova.memories()), lived.nova.state()["mood"]
    with lived.open_database() as db:
        db.executescript(damage)
    assert failing(lived.nova.check()) == found
    lived.nova.freeze()
    repaired = lived.nova.check(repair=True)
    assert (repaired["ok"], repaired["repaired"]) == (True, found)
    assert (list(lived.nova.memories()), lived.nova.state()["mood"]) == before
    assert lived.nova.recall("kayak")


@pytest.mark.quick
def test_a_change_that_was_not_logged_is_found_after_later_writes_too(lived):
    with lived.open_database() as db:
        db.execute("UPDATE memories SET mentions = 9")
    lived.nova.pin(1)
    assert any("was not logged" in fault for each in lived.nova.check()["items"] for fault in each["faults"])
    assert lived.nova.check(repair=True)["ok"]


def test_a_quote_that_is_not_in_its_turn_is_not_papered_over(lived):
    lived.cli("doctor", "check-facts")
    with lived.open_database() as db:
        db.execute("UPDATE turns SET text = 'I keep wasps.' WHERE id = 1")
    assert (
        "Memory 1 quotes words that are not in turn 1" in lived.cli("doctor", "check-facts", status=1).stdout
    )
    assert failing(lived.data("doctor", "check", "--repair", status=1)) == ["facts"]
    lived.cli("doctor", "delete", 1, "--yes")
    lived.settle()
    lived.assert_sound()


@pytest.mark.parametrize("page", [0, 1, 20, -1])
def test_one_flipped_bit_is_found_and_a_backup_mends_it(lived, page):
    backup = lived.nova.back_up()["path"]
    lived.stop()
    data = bytearray(lived.database.read_bytes())
    data[page * 4096 + 500] ^= 1
    lived.database.write_bytes(data)
    lived.start()
    assert {"pages", "opening"} & set(failing(lived.data("doctor", "check", "--repair", status=1)))
    lived.cli("restore", backup, "--yes")
    assert len(lived.memories()) == 2
    lived.assert_sound()


def test_the_set_up_is_checked_too(lived, model):
    assert failing(lived.data("doctor", "check")) == []
    unit = start_at_login.unit(lived.home).path
    unit.parent.mkdir(parents=True)
    unit.write_text("ExecStart=/gone/python")
    model.pages["/v1/models"] = {"data": [{"id": "another"}]}
    assert failing(lived.data("doctor", "check")) == ["model", "service"]  # Warnings, so it exits 0.
    lived.key_file.chmod(0o644)
    assert "open to other users" in lived.cli("doctor", "check", status=1).stdout
    assert lived.data("doctor", "check", "--repair")["repaired"] == ["modes"]
    lived.key_file.unlink()
    assert "before the daemon stops" in lived.cli("doctor", "check", status=1).stdout
    lived.cli("key", "import", stdin=lived.cli("key", "show").stdout)
    lived.assert_sound()
