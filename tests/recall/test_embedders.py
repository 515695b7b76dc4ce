"""Recall by meaning through an embeddings endpoint. test_real.py has the ONNX models."""

import json
import threading
import time
import zlib

import pytest

from tests.recall.test_recall import recalled
from tests.scripted import Status
from tests.world import eventually

pytestmark = pytest.mark.long

TOPICS = [("oboe", "instrument", "гобое", "инструмент"), ("beagle", "dog")]
OBOE = "I play the oboe"


def by_topic(size=64, shared=0.0):
    """One direction for each topic, and another for any other text. `shared` is what all have in common."""

    def vector(text):
        found = [n for n, topic in enumerate(TOPICS) if any(word in text for word in topic)]
        place = found[0] if found else 2 + zlib.crc32(text.encode()) % (size - 3)
        return [float(n == place) for n in range(size - 1)] + [shared]

    return lambda texts: list(map(vector, texts))


def embedder(world):
    return world.client.status()["embedder"]


def embedded(world):
    eventually(lambda: world.nova.state()["unembedded"] == 0 and embedder(world)["state"] == "ready")


@pytest.fixture
def served(world, model):
    model.embed = by_topic()
    world.configure(embedder={"enabled": True, "base_url": model.url, "model": "topics", "timeout": 30})
    world.nova.remember(OBOE, lasting=False)
    world.nova.remember("My beagle snores", lasting=False)
    embedded(world)
    return world


def test_an_endpoint_finds_by_meaning_in_any_script(served):
    assert recalled(served, "which instrument?") == [OBOE]
    assert recalled(served, "какой инструмент?") == [OBOE]


@pytest.mark.quick
def test_a_model_that_puts_all_texts_near_each_other_still_has_a_threshold(served, model):
    model.embed = by_topic(shared=2.0)
    served.nova.reembed()
    embedded(served)
    assert recalled(served, "which instrument?") == [OBOE]
    assert recalled(served, "How do volcanoes form?") == []


@pytest.mark.parametrize(
    "change", [{"model": "other"}, {"text_prefix": "passage: ", "query_prefix": "query: "}]
)
def test_a_change_is_noticed_and_everything_is_embedded_again(served, model, change):
    model.embed, model.embedded = by_topic(32), []
    served.configure(embedder=change)
    embedded(served)
    assert recalled(served, "which instrument?") == [OBOE]
    assert change.get("text_prefix", "") + OBOE in model.embedded
    assert change.get("query_prefix", "") + "which instrument?" in model.embedded


def test_a_restart_embeds_nothing_again_but_the_doctor_does(served, model):
    served.restart()
    model.embedded = []
    embedded(served)
    assert recalled(served, "which instrument?") == [OBOE]
    assert OBOE not in model.embedded
    assert served.data("doctor", "reembed", "--wait")["unembedded"] == 0
    assert OBOE in model.embedded


def test_reembedding_with_a_broken_model_keeps_the_vectors(served, model):
    model.embed = lambda texts: Status(401, "bad key sk-private")
    refusal = served.cli("doctor", "reembed", status=1).stderr
    assert "api_key_env" in refusal
    assert "sk-private" not in refusal
    assert served.nova.state()["unembedded"] == 0


@pytest.mark.parametrize(
    "fault", [Status(503), Status(200, "<html>"), Status(200, {"data": []}), Status(400), [[1.0, 0.0]]]
)
def test_a_failing_server_leaves_keywords_says_so_and_catches_up(served, model, fault):
    model.embed = lambda texts: fault
    assert served.say("The oboe is in the attic.")["reply"]
    assert OBOE in recalled(served, "oboe")
    assert embedder(served)["state"] == "failed"
    assert served.nova.state()["unembedded"] > 0
    model.embed = by_topic()
    embedded(served)
    assert "The oboe is in the attic." in recalled(served, "which instrument?")


def test_a_silent_server_does_not_hold_a_reply(served, model):
    served.configure(embedder={"timeout": 0.2})
    embedded(served)
    release = threading.Event()
    model.embed = lambda texts: release.wait(60) and by_topic()(texts)
    assert served.say("Where is my oboe?")["reply"]
    assert OBOE in model.last_chat[-1]["content"]
    assert "did not answer" in embedder(served)["detail"]
    release.set()


