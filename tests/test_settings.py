import os
import time

import pytest

from clankad.errors import BadFile
from clankad.settings import Config, load_settings


def test_an_edit_applies_without_a_restart(world, model):
    world.say("hello")
    world.configure(model={"model": "other", "temperature": 0.2})
    world.say("hello")
    assert (model.sent("chat")[-1]["model"], model.sent("chat")[-1]["temperature"]) == ("other", 0.2)


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("retries = 0", "retries = -1", "model.retries: Input should be greater than or equal to 0"),
        ("retries = 0", "retrys = 0", "model.retrys: unknown key"),
        ("retries = 0", "retries = ", "line"),
        ("http://", "", "model.base_url: must be a URL"),
        ('model = "scripted"', "", "model: base_url and model go together"),
        ("[server]", "_env_file = 1\n[server]", "_env_file: unknown key"),
    ],
)
def test_a_bad_edit_is_named_while_the_last_good_settings_stay(world, old, new, reason):
    good = world.home.config.read_text()
    world.home.config.write_text(good.replace(old, new))
    [notice] = world.say("hello")["notices"]
    assert notice.startswith(f"{world.home.config}: ")
    assert reason in notice
    assert world.client.status()["problems"] == [notice]
    world.home.config.write_text(good)
    assert world.say("hello")["notices"] == []


def test_a_file_caught_empty_in_mid_save_does_not_reset_the_settings(tmp_path):
    path = tmp_path / "config.toml"
    path.write_text("[server]\nport = 1")
    config = Config(path)
    path.write_text("")
    os.utime(path, (0, time.time() + 1))
    assert config.current.server.port == 1
    os.utime(path, (0, 0))  # Left empty, so it is meant.
    assert config.current.server.port == 7437


def test_a_file_that_is_moved_away_in_mid_save_does_not_select_the_built_in_model(world, model):
    away = world.home.config.rename(world.home.config.with_suffix(".toml~"))
    assert "config.toml is missing" in world.say("hello")["notices"][0]
    away.rename(world.home.config)
    assert (world.client.status()["problems"], len(model.sent("chat"))) == ([], 1)


def test_a_file_caught_half_written_does_not_select_the_built_in_model(tmp_path):
    (path := tmp_path / "config.toml").write_text(
        '[server]\n[model]\nbase_url = "http://a/v1"\nmodel = "b"\n'
    )
    config = Config(path)
    path.write_text("[server]\n")
    assert config.current.model.model == "b"
    os.utime(path, (0, 0))
    assert config.current.model.model is None


def test_a_new_port_says_that_it_needs_a_restart(world):
    world.configure(server={"port": 1})
    assert "after `clanka daemon restart`" in world.client.status()["problems"][0]


def test_settings_are_read_as_people_write_them(tmp_path, monkeypatch):
    path = tmp_path / "config.toml"
    path.write_bytes(
        b'\xef\xbb\xbf[keys]\r\nstore = "Secret-Service"\r\n[model]\r\nbase_url = "http://h/v1/"\r\nmodel = "m"'
    )
    monkeypatch.setenv("CLANKA_SERVER__PORT", "0")
    settings = load_settings(path)
    assert (settings.keys.store, settings.model.base_url, settings.server.port) == (
        "keychain",
        "http://h/v1",
        0,
    )


def test_a_variable_that_names_no_setting_is_left_alone_and_a_bad_one_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("CLANKA_MODEL", "llama3")
    assert load_settings(tmp_path / "none.toml").model.model is None
    monkeypatch.setenv("CLANKA_SERVER__ORIGINS", "[oops")
    with pytest.raises(BadFile, match="server"):
        load_settings(tmp_path / "none.toml")
