import json

import pytest

from clanka_client.errors import ClankaError
from tests.scripted import for_each, keeps, proposal, someone


def tell(world, said, *about, note="", **more):
    world.model.will("reflect", keeps(proposal(said, note, about=about), **more))
    world.say(said)


def listed(world):
    return [(each["name"], each["relation"], *each["aliases"]) for each in world.nova.people()]


def facts_of(world, name):
    page = world.nova.person(world.nova.find_person(name)["id"])
    return sorted(each["text"] for each in page["memories"])


def test_a_relation_a_name_and_a_nickname_become_one_when_the_words_connect_them(world):
    tell(world, "My sister is a vet.", someone(relation="sister"))
    tell(world, "Priya keeps goats.", someone("Priya"))
    tell(world, "Pri hates figs.", someone("Pri"))
    assert listed(world) == [("Pri", None), ("Priya", None), ("sister", "sister")]
    tell(world, "My sister Priya goes by Pri.", someone("Priya", "Pri", relation="sister"))
    assert listed(world) == [("Priya", "sister", "Pri")]
    assert len(facts_of(world, "my sister")) == 4
    world.nova.undo(next(each["id"] for each in world.nova.log() if each["action"] == "add"))
    assert len(listed(world)) == 3


def test_a_name_or_a_relation_that_nobody_said_is_dropped_and_the_note_is_kept(world):
    claimed = (
        someone("Tomas", "Tommy", relation="cousin"),
        someone("Nova"),
        someone("gym", type="place"),
        someone("user"),
    )
    tell(world, "Tomas took me to the gym, Nova.", *claimed)
    world.model.will(
        "reflect", json.dumps({"user": {"facts": [{"note": "I like figs.", "from": 1, "about": "me"}]}})
    )
    world.say("I like figs.")
    assert [each["about"] for each in world.nova.memories()] == [[], ["Tomas"]]
    assert listed(world) == [("Tomas", None)]


@pytest.mark.parametrize(
    ("added", "people"),
    [
        ([("My sister Priya is tall.", []), ("My sister sings.", [])], [("Priya", "sister")]),
        ([("Rafael is my dad.", []), ("My father fishes.", [])], [("Rafael", "father")]),
        (
            [("She loves jazz.", ["Ida"]), ("It rained.", ["my sister"])],
            [("Ida", None), ("sister", "sister")],
        ),
        (
            [("My cousin Anna rows.", ["Anna"]), ("My boss Anna skis.", ["Anna"])],
            [("Anna", "cousin"), ("Anna", "boss")],
        ),
        (
            [("Tom is my sister's husband.", []), ("Rome is my boss's home.", [])],
            [("boss", "boss"), ("Tom", "sister's husband")],
        ),
        (
            [("My ex-wife Dana rows.", []), ("My mother-in-law May knits.", [])],
            [("Dana", "ex-wife"), ("May", "mother-in-law")],
        ),
        (
            [("My friend Will from work rows.", []), ("My friend Will from school skis.", [])],
            [("Will", "friend from work"), ("Will", "friend from school")],
        ),
        ([("Anna rows.", ["Anna"]), ("Anna Berg skis.", ["Anna Berg"])], [("Anna Berg", None, "Anna")]),
        (
            [("My friend Ida rows.", []), ("My friend Jo skis.", []), ("Sadly, my dog is ill.", [])],
            [("Ida", "friend"), ("Jo", "friend"), ("dog", "dog")],
        ),
    ],
)
@pytest.mark.long
def test_the_owners_own_memories_have_people_without_a_model(world, added, people):
    for text, about in added:
        world.nova.remember(text, about=about)
    assert listed(world) == people


def test_a_fact_that_may_be_of_either_of_two_people_is_given_to_neither(world):
    for day, (text, name) in enumerate(
        [("Anna Berg rows.", "Anna Berg"), ("Anna Ruiz skis.", "Anna Ruiz"), ("Anna is ill.", "Anna")]
    ):
        world.clock.advance(days=day)
        world.nova.remember(text, about=[name])
    assert facts_of(world, "Anna Berg") == ["Anna Berg rows."]
    assert facts_of(world, "Anna Ruiz") == ["Anna Ruiz skis."]
    with pytest.raises(ClankaError, match="could be 3 people"):
        world.nova.find_person("anna")


