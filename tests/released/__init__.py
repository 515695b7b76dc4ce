"""A folder for each release, written once by scripts/release.py. Its keys and tokens open nothing else."""

import hashlib
import shutil
from pathlib import Path

import httpx

FOLDER = Path(__file__).parent
PASSPHRASE = "seven slow hérons"
ERASED = {"forget": "My locker word is Quillfrost.", "delete": "I am afraid of every zeppelin."}
EMBEDDER = {"enabled": True, "model": "letters", "timeout": 30}
LISTS = """turns exchanges memories?history=true memories?kind=episode cards moods doctor/log
    archive/stores archive/batches archive/conversations
    chats reminders people timeline summaries roleplays"""


def embed(texts):
    return [[text.lower().count(letter) + 0.1 for letter in "etaoinsh"] for text in texts]


def copy_home(release, home):
    shutil.copytree(release / "home", home.config_root, dirs_exist_ok=True)
    for path in (home.config_root, *home.config_root.rglob("*")):
        path.chmod(0o700 if path.is_dir() else 0o600)  # Git keeps no modes.


def readings(world):
    """All that a companion holds, as its routes give it."""

    def get(route, **query):
        url = httpx.URL(f"/v1/companions/Nova/{route}").copy_merge_params(query)
        answer = world.http.get(url).raise_for_status().json()
        if answer.get("next"):
            answer = {
                "items": answer["items"] + get(route, **query | {"after": answer["next"]})["items"],
                "next": None,
            }
        return answer

    found = {name: get(name) for name in (*LISTS.split(), "soul")}
    found["cases"] = get("recall/cases")["cases"]
    for each in found["roleplays"]["items"]:
        found[f"roleplay {each['name']}"] = get(f"roleplays/{each['id']}")
        found[f"memories of {each['name']}"] = get("memories", roleplay=each["name"], history=True)
    for each in found["chats"]["items"]:
        found[f"chat {each['name']}"] = get("exchanges", conversation=each["name"])
    pictures = [world.nova.picture(each["id"]) for each in found["turns"]["items"] if each["has_picture"]]
    if (avatar := world.http.get("/v1/companions/Nova/avatar")).is_success:
        pictures.append(avatar.content)
    found["pictures"] = [hashlib.sha256(each).hexdigest() for each in pictures]
    return found
