"""Twenty clients on five companions. `make test-crash` runs it for two minutes."""

import re
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from clanka_client.client import Client
from tests.scripted import keep_everything

SAID = re.compile(r"I own locker (\d+)-(\d+)\.")


@pytest.mark.long
def test_a_crowd_sees_no_error_and_no_mixed_up_turn(empty, model, pytestconfig):
    model.default |= {
        "reflect": keep_everything,
        "chat": lambda request: "Re " + "-".join(SAID.findall(request["messages"][-1]["content"])[-1]),
    }
    empty.connect()
    names = [empty.client.create(f"Nova {number}")["id"] for number in range(5)]
    deadline = time.monotonic() + pytestconfig.option.seconds

    def visit(me):
        """Two clients share each chat; one speaks over REST, and one over a WebSocket."""
        with (
            Client.local(empty.home) as client,
            (companion := client.companion(names[me % 5])).line() as line,
        ):
            number = 0
            while not number or time.monotonic() < deadline:
                text, chat = f"I own locker {me}-{number}.", f"chat {me % 10}"
                done = (
                    companion.say(text, chat)
                    if me < 10
                    else line.say(text, lambda _: None, lambda: False, chat)
                )
                assert done["reply"] == f"Re {me}-{number}"
                companion.recall("locker")
                if number % 10 == 9:
                    companion.sleep(chat, wait=False)
                    companion.back_up()
                number += 1
            return number

    with ThreadPoolExecutor(20) as pool:
        sent = list(pool.map(visit, range(20)))
    print(f"{sum(sent)} exchanges")
    for place, companion in enumerate(map(empty.client.companion, names)):
        turns = sorted(companion.turns(), key=lambda turn: turn["conversation"])
        pairs = [
            (message["text"], reply["text"]) for message, reply in zip(turns[::2], turns[1::2], strict=True)
        ]
        expected = [f"{me}-{number}" for me in range(place, 20, 5) for number in range(sent[me])]
        assert sorted(pairs) == sorted((f"I own locker {each}.", f"Re {each}") for each in expected)
        assert companion.state()["failed_jobs"] == 0
        assert companion.check()["ok"]
