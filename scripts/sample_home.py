"""Fills a home with a little of everything that Clanka stores, for scripts/release.py to keep."""

from clanka_client import Notebook
from clankad.memory import search_blocks
from tests.exports import as_json, as_lines, picture
from tests.proactive.test_reminders import ask, asked
from tests.recall.test_long_history import saved_blocks
from tests.released import EMBEDDER, ERASED, embed
from tests.roleplay.playing import close_scene, play, script
from tests.scene import live_through
from tests.scripted import Status, keep_everything, stream
from tests.world import World, eventually


def _import_twice(world: World) -> None:
    """Import two files that overlap, with enough turns for a search block to be saved."""
    search_blocks.SAVED_AT_ONCE = 1  # The daemon runs in this process.
    line = {"conversation": "tides", "role": "user", "at": "2024-06-01T06:00:00Z"}
    lines = [line | {"id": str(number), "text": f"Tide {number} was low."} for number in range(270)]
    for name, count in (("first.jsonl", 260), ("second.jsonl", 270)):
        world.nova.import_file(as_lines(*lines[:count]), "tides", name=name, own=True)
    eventually(lambda: not world.nova.state()["unembedded"] and saved_blocks(world))


def _play(world: World) -> None:
    """Play a chapter in a world, and join another role-play to it."""
    world.edit_soul("drift =", 'world = "Fenland"\ndrift =')
    (folder := world.home.worlds / "Fenland").mkdir(parents=True)
    (folder / "heron.md").write_text("The heron never sleeps.")
    script(world.model)
    for thing in "lantern oar net flute map bell".split():
        play(world, f"I take the {thing}.", "Mira joins you.")
        close_scene(world)
    nova = world.nova
    nova.move(world.say("I light the lantern.", conversation="evening")["message_turn"], "Lantern")
    world.settle()
    first, second = (nova.find_roleplay(name)["id"] for name in ("Saltmarsh", "Lantern"))
    nova.join_roleplays(first, second)
    nova.change_roleplay(first, "The marsh")
    world.settle()
    world.model.default["reflect"] = keep_everything


def _tell_of_people(world: World) -> None:
    nova = world.nova
    nova.remember("Ines was born on 9 May.", about=["Ines"], happened="1990-05-09", yearly=True)
    nova.remember("Nessa plays chess.", about=["Nessa"])
    fair = nova.remember("Ines sang at the fair.", about=["Ines"], happened="2025-07")
    ines = nova.merge_people(nova.find_person("Ines")["id"], nova.find_person("Nessa")["id"])["id"]
    nova.rename_person(ines, "Ines Rao")
    nova.split_person(ines, [fair["id"]], "Ines Shah")


def _try_again(world: World) -> None:
    nova = world.nova
    first, second = (world.say(text, conversation="bread") for text in ("I bake rye.", "I bake at dawn."))
    nova.regenerate(second["message_turn"], "shorter")
    nova.choose(second["message_turn"], second["turn"])
    nova.edit_reply(second["message_turn"], "That is early.")
    world.settle()
    nova.edit_message(first["message_turn"], "I bake spelt.")
    nova.take_back(world.say("I bake nothing.", conversation="bread")["message_turn"])
    world.model.will("chat", stream("First you", finish="length"))
    world.say("How is a loaf shaped?", conversation="bread")


def _send_pictures(world: World) -> None:
    nova = world.nova
    for chat, colour in (("garden", "green"), ("shed", "red")):
        world.say(
            f"This is my {chat}.", conversation=chat, picture=nova.upload_picture(picture(colour))["picture"]
        )
    nova.rename_chat("The garden", "garden")
    world.confirm(nova.delete_chat, "shed")
    nova.set_avatar(picture("blue"))


def _set_reminders(world: World) -> None:
    """Set two, and let a month pass, so that one is delivered and the month is summarised."""
    ask(world, "Remind me to call Mum.", asked())
    world.nova.remind("Water the beans", "2030-01-01 08:00", "weekly")
    world.clock.advance(days=31)
    eventually(lambda: list(world.nova.unprompted()))
    world.nova.consolidate()
    world.settle()


def fill(world: World) -> dict[str, str]:
    """Store a little of everything, and return a token and the model's URL."""
    nova, model = world.nova, world.model
    model.embed = embed
    world.configure(embedder=EMBEDDER | {"base_url": model.url})
    world.client.create("Nova")
    live_through(world)
    world.confirm(nova.learn, [1])
    world.tell(*ERASED.values(), "Сова живёт в Kraków. 猫が好きです。")
    world.confirm(nova.forget, "Quillfrost")
    world.confirm(nova.delete_memories, [world.id_of("zeppelin")])
    before = world.last_write()
    world.tell("I own a kayak.")
    world.confirm(nova.rollback, before)
    nova.edit(world.id_of("hives", "fact"), "I keep three hives on the roof", level="seared")
    nova.retire(nova.remember("My boiler is broken")["id"])
    for reply in ("A first answer.", "A second answer."):  # A swipe.
        model.will("chat", reply)
        message = {"role": "user", "content": "Good evening."}
        world.http.post(
            "/v1/chat/completions",
            json={"model": "Nova", "messages": [message]},
            headers={"X-Clanka-Chat": "a"},
        ).raise_for_status()
        world.settle()
    nova.add_lore(as_json({"entries": [{"keys": ["weir"], "content": "The weir is deep."}]}))
    world.post("recall/cases", query="the hives", expect=["three hives"]).raise_for_status()
    for add in (_import_twice, _play, _tell_of_people, _try_again, _send_pictures, _set_reminders):
        add(world)
    world.client.use_model(model.url, "scripted", "open-sesame")
    model.default["reflect"] = Status(400)  # So that a job is left waiting.
    world.configure(jobs={"retry_seconds": 3600})
    nova.say("I play the oboe.")
    eventually(lambda: nova.state()["failed_jobs"] and not nova.state()["unembedded"])
    model.default["reflect"] = keep_everything
    return {"token": world.client.issue_token(["read"], "Nova", "a test")["token"], "model": model.url}


def take_notes(world: World) -> Notebook:
    (project := world.home.logs / "project").mkdir()
    notebook = world.client.notebook(project)
    notebook.save("UUID keys", "decision", ["db"], "They merge well.")
    notebook.save("UUID v7 keys", "decision", ["db"], "They sort too.", supersedes=["UUID keys"])
    notebook.save("Quote variables", "lesson", book="global")
    notebook.save("Short answers", "preference")
    return notebook
