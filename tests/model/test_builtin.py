"""The built-in model's download, conversion and process, with the real runtime and a tiny model."""

import os
import shutil

import numpy as np
import psutil
import pytest

from clankad.errors import ModelUnavailable
from clankad.model.builtin import choice
from clankad.model.builtin.catalog import BEST, FALLBACK, TINY
from clankad.model.builtin.convert import convert
from clankad.model.builtin.model_name import QUANTIZE_LABELS, files_with_label, gguf_models
from tests.tiny_model import Hub, tiny_model, written
from tests.world import eventually

long = pytest.mark.long


@pytest.fixture
def hub(tmp_path, monkeypatch):
    hub = Hub()
    monkeypatch.setenv("HF_ENDPOINT", hub.url)
    monkeypatch.setenv("HF_HOME", str(tmp_path / "hf"))
    monkeypatch.setenv("HF_HUB_OFFLINE", "0")
    yield hub
    hub.stop()


@pytest.fixture
def builtin(hub, world):
    """Nova on the built-in model. Background work waits, so that only the test talks to it."""
    world.configure(
        model=None, memory={"extractor": "quotes"}, jobs={"pause_seconds": 3600, "retry_seconds": 3600}
    )
    world.configure(model={"max_reply_tokens": 16}, builtin={"model": "maker/tiny"})
    return world


def gguf_of(letter, tmp_path):
    convert(
        written(tiny_model(letter), tmp_path / letter), tmp_path / f"{letter}.gguf", "Q4K", lambda *_: None
    )
    return (tmp_path / f"{letter}.gguf").read_bytes()


def state(world):
    return world.client.status()["model"]["builtin"]


def failure(world):
    world.client.load_model()
    return eventually(lambda: state(world)["error"])


def children():
    found = psutil.Process().children()
    return [
        each for each in found if each.status() != "zombie" and "model.builtin" in " ".join(each.cmdline())
    ]


@pytest.mark.long
def test_safetensors_are_downloaded_converted_and_deleted_and_a_later_start_needs_no_hub(
    builtin, hub, tmp_path
):
    hub.repositories["maker/tiny"] = tiny_model() | {
        "pytorch_model.bin": b"?",
        "onnx/model.safetensors": b"?",
    }
    assert builtin.cli("chat", stdin="hello\n").stdout == "a" * 16 + "\n"
    assert {name for name, _ in hub.sent} == tiny_model().keys()
    assert not list((tmp_path / "hf").rglob("*.safetensors"))
    hub.stop()
    builtin.restart()
    assert builtin.nova.say("hello")["reply"] == "a" * 16


@pytest.mark.parametrize(
    ("name", "file"),
    [
        ("maker/tiny", "tiny-q4_k_m.gguf"),
        pytest.param("maker/tiny-GGUF", "tiny-q4_k_m.gguf", marks=long),
        pytest.param("maker/tiny-GGUF:q8_0", "tiny-Q8_0.gguf", marks=long),
        pytest.param("maker/tiny-GGUF/more/tiny-Q2_K.gguf", "more/tiny-Q2_K.gguf", marks=long),
    ],
)
@pytest.mark.long
def test_only_the_one_published_gguf_is_downloaded(builtin, hub, tmp_path, name, file):
    hub.repositories["maker/tiny"] = tiny_model()
    others = "mmproj-Q4_K_M.gguf", "tiny-q4_k_m.gguf", "tiny-Q8_0.gguf", "more/tiny-Q2_K.gguf"
    hub.repositories["maker/tiny-GGUF"] = dict.fromkeys(others, b"?") | {file: gguf_of("b", tmp_path)}
    builtin.client.use_model("builtin", name)
    assert builtin.nova.say("hello")["reply"] == "b" * 16
    assert hub.sent == [(file, 0)]


def test_a_gguf_in_parts_is_one_model_and_a_label_is_a_whole_word():
    parts = [f"big-Q4_K_M-0000{number}-of-00002.gguf" for number in (1, 2)]
    models = gguf_models([*reversed(parts), "big-IQ4_0.gguf", "big-BF16.gguf", "README.md"])
    assert files_with_label(models, QUANTIZE_LABELS["Q4K"]) == parts
    assert files_with_label(models, ["Q4_0", "F16"]) == []


