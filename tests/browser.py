"""The web page in a real Chromium."""

import os
import re
import shutil
from contextlib import contextmanager

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright

WIDTHS = {"wide": {"width": 1280, "height": 800}, "phone": {"width": 375, "height": 740}}
LAUNCH = {"executable_path": shutil.which("chromium"), "args": ["--disable-gpu", "--disable-quic"]}
PLACE = {"locale": "en-GB", "timezone_id": "Europe/Paris"}
expect.set_options(timeout=20_000)


@contextmanager
def chromium():
    assert LAUNCH["executable_path"], "install chromium"
    with sync_playwright() as playwright:
        yield playwright.chromium


def launch_options(home):
    """Chromium writes to its home, which must not be the real one."""
    places = dict.fromkeys(("HOME", "XDG_CONFIG_HOME", "XDG_CACHE_HOME", "XDG_DATA_HOME"), str(home))
    return LAUNCH | {"env": places | {"PATH": os.environ["PATH"], "LANG": "en_GB.UTF-8"}}


class Tab:
    """Keeps the console's errors, and every address that was asked for."""

    def __init__(self, context, url):
        self.context, self.page, self.url = context, context.new_page(), url
        self.errors, self.asked = [], []
        self.page.on(
            "console", lambda line: line.type in ("error", "warning") and self.errors.append(line.text)
        )
        self.page.on("pageerror", lambda error: self.errors.append(str(error.stack)))
        self.page.on("request", lambda request: self.asked.append(request.url))
        self.main, self.dialog = self.page.get_by_role("main"), self.page.get_by_role("dialog")
        self._front = self.page.locator("dialog[open], body:not(:has(dialog[open]))")

    def open(self, place):
        self.page.goto(f"{self.url}/#//{place}")

    def allow(self, pattern):
        """Chromium itself logs each request that is refused or gets no answer."""
        assert any(re.search(pattern, each) for each in self.errors), self.errors
        self.errors[:] = [each for each in self.errors if not re.search(pattern, each)]

    def button(self, name):
        return self._front.get_by_role("button", name=name, exact=True)

    def press(self, name):
        self.button(name).click()

    def confirm(self, name):
        self.dialog.get_by_role("button", name=name, exact=True).click()

    def follow(self, name):
        self.page.get_by_role("link", name=name).first.click()

    def field(self, label):
        return self._front.get_by_label(label, exact=True)

    def shows(self, text):
        expect(self.page.locator("body")).to_contain_text(text)

    def shows_finished(self, reply):
        """A reply's words show while it streams, which is before it and its jobs are stored."""
        self.shows(reply)
        expect(self.button("Send")).to_be_visible()

    def lacks(self, text):
        expect(self.page.locator("body")).not_to_contain_text(text)

    def say(self, text):
        self.field("Message").fill(text)
        expect(self.button("Send")).to_be_enabled()
        self.press("Send")

    def assert_accessible(self):
        expect(self.page.locator(".loading")).to_have_count(0)
        found = Axe().run(self.page, options={"resultTypes": ["violations"]}).response["violations"]
        serious = [each for each in found if each["impact"] in ("serious", "critical")]
        assert not [(each["id"], [node["html"] for node in each["nodes"]]) for each in serious], self.page.url
        assert not self.page.evaluate(
            "[...document.querySelectorAll('html, .view, .scroller, dialog')]"
            ".some(each => each.scrollWidth > each.clientWidth)"
        ), f"{self.page.url} scrolls sideways"


@contextmanager
def signed_in(browser, client, width="wide", theme="light"):
    with browser.new_context(viewport=WIDTHS[width], color_scheme=theme, **PLACE) as context:
        tab = Tab(context, client.url)
        tab.page.goto(client.sign_in_link()["url"])
        expect(tab.page.get_by_role("button", name="Options")).to_be_visible()
        yield tab
        assert not tab.errors, tab.errors
        assert all(each.startswith((client.url, "blob:")) for each in tab.asked)
