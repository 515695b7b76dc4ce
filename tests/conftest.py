import gc
import os
from pathlib import Path

import pytest

from clanka_common.home import Home
from tests.scripted import ScriptedModel
from tests.world import CLANKA, ROOT, World


@pytest.fixture(autouse=True)
def nothing_real(tmp_path, monkeypatch):
    """No test sees the real home, keychain or, unless it is marked `real`, the model hub."""
    for name in list(os.environ):
        if name.startswith(
            ("XDG_", "CLANKA_", "DBUS_", "HERMES_", "ANKORA_", "CLAUDE_", "GIT_", "GNOME_KEYRING")
        ) or name in (
            "DISPLAY",
            "WAYLAND_DISPLAY",
        ):
            monkeypatch.delenv(name)
    (tmp_path / "user").mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "user"))
    monkeypatch.setenv("CLANKA_HOME", str(tmp_path / "clanka"))
    monkeypatch.setenv("PYTHON_KEYRING_BACKEND", "keyring.backends.fail.Keyring")


def pytest_addoption(parser):
    parser.addoption("--rounds", type=int, default=14, help="How often the crash test kills the daemon.")
    parser.addoption("--homes", type=int, default=1, help="In how many homes the crash test runs.")
    parser.addoption("--seconds", type=float, default=10, help="How long the crowd test runs.")


def pytest_configure(config):
    # huggingface_hub reads these once, on import.
    os.environ["HF_HOME"] = str(ROOT / ".cache" / "hf")
    os.environ["HF_HUB_OFFLINE"] = "0" if config.option.markexpr in ("real", "ollama") else "1"


def pytest_collection_modifyitems(items):
    # It takes minutes, and the other workers must not be left waiting for it at the end.
    items.sort(key=lambda item: item.path.name != "test_campaign.py")


def pytest_collection_finish():
    gc.freeze()  # Otherwise each full collection walks every imported module and collected test.


@pytest.fixture(scope="session")
def browser(tmp_path_factory):
    from tests.browser import chromium, launch_options

    with (
        chromium() as engine,
        engine.launch(**launch_options(tmp_path_factory.mktemp("chromium"))) as browser,
    ):
        yield browser


@pytest.fixture
def tab(browser, world):
    """The page, signed in. An error in its console, or a request to anywhere else, fails the test."""
    from tests.browser import signed_in

    with signed_in(browser, world.client) as tab:
        yield tab


@pytest.fixture
def model():
    model = ScriptedModel()
    yield model
    model.stop()


@pytest.fixture
def empty(nothing_real, model):
    """A configured home with no daemon and no companion."""
    world = World(Home.find(), model)
    yield world
    world.stop()


@pytest.fixture
def world(empty):
    """A running daemon and a companion, Nova."""
    empty.start()
    empty.client.create("Nova")
    return empty


@pytest.fixture
def project(empty, tmp_path, monkeypatch):
    """A git repository as the working folder, and a running daemon with no companion."""
    from tests.projects import Project

    monkeypatch.setenv("PATH", f"{Path(CLANKA).parent}{os.pathsep}{os.environ['PATH']}")
    empty.start()
    made = Project(empty, tmp_path / "shop")
    monkeypatch.chdir(made.root)
    return made
