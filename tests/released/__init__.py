"""A folder for each release, written once by scripts/release.py. Its keys and tokens open nothing else."""

import shutil
from pathlib import Path

FOLDER = Path(__file__).parent
PASSPHRASE = "seven slow hérons"
ERASED = {"forget": "My locker word is Quillfrost.", "delete": "I am afraid of every zeppelin."}
EMBEDDER = {"enabled": True, "model": "letters", "timeout": 30}
LISTS = """turns exchanges memories?history=true memories?kind=episode cards moods doctor/log
    archive/stores archive/batches archive/conversations"""


def embed(texts):
    return [[text.lower().count(letter) + 0.1 for letter in "etaoinsh"] for text in texts]


def copy_home(release, home):
    shutil.copytree(release / "home", home.config_root, dirs_exist_ok=True)
    for path in (home.config_root, *home.config_root.rglob("*")):
        path.chmod(0o700 if path.is_dir() else 0o600)  # Git keeps no modes.


def readings(world):
    """All that a companion holds, as its routes give it."""
    found = {name: world.http.get(f"/v1/companions/Nova/{name}").json() for name in (*LISTS.split(), "soul")}
    found["cases"] = world.http.get("/v1/companions/Nova/recall/cases").json()["cases"]
    return found
