"""What the model is sent: within its window and the budget, and kind to its cache."""

import itertools
import re

import pytest

from clankad.text.tokens import estimate
from tests.scripted import HANG, Status, keep_everything, kind_of, offered, stream, usage
from tests.world import eventually

TOPICS = "bees oboes Lisbon chess rivers bread comets ferns trams wool".split()
LONG = "The old mill by the river was loud, and the miller kept his sacks of flour in the loft above it. " * 8


def size(request):
    return sum(estimate(message["content"]) for message in request["messages"])


@pytest.mark.long
def test_each_request_repeats_the_one_before_up_to_its_last_user_message(world, model):
    world.nova.remember("My name is Ada")
    model.default["reflect"] = keep_everything
    for number, topic in enumerate(TOPICS):
        world.say(f"I have been reading about {topic}.")
        world.clock.advance(minutes=5)
        if number == 4:
            world.nova.remember("I am allergic to walnuts")
            world.restart()
    world.nova.sleep()
    kinds = [kind for kind in map(kind_of, model.requests) if kind != "compare"]
    assert kinds == ["chat", "reflect"] * 10 + ["sleep"]
    for before, after in itertools.pairwise(request["messages"] for request in model.requests):
        assert after[: len(before) - 1] == before[:-1]
        assert [message["role"] for message in after].count("system") == 1
    assert "My name is Ada" in model.last_chat[0]["content"]
    assert "walnuts" in model.last_chat[-1]["content"]


def test_a_message_cancels_a_reflection_which_resumes_later(world, model):
    model.will("reflect", [HANG])
    model.default["reflect"] = keep_everything
    world.post("messages", text="I keep bees.")
    assert model.hanging.wait(30)
    model.will("chat", [model.hung_up, *stream("Answered once the slot was free.")])
    world.say("hello")
    assert model.hung_up.is_set()
    assert world.memories() == ["I keep bees."]
    assert world.nova.state()["failed_jobs"] == 0


def test_work_on_another_conversation_waits_for_a_pause(world, model):
    world.configure(jobs={"pause_seconds": 3600})
    model.will("reflect", [HANG])
    world.post("messages", text="I keep bees.", conversation="one")
    assert model.hanging.wait(30)
    world.post("messages", text="I play chess.", conversation="two")
    eventually(lambda: world.nova.state()["pending_jobs"] == 1)
    assert "chess" in model.requests[-1]["messages"][-1]["content"]
    world.configure(jobs={"pause_seconds": 0})
    world.settle()
    assert "bees" in model.requests[-1]["messages"][-1]["content"]


def test_a_strict_template_is_satisfied_even_after_an_unanswered_message(world, model):
    def strict(request):
        roles = [message["role"] for message in request["messages"]]
        if roles != ["system", *["user", "assistant"] * (len(roles) // 2 - 1), "user"]:
            return Status(500, {"error": {"message": "System message must be at the beginning"}})
        return None

    model.guard = strict
    model.will("chat", Status(503), "Yes?", Status(503))
    world.post("messages", text="I keep bees.")
    world.say("I play chess.")
    assert "I keep bees." in model.last_chat[1]["content"]
    assert "You are Nova" in model.last_chat[0]["content"]
    world.post("messages", text="I bake bread.")
    assert world.nova.sleep()["episode"]
    assert len(model.sent("reflect")) == 3


@pytest.mark.parametrize("budget", [0, 40, 150, 6000])
def test_memory_context_never_exceeds_the_budget(world, model, budget):
    for number, topic in enumerate(TOPICS * 3):
        world.nova.remember(f"I keep {topic} in shed {number} by the harbour", lasting=number % 2 == 0)
    world.say("hello", conversation="bare", budget=0)
    bare = size(model.sent("chat")[-1]) - estimate("hello")
    question = "What about the bees and oboes?"
    world.say(question, budget=budget)
    used = size(model.sent("chat")[-1]) - estimate(question) - bare
    assert min(budget, 400) / 3 - 2 <= used <= budget + 2  # Estimates of the parts round up apart.


def test_the_budget_is_lowered_to_fit_a_small_window(world, model):
    world.configure(model={"context_window": 2048})
    for topic in TOPICS:
        world.nova.remember(f"I wrote about {topic}. {LONG}")
    world.say("What did I write about the mill and the bees?")
    request = model.sent("chat")[-1]
    assert "miller" in request["messages"][0]["content"]
    assert size(request) + request["max_tokens"] <= 2048


@pytest.mark.long
def test_a_conversation_past_the_window_is_cut_in_large_steps_and_stays_recallable(world, model):
    world.configure(model={"context_window": 4096})
    world.say("My locker word is quillfrost.")
    for number in range(30):
        world.say(f"Part {number}. {LONG}")
    world.say("What is my locker word?")
    assert all(size(request) + request["max_tokens"] <= 4096 for request in model.requests)
    openings = [request["messages"][1]["content"] for request in model.sent("chat")[1:]]
    assert 2 < len(set(openings)) <= 10
    assert "quillfrost" not in str(model.last_chat[:-1])
    assert "quillfrost" in model.last_chat[-1]["content"]


@pytest.mark.long
def test_a_message_larger_than_the_window_is_stored_whole_and_reflected_on_in_parts(world, model):
    world.configure(model={"context_window": 4096})
    text = " ".join(
        f"On day {number} I walked a long way beside the canal with my dog." for number in range(300)
    )
    assert "only its start fits" in world.say(text)["notices"][0]
    assert world.turns()[0] == text
    assert all(size(request) + request["max_tokens"] <= 4096 for request in model.requests)
    reflected = "".join(" ".join(offered(request).values()) for request in model.sent("reflect"))
    assert re.findall(r"On day (\d+)", reflected) == [str(number) for number in range(300)]


@pytest.mark.long
def test_the_window_is_learnt_from_an_overflow_error(world, model):
    overflow = {"error": {"type": "exceed_context_size_error", "n_ctx": 2048}}
    model.guard = lambda request: Status(400, overflow) if size(request) > 2048 else None
    for _ in range(14):
        world.say(LONG)
    assert world.client.status()["model"]["context_window"] == 2048


@pytest.mark.parametrize(
    ("path", "page"),
    [
        (
            "/v1/models",
            {"data": [{"id": "other", "max_model_len": 99}, {"id": "scripted", "max_model_len": 8192}]},
        ),
        ("/props", {"default_generation_settings": {"n_ctx": 8192}}),
        ("/api/ps", {"models": [{"name": "scripted:latest", "context_length": 8192}]}),
        ("/api/v0/models", {"data": [{"id": "scripted", "loaded_context_length": 8192}]}),
    ],
)
def test_the_window_is_asked_of_the_server_when_it_is_not_set(world, model, path, page):
    world.configure(model={"context_window": None})
    model.pages[path] = page
    world.say("hello")
    assert world.client.status()["model"]["context_window"] == 8192


@pytest.mark.long
def test_a_server_that_reads_far_less_than_was_sent_is_reported(world, model):
    model.will("chat", [*stream("Fine."), usage(6000)], [*stream("Fine."), usage(4096)])
    assert world.say(LONG * 31)["notices"] == []
    assert "read only 4096 tokens" in world.say("hello")["notices"][0]
    assert "truncating" in world.cli("status").stdout


def test_a_persona_too_large_for_the_window_is_a_clear_error(world):
    world.configure(model={"context_window": 2048})
    world.edit_soul("## Values", LONG * 8 + "\n\n## Values")
    assert "leaves no room" in world.post("messages", text="hello").json()["detail"]
