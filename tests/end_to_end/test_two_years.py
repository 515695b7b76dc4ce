"""tests/model/test_real.py asks the same questions with the real embedder."""

import re

import pytest

from tests.two_years import asks, assert_each_question_gets_all_and_only_its_facts, facts_in, live_two_years


@pytest.mark.long
def test_after_two_years_each_question_gets_all_and_only_its_facts(world, model):
    live_two_years(world)
    assert world.refusals() == []
    people = [
        (each["name"], each["relation"], each["aliases"])
        for each in world.nova.people()
        if each["type"] == "person"
    ]
    assert people == [
        ("Anna", "friend from work", []),
        ("Anna", "friend from climbing", []),
        ("Gordon", "boss", []),
        ("Ines", "mother", []),
        ("Kofi", "brother", []),
        ("Milo", "son", []),
        ("Noor", "ex", []),
        ("Otto", "neighbour", []),
        ("Priya", "sister", ["Pri"]),
        ("Rafael", "dad", []),
        ("Tom", "Priya's husband", []),
        ("Yuki", "cousin", []),
    ]
    prompts = assert_each_question_gets_all_and_only_its_facts(world)

    summer = prompts["What did we do last summer?"]
    assert "between June 2027 and August 2027" in summer
    assert re.findall(r"I look back in (\w+ \d+)", summer) == ["June 2027", "July 2027", "August 2027"]
    assert re.search("Cork.*Leeds.*untrue since 2027-01-17.*Porto.*Ghent", prompts["Where have I lived?"])
    assert "You know of nothing in the user's life in 2021" in prompts["What did I do in 2021?"]
    assert "You know nothing of the user's uncle" in prompts["What do you know about my uncle?"]
    assert "say that you don't know" in asks(world, "What is my shoe size?")
    assert "We talked on day 6." in prompts["What did we talk about last time?"]
    assert "I look back in 2027" in asks(world, "What happened last year?")
    assert '"four" was an age or a time so far, it is about 5 years by now' in asks(world, "How old is Milo?")

    both = asks(world, "What do you know about Anna?")
    assert re.search("friend from work.*stamps.*promotion.*friend from climbing.*wrist", both)
    cards, _, last_time = model.last_chat[0]["content"].partition("How your last conversation ended")
    assert facts_in(cards.partition("Coming up:")[2]) == {"interview", "birthday"}
    assert facts_in(last_time) == {"boiler"}
    world.assert_sound()
