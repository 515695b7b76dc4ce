"""The routes for leafing through a companion."""

import pytest

from tests.scripted import keeps, proposal

pytestmark = pytest.mark.long

NOVA = "/v1/companions/Nova"


def test_exchanges_are_paged_across_sleep_and_keep_to_their_chat(world):
    world.say("One")
    world.say("Elsewhere", conversation="work")
    world.nova.sleep()
    world.say("Two")
    world.say("Three")
    first = world.http.get(f"{NOVA}/exchanges", params={"limit": 2}).json()
    rest = world.http.get(f"{NOVA}/exchanges", params={"limit": 2, "after": first["next"]}).json()
    assert [each["message"]["text"] for each in first["items"] + rest["items"]] == ["Three", "Two", "One"]
    assert rest["next"] is None
    [work] = world.nova.exchanges("work")
    assert (work["message"]["text"], work["reply"]["text"]) == ("Elsewhere", "I hear you.")


def test_a_replacement_is_one_decision_which_is_undone_and_redone_whole(world, model):
    world.tell("I live in Leeds.")
    model.will("reflect", keeps(proposal("I live in York now."), no_longer_true="Leeds"))
    world.say("I live in York now.")

    def kept():
        [decision] = next(world.nova.exchanges())["kept"]
        return decision

    world.nova.undo(kept()["write"])
    assert "Leeds" in "".join(world.memories())
    world.nova.undo(kept()["undone_by"])
    assert kept()["undone_by"] is None
    assert "Leeds" not in "".join(world.memories())


def test_memories_are_filtered_by_words_level_and_date(world):
    world.nova.remember("I keep bees, 100% for love", level="vivid")
    world.clock.advance(days=40)
    world.nova.remember("I am running a marathon")

    def found(*options):
        return [each["text"][-4:] for each in world.data("memories", *options)["items"]]

    assert found("--search", "MARATHONS run") == found("--since", "2026-04") == ["thon"]
    assert found("--level", "vivid") == found("--until", "2026-03") == found("--search", "%") == ["love"]
    assert "No memory fits" in world.cli("memories", "--search", '"bees" OR *marathon').stderr


def test_daily_moods_follow_the_askers_midnight(world, model):
    model.default["reflect"] = keeps(mood="glad")
    world.say("I have good news")
    world.clock.advance(hours=4)
    world.say("More good news")

    def days(offset):
        return world.http.get(f"{NOVA}/moods/daily", params={"utc_offset": offset}).json()["items"]

    assert [each["day"] for each in days(60)] == ["2026-03-04", "2026-03-05"]
    assert all(each["valence"] > 0 for each in days(60))
    assert [each["day"] for each in days(-300)] == ["2026-03-04"]


def test_saved_cases_keep_the_owners_comments_lose_secrets_and_are_named_on_erasing(world):
    world.nova.remember("My sister's wedding is in Lisbon")
    path = world.soul.with_suffix(".cases.toml")
    path.write_text('# Mine\n[[case]]\nquery = "morning!"\nreject = ["wedding"]\n')
    for expected in ("Porto", "Lisbon"):
        world.post("recall/cases", query=f"The wedding? {world.doctor_token}", expect=[expected])
    assert path.read_text().startswith("# Mine")
    assert world.doctor_token not in path.read_text()
    assert world.data("eval", "Nova", path)["hit_rate"] == 1
    assert len(world.post("recall/cases/remove", query="morning!").json()["cases"]) == 1
    for preview in (world.post("forget", phrase="Lisbon"), world.post("doctor/delete-all")):
        assert str(path) in "".join(preview.json()["notices"])


@pytest.mark.quick
def test_bad_weights_are_refused_and_good_ones_are_saved(world):
    before = world.home.config.read_text()
    for changes in ({"fts_weight": -1}, {"no_such": 1}):
        assert world.http.patch("/v1/recall/settings", json={"changes": changes}).status_code == 422
    assert world.home.config.read_text() == before
    world.http.patch("/v1/recall/settings", json={"changes": {"fts_weight": 0.25}})
    world.restart()
    assert world.http.get("/v1/recall/settings").json()["fts_weight"] == 0.25


@pytest.mark.quick
def test_a_soul_is_replaced_only_by_a_sound_one_that_knew_it(world):
    world.client.create("Vega")
    read = world.http.get(f"{NOVA}/soul/file").json()

    def put(text):
        return world.http.put(f"{NOVA}/soul/file", json={"text": text, "revision": read["revision"]})

    assert put("+++\nname = \n+++").status_code == 422
    assert put(read["text"].replace('name = "Nova"', 'name = "Vega"')).status_code == 409
    assert put(read["text"].replace(world.soul.stem, "another-id")).status_code == 422
    assert world.soul.read_text() == read["text"]
    assert put(read["text"] + "She hums.\n").status_code == 200
    assert put(read["text"] + "She sings.\n").status_code == 409
    assert world.soul.read_text().endswith("She hums.\n")


def test_what_was_rolled_back_can_still_be_read_in_its_conversation(world):
    before = world.clock().isoformat()
    world.clock.advance(minutes=5)
    world.say("I keep bees.")
    world.cli("doctor", "rollback", "Nova", "--to", before, "--yes")
    [talk] = world.http.get(f"{NOVA}/archive/conversations").json()["items"]
    turn = f"{NOVA}/turns/{talk['first_turn']}"
    assert [each["muted"] for each in world.http.get(f"{turn}/around").json()["items"]] == [True, True]
    assert world.http.get(f"{turn}/recalled").status_code == 200