@pytest.mark.quick
def test_one_text_that_the_server_refuses_does_not_hold_up_the_rest(served, model):
    model.embed = lambda texts: Status(400) if any("poison" in text for text in texts) else by_topic()(texts)
    lines = [{"conversation": text, "role": "user", "text": text} for text in ("poison ivy", "a new oboe")]
    served.nova.import_file([json.dumps(line).encode() + b"\n" for line in lines])
    embedded(served)
    assert served.nova.search("instrument", store="imported")[0]["text"] == "a new oboe"
    assert served.nova.search("ivy")[0]["text"] == "poison ivy"


def test_secrets_and_asides_never_reach_the_endpoint(served, model):
    secret = "ghp_" + "a1B2c3D4e5F6" * 3
    served.nova.recall(f"oboe {secret} {served.doctor_token}")
    served.nova.search(f"beagle {secret}")
    served.say(f"My oboe {secret} ||quillfrost||")
    embedded(served)
    sent = " ".join(model.embedded)
    assert "redacted" in sent
    assert not any(private in sent for private in (secret, served.doctor_token, "quillfrost"))


def test_new_talk_is_embedded_ahead_of_an_earlier_import(served, model):
    model.embed = lambda texts: Status(503)
    served.nova.import_file(
        json.dumps({"conversation": "c", "role": "user", "text": f"old line {n}"}).encode() + b"\n"
        for n in range(200)
    )
    served.say("I bought a kayak.")
    answered = []
    model.embed = lambda texts: answered.extend(texts) or by_topic()(texts)
    embedded(served)
    assert answered.index("I bought a kayak.") < answered.index("old line 100")


def test_a_folder_without_a_model_is_named_and_nothing_is_downloaded(world, tmp_path):
    world.configure(embedder={"enabled": True, "model": str(tmp_path)})
    assert world.say("I play the oboe.")["notices"] == []
    assert "tokenizer.json" in embedder(world)["detail"]


def test_a_slow_server_is_waited_for_once_not_with_every_message(served, model):
    served.configure(embedder={"timeout": 0.1})
    embedded(served)
    model.embed = lambda texts: time.sleep(0.3) or by_topic()(texts)
    served.nova.recall("first oboe")
    served.say("I bought a kayak.")
    eventually(lambda: served.nova.state()["unembedded"] == 0)
    served.nova.recall("second oboe")
    assert "second oboe" not in model.embedded


def test_a_passing_fault_does_not_leave_a_text_without_meaning(served, model):
    faults = [Status(500)]
    model.embed = lambda texts: faults.pop() if faults else by_topic()(texts)
    served.nova.remember("The oboe is in the attic", lasting=False)
    embedded(served)
    assert "The oboe is in the attic" in recalled(served, "which instrument?")


def test_another_address_keeps_the_vectors_but_another_model_under_the_name_does_not(served, model):
    model.embedded = []
    served.configure(
        embedder={"base_url": model.url.replace("127.0.0.1", "localhost"), "query_prefix": "q: "}
    )
    assert recalled(served, "which instrument?") == [OBOE]
    assert OBOE not in model.embedded
    model.embed = lambda texts: [vector[::-1] for vector in by_topic()(texts)]
    served.restart()
    eventually(lambda: recalled(served, "which instrument?") == [OBOE])


def test_a_useless_model_is_refused_and_every_command_says_so(served, model, tmp_path):
    model.embed = lambda texts: [[0.0] * 8 for _ in texts]
    assert "same vector" in served.cli("doctor", "reembed", status=1).stderr
    assert "keyword only" in served.cli("recall", "oboe").stderr
    (cases := tmp_path / "cases.toml").write_text('[[case]]\nquery = "oboe"\nexpect = "oboe"\n' * 5)
    assert "keyword only" in served.cli("eval", "Nova", cases).stderr
    assert "try again later" in served.cli("tune", "Nova", cases, "--write", status=1).stderr
    (history := tmp_path / "history.jsonl").write_text('{"conversation": "c", "role": "user", "text": "hi"}')
    assert "Imported 1" in served.cli("import", "Nova", history, "--wait", status=1).stdout
