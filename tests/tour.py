"""One ordinary use of every operation, in an order that works. The spec's examples are recorded from it."""

import json

from clanka_client import daemon
from tests.exports import as_json, as_lines, picture
from tests.projects import git
from tests.scripted import keeps, proposal
from tests.world import eventually

PERSONA = (
    "You are Vega, who keeps a lighthouse. You speak in short, dry sentences and ask one question at a time. "
    "You value honesty, and you say so when you disagree. You never flatter. You care about weather and small "
    "boats, and you remember what people tell you about their lives. When you don't know, you admit it."
)
CASES = '[[case]]\nquery = "who is getting married?"\nexpect = ["Lisbon"]\n'
HISTORY = as_lines(
    {"conversation": "c1", "id": "m1", "role": "user", "text": "I keep bees.", "at": "2025-05-02T18:00:00Z"}
)
PASSPHRASE = "seven slow herons"


class Tour:
    def __init__(self, world, project):
        self.world, self.project, self.responses = world, project, []

    def call(self, method, path, body=None, /, headers=None, **query):
        path = "/v1" + path.replace("C", "/companions/Nova", path.startswith("C"))
        query |= {"project": str(self.project)} if path.startswith("/v1/notebook") else {}
        sent = {"content": body} if isinstance(body, bytes) else {"json": body}
        response = self.world.http.request(method, path, params=query, headers=headers, **sent)
        assert response.is_success, f"{method} {path}: {response.text}"
        self.responses.append(response)
        return body_of(response) or response.content

    def get(self, *paths):
        return [self.call("GET", path) for path in paths]

    def post(self, path, /, **body):
        return self.call("POST", path, body or None)

    def confirm(self, path, /, **body):
        self.post(path, **body, confirm=self.post(path, **body)["confirm"])
        if not path.endswith("remove"):
            self.world.settle()

    def daemon(self):
        self.get("/health", "/status", "/welcome", "/souls/guide")
        self.post("/companions", name="Nova")
        self.call("PUT", "/model", {"server": self.world.model.url, "model": "scripted"})
        self.post("/model/load")
        self.world.model.will("chat", "Hello.", '{"colour": "white"}')
        self.post("/model/check")
        issued = self.post("/tokens", scopes=["chat"], companion="Nova", name="phone")
        self.get("/tokens", "/companions", "/models", "/models/Nova")
        self.call("DELETE", f"/tokens/{issued['id']}")
        signed_in = self.post("/session", code=self.post("/session/link")["url"].partition("=")[2])
        browser = {"Authorization": "", "Clanka-Proof": signed_in["proof"]}
        self.call("GET", "/session", headers=browser)
        self.call("DELETE", "/session", headers=browser)

    def talk(self):
        world, said = self.world, "My sister is getting married in Lisbon."
        kept = proposal(said, "The user's sister is getting married in Lisbon.", lasting=False)
        world.model.will("reflect", keeps(kept, mood="glad"))
        world.model.will("chat", "That is lovely news.")
        self.post("C/prepare")
        self.post("C/messages", text=said)
        world.settle()
        self.post("C/sleep", conversation="default")
        self.post("C/messages", text="~~ The roof is a meadow.")
        self.post("C/dream/quit", conversation="default")
        self.get("C/system-message")
        begun = self.post("C/turns/begin", text="I play the oboe in Lisbon.")
        self.post("C/quotes", quote="I play the oboe in Lisbon.", lasting=True)
        self.post(f"C/turns/{begun['turn']}/finish", reply="Since when?")
        self.post("C/turns/begin", text="Since school.")
        self.post("C/turns/conclude", message="Since school.", reply="A long time, then.")
        self.post("/chat/completions", model="Nova", messages=[{"role": "user", "content": "Good evening."}])
        world.settle()
        self.get(f"C/turns/{begun['turn']}/recalled", "C/turns/1/around", "C/turns", "C/exchanges")

    def chats(self):
        self.call("PUT", "C/avatar", picture())
        self.get("C/avatar")
        self.call("DELETE", "C/avatar")
        uploaded = self.call("POST", "C/pictures", picture())["picture"]
        turn = self.post("C/messages", text="This is my gardn.", conversation="garden", picture=uploaded)[
            "message_turn"
        ]
        self.get(f"C/turns/{turn}/picture")
        first = self.post(f"C/turns/{turn}/regenerate", hint="shorter")["turn"]
        self.post(f"C/turns/{turn}/continue")
        self.post(f"C/turns/{turn}/choose", reply=first)
        self.post(f"C/turns/{turn}/edit-reply", text="What a fine garden.")
        turn = self.post(f"C/turns/{turn}/edit", text="This is my garden.")["message_turn"]
        self.post("C/chats/rename", conversation="garden", title="The garden")
        self.call("GET", "C/chats/day", day="2026-03-04", conversation="garden")
        self.post(f"C/turns/{turn}/take-back")
        reminder = self.post("C/reminders", text="Water the beans", at="2026-03-05 08:00", repeat="daily")[
            "id"
        ]
        self.post(f"C/reminders/{reminder}/move", at="in 20 minutes")
        self.world.nova.move_reminder(
            reminder, "in 0.01 minutes"
        )  # A daemon's own process has the real clock.
        eventually(lambda: self.world.nova.state()["unread"])
        self.get("C/reminders", "C/chats", "C/chats/unprompted")
        self.post("C/chats/read", conversation="default")
        self.post(f"C/reminders/{reminder}/cancel")
        self.world.settle()

    def remember(self):
        self.get("C", "C/memories", "C/memories/1", "C/beliefs", "C/cards", "C/moods", "C/moods/daily")
        thread = self.post("C/memories", text="I am waiting for the plumber.", kind="thread")["id"]
        self.get("C/threads", "C/jobs", "/recall/settings")
        self.post(f"C/threads/{thread}/resolve", outcome="He came on Friday.")
        self.post("C/recall", query="the wedding in Lisbon", limit=1)
        self.post("C/recall/why-empty", query="good morning")
        self.call("PATCH", "/recall/settings", {"changes": {"limit": 10}})
        self.post("C/recall/cases", query="who is getting married?", expect=["Lisbon"])
        self.get("C/recall/cases")
        self.post("C/recall/cases/remove", query="who is getting married?")
        self.post("C/recall/evaluate", cases=CASES)
        self.post("C/recall/tune", cases="".join(CASES.replace("?", f" {n}?") for n in range(10)))
        self.post("C/jobs", kind="consolidate")
        self.post("C/jobs/retry")
        self.world.settle()

    def people(self):
        told = "My sister Priya moved to Porto.", "Pri plays chess.", "Priya sang at the fair."
        ids = [
            self.post(
                "C/memories", text=text, about=[text.split()[2 if place == 0 else 0]], happened="2025-07"
            )["id"]
            for place, text in enumerate(told)
        ]
        [listed] = self.get("C/people")
        pri, priya = (each["id"] for each in listed["items"] if each["name"].startswith("Pri"))
        self.get(f"C/people/{priya}", "C/summaries")
        self.call("GET", "C/timeline", since="2025", until="2025")
        priya = self.post(f"C/people/{priya}/merge", other=pri)["id"]
        self.call("PATCH", f"C/people/{priya}", {"name": "Priya Rao"})
        other = self.post(f"C/people/{priya}/split", memories=ids[2:], name="Priya Shah")["id"]
        self.confirm(f"C/people/{other}/forget")

    def roleplays(self):
        self.world.model.will("chat", "Mira joins you at the ferry.")
        note = {"note": "Mira travels with the user.", "from": 2, "kind": "present", "who": ["Mira"]}
        self.world.model.will("story", json.dumps({"notes": [note]}))
        self.world.model.will("scene", '{"summary": "The user met Mira at the ferry."}')
        played = self.world.say("I walk down to the water.", roleplay="Saltmarsh")
        self.world.nova.sleep(played["conversation"])
        turn = self.world.say("I light the lantern.")["message_turn"]
        self.post(f"C/turns/{turn}/move", roleplay="The lantern")
        self.world.settle()
        self.post("C/roleplays/1/join", other=2)
        self.call("PATCH", "C/roleplays/1", {"name": "The salt marsh"})
        self.get("C/roleplays", "C/roleplays/1", "C/roleplays/1/world-info")
        self.confirm("C/roleplays/1/erase")

    def archive(self):
        self.call("POST", "C/archive/import", HISTORY, store="old")
        self.get("C/archive/stores", "C/archive/batches", "C/archive/conversations")
        self.call("GET", "C/archive/export", store="old")
        self.post("C/archive/search", query="bees", limit=1)
        self.call("PATCH", "C/archive/stores/old", {"auto_recall": True})
        self.confirm("C/archive/learn", batches=[1])
        self.post("C/archive/learn/pause", batches=[1])
        self.post("C/archive/learn/resume", batches=[1])
        self.confirm("C/archive/learn/rollback", batches=[1])
        self.confirm("C/archive/relabel", store="old", to="older")
        self.confirm("C/archive/delete", store="older")

    def repair(self):
        self.post("C/doctor/reinterpret", ids=[1])
        self.world.settle()
        self.confirm("C/memories/upgrade")
        self.post("C/doctor/freeze")
        before = self.world.last_write()
        self.call("PATCH", "C/memories/1", {"level": "vivid"})
        self.call("GET", "C/doctor/log", limit=1)
        self.confirm("C/doctor/rollback", to=before)
        self.post("C/doctor/undo")
        self.post("C/doctor/unfreeze")
        self.post("C/memories/1/pin")
        self.post("C/memories/1/retire")
        self.post("C/doctor/end-session", conversation="default")
        self.post("C/doctor/check", repair=False)
        self.post("C/doctor/check-facts")
        self.call("PUT", "/embedder", {"languages": "english"})
        self.world.model.embed = lambda texts: [[1.0, len(text) % 7, len(text) % 3] for text in texts]
        self.world.configure(
            embedder={"enabled": True, "base_url": self.world.model.url, "model": "scripted"}
        )
        self.post("C/doctor/reembed")
        self.confirm("C/forget", phrase="oboe")
        self.confirm("C/doctor/delete", ids=[1])

    def keep_safe(self):
        name = self.post("C/backups")["name"]
        self.get("C/backups")
        self.post(f"C/backups/{name}/restore")
        portable = self.post("C/backup", passphrase=PASSPHRASE)
        headers = {"Clanka-Passphrase": PASSPHRASE.replace(" ", "%20")}
        self.call("POST", "/restore", portable, headers=headers, replace=True)
        self.post("C/key/import", key=self.post("C/key/show")["key"])
        self.post("C/key/rotate")

    def souls(self):
        self.world.model.default["chat"] = PERSONA
        self.post("/souls/lint", text=self.world.soul.read_text().partition("\n\n")[0] + "\nYou are Nova.")
        self.post("/souls/sketch", name="Vega", brief="a lighthouse keeper")
        self.post("/souls/draft", name="Vega", brief="a lighthouse keeper")
        self.call(
            "POST", "/souls/card", as_json({"name": "Tam", "description": "Keeps a ferry."}), name="Tam"
        )
        self.call("POST", "C/lore", as_json({"entries": [{"keys": ["weir"], "content": "It is deep."}]}))
        for number, settling in enumerate(("continue", "update", "fork")):
            [file] = self.get("C/soul/file")
            text = f"+++{file['text'].split('+++')[1]}+++\n\nYou are Nova, and you own {number + 2} cats.\n"
            self.call("PUT", "C/soul/file", {"text": text, "revision": file["revision"]})
            self.get("C/soul")
            self.post(f"C/soul/{settling}")
            self.world.settle()

    def notebook(self):
        (self.project / "regret.md").write_text("| Approach | Why |\n|--|--|\n| Polling | Too much load |\n")
        self.post("/notebook/index")
        self.post("/notebook/notes", title="UUID keys", type="decision", tags=["db"], text="They merge well.")
        self.post("/notebook/notes", title="Serial keys", type="decision")
        self.post("/notebook/notes/serial-keys/supersede", by="uuid-keys")
        self.call("DELETE", "/notebook/notes/serial-keys")
        self.get("/notebook", "/notebook/notes", "/notebook/notes/uuid-keys", "/notebook/briefing")
        self.post("/notebook/import", path=".")
        self.post("/notebook/recall", query="uuid", limit=1)
        self.post("/notebook/check", text="Let's use polling.")
        self.post("/notebook/estimate", text="Add payment retries")
        self.post("/notebook/events", kind="prompt", session="s1", text="Let's use polling.")
        self.post("/notebook/guard", paths=["."])
        self.post("/notebook/scores", skill="ship", outcome="corrected", step="3", why="It made no tag.")
        self.get(*(f"/notebook/{each}" for each in "drift map scores patterns unused report".split()))
        git(
            self.project,
            "init",
            "-q",
            self.world.client.notebook(self.project).place.clone_folder(self.world.home, "team"),
        )
        self.post("/notebook/exchange", channel="team", name="shop", step="look")

    def erase(self):
        self.confirm("C/doctor/delete-all")
        self.confirm("C/remove")
        self.post("/shutdown")
        daemon.wait_until_stopped(self.world.home)

    def run(self):
        self.daemon()
        self.talk()
        self.remember()
        self.chats()
        self.people()
        self.roleplays()
        self.archive()
        self.notebook()
        self.repair()
        self.keep_safe()
        self.souls()
        self.erase()
        return self.responses


def body_of(message):
    is_json = message.content and "json" in message.headers.get("content-type", "")
    return json.loads(message.content) if is_json else None