@pytest.mark.long
def test_a_merge_a_rename_and_a_split_last_and_can_each_be_undone(world):
    for text, name in (("Priya rows.", "Priya"), ("Pri skis.", "Pri")):
        world.nova.remember(text, about=[name])
    bakes = world.nova.remember("Priya bakes.")["id"]
    old_id = world.nova.find_person("Pri")["id"]
    assert "Priya (also Pri)" in world.cli("people", "merge", "Priya", "Pri").stdout
    assert world.nova.person(old_id)["name"] == "Priya"
    world.nova.remember("Pri swims.", about=["Pri"])
    world.cli("people", "rename", "Nova", "pri", "Piya")
    world.restart()
    assert listed(world) == [("Piya", None, "Priya", "Pri")]
    assert "Pri swims." in [hit["text"] for hit in world.nova.recall("What do you know about Piya?")]
    world.cli("people", "split", "Piya", "-m", bakes, "--name", "Priya Shah")
    assert facts_of(world, "Priya Shah") == ["Priya bakes."]
    assert facts_of(world, "Piya") == ["Pri skis.", "Pri swims.", "Priya rows."]
    world.assert_sound()
    world.nova.undo()
    assert listed(world) == [("Piya", None, "Priya", "Pri")]
    world.nova.undo()
    assert listed(world) == [("Priya", None, "Pri")]
    assert "one person already" in world.cli("people", "merge", "Priya", "Pri", status=1).stderr
    assert "not about Priya" in world.cli("people", "split", "Priya", "-m", 99, status=1).stderr
    assert "pet" in world.cli("people", "type", "Nova", "príya", "pet").stdout
    assert "Nobody is called Zed" in world.cli("people", "show", "Zed", status=1).stderr
    assert '"Pri skis."' in world.cli("people", "show", "Pri", "--quotes").stdout
    world.assert_sound()


def test_an_edit_keeps_the_people_and_the_time_that_it_does_not_touch(world):
    memory = world.nova.remember("Ida met Jo in 2019.", about=["Ida", "Jo", "Kit"])["id"]
    edited = world.nova.edit(memory, "Ida met my brother Max in 2019.")
    assert (edited["about"], edited["happened"]) == (["Ida", "Kit", "Max"], "2019")
    assert world.nova.edit(memory, "Ida met my brother Max in July 2020.")["happened"] == "2020-07"


@pytest.mark.long
def test_forgetting_a_person_erases_all_of_them_and_nobody_else(world, model):
    tell(world, "My sister is a vet.", someone(relation="sister"))
    tell(world, "My sister Priya goes by Pri.", someone("Priya", "Pri", relation="sister"))
    tell(world, "My sister once stole a canoe.", someone(relation="sister"))
    world.nova.retire(world.id_of("canoe"))
    tell(world, "My brother Kofi drives a tram.", someone("Kofi", relation="brother"))
    world.say("pri phoned about the quinces")
    world.nova.remember("She loves jazz.", about=["Priya"])
    model.will("sleep", '{"diary": "I heard of Priya and of Kofi."}')
    world.nova.sleep()
    world.nova.back_up()
    preview = world.cli("forget", "Nova", "--person", "sister", "--dry-run")
    assert "quinces" in preview.stdout
    assert "Priya" in world.decrypted()
    world.cli("forget", "Nova", "--person", "Pri", "--yes")
    world.settle()
    assert listed(world) == [("Kofi", "brother")]
    assert "My brother Kofi drives a tram." in world.turns()
    [backup] = world.home.backups.rglob("*.db")
    with world.open_database(backup) as db:
        copied = repr(
            [db.execute(f"SELECT * FROM {table}").fetchall() for table in ("turns", "memories", "writes")]
        )
    for word in ("Priya", "Pri.", "vet", "canoe", "quinces", "jazz", "sister"):
        assert word not in world.decrypted() + copied, word
    world.assert_sound()


def test_forgetting_one_of_two_annas_leaves_the_other(world):
    tell(world, "My cousin Anna breeds ferrets.", someone("Anna", relation="cousin"))
    tell(world, "My boss Anna collects stamps.", someone("Anna", relation="boss"))
    done = world.confirm(world.nova.forget_person, world.nova.find_person("cousin")["id"])
    assert "other messages with that word stay" in done["notices"][0]
    assert listed(world) == [("Anna", "boss")]
    assert "ferrets" not in world.decrypted()
    assert "My boss Anna collects stamps." in world.turns()


def test_forgetting_a_phrase_reaches_a_name_that_only_the_owner_gave(world):
    world.nova.remember("She loves jazz.", about=["Ida"])
    world.nova.rename_person(world.nova.find_person("Ida")["id"], "Zenobia")
    world.confirm(world.nova.forget, "Zenobia")
    assert listed(world) == [("Ida", None)]
    world.confirm(world.nova.forget, "ida")
    assert listed(world) == []
    assert "Zenobia" not in world.decrypted()
    assert "Ida" not in world.decrypted()
    world.assert_sound()


@pytest.mark.long
def test_a_full_card_keeps_a_line_for_each_person(world, model):
    model.default["consolidate"] = for_each({"card": "people"})
    for hobby in "rows skis sings bakes swims knits fences paints dives".split():
        world.nova.remember(f"My sister Priya {hobby}.")
    world.nova.remember("My father Rafael keeps pigeons.", level="faint")
    world.nova.consolidate()
    world.settle()
    lines = [each["text"] for each in world.nova.cards()]
    assert len(lines) == 8
    assert "My father Rafael keeps pigeons." in lines


