"""Ollama itself, with a small real model. `make test-ollama` installs it."""

import subprocess

import pytest

from clankad.model.builtin.weights import find_or_make
from tests.conversation.apps.test_apps import App, user
from tests.model.test_servers import TOOL
from tests.outsiders import environment, free_port, running
from tests.world import ROOT

OLLAMA = ROOT / ".cache" / "ollama" / "bin" / "ollama"
TEMPLATE = (
    "{{ range .Messages }}<|im_start|>{{ .Role }}\n{{ .Content }}<|im_end|>\n{{ end }}<|im_start|>assistant\n"
)


@pytest.fixture
def ollama(tmp_path):
    """Its URL. It has one model, `small`."""
    weights, url = (
        find_or_make("HuggingFaceTB/SmolLM2-360M-Instruct", "Q8_0"),
        f"http://127.0.0.1:{free_port()}",
    )
    env = environment(OLLAMA_HOST=url, OLLAMA_MODELS=str(tmp_path / "models"), OLLAMA_NO_CLOUD="1")
    (tmp_path / "Modelfile").write_text(
        f'FROM {weights}\nTEMPLATE """{TEMPLATE}"""\nPARAMETER num_ctx 5000\n'
    )
    with running([OLLAMA, "serve"], url, env=env):
        subprocess.run([OLLAMA, "create", "small"], cwd=tmp_path, env=env, check=True, capture_output=True)
        yield url


@pytest.mark.ollama
def test_it_is_checked_talks_remembers_and_serves_an_app_that_sends_tools(world, ollama):
    world.configure(model={"max_reply_tokens": 30}, memory={"extractor": "auto"})
    assert world.client.use_model(ollama, "small")["models"] == ["small:latest"]
    checks = {each["name"]: each for each in world.data("model", "check", timeout=900)["items"]}
    assert checks["context_window"]["detail"] == "5000 tokens."
    assert checks["structured_output"]["detail"] == "It writes JSON to a schema."
    assert world.say("My sister Priya lives in Lisbon.")["reply"]
    assert "Lisbon" in " ".join(world.memories())
    assert App(world).send([user("What time is it?")], tools=[TOOL], tool_choice="auto", stream=True)
    assert world.turns()[2] == "What time is it?"
