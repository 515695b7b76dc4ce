"""The companion's own initiative, and how what it writes first reaches the user."""

import json
import queue
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tests.proactive.test_reminders import written
from tests.scripted import Status, keeps, proposal
from tests.world import eventually

pytestmark = pytest.mark.long


def with_initiative(world, share=1):
    world.configure(jobs={"poll_seconds": 0.01})
    world.edit_soul("initiative = 0.0", f"initiative = {share}")


def occasions(world):
    return [each["unprompted"] for each in world.nova.unprompted()][::-1]


def go_to(world, moment):
    world.nova.sleep()
    world.clock.set(moment)


def remind_now(world, text="Your pills."):
    world.model.will("chat", text)
    world.nova.remind("pills", "in 1 minute")
    world.clock.advance(minutes=2)


def test_it_asks_how_a_dated_thread_went_once_and_outside_quiet_hours(world, model):
    with_initiative(world, 0.1)
    model.will("reflect", keeps(proposal("My interview is on Friday.", kind="thread")))
    world.say("My interview is on Friday.")
    # Not a single answer: the night's work may overtake a message, which is then written again.
    model.default["chat"] = "How did the interview go?"
    go_to(world, "2026-03-07T07:59:58+01:00")
    assert written(world, 1) == ["How did the interview go?"]
    assert next(world.nova.unprompted())["at"] >= "2026-03-07T08:00:00+01:00"
    model.default["chat"] = "I hear you."
    world.say("Really well!")
    assert "How did the interview go?" in model.last_chat[-1]["content"]
    assert "ask how it went" not in model.last_chat[-1]["content"].lower()
    assert world.nova.state()["unread"] == 0
    world.confirm(world.nova.forget, "on Friday")
    assert "interview" not in world.decrypted()
    world.assert_sound()


def test_it_never_sends_a_second_unanswered_message_and_a_soul_without_initiative_sends_none(world):
    with_initiative(world, 0.5)
    quiet, eager = (
        world.client.companion(world.client.create(name, f"+++\n{front}\n+++\nYou are calm.")["id"])
        for name, front in (("Quiet", ""), ("Zeal", "initiative = 1"))
    )
    for companion in (world.nova, quiet, eager):
        companion.say("I keep bees.")
        companion.sleep()
    # By the time that the eager one has written twice more, the others have had their chances.
    for count, day in enumerate(("07", "10", "20", "25"), 1):
        world.clock.set(f"2026-03-{day}T12:00:00+01:00")
        eventually(lambda count=count: len(list(eager.unprompted())) == count)
        if day == "10":
            written(world, 1)
        eager.say("Still here.")
        eager.sleep()
    [own] = world.nova.unprompted()
    assert (own["unprompted"], own["at"][:10], list(quiet.unprompted())) == ("silence", "2026-03-10", [])


@pytest.mark.parametrize(("day", "is_late"), [("09", False), ("10", True)])
def test_it_marks_a_birthday_that_the_user_named(world, model, day, is_late):
    with_initiative(world, 0.01)
    model.default["birthday"] = json.dumps({"note": 1, "month": "march", "date": 9})
    world.tell("My birthday is on 9 March.")
    go_to(world, f"2026-03-{day}T10:00:00+01:00")
    assert ("This is late" in written(world, 1)[0], occasions(world)) == (is_late, ["birthday"])


def test_a_birthday_that_the_model_made_up_is_not_marked(world, model):
    with_initiative(world)
    model.default["birthday"] = json.dumps({"note": 1, "month": "march", "date": 9})
    world.tell("My birthday is in March.")
    go_to(world, "2026-03-09T10:00:00+01:00")
    written(world, 1)
    assert (occasions(world), len(model.sent("birthday"))) == (["silence"], 1)


def test_a_reminder_ignores_quiet_hours_and_a_strict_template_still_works(world, model):
    def strict(request):
        roles = [message["role"] for message in request["messages"]]
        return (
            Status(500)
            if roles != ["system", *["user", "assistant"] * (len(roles) // 2 - 1), "user"]
            else None
        )

    model.guard = strict
    world.clock.set("2026-03-05T03:00:00+01:00")
    remind_now(world, "First, your pills.")
    written(world, 1)
    world.say("Who is there?")
    assert "First, your pills." in model.last_chat[-1]["content"]
    remind_now(world, "Again, your pills.")
    written(world, 2)
    world.say("Thanks.")
    assert model.last_chat[2] == {"role": "assistant", "content": "I hear you.\n\nAgain, your pills."}
    assert "pills" not in model.last_chat[-1]["content"].replace("First, your pills", "")


@pytest.mark.quick
def test_a_chat_apps_next_request_has_it_once(world, model):
    def send(*texts):
        roles = ("user", "assistant")
        messages = [{"role": roles[n % 2], "content": text} for n, text in enumerate(texts)]
        assert world.http.post(
            "/v1/chat/completions", json={"model": "Nova", "messages": messages}
        ).is_success
        return "wrote that unasked" in model.last_chat[-1]["content"]

    send("Hello there.")
    remind_now(world)
    written(world, 1)
    assert send("Hello there.", "I hear you.", "Done.")
    assert "Your pills." in model.last_chat[-1]["content"]
    assert not send("Hello there.", "I hear you.", "Done.", "I hear you.", "Good night.")


@pytest.mark.quick
def test_only_a_socket_that_asked_hears_it(world):
    with world.nova.line() as old, world.nova.line() as listening:
        listening.listen()
        listening.say("Hello.", print)  # By now the daemon has read the frame before it.
        remind_now(world)
        assert listening.next_unprompted(30)["text"] == "Your pills."
        old._socket.send('{"type": "message", "text": "Hi"}')
        assert json.loads(old._socket.recv(30))["type"] == "delta"


def test_the_webhook_has_the_words_only_if_asked_and_its_failure_is_shown(world):
    got, answers = queue.Queue(), [200, 500]

    class Hook(BaseHTTPRequestHandler):
        def do_POST(self):
            got.put(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(answers.pop(0))
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Hook) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        world.configure(notifications={"webhook": f"http://127.0.0.1:{server.server_port}/hook?key=hush"})
        remind_now(world)
        first = got.get(timeout=30)
        assert (first["title"], first["message"]) == ("Nova", "You have a new message.")
        world.configure(notifications={"show_words": True})
        remind_now(world)
        assert got.get(timeout=30)["message"] == "Your pills."
        [problem] = eventually(lambda: world.nova.state()["problems"])
        server.shutdown()
    assert ("answered 500" in problem, "hush" in problem) == (True, False)