@long
def test_a_download_that_is_killed_goes_on_where_it_stopped(builtin, hub, tmp_path):
    content = gguf_of("b", tmp_path) + bytes(25_000_000)
    hub.repositories["maker/tiny"], hub.stall_after = {"tiny.gguf": content}, 12_000_000
    builtin.client.load_model()
    eventually(lambda: any(file.stat().st_size for file in (tmp_path / "hf").rglob("*.part")))
    assert eventually(lambda: state(builtin)["total"]) == len(content)
    children()[0].kill()
    assert "process ended" in eventually(lambda: state(builtin)["error"])
    hub.stall_after = None
    assert builtin.nova.say("hello")["reply"] == "b" * 16
    assert [start > 0 for _, start in hub.sent] == [False, True]


@long
def test_what_a_conversion_left_when_it_was_cut_off_is_not_taken_for_the_model(builtin, tmp_path):
    builtin.configure(builtin={"model": str(written(tiny_model(), tmp_path / "mine"))})
    assert builtin.nova.say("hello")["reply"]
    builtin.stop()
    [converted] = (tmp_path / "hf").rglob("model.gguf")
    os.truncate(converted, 5000)
    converted.with_name("ready").unlink()
    builtin.start()
    assert builtin.nova.say("hello")["reply"] == "a" * 16


@long
def test_a_damaged_download_is_thrown_away(builtin, hub, tmp_path):
    hub.repositories["maker/tiny"], hub.damaged = {"tiny.gguf": gguf_of("b", tmp_path)}, True
    assert "tiny.gguf was damaged on its way here. Try again." in failure(builtin)
    hub.damaged = False
    assert builtin.nova.say("hello")["reply"] == "b" * 16


@long
def test_a_model_that_cannot_be_had_is_a_message_that_says_what_to_do(builtin, hub, tmp_path):
    assert "first message fetches maker/tiny" in builtin.client.create("Vega")["notices"][-1]
    done = builtin.cli("chat", "Nova", stdin="hello\n", status=1)
    assert "A larger model talks and remembers much better" in done.stderr
    assert "Can't download maker/tiny: the hub shows no such model" in done.stderr
    hub.repositories["maker/tiny"] = {"tiny.gguf": b"?"}
    hub.stated_sizes["tiny.gguf"] = shutil.disk_usage(tmp_path).total
    assert "are free. Make room, or set HF_HOME" in failure(builtin)
    assert hub.sent == []
    hub.stop()
    assert "Check the name and the network" in failure(builtin)
    builtin.configure(builtin={"model": str(tmp_path)})
    assert "is not the full path of a folder with" in builtin.post("messages", text="hello").json()["detail"]
    assert builtin.turns() == ["hello"]


@long
def test_a_file_that_is_damaged_or_too_large_for_the_memory_is_refused(builtin, tmp_path):
    (file := tmp_path / "mine.gguf").write_bytes(b"GGUF and then nonsense")
    builtin.configure(builtin={"model": str(file)})
    assert "If the file is damaged, delete it" in failure(builtin)
    os.truncate(file, psutil.virtual_memory().total + psutil.swap_memory().total)
    assert "GB of memory are free. Close other programs" in failure(builtin)


@long
def test_the_persona_is_saved_without_anything_that_was_said_and_goes_with_the_companion(builtin, tmp_path):
    def saved():
        [file] = builtin.home.saved_personas.iterdir()
        return file

    def as_tokens(text):
        return np.array(list(text.encode()), "<i4").tobytes()

    (tmp_path / "mine.gguf").write_bytes(gguf_of("b", tmp_path))
    builtin.configure(builtin={"model": str(tmp_path / "mine.gguf")})
    builtin.nova.remember("I keep axolotls.")
    builtin.nova.say("My secret is quinces.")
    first, written_at = saved(), saved().stat().st_mtime_ns
    builtin.restart()
    builtin.nova.say("hello")
    assert (saved(), saved().stat().st_mtime_ns) == (first, written_at)

    # A file that was cut short is made again.
    os.truncate(first, 10)
    builtin.restart()
    builtin.nova.say("My secret is quinces.")
    content = saved().read_bytes()
    assert as_tokens("Your name is Nova.") in content
    assert not any(as_tokens(word) in content for word in ("quinces", "axolotls"))
    builtin.nova.remove(confirm=builtin.nova.remove()["confirm"])
    assert not first.exists()


