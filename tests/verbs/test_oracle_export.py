"""The HTML export in headless Chromium: what a reader sees, and that the page runs nothing and loads nothing."""

import re
import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright

from tests.helpers.chats import MARKUP, attach, hostile, picture, say
from tests.helpers.commands import doctor
from tests.helpers.logs import family

pytestmark = pytest.mark.oracle

ADDRESS = "http://127.0.0.1:9/export.html"  # never reached: the test answers every request itself
UNFOLD = "document.querySelectorAll('details').forEach(fold => fold.open = true)"


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    assert chromium, "These tests need chromium on PATH."
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=chromium) as launched:
        yield launched


def html_of(target):
    return doctor("export", target, "--format", "html", code=0).stdout


@contextmanager
def opened(browser, html, **options):
    """The page, and a list of all that it does by itself: requests, dialogs and complaints."""
    doings = []

    def answer(route):
        if route.request.url == ADDRESS:
            route.fulfill(body=html.encode(), content_type="text/html")
        else:
            doings.append(route.request.url)
            route.abort()

    with browser.new_context(**options) as context:
        context.route("**/*", answer)
        page = context.new_page()
        page.on("dialog", lambda dialog: (doings.append("dialog"), dialog.dismiss()))
        page.on("console", lambda line: doings.append(line.text))
        page.goto(ADDRESS, wait_until="networkidle")
        yield page, doings


@pytest.mark.parametrize("with_policy", [True, False])
def test_hostile_text_is_only_text_even_without_the_policy(with_policy, browser, home):
    html = html_of(hostile().write(home))
    if not with_policy:
        html, removed = re.subn('<meta http-equiv="Content-Security-Policy".*', "", html)
        assert removed == 1
    with opened(browser, html) as (page, doings):
        page.evaluate(UNFOLD)
        page.hover("text=fine")
        page.wait_for_timeout(200)
        assert (doings, page.title(), page.url) == ([], MARKUP, ADDRESS)
        assert page.locator("script, img, body style, body meta, [onerror], [onmouseover]").count() == 0
        assert page.evaluate("[...document.links].map(link => link.protocol)") == ["http:"]
        for place in "h1", ".prompt", ".reply >> nth=1", ".reasoning", ".call >> nth=1", ".event":
            assert MARKUP in page.locator(place).inner_text()


def test_the_policy_would_stop_markup_that_got_through(browser, home):
    intruder = "<script>document.title = 'ran'</script><img src=/tag.png><link rel=stylesheet href=/style.css>"
    with opened(browser, html_of(hostile().write(home)).replace("<main>", intruder)) as (page, doings):
        assert page.title() == MARKUP
        assert len(doings) == 3 and all("Content Security Policy" in doing for doing in doings)


def test_a_reader_sees_replies_and_images_and_can_unfold_the_rest(browser, home):
    sessions = family(3)
    images = [attach(home, picture(kind)) for kind in ("PNG", "JPEG", "GIF", "WEBP")]
    say(sessions[0].first("user/message"), "Look", *images, images[0])
    say(sessions[0].of("assistant/message")[-1], "**Bold** " + "long" * 500)
    for session in sessions:
        session.write(home)
    phone = {"viewport": {"width": 375, "height": 700}, "color_scheme": "dark"}
    with opened(browser, html_of("delegating"), **phone) as (page, doings):
        assert page.evaluate("[...document.images].map(image => image.naturalWidth)") == [40] * 5
        assert page.locator("strong").inner_text() == "Bold"
        assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(21, 24, 30)"
        for folds, text in (".reasoning", "先读文件"), (".run .call", "End of file"), (".subagent", "Two."):
            assert text not in page.inner_text("main")
            for fold in folds.split():
                page.click(f"{fold} > summary")
            assert text in page.inner_text("main")
        page.evaluate(UNFOLD)
        assert page.evaluate("document.documentElement.scrollWidth") == 375
        assert doings == []
