"""The README's demo with five facts: say it, sleep, restart the daemon and ask in a new chat."""

from benchmarks.rig import stop, temporary_home, wait_for_embedder, wait_for_jobs
from clanka_client.client import Client

FACTS = [
    ("My sister Priya is getting married in Lisbon next June.", "Where is the wedding again?", "lisbon"),
    ("I just adopted a greyhound called Biscuit.", "What is my dog's name?", "biscuit"),
    ("I'm badly allergic to walnuts.", "What food do I have to avoid?", "walnut"),
    ("I work as a locksmith in Aberdeen.", "Remind me, what do I do for a living?", "locksmith"),
    ("My son Theo has started learning the trombone.", "Which instrument does Theo play?", "trombone"),
]


def main() -> None:
    passed = 0
    with temporary_home(model={"max_reply_tokens": 60}) as home:
        Client.local(home).create("Wren")
        for number, (fact, question, answer) in enumerate(FACTS):
            client = Client.local(home)
            wren = client.companion("Wren")
            wren.say(fact)
            wait_for_embedder(client)
            wren.sleep()
            wait_for_jobs(wren)
            stop(home)
            wren = Client.local(home).companion("Wren")
            reply = wren.say(question, f"asking {number}")["reply"]
            passed += answer in reply.lower() and "[Notes]" not in reply and "{" not in reply
            print(f"{[each['text'] for each in wren.memories()]}\n  {question} {reply!r}", flush=True)
        print(f"{passed} of {len(FACTS)}, with {wren.client.status()['model']['name']}")


if __name__ == "__main__":
    main()
