"""Text stays text, the cookie stays with its page, and nothing said stays with the browser."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest
from playwright.sync_api import Error, expect

from tests.browser import Tab, launch_options
from tests.exports import as_lines
from tests.scripted import keep_everything

pytestmark = pytest.mark.web
MARKUP = "<img src=x onerror=alert(1)><script>alert(2)</script>"


@pytest.fixture
def neighbour():
    """Another server on this host, which keeps what it is sent."""

    class Handler(BaseHTTPRequestHandler):
        def log_message(self, *_):
            pass

        def do_GET(self):
            server.seen.append((self.path, self.headers["Cookie"]))
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            self.wfile.write(b"<title>Next door</title>")

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.seen, server.url = [], f"http://127.0.0.1:{server.server_port}"
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


def test_markup_anywhere_shows_as_text(tab, world, model):
    model.default |= {
        "chat": f"{MARKUP} indeed",
        "reflect": keep_everything,
        "sleep": json.dumps({"diary": f"We spoke of {MARKUP}"}),
    }
    world.say(f"I like {MARKUP}")
    world.nova.sleep()
    memory = world.nova.remember(f"My tag is {MARKUP}")["id"]
    line = {
        "conversation": "c",
        "role": "other",
        "speaker": MARKUP,
        "title": MARKUP,
        "project": MARKUP,
        "text": f"tag {MARKUP}",
    }
    world.nova.import_file(as_lines(line), MARKUP)
    world.edit_soul('name = "Nova"', f'name = "{MARKUP}"')
    for place in (
        *("chat", "memories", f"memories/{memory}", "memories/cards", "nights", "recall", "doctor"),
        *("archive", "archive/search", "archive/conversations", "archive/import", "soul"),
    ):
        tab.open(place)
        tab.page.reload()
        if place in ("recall", "archive/search"):
            tab.main.get_by_role("searchbox").fill("tag")
        expect(
            tab.main.locator(".heading" if place == "soul" else ".said").filter(has_text=MARKUP).first
        ).to_be_visible()
        expect(tab.page.locator(".who")).to_contain_text(MARKUP)
        assert tab.page.locator("body img, body script").count() == 0
    tab.open("chat")
    expect(tab.main.locator(".prose")).to_have_text(f"{MARKUP} indeed")


def test_a_reply_fetches_no_picture_and_links_only_to_the_web(tab, model, neighbour):
    model.will(
        "chat",
        f"![a cat]({neighbour.url}/cat.png) <img src='{neighbour.url}/dog.png'> [fine]({neighbour.url}/page) "
        "[a](javascript:alert(1)) [b](data:text/html,x) [c](/v1/tokens) [d](JaVaScRiPt&colon;alert(1)) The end",
    )
    tab.say("Show me a cat")
    tab.shows("The end")
    expect(tab.main.locator(".prose a")).to_have_text(["[picture: a cat]", "fine"])
    assert neighbour.seen == []


def test_the_policy_stops_markup_script_and_requests_that_get_past_the_page(tab, neighbour):
    with pytest.raises(Error, match="TrustedHTML"):
        tab.page.evaluate("document.body.innerHTML = '<b>'")
    with pytest.raises(Error, match="Failed to fetch"):
        tab.page.evaluate("url => fetch(url, {mode: 'no-cors'})", neighbour.url)
    tab.page.evaluate(
        "url => new Promise(done => Object.assign(new Image(), {onerror: () => done(), src: url}))",
        neighbour.url,
    )
    assert neighbour.seen == []
    tab.allow("Content Security Policy|TrustedHTML")
    tab.asked.clear()  # It lists a request that the policy stops too.


@pytest.mark.parametrize("allowed", [False, True])
def test_another_origin_cannot_use_the_cookie(tab, world, neighbour, allowed):
    world.configure(server={"origins": [neighbour.url] * allowed})
    assert tab.page.evaluate("document.cookie") == ""
    other, statuses = tab.context.new_page(), []
    other.on("response", lambda answer: answer.url.startswith(tab.url) and statuses.append(answer.status))
    other.goto(f"{neighbour.url}/v1/")
    opened = other.evaluate(
        """async url => {
          const sent = {credentials: "include", mode: "no-cors"};
          await fetch(`${url}/doctor/freeze`, {method: "POST", ...sent}).catch(() => {});
          await fetch(`${url}/memories`, sent).catch(() => {});
          const socket = new WebSocket(`${url.replace("http", "ws")}/chat`);
          return new Promise(done => Object.assign(socket, {onopen: () => done(true), onerror: () => done(false)}));
        }""",
        f"{tab.url}/v1/companions/Nova",
    )
    assert not opened
    assert not world.nova.state()["frozen"]
    assert set(statuses) <= {401, 403}
    # The browser has handed the cookie to the other port, and it is of no use there.
    cookie = neighbour.seen[0][1]
    assert cookie.startswith("clanka_")
    replayed = {"Cookie": cookie, "Origin": tab.url}
    assert httpx.get(f"{tab.url}/v1/companions", headers=replayed, trust_env=False).status_code == 401


def test_the_link_of_the_command_works_once_and_signing_out_ends_the_session(browser, world):
    world.client.create("Vega")
    link = world.cli("web", "Vega", "--no-open").stdout.strip()
    with browser.new_context() as first, browser.new_context() as second:
        tab, late = Tab(first, world.client.url), Tab(second, world.client.url)
        tab.page.goto(world.client.url)
        tab.shows("not signed in")
        tab.assert_accessible()
        tab.page.goto(link)
        tab.shows("Say hello to Vega")
        assert "link=" not in tab.page.url
        late.page.goto(link)
        late.shows("That link has been used")
        tab.page.goto(world.client.sign_in_link()["url"])
        tab.page.wait_for_url(lambda url: "link=" not in url)
        tab.shows("Say hello to Vega")
        tab.press("Options")
        tab.press("Sign out")
        tab.shows("not signed in")
        assert (world.client.tokens(), first.cookies()) == ([], [])


def test_a_revoked_session_is_signed_out_and_keeps_its_draft(tab, world):
    tab.field("Message").fill("Not sent yet")
    world.cli("token", "revoke", world.client.tokens()[0]["id"])
    tab.shows("not signed in")
    tab.allow("401")
    tab.page.goto("about:blank")
    tab.page.goto(world.client.sign_in_link()["url"])
    expect(tab.field("Message")).to_have_value("Not sent yet")


def test_nothing_said_or_typed_is_in_the_browsers_files(browser, world, model, tmp_path):
    model.default |= {"chat": "Quillfeather, you say.", "reflect": keep_everything}
    profile = tmp_path / "profile"
    with browser.browser_type.launch_persistent_context(profile, **launch_options(tmp_path)) as context:
        tab = Tab(context, world.client.url)
        tab.page.goto(world.client.sign_in_link()["url"])
        tab.say("My boat is called Quillfeather.")
        tab.page.get_by_role("button", name="Undo: ").wait_for()
        tab.field("Message").fill("Quillfeather again")
        for place in ("memories", "archive/search", "recall"):
            tab.open(place)
            tab.main.get_by_role("searchbox").fill("Quillfeather")
            tab.shows("My boat")
        tab.page.evaluate("localStorage.control = 'Thistledown'")
    held = b"".join(path.read_bytes() for path in profile.rglob("*") if path.is_file())
    assert b"Thistledown" in held
    assert not any("uillfeather".encode(encoding) in held for encoding in ("utf-8", "utf-16-le"))
