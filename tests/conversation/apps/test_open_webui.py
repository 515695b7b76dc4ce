"""Open WebUI itself, in headless Chromium. `make test-open-webui` installs it."""

import json

import pytest
from playwright.sync_api import expect

from tests.outsiders import environment, free_port, running
from tests.scripted import keep_everything
from tests.world import ROOT, eventually

PROGRAM = ROOT / ".cache" / "open-webui" / "bin" / "open-webui"
OFFLINE = {
    "OFFLINE_MODE": "true",
    "ENABLE_OLLAMA_API": "false",
    "RAG_EMBEDDING_ENGINE": "openai",
    "BYPASS_EMBEDDING_AND_RETRIEVAL": "true",
    "WEBUI_AUTH": "false",
}


@pytest.fixture
def webui(world, tmp_path):
    """Its URL. It is set up as `clanka connect` says."""
    printed, port = world.data("connect", "open-webui"), free_port()
    headers = json.loads(printed["instructions"].partition("Headers")[2].splitlines()[0])
    env = environment(
        **OFFLINE,
        DATA_DIR=str(tmp_path),
        OPENAI_API_BASE_URL=printed["base_url"],
        OPENAI_API_KEY=printed["api_key"],
        OPENAI_API_CONFIGS=json.dumps({"0": {"headers": headers}}),
        DEFAULT_MODELS=printed["model"],
    )
    command = [PROGRAM, "serve", "--host", "127.0.0.1", "--port", str(port)]
    with running(command, url := f"http://127.0.0.1:{port}", env=env, cwd=tmp_path):
        yield url


@pytest.mark.open_webui
def test_only_the_talk_that_stands_in_the_app_is_stored(world, model, webui, browser, tmp_path):
    replies = iter(["First try.", "Second try.", "A zeppelin.", "A kayak.", "What a letter."])

    def answer(request):
        return next(replies) if "You are Nova" in json.dumps(request) else '{"title": "Bee talk"}'

    def finish(reply):
        expect(page.get_by_text(reply)).to_be_visible()
        expect(page.get_by_role("button", name="Regenerate").last).to_be_visible()
        world.settle()

    def say(text, reply):
        page.locator("#chat-input").fill(text)
        page.keyboard.press("Enter")
        finish(reply)

    model.default |= {"reflect": keep_everything, "chat": answer}
    (letter := tmp_path / "letter.txt").write_text("I have type 1 diabetes.")
    with browser.new_context(locale="en-US") as context:
        context.route(lambda url: not url.startswith(webui), lambda route: route.abort())
        (page := context.new_page()).goto(webui)
        page.get_by_role("button", name="Okay, Let's Go!").click()
        say("I keep bees.", "First try.")
        eventually(lambda: "Bee talk" in page.title())
        page.get_by_role("button", name="Regenerate").last.click()
        page.get_by_text("Try Again").click()
        finish("Second try.")
        say("I own a zeppelin.", "A zeppelin.")
        page.get_by_text("I own a zeppelin.").hover()
        page.locator(".user-message").last.get_by_role("button", name="Edit").click()
        page.locator("textarea[id^=message-edit]").fill("I own a kayak.")
        page.locator("#confirm-edit-message-button").click()
        finish("A kayak.")
        with page.expect_response(lambda response: "process/status" in response.url):
            page.locator("input[type=file][multiple]").first.set_input_files(letter)
        say("What do you make of it?", "What a letter.")
    assert world.turns() == [
        *("I keep bees.", "Second try."),
        *("I own a kayak.", "A kayak."),
        *("What do you make of it?", "What a letter."),
    ]
    assert sorted(world.memories()) == ["I keep bees.", "I own a kayak."]
    assert any("diabetes" in json.dumps(each) for each in model.sent("chat"))
    assert "diabetes" not in world.decrypted()
    assert all("X-Clanka-Type" in each["reason"] for each in world.nova.state()["unrecorded"])
    world.assert_sound()
