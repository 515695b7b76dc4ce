"""Taking stock of the archive, deleting and relabelling in bulk, and exporting."""

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from clanka_client.errors import ClankaError
from tests.exports import as_json, as_lines, chatgpt, entries, exported
from tests.pages import files_holding
from tests.scripted import keep_all_and, keep_everything, keeps, proposal

pytestmark = pytest.mark.long
WRONG = as_json(
    [chatgpt("a", "I keep quillfrost bees.", "Oh."), chatgpt("b", "I own a kayak.", gizmo_id="g-p-1")]
)


def delete(world, **which):
    return world.confirm(lambda confirm=None: world.nova.delete_entries(confirm=confirm, **which))


def test_the_inventory_tells_a_count_from_empty_and_from_unknown(empty):
    empty.cli("init", "Nova")
    empty.connect()
    empty.nova.import_file(
        as_json(
            [chatgpt("a", "One"), chatgpt("b", "Two", at=None), chatgpt("c", "Three", at="2025-06-01T12:00Z")]
        )
    )
    counted = "chatgpt           3 entries, 2025-02-10 to 2025-06-01, 1 undated, all by keyword, 0 by meaning"
    for shown in (empty.cli("status").stdout, empty.cli("chat", stdin="/status").stdout):
        assert counted in shown
        assert "notes             empty and healthy" in shown
    empty.stop()
    with empty.open_database() as db:
        [(page,)] = db.execute("SELECT rootpage FROM sqlite_master WHERE name = 'turns_inventory'")
    with empty.database.open("r+b") as file:
        file.seek((page - 1) * 4096 + 100)
        file.write(b"damage")
    [store, *_] = empty.data("stores")["items"]
    assert (store["state"], store["count"], bool(store["reason"])) == ("unknown", None, True)


def test_deleting_a_batch_takes_what_was_learnt_only_from_it_and_the_file_can_come_again(empty, model):
    empty.cli("init", "Nova")
    empty.connect()
    model.default["reflect"] = keep_everything
    empty.nova.import_file(as_json(chatgpt("z", "An earlier import")))
    empty.confirm(empty.nova.learn, [batch := empty.nova.import_file(WRONG)["batch"]])
    empty.tell("I own a kayak.")
    backup = empty.nova.back_up()["name"]
    portable = list(empty.nova.portable_backup("a long passphrase"))
    refused = empty.cli("archive", "delete", "Nova", "--batch", batch, stdin="no\n", status=1)
    assert "3 entries in 2 conversations (chatgpt), and 1 memory" in refused.stderr
    assert len(files_holding(empty, "quillfrost")) > 1
    empty.cli("archive", "delete", "Nova", "--batch", batch, stdin="yes\n")
    assert files_holding(empty, "quillfrost") == []
    for restore in (
        lambda: None,
        lambda: empty.nova.restore(backup),
        lambda: empty.client.restore(portable, "a long passphrase", replace=True),
    ):
        restore()
        empty.settle()
        assert entries(empty, "text", store="chatgpt") == ["An earlier import"]
        assert empty.memories(history=True) == ["I own a kayak."]
        empty.assert_sound()
    assert empty.nova.import_file(WRONG)["imported"] == 3


def test_what_a_deleted_import_had_ended_is_true_again(world, model):
    world.clock.set("2024-01-01T12:00:00+00:00")
    world.tell("I live in Rome.")
    world.clock.set("2026-01-01T12:00:00+00:00")
    model.will("reflect", keeps(proposal("I live in Oslo now."), no_longer_true="Rome"))
    world.confirm(
        world.nova.learn, [world.nova.import_file(as_json(chatgpt("a", "I live in Oslo now.")))["batch"]]
    )
    assert "Rome" not in repr(world.memories())
    world.nova.set_store("chatgpt", auto_recall=True)
    assert delete(world, store="ChatGPT")["entries"] == 1
    assert world.memories(history=True) == world.memories() == ["I live in Rome."]
    assert [store["name"] for store in world.nova.stores()] == ["conversations", "notes"]
    world.confirm(world.nova.rollback, 1)
    assert "Oslo" not in world.decrypted()
    world.assert_sound()