@long
def test_it_runs_in_a_child_with_no_port_that_can_be_killed_and_is_unloaded_when_idle(builtin, hub):
    hub.repositories["maker/tiny"] = tiny_model()
    assert builtin.nova.say("hello")["reply"]
    [child] = children()
    assert child.net_connections() == []
    child.kill()
    eventually(lambda: not psutil.pid_exists(child.pid))
    assert builtin.nova.say("hello")["reply"]
    builtin.configure(builtin={"idle_minutes": 0.01})
    assert builtin.nova.say("hello")["reply"]
    eventually(lambda: not children() and state(builtin)["state"] == "unloaded")


@long
def test_safetensors_that_cannot_be_converted_run_in_mistralrs_as_they_did_in_the_first_release(
    builtin, tmp_path
):
    folder = written(tiny_model("c", "mistral"), tmp_path / "mine")
    builtin.configure(builtin={"model": str(folder), "quantize": "none", "memory_gb": 0.1})
    assert set(builtin.nova.say("hello")["reply"]) == {"c"}
    assert "mistral_server" in " ".join(children()[0].cmdline())


@pytest.mark.parametrize(
    ("free", "speed", "model", "reason"),
    [
        (5e9, 5, BEST, "5.0 GB of memory are free, and it should write about 5.0 tokens a second"),
        (5e9, 3, FALLBACK, "would write only about 3.0 tokens a second"),
        (2.5e9, 30, FALLBACK, "only 2.5 GB of memory are free"),
    ],
)
def test_the_best_model_that_fits_and_keeps_up_is_picked(free, speed, model, reason):
    picked = choice.pick(free, speed)
    assert picked.model == model.name
    assert reason in picked.reason


def test_too_little_memory_for_any_model_says_what_to_do():
    with pytest.raises(ModelUnavailable, match=r"only 1\.0 GB of memory are free\. Close other programs"):
        choice.pick(1e9, 30)


@long
def test_a_new_home_is_told_what_was_picked_and_keeps_it(builtin, hub, monkeypatch):
    monkeypatch.setattr(choice, "free_memory", lambda: 2.5e9)
    hub.repositories[FALLBACK.name] = tiny_model()
    builtin.configure(memory=None)
    builtin.configure(builtin=None)
    told = builtin.cli("chat", stdin="hello\n").stderr
    assert f"Clanka picked {FALLBACK.name}, because only 2.5 GB of memory are free" in told
    assert "`clanka model use builtin`" in told
    monkeypatch.setattr(choice, "free_memory", lambda: 20e9)
    builtin.restart()
    assert "Clanka picked" not in builtin.cli("chat", stdin="hello\n").stderr
    assert builtin.client.status()["model"]["name"] == FALLBACK.name


@long
def test_a_home_from_the_first_release_keeps_its_model_until_its_owner_asks(builtin):
    builtin.configure(builtin=None)
    builtin.stop()
    (builtin.home.data_root / "builtin.json").unlink()
    builtin.start()
    had = FALLBACK if psutil.virtual_memory().total >= 14e9 else TINY
    assert builtin.client.status()["model"]["name"] == had.name
    assert "the one that you were using" in state(builtin)["why"]
    builtin.cli("model", "use", "builtin")
    assert state(builtin)["why"] is None


@long
def test_a_larger_window_in_the_settings_reaches_the_runtime(builtin, hub):
    files = tiny_model()
    hub.repositories["maker/tiny"] = files | {"config.json": files["config.json"].replace(b"4096", b"16384")}
    builtin.configure(model={"context_window": 16384})
    assert builtin.nova.say("la " * 1700)["reply"]
    assert builtin.client.status()["model"]["context_window"] == 16384


@long
def test_choosing_another_model_stops_the_download(builtin, hub, model):
    hub.repositories["maker/tiny"], hub.stall_after = {"tiny.gguf": bytes(20_000)}, 10_000
    builtin.nova.prepare()
    eventually(lambda: hub.sent)
    builtin.client.use_model(model.url)
    eventually(lambda: builtin.client.status() and not children())
