"""The built-in model and the real embedder. The first run downloads them into .cache/."""

import json
import shutil

import pytest

from clankad.model.builtin.catalog import BEST, TINY
from clankad.model.local_embeddings import LocalModel, find
from clankad.settings import EmbedderSettings
from tests.recall.test_recall import hundred_facts, recalled
from tests.scripted import judges, keeps, proposal
from tests.two_years import assert_each_question_gets_all_and_only_its_facts, live_two_years
from tests.world import eventually

pytestmark = pytest.mark.real
WEDDING = "My sister Priya is getting married in Lisbon next June."


def wait_for_embedder(world):
    world.nova.prepare()
    eventually(lambda: world.client.status()["embedder"]["state"] in ("ready", "failed"), 600)
    assert world.client.status()["embedder"]["state"] == "ready"


@pytest.fixture
def embedding(world):
    world.configure(embedder=None)
    wait_for_embedder(world)
    return world


def test_the_built_in_model_knows_where_the_wedding_is_after_a_restart(empty):
    # At temperature 0 the outcome doesn't hang on a lucky draw.
    empty.configure(model=None, embedder=None, jobs=None, memory=None, builtin={"model": BEST.name})
    empty.configure(model={"temperature": 0, "max_reply_tokens": 80, "timeout": 900})
    soul = empty.data("init", "Nova")["soul"]
    empty.cli("soul", "lint", soul, "--strict")
    first = empty.cli("chat", soul, stdin=f"{WEDDING}\n/sleep\n", timeout=1800)
    assert "Diary: " in first.stdout
    empty.connect()
    wait_for_embedder(empty)
    empty.settle(900)
    [kept] = [memory for memory in empty.nova.memories() if "Lisbon" in memory["text"]]
    assert WEDDING in [each["quote"] for each in kept["evidence"]]
    empty.cli("daemon", "restart")
    second = empty.cli("chat", soul, stdin="Where is the wedding again?\n/why\n", timeout=600)
    reply, _, why = second.stdout.partition("Recalled for that reply:")
    assert kept["text"] in why
    assert "Lisbon" in reply
    assert "[Notes]" not in reply


def test_an_edited_undone_or_retired_wording_is_in_no_later_prompt(empty):
    empty.configure(model=None, embedder=None, builtin={"model": TINY.name}, memory=None)
    empty.configure(model={"temperature": 0, "max_reply_tokens": 40})
    empty.cli("init", "Nova")
    empty.connect()
    wait_for_embedder(empty)
    nova, kept = empty.nova, {}
    said = {
        "Lisbon": "My sister lives in Lisbon.",
        "peanuts": "I am allergic to peanuts.",
        "Heron": "My boat is called Heron.",
    }
    for word, text in said.items():
        nova.say(text, word, budget=0)
        empty.settle(600)
        [kept[word]] = nova.keep_quote(text, lasting=True, conversation=word)  # If the model has not kept it.
    nova.sleep("Lisbon")  # One has a diary entry, and two are still open.
    empty.settle(600)
    eventually(lambda: nova.state()["unembedded"] == 0)

    def prompts():
        asked = "Where does my sibling live?", "What food must I avoid?", "What did I name my vessel?"
        begun = [nova.begin_turn(text, chat) for chat in said for text in asked]
        return json.dumps([each["messages"] for each in begun])

    assert all(word in prompts() for word in said)
    nova.edit(kept["Lisbon"]["id"], "My sister lives in Porto.")
    nova.undo(next(each["id"] for each in nova.log(kept["peanuts"]["id"]) if each["action"] == "add"))
    nova.retire(kept["Heron"]["id"])
    later = prompts()
    assert "Porto" in later
    assert [word for word in said if word in later] == []


def test_a_small_built_in_model_passes_the_check_and_can_be_stopped(empty):
    empty.configure(model=None, builtin={"model": TINY.name}, memory=None)
    empty.configure(model={"max_reply_tokens": 24})
    empty.cli("init", "Nova")
    assert [check["ok"] for check in empty.data("model", "check", timeout=1800)["items"]] == [True] * 4
    empty.connect()
    shown = []
    with empty.nova.line() as line:
        assert line.say(">>9 Tell me a very long story", shown.append, lambda: bool(shown))["stopped"]
    assert empty.nova.say("hello")["reply"]


def test_recall_finds_by_meaning_and_has_a_threshold(embedding):
    hundred_facts(embedding)
    embedding.nova.remember(WEDDING)
    embedding.nova.remember("週末は京都で猫と散歩した")
    assert recalled(embedding, "Where is the wedding again?")[0].startswith("My sister Priya")
    assert recalled(embedding, "what instrument do I play?") == ["I play the oboe"]
    assert recalled(embedding, "京都") == ["週末は京都で猫と散歩した"]
    for unrelated in ("morning!", "How do volcanoes form?", "電車"):
        assert recalled(embedding, unrelated) == []


