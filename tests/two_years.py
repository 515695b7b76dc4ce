"""Two years of a life with twelve people in it, two of them called Anna, told a few days at a time."""

import json
import re
from datetime import date, timedelta

from tests.scripted import for_each, keeps, proposal, someone

TODAY = "2028-03-08T19:00:00+01:00"  # A Wednesday.


def place(name):
    return someone(name, type="place")


# The day, what the user says, the note, its kind, whom it is about, and a word of the note that it ends.
LIFE = [
    (
        "2026-03-05",
        "my dad rafael keeps pigeons",
        "The user's dad Rafael keeps pigeons.",
        "fact",
        [someone("Rafael", relation="dad")],
    ),
    ("2026-03-09", "my sister is a vet", "The user's sister is a vet.", "fact", [someone(relation="sister")]),
    ("2026-03-12", "i live in leeds", "The user lives in Leeds.", "fact", [place("Leeds")]),
    ("2026-03-20", "i lived in cork in 2019", "The user lived in Cork in 2019.", "event", [place("Cork")]),
    (
        "2026-04-02",
        "my son milo is four",
        "The user's son Milo is four.",
        "fact",
        [someone("Milo", relation="son")],
    ),
    (
        "2026-04-18",
        "my sister priya lives in lisbon",
        "The user's sister Priya lives in Lisbon.",
        "fact",
        [someone("Priya", relation="sister"), place("Lisbon")],
    ),
    (
        "2026-05-06",
        "my friend anna from work collects stamps",
        "The user's friend Anna from work collects stamps.",
        "fact",
        [someone("Anna", relation="friend from work")],
    ),
    ("2026-05-20", "anna got a promotion", "Anna got a promotion.", "event", [someone("Anna")]),
    (
        "2026-06-14",
        "my girlfriend noor plays the cello",
        "The user's girlfriend Noor plays the cello.",
        "fact",
        [someone("Noor", relation="girlfriend")],
    ),
    (
        "2026-07-12",
        "we sailed round corsica last week",
        "The user sailed round Corsica last week.",
        "event",
        [place("Corsica")],
    ),
    (
        "2026-08-03",
        "my friend anna from climbing broke a wrist",
        "The user's friend Anna from climbing broke a wrist.",
        "event",
        [someone("Anna", relation="friend from climbing")],
    ),
    (
        "2026-09-10",
        "my mum ines teaches latin",
        "The user's mum Ines teaches Latin.",
        "fact",
        [someone("Ines", relation="mum")],
    ),
    (
        "2026-10-01",
        "priya, or pri as we call her, is learning to weld",
        "Priya, or Pri, is learning to weld.",
        "fact",
        [someone("Priya", "Pri")],
    ),
    (
        "2026-10-22",
        "my boss gordon hates meetings",
        "The user's boss Gordon hates meetings.",
        "fact",
        [someone("Gordon", relation="boss")],
    ),
    (
        "2026-11-15",
        "my neighbour otto lives above a bakery",
        "The user's neighbour Otto lives above a bakery.",
        "fact",
        [someone("Otto", relation="neighbour")],
    ),
    (
        "2026-12-05",
        "my mother has her birthday on 10 march",
        "The user's mother has her birthday on 10 March.",
        "anniversary",
        [someone(relation="mother")],
    ),
    (
        "2027-01-17",
        "i moved from leeds to porto last week",
        "The user moved from Leeds to Porto last week.",
        "fact",
        [place("Porto")],
        "Leeds",
    ),
    (
        "2027-02-08",
        "priya's husband tom brews cider",
        "Priya's husband Tom brews cider.",
        "fact",
        [someone("Tom", relation="Priya's husband")],
    ),
    (
        "2027-03-03",
        "my brother kofi drives a tram",
        "The user's brother Kofi drives a tram.",
        "fact",
        [someone("Kofi", relation="brother")],
    ),
    (
        "2027-04-11",
        "noor and i broke up last night, she is my ex now",
        "The user broke up with Noor last night, who is now the user's ex.",
        "event",
        [someone("Noor", relation="ex")],
        "girlfriend",
    ),
    ("2027-06-20", "i ran a marathon yesterday", "The user ran a marathon yesterday.", "event", []),
    ("2027-07-09", "pri is allergic to walnuts", "Pri is allergic to walnuts.", "fact", [someone("Pri")]),
    (
        "2027-07-25",
        "i painted the shed with milo",
        "The user painted the shed with Milo.",
        "event",
        [someone("Milo")],
    ),
    (
        "2027-08-14",
        "i passed my driving test in 2015",
        "The user passed a driving test in 2015.",
        "event",
        [],
    ),
    (
        "2027-10-02",
        "we camped in crete in august",
        "The user camped in Crete in August.",
        "event",
        [place("Crete")],
    ),
    (
        "2027-11-11",
        "my sister has moved to madrid",
        "The user's sister has moved to Madrid.",
        "fact",
        [someone(relation="sister"), place("Madrid")],
        "Lisbon",
    ),
    (
        "2027-12-12",
        "my cousin yuki writes sonnets",
        "The user's cousin Yuki writes sonnets.",
        "fact",
        [someone("Yuki", relation="cousin")],
    ),
    (
        "2028-01-20",
        "left porto, i live in ghent now",
        "The user now lives in Ghent.",
        "fact",
        [place("Ghent")],
        "Porto",
    ),
    ("2028-02-20", "i have an interview on 9 march", "The user has an interview on 9 March.", "plan", []),
    ("2028-02-27", "i see the dentist on 21 march", "The user sees the dentist on 21 March.", "plan", []),
    ("2028-03-06", "i finally fixed the boiler", "The user fixed the boiler.", "event", []),
]
# One word for each fact, by which a prompt is checked.
FACTS = """pigeons vet Leeds Cork four Lisbon stamps promotion cello Corsica wrist Latin weld meetings bakery birthday
    Porto cider tram broke~up marathon walnuts shed driving Crete Madrid sonnets Ghent interview dentist boiler"""