@pytest.mark.parametrize(
    ("message", "brings"),
    [
        ("how's mum?", "Latin"),
        ("Tell me about my family.", "Latin"),
        ("I saw Will today", "kites"),
        ("Will it rain?", None),
        ("I hope so. Did I tell Ines Ruiz?", None),
        ("do you have a mother?", None),
        ("¿qué sabes de mi hermana?", "cabras"),
        ("花子は元気ですか", "医者"),
    ],
)
@pytest.mark.long
def test_a_person_is_named_as_people_name_them(world, message, brings):
    tell(world, "My mother Ines Vidal teaches Latin.", someone("Ines Vidal", relation="mother"))
    tell(world, "Hope sews.", someone("Hope"))
    tell(world, "Will flies kites.", someone("Will"))
    tell(world, "Mi hermana se llama Lola.", someone("Lola", relation="hermana"))
    tell(world, "Lola cría cabras.", someone("Lola"))
    tell(world, "花子は医者です。", someone("花子"))
    found = [hit["text"] for hit in world.nova.recall(message)]
    if brings:
        assert any(brings in text for text in found), found
    else:
        assert not any("kites" in text for text in found)
        assert not any("people" in hit["factors"] for hit in world.nova.recall(message))


def test_forgetting_someone_whose_name_is_a_word_leaves_that_word(world):
    tell(world, "My uncle Bill breeds ferrets.", someone("Bill", relation="uncle"))
    world.say("I paid the gas bill.")
    world.say("I rang Bill.")
    world.confirm(world.nova.forget_person, world.nova.find_person("Bill")["id"])
    assert "I paid the gas bill." in world.turns()
    assert "Bill" not in world.decrypted()


def test_a_corrected_name_moves_the_fact_and_a_repeat_can_add_a_name(world):
    world.nova.remember("My friend Anna rows.")
    world.nova.edit(world.nova.remember("My friend Anna is pregnant.")["id"], "My friend Beth is pregnant.")
    assert facts_of(world, "Anna") == ["My friend Anna rows."]
    assert facts_of(world, "Beth") == ["My friend Beth is pregnant."]
    first = world.nova.remember("We moved house.")
    again = world.nova.remember("We moved house.", about=["Porto"], happened="2021-09")
    assert (again["id"], again["about"], again["happened"]) == (first["id"], ["Porto"], "2021-09")
    world.assert_sound()


def test_a_wifes_brother_and_some_friend_are_not_taken_for_those_already_known(world):
    tell(world, "My brother Tom rows.", someone("Tom", relation="brother"))
    tell(world, "My wife's brother Tom skis.", someone("Tom", relation="wife's brother"))
    tell(world, "My friend Anna sings.", someone("Anna", relation="friend"))
    world.clock.advance(days=2)
    tell(world, "My friend got divorced.", someone(relation="friend"))
    assert listed(world) == [
        ("Anna", "friend"),
        ("friend", "friend"),
        ("Tom", "brother"),
        ("Tom", "wife's brother"),
    ]


def tell_event(world, said, who, ends=()):
    world.model.will("reflect", keeps(proposal(said, lasting=False, about=[who]), no_longer_true=ends))
    world.say(said)


def prompt_of_new_chat(world, message):
    world.say(message, conversation=f"chat {len(world.turns())}")
    return world.model.last_chat[-1]["content"]


def test_a_relation_that_only_an_ended_memory_gives_is_not_stated_as_true(world):
    tell_event(world, "My girlfriend Noor sold a painting.", someone("Noor", relation="girlfriend"))
    assert "Noor, the user's girlfriend, you know" in prompt_of_new_chat(
        world, "What do you know about Noor?"
    )
    assert "Noor (girlfriend)" in world.cli("people").stdout
    tell_event(world, "Noor and I broke up.", someone("Noor"), ends="girlfriend")
    prompt = prompt_of_new_chat(world, "What do you know about Noor?")
    assert "Noor, the user's girlfriend according to an older memory" in prompt
    assert "Noor (girlfriend, from an older memory)" in world.cli("people").stdout
    tell_event(world, "My girlfriend Ada won a race.", someone("Ada", relation="girlfriend"))
    prompt = prompt_of_new_chat(world, "What do you know about my girlfriend?")
    assert "Of Ada" in prompt
    assert "Of Noor" not in prompt


def test_an_ended_memory_adds_no_words_to_a_current_relation(world):
    tell_event(world, "My ex-girlfriend Noor rang.", someone("Noor", relation="ex-girlfriend"))
    tell_event(world, "Noor is my girlfriend again.", someone("Noor", relation="girlfriend"), ends="rang")
    [noor] = world.nova.people()
    assert (noor["relation"], noor["relation_may_have_ended"]) == ("girlfriend", False)


def test_a_relation_with_no_name_is_marked_too_when_its_memory_ends(world):
    tell_event(world, "My boss sold a painting.", someone(relation="boss"))
    world.model.will("reflect", keeps(no_longer_true="boss"))
    world.say("That painting sale fell through.")
    assert "boss (from an older memory)" in world.cli("people").stdout