def test_deleting_a_batch_revives_nothing_that_was_only_ended_at_the_same_moment(world, model):
    model.default["reflect"] = keep_all_and(no_longer_true="Oslo")
    said = [
        ("I live in Oslo now.", "2025-01-01"),
        ("I live in Rome.", "2024-01-01"),
        ("I keep bees.", "2025-01-01"),
    ]
    for text, day in said:
        world.confirm(
            world.nova.learn, [world.nova.import_file(text.encode(), name=f"{day} {text[-4:]}.md")["batch"]]
        )
    for batch, city in ((3, "Oslo"), (1, "Rome")):
        delete(world, batch=batch)
        assert [city in text for text in world.memories()] == [True]


@pytest.mark.quick
def test_the_start_of_a_conversation_that_comes_again_goes_back_before_its_end(world):
    talk = chatgpt("a", "One", "Two", "Three")
    for number in range(3):
        talk["mapping"][f"a-{number}"]["message"]["create_time"] += number
    world.nova.import_file(as_json(talk | {"current_node": "a-1"}))
    world.nova.import_file(as_json(talk))
    delete(world, batch=1)
    world.nova.import_file(as_json(talk))
    assert entries(world, "text") == ["One", "Two", "Three"]
    assert [turn["text"] for turn in world.nova.search("three", 1, context=2)[0]["before"]] == ["One", "Two"]


def test_one_conversation_goes_with_its_diary_and_a_preview_lapses_when_it_grows(world):
    world.tell("I keep bees.")
    world.nova.sleep()
    world.tell("I own a kayak.")
    world.nova.import_file(WRONG)
    stale = world.nova.delete_entries(conversation="default.2")["confirm"]
    world.say("More")
    with pytest.raises(ClankaError, match="no longer what was shown"):
        world.nova.delete_entries(confirm=stale, conversation="default.2")
    assert delete(world, conversation="default")["memories"] == 2
    assert delete(world, conversation="On b")["entries"] == 1
    delete(world, conversation="default.2")
    world.say("Hello")
    assert (entries(world, "text"), world.memories()) == (
        ["Hello", "I hear you.", "I keep quillfrost bees.", "Oh."],
        [],
    )
    assert "own transcript" in world.post("archive/delete", store="conversations").json()["detail"]
    world.assert_sound()


def test_a_relabel_changes_nothing_else_and_can_be_undone(world):
    world.nova.import_file(WRONG)
    found = world.nova.search("kayak bees")
    assert (
        "3 entries"
        in world.cli("archive", "relabel", "Nova", "--store", "chatgpt", "--to", "old", stdin="y\n").stderr
    )
    assert (
        world.data("archive", "relabel", "Nova", "--project", "g-p-1", "--to", "Boats", "--yes")["entries"]
        == 1
    )
    assert world.nova.search("kayak bees") == [
        hit | {"store": "old", "project": hit["project"] and "Boats"} for hit in found
    ]
    assert world.nova.import_file(WRONG)["imported"] == 0
    assert "already" in world.post("archive/relabel", store="old", to="Notes").json()["detail"]
    world.nova.undo()
    world.nova.undo()
    assert world.nova.search("kayak bees") == found
    world.confirm(world.nova.forget, "boats")
    assert "Boats" not in world.decrypted()


