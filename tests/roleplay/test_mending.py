"""Moving turns, joining role-plays, and correcting or erasing what they keep."""

import json

import pytest

from tests.exports import as_lines, exported
from tests.roleplay.playing import close_scene, page, play, prompt, state

pytestmark = pytest.mark.long
AUTOMATIC = "Story of Wednesday 4 March 2026"


@pytest.mark.quick
def test_unmarked_fiction_is_moved_to_a_roleplay_and_the_user_is_told(world, model):
    world.say("I keep bees.")
    model.will("chat", "Mira joins you.")
    world.say("*draws sword* I am the king of Gondor.")
    [notice] = next(world.nova.exchanges())["remarks"]
    assert f'in the role-play "{AUTOMATIC}"' in notice
    assert world.say("*bows* Rise.")["notices"] == [notice]
    assert "Before, in role-play: User: *draws sword*" in model.sent("reflect")[-1]["messages"][-1]["content"]
    assert world.say("My mum is ill.")["notices"] == []
    assert [each["roleplay"] for each in world.nova.turns()] == [None] * 2 + [AUTOMATIC] * 4 + [None] * 2
    assert world.memories(roleplay=AUTOMATIC) == ["Mira travels with the user."]
    assert "Gondor" in world.nova.search("Gondor", roleplay=AUTOMATIC)[0]["text"]
    world.nova.sleep()
    world.settle()
    assert "Gondor" not in str(model.sent("sleep"))
    assert "Gondor" in page(world, AUTOMATIC)["recap"]
    assert "bees" not in str(model.sent("scene"))
    world.say("Who is king?")
    assert "Gondor" not in prompt(world)
    assert world.nova.search("Gondor") == []
    world.assert_sound()


def test_what_the_user_moves_back_to_real_life_stays_there(world, model):
    turn = world.say("*sighs* I am the king of spades at poker.")["message_turn"]
    assert world.nova.move(turn, None)["turns"] == 2
    world.settle()
    assert "role-play" not in json.dumps(model.sent("reflect")[-1]["response_format"])
    assert [each["roleplay"] for each in world.nova.turns()] == [None, None]
    assert list(world.nova.roleplays()) == []
    assert world.nova.recall("poker")


def test_a_moved_stretch_is_learnt_again_there_and_undo_and_rollback_bring_it_back(world):
    world.say("I keep bees.")
    first, last = (world.say(text)["message_turn"] for text in ("I take the crown.", "We reach Tidewick."))
    world.nova.sleep()
    real, before = world.memories(), world.last_write()
    for take_back in (world.nova.undo, lambda _: world.confirm(world.nova.rollback, before)):
        moved = world.nova.move(last, "Saltmarsh", until=first)
        world.settle()
        assert world.memories() == ["I keep bees."]
        assert state(world) == ["They are in Tidewick.", "The user carries the crown."]
        assert "crown" in page(world)["recap"]
        [diary] = world.nova.memories("episode")
        assert first not in {each["turn"] for each in diary["evidence"]}
        assert world.nova.recall("crown") == []
        take_back(moved["write"])
        world.settle()
        assert world.memories() == real
        assert len(list(world.nova.memories("episode"))) == 1
        assert list(world.nova.roleplays()) == world.memories(roleplay="Saltmarsh", diary=True) == []
        assert world.nova.search("crown")
        world.assert_sound()


def test_two_stories_mix_only_once_they_are_joined_and_undo_parts_them(world):
    play(world, "I take the lantern.", "Mira joins you.")
    play(world, "I take the rope.", roleplay="Ashfall")
    assert "lantern" not in prompt(world)
    one, other = (world.nova.find_roleplay(name)["id"] for name in ("Saltmarsh", "Ashfall"))
    world.nova.join_roleplays(one, other)
    assert [each["name"] for each in world.nova.roleplays()] == ["Saltmarsh"]
    assert {each["roleplay"] for each in world.nova.turns()} == {"Saltmarsh"}
    assert len(state(world)) == 3
    assert "Mira" in world.nova.recall("Where is Mira?", roleplay="Ashfall")[0]["text"]
    world.nova.undo()
    assert state(world, "Ashfall") == ["The user carries the rope."]
    assert world.nova.recall("Where is Mira?", roleplay="Ashfall") == []
    assert (
        world.http.patch(f"/v1/companions/Nova/roleplays/{one}", json={"name": "ashfall"}).status_code == 409
    )


def play_scenes(world, count):
    for number in range(count):
        play(world, f"I take pebble {number}.", f"The tide turns {number} times.")
        close_scene(world)


