"""What a role-play keeps, and what its prompt holds."""

import pytest

from clankad.text.out_of_character import in_character, is_all_out_of_character, out_of_character
from tests.roleplay.playing import close_scene, page, play, prompt, state

pytestmark = pytest.mark.long


@pytest.mark.quick
def test_a_story_keeps_both_speakers_words_and_resumes_with_its_recap_and_state(world):
    world.tell("I work as a nurse in Leeds.")
    play(world, "I take the sword Dawnbiter.", "Mira joins you. You must free the heron.")
    assert play(world, "We reach Tidewick.")["roleplay"] == "Saltmarsh"
    assert close_scene(world)["episode"]["story_kind"] == "scene"
    assert state(world) == [
        "They are in Tidewick.",
        "Mira travels with the user.",
        "The user carries the sword Dawnbiter.",
        "The user must free the heron.",
    ]
    assert [each["name"] for each in page(world)["cast"]] == ["Mira"]
    play(world, "Where were we?", roleplay="saltMARSH")
    assert "The story so far:\nI take the sword Dawnbiter." in world.model.last_chat[0]["content"]
    assert {"role": "user", "content": "We reach Tidewick."} in world.model.last_chat
    assert "Leeds" not in prompt(world)
    world.say("What do I carry? Who is Mira? Where were we?")
    assert "Leeds" in prompt(world)
    assert not any(word in prompt(world) for word in ("Dawnbiter", "Tidewick", "heron", "travels"))
    assert world.memories() == ["I work as a nurse in Leeds."]
    world.assert_sound()


def test_the_dead_stay_dead_a_sold_sword_stays_sold_and_a_story_is_in_one_place(world):
    play(world, "I take the sword Dawnbiter. We reach Tidewick.", "Mira joins you. You must free the heron.")
    play(world, "I sell the sword Dawnbiter. We reach Gullrock.", "Mira dies.")
    play(world, "I have managed to free the heron. We reach Tidewick.")
    assert state(world) == ["They are in Tidewick."]
    for _ in range(5):
        play(world, "I wait.")
    close_scene(world)
    play(world, "I call for Mira, and reach for Dawnbiter.")
    last = world.model.last_chat[-1]["content"]
    assert "They are in Tidewick." in last
    assert "In the story: Mira is dead." in last
    assert "The user sold the sword Dawnbiter." in last
    assert "In the story: The user carries" not in last
    assert "Gullrock" not in last


def test_a_second_try_and_an_edit_take_back_what_came_of_the_first(world, model):
    play(world, "We reach Tidewick.", "Mira joins you.")
    turn = play(world, "We reach Gullrock.", "Mira dies.")["message_turn"]
    model.will("chat", "Oswin joins you.")
    world.nova.regenerate(turn)
    world.settle()
    assert state(world) == [
        "They are in Gullrock.",
        "Oswin travels with the user.",
        "Mira travels with the user.",
    ]
    assert world.nova.edit_message(turn, "I wait.")["roleplay"] == "Saltmarsh"
    world.settle()
    assert state(world) == ["They are in Tidewick.", "Mira travels with the user."]
    world.assert_sound()


def test_a_note_on_a_story_needs_names_that_were_said_and_has_no_date(world, model):
    notes = '{"note": "Brannoc will attack tomorrow.", "from": 2}, '
    notes += '{"note": "Ysolde will attack.", "from": 2, "who": ["Ysolde"]}'
    model.will("story", f'{{"notes": [{notes}]}}')
    play(world, "I listen.", "Brannoc will attack tomorrow.")
    [kept] = world.nova.memories(roleplay="Saltmarsh")
    assert (kept["kind"], kept["dates"], kept["happened"], kept["due_at"]) == ("fact", {}, None, None)
    assert world.refusals() == ["Nobody said: ysolde."]
    assert list(world.nova.timeline()) == list(world.nova.threads()) == []


def test_a_model_that_only_picks_quotes_keeps_them_in_the_story(world, model):
    world.configure(memory={"extractor": "quotes"})
    model.will("pick", '{"quotes": ["The heron guards the causeway."]}')
    play(world, "I look around.", "The heron guards the causeway.")
    assert world.memories(roleplay="Saltmarsh") == ["Nova: The heron guards the causeway."]
    assert world.memories() == []


@pytest.mark.quick
def test_what_is_out_of_character_is_real_and_the_story_goes_on(world):
    play(world, "I take the lantern. (OOC: My cat is called Miso.)")
    assert (
        play(world, "(OOC: No spiders in any story, please.)", "Of course, Mira hates them too.")["roleplay"]
        is None
    )
    assert "stepped out of the story" in prompt(world)
    play(world, "We reach Tidewick.")
    assert world.memories() == ["No spiders in any story, please.", "My cat is called Miso."]
    assert world.memories(roleplay="Saltmarsh") == ["They are in Tidewick.", "The user carries the lantern."]
    assert "Miso" not in close_scene(world)["episode"]["text"]
    play(world, "I pet a cat.", roleplay="Ashfall")
    assert "No spiders" in world.model.last_chat[0]["content"]
    assert "Miso" not in prompt(world)
    world.say("Do I like spiders, of course? What is my cat called?")
    assert "Miso" in prompt(world)
    assert not any(word in prompt(world) for word in ("lantern", "Mira"))
    world.assert_sound()