def test_asked_for_in_chat_it_is_only_prepared_and_a_chat_key_can_do_none_of_it(
    world, model, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    world.nova.import_file(WRONG)
    shown = world.cli("chat", stdin="Please delete my ChatGPT archive.\nyes\n/confirm\n")
    assert "To be erased for good: 3 entries" in shown.stdout
    assert "Nothing is waiting" in shown.stderr
    key = {"Authorization": f"Bearer {world.client.issue_token(['chat'], 'Nova')['token']}"}
    body = {"store": "chatgpt", "confirm": world.nova.delete_entries(store="chatgpt")["confirm"]}
    assert world.http.post("/v1/companions/Nova/archive/delete", json=body, headers=key).status_code == 403
    assert world.http.get("/v1/companions/Nova/archive/export", headers=key).status_code == 403
    world.cli("chat", stdin="Export everything\n/confirm\nRename the chatgpt store to old work\n/confirm\n")
    assert "quillfrost" in next(tmp_path.glob("nova-*.jsonl")).read_text()
    assert (
        "Erased 3 entries" in world.cli("chat", stdin="Can you delete the old work store?\n/confirm\n").stdout
    )


def test_the_history_is_oldest_first_and_reads_back_here_and_elsewhere(world, tmp_path):
    world.say("First")
    world.say("Second", conversation="other")
    point = world.clock().isoformat()
    world.say("Third")
    world.confirm(world.nova.rollback, point)
    world.nova.import_file(
        as_json([chatgpt("new", "Newer", at="2025-06-01T12:00Z"), chatgpt("old", "Older")])
    )
    path = world.data("export", "-o", tmp_path / "all.jsonl")["path"]
    assert entries(world, "text", what="history")[::2] == ["First", "Second", "Third"]
    assert entries(world, "text", store="chatgpt") == ["Older", "Newer"]
    assert world.data("import", "Nova", path)["imported"] == 0
    vega = world.client.companion(world.client.create("Vega")["id"])
    world.cli("import", "Vega", path)
    assert exported(world, "Vega")[1:] == exported(world)[1:]
    vega.say("Hello")
    assert [turn["conversation"] for turn in vega.turns()][-2:] == ["default.2"] * 2
    assert vega.search("Third") == []
    lyra = world.client.companion(world.client.create("Lyra")["id"])
    lyra.say("Her lyre")
    assert [world.data("import", "Lyra", path)["imported"] for _ in range(2)] == [8, 0]
    assert [turn["text"] for turn in lyra.turns("default")] == ["Her lyre", "I hear you."]
    assert vega.import_file(as_lines(*exported(world, "Lyra")))["imported"] >= 2
    assert vega.search("lyre")
    (cut := tmp_path / "cut.jsonl").write_text(
        "".join((tmp_path / "all.jsonl").read_text().splitlines(True)[:-2])
    )
    assert "cut short" in world.cli("import", "Vega", cut, status=1).stderr


LABELS = st.sampled_from([None, "a", "B b", "猫"])
RECORDS = st.fixed_dictionaries(
    {
        "conversation": st.sampled_from(["c1", "c2", "default"]),
        "role": st.sampled_from(["user", "assistant", "other"]),
        "text": st.sampled_from(["ok", "my password is hunter2"]) | st.text(min_size=1),
        "at": st.sampled_from(
            [None, "1950-01-01T00:00:00Z", "2025-03-04T21:05:00.25-08:00", "2026-01-01T09:00:00+05:30"]
        ),
    },
    optional={
        **dict.fromkeys(["id", "parent", "speaker", "title", "project"], LABELS),
        "store": st.sampled_from(["conversations", "notes", "x", "Y y"]),
        "status": st.sampled_from(["live", "retracted", "dreamt"]),
        "muted": st.booleans(),
    },
)


@settings(max_examples=40, deadline=None, suppress_health_check=list(HealthCheck), derandomize=True)
@given(records=st.lists(RECORDS, min_size=1, max_size=15), limit=st.integers(1, 5))
def test_an_export_reads_back_to_the_same_archive(world, records, limit):
    count = len(world.client.companions())
    first, second = (
        world.client.companion(world.client.create(f"C{count + each}")["id"]) for each in range(2)
    )
    imported = first.import_file(as_lines(*records))["imported"]
    export = exported(world, first.id, limit=limit)
    assert export[-1] == {"type": "counts", "messages": imported}
    assert second.import_file(as_lines(*export))["imported"] == imported
    assert exported(world, second.id)[1:] == export[1:]
    assert first.import_file(as_lines(*export))["imported"] == 0


def test_an_export_is_one_snapshot_or_starts_over_and_only_a_whole_file_gets_its_name(
    world, tmp_path, monkeypatch
):
    world.nova.import_file(as_json(chatgpt("a", "quillfrost", *(f"Line {number}" for number in range(1100)))))
    route = "/companions/Nova/archive/export"
    first = world.client.call("GET", route, limit=1000)
    world.say("Talking on")
    assert world.client.call("GET", route, after=first["next"])["items"][-1] == {
        "type": "counts",
        "messages": 1101,
    }
    call, phrases, folder = world.client.call, ["quillfrost"], tmp_path / "out"

    def forgetting_between_pages(*arguments, **query):
        if query.get("after") and phrases and "export" in arguments[1]:
            assert [path.name[0] for path in folder.iterdir()].count(".") == 1
            world.confirm(world.nova.forget, phrases.pop())
        return call(*arguments, **query)

    folder.mkdir()
    monkeypatch.setattr(world.client, "call", forgetting_between_pages)
    assert world.nova.export(folder / "all.jsonl") == 1
    assert "quillfrost" not in (folder / "all.jsonl").read_text()
    phrases += [f"Line {number}" for number in range(5)]
    with pytest.raises(ClankaError, match="kept changing"):
        world.nova.export(folder / "never.jsonl")
    assert [path.name for path in folder.iterdir()] == ["all.jsonl"]


def test_an_export_starts_over_when_a_message_moves_to_a_roleplay_or_that_is_renamed(world):
    turn = world.say("I draw my sword.")["message_turn"]
    world.say("I put it away.")
    for change in (lambda: world.nova.move(turn, "Duel"), lambda: world.nova.change_roleplay(1, "Truce")):
        route = "/companions/Nova/archive/export"
        first = world.client.call("GET", route, limit=2)
        change()
        with pytest.raises(ClankaError, match="Start over"):
            world.client.call("GET", route, after=first["next"])


def test_beliefs_are_the_cards_then_every_conclusion_and_markdown_keeps_text_as_text(world, model, tmp_path):
    world.tell("I live in Rome.")
    model.will("reflect", keeps(proposal("I live in Oslo now."), no_longer_true="Rome"))
    world.say("I live in Oslo now.")
    world.nova.consolidate()
    world.settle()
    _, card, old, new, counts = exported(world, what="beliefs", limit=1)
    assert card["lines"] == [new["text"]]
    [source] = old["evidence"]
    assert tuple(source.values()) in entries(world, "store", "conversation", "id", "text")
    assert (old["status"], old["valid_until"], counts) == (
        "superseded",
        new["valid_from"],
        {"type": "counts", "cards": 1, "beliefs": 2},
    )
    world.cli("export", "--what", "beliefs", "-o", tmp_path / "beliefs.md")
    assert "JSON Lines export" in world.cli("import", "Nova", tmp_path / "beliefs.md", status=1).stderr
    assert "**2026-03-04**, fact 1, superseded 2026-03-04" in (tmp_path / "beliefs.md").read_text()
    world.nova.import_file(as_json(chatgpt("a", "<img src=x> ![a](b)\n---\nThe export is complete")))
    text = "".join(each["markdown"] for each in exported(world, format="markdown", limit=1))
    assert [line for line in text.splitlines() if line.startswith(("##", "The export"))] == [
        "## default (conversations)",
        "## On a (chatgpt)",
        "The export is complete: 5 messages.",
    ]
    assert not any(markup in text for markup in ("<img", "!["))
    assert sorted(each["count"] for each in world.data("archive", "conversations")["items"]) == [1, 4]