def test_a_wording_with_no_word_in_common_is_merged(embedding, model):
    model.will(
        "reflect", keeps(proposal("I keep bees.")), keeps(proposal("I'm a beekeeper."), said_again="bees")
    )
    embedding.say("I keep bees.")
    embedding.say("I'm a beekeeper.")
    assert [memory["mentions"] for memory in embedding.nova.memories()] == [2]


def test_a_fact_that_a_message_ends_is_found_among_a_hundred_by_the_note(embedding, model):
    hundred_facts(embedding)
    said = "Writing this from my new flat in Glasgow."
    model.default["compare"] = judges(no_longer_true="Leeds")
    model.will(
        "reflect",
        keeps(proposal("Leeds", "The user lives in Leeds.")),
        keeps(proposal(said, "The user lives in Glasgow."), no_longer_true="Leeds"),
    )
    embedding.say("I live in Leeds.")
    embedding.nova.sleep()
    eventually(lambda: embedding.nova.state()["unembedded"] == 0)
    embedding.say(said)
    assert embedding.nova.memory(embedding.id_of("Leeds"))["status"] == "superseded"


def test_another_embedder_is_noticed_by_name_and_everything_is_embedded_again(embedding, tmp_path):
    embedding.nova.remember(WEDDING)
    embedding.stop()
    with embedding.open_database() as db:
        db.execute("UPDATE memory_vectors SET vector = zeroblob(384)")
    folder = shutil.copytree(find(EmbedderSettings()), tmp_path / "embedder")
    embedding.start()
    embedding.configure(embedder={"model": str(folder)})
    assert recalled(embedding, "Priya")
    eventually(lambda: any(hit["source"] == "memory" for hit in embedding.nova.recall("wedding in Portugal")))


def meaning_of_the_wedding(world):
    eventually(lambda: world.nova.state()["unembedded"] == 0)
    return world.nova.recall("wedding in Portugal", all=True)[0]["parts"]["meaning"]


def test_a_model_in_another_layout_is_read_with_its_own_pooling(embedding, tmp_path):
    embedding.nova.remember(WEDDING)
    usual, source = meaning_of_the_wedding(embedding), find(EmbedderSettings())
    shutil.copy(source / "onnx" / "model_quantized.onnx", tmp_path / "model.onnx")
    shutil.copy(source / "tokenizer.json", tmp_path)
    embedding.configure(embedder={"model": str(tmp_path)})
    assert meaning_of_the_wedding(embedding) == pytest.approx(usual)
    (tmp_path / "1_Pooling").mkdir()
    (tmp_path / "1_Pooling" / "config.json").write_text(json.dumps({"pooling_mode_cls_token": True}))
    embedding.nova.reembed()
    assert meaning_of_the_wedding(embedding) != pytest.approx(usual, abs=0.005)
    embedding.configure(embedder={"pooling": "mean"})
    assert meaning_of_the_wedding(embedding) == pytest.approx(usual)


def test_the_same_model_behind_an_endpoint_gives_the_same_meaning(embedding, model):
    embedding.nova.remember(WEDDING)
    usual, served = (
        meaning_of_the_wedding(embedding),
        LocalModel(EmbedderSettings(), find(EmbedderSettings())),
    )
    model.embed = lambda texts: served.embed(texts).tolist()
    embedding.configure(embedder={"base_url": model.url, "model": "served", "timeout": 30})
    assert meaning_of_the_wedding(embedding) == pytest.approx(usual, abs=0.01)
    assert "wedding in Portugal" in model.embedded


def test_the_end_of_a_long_turn_is_found_by_meaning(embedding):
    embedding.nova.remember("How are you today? " * 90 + "I play the oboe.", lasting=False)
    assert recalled(embedding, "Which musical instrument?")


def test_small_talk_outside_the_word_list_does_not_recall_earlier_small_talk(embedding):
    for text in ("Give me a minute, I will catch you later.", "I have my pottery class on Sundays."):
        embedding.say(text)
    eventually(lambda: embedding.nova.state()["unembedded"] == 0)
    assert recalled(embedding, "gimme a minute") == []
    assert recalled(embedding, "pottery") == ["I have my pottery class on Sundays."]


def test_two_years_are_told_as_well_with_the_embedder(embedding):
    live_two_years(embedding)
    eventually(lambda: embedding.nova.state()["unembedded"] == 0)
    assert_each_question_gets_all_and_only_its_facts(embedding)


def test_one_command_lets_spanish_and_japanese_be_found_by_meaning(embedding):
    for text in (
        "Tengo alergia a los cacahuetes.",
        "Trabajo de enfermera en un hospital.",
        "毎朝ピアノを練習しています。",
    ):
        embedding.nova.remember(text)
    assert "by keyword and meaning" in embedding.cli("embedder", "multilingual", timeout=900).stdout
    eventually(lambda: embedding.nova.state()["unembedded"] == 0)
    for query, wanted in (
        ("¿Qué comida me sienta mal?", "cacahuetes"),
        ("¿Cuál es mi profesión?", "enfermera"),
        ("どんな楽器を弾く?", "ピアノ"),
    ):
        assert wanted in embedding.nova.recall(query)[0]["text"]