@pytest.mark.quick
@pytest.mark.parametrize(
    ("text", "inside", "outside"),
    [
        ("I run. (OOC: brb (tea) ok) I hide.", ["I run.", "I hide."], ["brb (tea) ok"]),
        ("(OOC: bad day :( ) I take the axe.", ["I take the axe."], ["bad day :("]),
        ("(OOC: I like cats :) and tea) I run (fast).", ["I run (fast)."], ["I like cats :) and tea"]),
        ("((ooc: late again))", [], ["late again"]),
        ("I run. [OOC - slower please]", ["I run."], ["slower please"]),
        ("OOC: my dog barks\nI run.", ["I run."], ["my dog barks"]),
        ("I run. (OOC: never closed :(", ["I run."], ["never closed :("]),
        ("The (oocyte) hatches. A hooch: gone.", ["The (oocyte) hatches. A hooch: gone."], []),
    ],
)
def test_a_passage_out_of_character_is_found_however_it_is_bracketed(text, inside, outside):
    assert (in_character(text), out_of_character(text)) == (inside, outside)
    assert is_all_out_of_character(text) == (not inside)


def test_in_real_talk_a_story_comes_up_when_asked_about_and_leaves_nothing_behind(world, model):
    play(world, "I take the sword Dawnbiter.", "Mira joins you.")
    for question in ("What happened in Saltmarsh?", "what was our role-play about"):
        model.will("chat", "You took Dawnbiter, my favourite blade.")
        world.say(question)
        assert 'from "Saltmarsh", a role-play' in prompt(world)
        assert "In the story: The user carries the sword Dawnbiter." in prompt(world)
    assert "favourite blade" not in model.sent("reflect")[-1]["messages"][-1]["content"]
    world.nova.sleep()
    assert "Dawnbiter" not in str(model.sent("sleep")[-1])
    world.say("Which is your favourite blade?")
    assert "Dawnbiter" not in prompt(world)


def test_real_talk_stays_open_beside_a_story_unless_they_share_a_chat(world):
    world.say("My boiler broke.")
    play(world, "We reach Tidewick.")
    world.say("It is fixed now.")
    assert [each["content"] for each in world.model.last_chat[1:2]] == ["My boiler broke."]
    play(world, "We reach Gullrock.", conversation="default")
    assert "boiler" not in prompt(world)
    assert "Tidewick" in prompt(world)
    world.say("Good morning.")
    assert "Gullrock" not in prompt(world)
    assert [each["roleplay"] for each in world.nova.chats()] == [None, "Saltmarsh"]


def test_a_story_does_not_move_the_mood_search_the_archive_or_start_a_dream(world):
    world.tell("I keep my letters in the attic.")
    assert play(world, "Search the archive for my letters.")["notices"] == []
    assert "attic" not in prompt(world)
    assert world.post("messages", text="~~ A meadow.", roleplay="Saltmarsh").status_code == 409
    assert world.post("messages", text="Hello.", roleplay=" ").status_code == 422
    assert world.post("messages", text="Hello.", roleplay=world.doctor_token).status_code == 422
    assert [each["name"] for each in world.nova.roleplays()] == ["Saltmarsh"]
    assert world.nova.recall("letters", roleplay="never played") == []


def test_the_terminal_goes_in_and_out_of_a_story_and_the_commands_show_it(world, model, tmp_path):
    model.will("chat", "Hello.", "Mira joins you.")
    said = "I keep bees.\n/roleplay The Salt Marsh\nWe reach Tidewick.\n/sleep\n/real\nI take the bus.\n"
    done = world.cli("chat", stdin=f"{said}/move 1 Commute\n/roleplay\n")
    assert "Scene: We reach Tidewick." in done.stdout
    assert 'Moved 2 turns to the role-play "Commute"' in done.stderr
    world.settle()
    assert world.memories() == ["I keep bees."]
    resumed = world.cli("chat", "--roleplay", "the salt marsh", stdin="/memories\n")
    assert "The story so far: We reach Tidewick." in resumed.stderr
    assert "Mira travels" in resumed.stdout
    world.cli("memories", "add", "The heron is a spy.", "--roleplay", "Commute", "--story-kind", "secret")
    world.cli("roleplays", "join", "the salt marsh", "Commute")
    world.cli("roleplays", "rename", "The Salt Marsh", "Marsh")
    shown = world.cli("roleplays", "show", "Marsh").stdout
    assert "possession  The user carries the bus." in shown
    assert "heron" in world.cli("recall", "heron", "--roleplay", "marsh").stdout
    assert "Tidewick" in world.cli("search", "Tidewick", "--roleplay", "marsh").stdout
    assert "no role-play called Mrash" in world.cli("memories", "--roleplay", "Mrash", status=1).stderr
    world.cli("roleplays", "export", "Marsh", "-o", tmp_path / "marsh.json")
    assert world.nova.add_lore((tmp_path / "marsh.json").read_bytes())
    world.say("Tell me of the heron, the spy.")
    assert "Of your world: The heron is a spy." in prompt(world)
    world.cli("roleplays", "erase", "Nova", "Marsh", "--yes")
    assert world.data("roleplays")["items"] == []


def test_a_roleplay_named_after_something_real_does_not_take_over_questions_about_that(world):
    play(world, "I take the sword Dawnbiter.", roleplay="Paris")
    world.say("I fly to Paris on Friday.")
    world.say("When do I fly to Paris?")
    assert "Dawnbiter" not in prompt(world)
    world.say("What happened in the Paris story?")
    assert "Dawnbiter" in prompt(world)


def test_a_number_after_move_is_a_count_only_if_the_chat_is_that_long_and_no_story_has_that_name(world):
    refused = world.cli("chat", "--roleplay", "Salt", stdin="I take the cup.\n/move 1984\n", status=1)
    assert "nothing was moved" in refused.stderr
    world.cli("chat", "--roleplay", "Salt", stdin='/move "1984"\nI take the pen.\n/move 1984\n')
    assert {each["roleplay"] for each in world.nova.turns()} == {"1984"}