def test_scenes_fold_into_a_chapter_that_is_written_again_when_one_is_corrected_or_erased(world, model):
    play_scenes(world, 6)
    assert (
        page(world)["recap"]
        == "I take pebble 0. The tide turns 4 times. I take pebble 5. The tide turns 5 times."
    )
    world.nova.edit(page(world)["scenes"][0]["id"], "The user found a pearl.")
    world.settle()
    assert page(world)["recap"].startswith("The user found a pearl. The tide turns 4 times.")
    play(world, "I wait.")
    assert "pearl" in model.last_chat[0]["content"]
    world.confirm(world.nova.forget, "turns 4 times")
    assert "turns 4 times" not in world.decrypted()
    assert page(world)["recap"].startswith("The user found a pearl. I take pebble 4.")
    [note] = world.nova.memories(roleplay="Saltmarsh", query="pebble 5")
    world.nova.retire(note["id"])
    world.settle()
    play(world, "I wait for the pebble.")
    assert "pebble 5" not in prompt(world) + page(world)["recap"]
    assert len(page(world)["scenes"]) == 6
    assert list(world.nova.summaries()) == []
    world.assert_sound()


def test_deleting_a_note_erases_the_reply_that_it_came_from(world):
    play(world, "I look.", "Mira joins you.")
    [note] = world.nova.memories(roleplay="Saltmarsh")
    world.confirm(world.nova.delete_memories, [note["id"]])
    assert "Mira" not in world.decrypted()


def test_a_roleplay_is_erased_whole_even_from_a_backup_in_which_part_of_it_was_still_real(world):
    world.say("I keep bees.")
    turn = world.say("I take the zither.")["message_turn"]
    backup = world.nova.back_up()["name"]
    world.nova.move(turn, "Quagmire")
    play(world, "We reach Tidewick. (OOC: I love this.)", roleplay="Quagmire")
    play(world, "I take the rope.", roleplay="Ashfall")
    close_scene(world, "Quagmire")
    found = world.nova.change_roleplay(page(world, "Quagmire")["id"], "Saltmarsh")["id"]
    assert "1 memory of your real life" in world.nova.erase_roleplay(found)["notices"][0]
    assert world.confirm(world.nova.erase_roleplay, found)["entries"] == 4
    gone = "zither", "Tidewick", "Quagmire", "Saltmarsh"
    assert [word for word in gone if word in world.decrypted()] == []
    assert state(world, "Ashfall") == ["The user carries the rope."]
    world.assert_sound()
    world.nova.restore(backup)
    assert "zither" not in world.decrypted()
    assert world.memories() == ["I keep bees."]


def test_forgetting_a_phrase_takes_it_from_a_roleplays_name(world):
    play(world, "I wait.", roleplay="Quagmire nights")
    world.nova.change_roleplay(page(world, "Quagmire nights")["id"], "Quagmire days")
    world.confirm(world.nova.forget, "quagmire")
    assert "Quagmire" not in world.decrypted()
    assert len(list(world.nova.roleplays())) == 1


def test_an_export_names_each_turns_roleplay_and_imports_into_it_again(world):
    world.say("I keep bees.")
    play(world, "We reach Tidewick.")
    records = exported(world)
    assert [each.get("roleplay") for each in records[1:-1]] == [None, None, "Saltmarsh", "Saltmarsh"]
    vega = world.client.companion(world.client.create("Vega")["id"])
    vega.import_file(as_lines(*records))
    assert vega.search("Tidewick") == []
    assert vega.search("Tidewick", roleplay="Saltmarsh")


def test_what_is_moved_out_of_a_story_leaves_its_prompt_and_stays_out_when_it_is_edited(world):
    play(world, "We reach Tidewick.")
    turn = play(world, "My boiler borke.")["message_turn"]
    world.nova.move(turn, None)
    assert world.nova.edit_message(turn, "My boiler broke.")["roleplay"] is None
    play(world, "I wait.")
    assert "boiler" not in prompt(world)
    assert world.memories() == ["My boiler broke."]


def test_an_earlier_wording_of_a_moved_message_is_erased_with_the_roleplay(world):
    edited = world.nova.edit_message(world.say("I take the zither.")["message_turn"], "I take the harp.")
    world.nova.move(edited["message_turn"], "Saltmarsh")
    world.confirm(world.nova.erase_roleplay, page(world)["id"])
    assert "zither" not in world.decrypted()


def test_deleting_a_note_erases_a_reply_that_repeated_it_in_the_next_scene(world):
    play(world, "I take the zither.")
    close_scene(world)
    play(world, "I wait.", "Your zither hums.")
    world.confirm(world.nova.delete_memories, [each["id"] for each in page(world)["state"]])
    assert "zither" not in world.decrypted()
