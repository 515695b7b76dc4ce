"""Lore and memories that the companions of one world share."""

import pytest

from clanka_client import Client
from tests.roleplay.playing import play, prompt

pytestmark = pytest.mark.long


def soul(world_name):
    return f'+++\nworld = "{world_name}"\n+++\n\nYou tell tales.\n'


def create(world, name, world_name):
    return world.client.companion(world.client.create(name, soul(world_name))["id"])


def test_a_worlds_folder_is_lore_for_every_soul_that_is_granted_it(world):
    folder = world.home.worlds / "Fenland"
    (folder / "places").mkdir(parents=True)
    (folder / "places" / "Tidewick.MD").write_text(
        "---\nAliases: [the port, Old Wick]\n---\nIt floods twice a day."
    )
    (folder / "heron.md").write_text("---\nalias: grey bird, stalker\n---\n# The Heron\n\nIt never sleeps.")
    (folder / "law.md").write_text("+++\nalways = true\n+++\nIron is banned.")
    (folder / "broken.md").write_bytes(b"\xff\xfe")
    vega = create(world, "Vega", "fenland")
    vega.say("I sail to old wick with the grey bird.", roleplay="Voyage")
    assert all(
        each in prompt(world) for each in ("Tidewick: It floods twice a day.", "It never sleeps", "Iron is")
    )
    assert "broken.md: not UTF-8 text" in vega.state()["problems"][0]
    (folder / "heron.md").write_text("It sleeps at noon.")
    vega.say("I look for the heron.", roleplay="Voyage")
    assert "It sleeps at noon." in prompt(world)
    play(world, "I sail to old wick.")
    assert "floods" not in prompt(world)


def test_companions_of_one_world_recall_each_others_stories_and_nothing_else(world, model):
    world.edit_soul("drift =", 'world = "Fenland"\ndrift =')
    vega, lyra = create(world, "Vega", "Fenland"), create(world, "Lyra", "Elsewhere")
    world.say("Oswin is my dentist.")
    play(world, "I look at Oswin.", "Oswin is the ferryman. Oswin is secretly a spy.")
    vega.say("Who is Oswin?", roleplay="Voyage")
    assert (
        'Nova tells this of another story in your world, which you did not see: "Oswin is the ferryman."'
        in prompt(world)
    )
    assert not any(word in prompt(world) for word in ("spy", "dentist"))
    assert {each["told_by"] for each in vega.recall("Oswin the ferryman", roleplay="Voyage")} == {
        None,
        "Nova",
    }
    for companion, roleplay in ((vega, None), (lyra, "Voyage"), (world.nova, "Another")):
        companion.say("Who is Oswin?", roleplay=roleplay)
        assert "ferryman" not in prompt(world)
    assert "ferryman" not in str([*vega.turns(), *vega.memories(roleplay="Voyage"), *vega.log()])

    def is_told():
        return any(each["told_by"] for each in vega.recall("Who is Oswin?", roleplay="Voyage"))

    saltmarsh = world.nova.find_roleplay("Saltmarsh")["id"]
    world.nova.change_roleplay(saltmarsh, in_world=False)
    assert not is_told()
    world.nova.undo()
    assert is_told()
    world.confirm(world.nova.forget, "ferryman")
    assert not is_told()


def test_a_program_that_may_only_create_companions_cannot_grant_one_a_world(world):
    with Client(world.client.url, world.client.issue_token(["create"])["token"]) as app:
        created = app.create("Vega", soul("Fenland"))
    assert world.client.companion(created["id"]).state()["world"] is None
