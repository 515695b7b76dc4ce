"""Nothing said, and no key or token, reaches any file in the clear, whichever operation is used."""

import re

import psutil
import pytest

from clanka_client import daemon
from tests.tour import PASSPHRASE, Tour

pytestmark = pytest.mark.long
SAID = "sister", "oboe", "plumber", "bees", "meadow", "lovely"


class Watching(Tour):
    """After every request it reads the home, the user's folder and the temporary folder."""

    def __init__(self, world, project, root):
        super().__init__(world, project)
        self.root, self.secrets = root, {PASSPHRASE, *SAID}

    def call(self, *arguments, **options):
        answer = super().call(*arguments, **options)
        if isinstance(answer, dict):
            self.secrets |= {answer[name] for name in answer.keys() & {"token", "proof", "draft_key"}}
        self.look()
        return answer

    def look(self):
        keys = self.world.home.keys
        kept = {path: path.read_text().strip() for path in (*keys.glob("*.key"), keys / "owner.token")}
        self.secrets |= set(kept.values())
        sought = re.compile("|".join(map(re.escape, self.secrets)).encode(), re.IGNORECASE)
        for path in (each for each in self.root.rglob("*") if each not in kept and ".git" not in each.parts):
            try:
                content = path.read_bytes()
            except (FileNotFoundError, IsADirectoryError):
                continue
            assert not sought.findall(content), path


@pytest.fixture
def watching(empty, tmp_path, monkeypatch):
    for folder in ("temporary", "shop"):
        (tmp_path / folder).mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "temporary"))
    empty.connect()  # A process of its own, with its log.
    return Watching(empty, tmp_path / "shop", tmp_path)


def test_no_operation_leaves_a_word_a_key_or_a_token_in_any_file(watching):
    watching.run()
    assert len(watching.secrets) >= len(SAID) + 8
    assert "is serving" in (watching.world.home.logs / "clankad.log").read_text()


@pytest.mark.quick
def test_the_search_for_them_would_notice(watching):
    (watching.world.home.logs / "stray.log").write_text("My Sister")
    with pytest.raises(AssertionError, match=r"stray\.log"):
        watching.look()


def test_the_daemon_dumps_no_core(watching):
    process = psutil.Process(daemon.find(watching.world.home).pid)
    assert process.rlimit(psutil.RLIMIT_CORE) == (0, 0)