def facts_in(text):
    words = (each.replace("~", " ") for each in FACTS.split())
    return {word for word in words if re.search(rf"\b{word}\b", text, re.IGNORECASE)}


def live_two_years(world):
    model = world.model
    world.configure(jobs={"poll_seconds": 3600})
    model.default["consolidate"] = for_each({"card": "none"})  # So that only recall can bring a fact.
    model.default["summarize"] = lambda request: json.dumps(
        {"diary": f"I look back {re.search('all that happened (in [^,]+)', str(request))[1]}."}
    )
    told = {day: rest for day, *rest in LIFE}
    small_talk = [str(date(2026, 3, 15) + timedelta(days=24 * step)) for step in range(30)]
    for day in sorted({*told, *small_talk}):
        world.clock.set(f"{day}T20:00:00+01:00")
        said, note, kind, about, *ended = told.get(day) or ("quiet day, nothing much", None, None, None)
        if note:
            model.will("reflect", keeps(proposal(said, note, kind, about=about), no_longer_true=ended))
        model.default["compare"] = lambda request, ended=ended: keeps(no_longer_true=ended)(request)
        model.will("sleep", json.dumps({"diary": f"We talked on day {int(day[8:])}."}))
        world.nova.say(f"zz {said}")
        world.settle()
        world.nova.consolidate()
        world.settle()
    world.clock.set(TODAY)


def asks(world, question):
    """Returns what a new chat's first message brings, apart from what every conversation opens with."""
    world.say(question, conversation=question)
    return world.model.last_chat[-1]["content"].partition("The user says to you")[0]


def assert_each_question_gets_all_and_only_its_facts(world):
    world.configure(recall={"budget": 6000})
    wanted = {
        "What do you know about my sister?": {"vet", "weld", "walnuts", "Madrid", "cider"},
        "how is Pri doing?": {"vet", "weld", "walnuts", "Madrid", "cider"},
        "What do you know about my father?": {"pigeons"},
        "What do you know about Anna from work?": {"stamps", "promotion"},
        "What do you know about Anna from climbing?": {"wrist"},
        "What did we do last summer?": {"marathon", "shed", "Crete"},
        "What have I got this week?": {"interview", "birthday", "boiler"},
        "Anything on tomorrow?": {"interview"},
        "Where have I lived?": {"Cork", "Leeds", "Porto", "Ghent"},
        "What did we talk about last time?": {"boiler"},
        "What did I do in 2021?": set(),
        "What do you know about my uncle?": set(),
    }
    prompts = {question: asks(world, question) for question in wanted}
    assert {question: facts_in(prompt) for question, prompt in prompts.items()} == wanted
    return prompts
