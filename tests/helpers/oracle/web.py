"""Opens sessions in dsh's real web client, in headless Chromium, and tells what a user would see."""

import shutil
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path

from playwright.sync_api import sync_playwright

from tests.helpers.oracle.dsh import session_ids
from tests.helpers.oracle.web_server import serving

PATIENCE = 30  # seconds; only a chat that hangs uses them up


@dataclass
class Chat:
    listed: bool = False
    workspace: str | None = None
    title: str | None = None  # in the sidebar, before any chat is opened
    prompts: list[str] = field(default_factory=list)
    replies: list[str] = field(default_factory=list)
    tools: int = 0
    boxes: int = 0  # of code, in replies
    panels: str = ""  # the text of the to-dos and the goal
    images: int = 0  # only those that loaded
    trouble: list[str] = field(default_factory=list)
    answer: list[str] = field(default_factory=list)  # the replies to `say`


def look(release, home, ids=None, *, say=None, keep=None, shots=None):
    """A Chat for each session, seen in a copy of the home. `say` is sent in each; `shots` is a folder for pictures."""
    chromium = shutil.which("chromium")
    if not chromium:
        raise RuntimeError("The web client needs chromium on PATH.")
    ids = session_ids(home) if ids is None else ids
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        copy = Path(shutil.copytree(home, keep or Path(scratch, "home"))).resolve()
        with serving(release, copy) as address, playwright.chromium.launch(executable_path=chromium) as browser:
            tab = Tab(browser, address)
            sidebar = tab.sidebar
            chats = {session: Chat(session in sidebar, **sidebar.get(session, {})) for session in ids}
            spoiled = False
            for session in (session for session in ids if session in sidebar):
                if spoiled:  # after one crash, the client draws no chat until it is loaded again
                    tab.page.close()
                    tab = Tab(browser, address)
                tab.visit(session, chats[session], say)
                if shots:
                    tab.page.screenshot(path=Path(shots, f"{session}.png"))
                spoiled = bool(chats[session].trouble)
            return chats


class Tab:
    """The client, freshly loaded. It shares no storage with other tabs, so it does not reopen their last chat."""

    def __init__(self, browser, address):
        self.errors = []
        self.page = browser.new_page(locale="en-US", viewport={"width": 1280, "height": 900}, reduced_motion="reduce")
        self.page.on("pageerror", lambda error: self.errors.append(error.message))
        self.page.on("console", lambda line: line.type == "error" and self.errors.append(line.text))
        self.page.add_init_script(path=Path(__file__).with_name("page.js"))
        self.page.goto(address, timeout=4 * PATIENCE * 1000)
        self.wait_until(lambda: self.call("hasStarted"))  # with no session to list, it never does
        if not self.call("hasSidebar"):
            raise RuntimeError(f"The web client does not start: {self.errors}")
        self.sidebar = self.steady("sidebar")
        while self.call("unfoldSidebar"):
            self.sidebar = self.steady("sidebar")

    def call(self, function, *arguments):
        """Call a function of page.js."""
        return self.page.evaluate(f"values => oracle.{function}(...values)", list(arguments))

    def wait_until(self, condition):
        deadline = time.monotonic() + PATIENCE
        while not condition():
            if time.monotonic() > deadline:
                return False
            self.page.wait_for_timeout(50)  # unlike sleep, this lets Playwright hand over console messages
        return True

    def steady(self, function):
        """What a function of page.js returns, once nothing is loading and it has stopped changing."""
        readings = []

        def has_settled():
            if self.call("isLoading"):
                readings.clear()
            readings.append(self.call(function))
            return readings[-4:] == [readings[-1]] * 4

        if not self.wait_until(has_settled):
            self.errors.append("the page does not finish loading")
        return readings[-1]

    def visit(self, session, chat, say):
        self.errors.clear()
        self.call("dismissNotice")
        self.call("open", session)
        if not self.wait_until(lambda: self.call("isSelected", session)):
            chat.trouble = [*self.errors, "the chat does not open"]
            return
        self.wait_until(lambda: self.call("isDrawn") or self.errors)
        drawn = self.whole_chat()
        chat.prompts, chat.replies = drawn["prompts"], drawn["replies"]
        chat.tools, chat.images = drawn["tools"], drawn["images"]
        chat.boxes = drawn["boxes"]
        chat.panels = self.steady("panels") if self.call("unfoldPanels") else self.call("panels")
        if say and not drawn["trouble"] and not self.errors:  # a chat that has stopped would never show the answer
            self.send(say)
            drawn = self.steady("chat")
            chat.answer = drawn["replies"][len(chat.replies) :]
        first_lines = [error.partition("\n")[0] for error in self.errors]
        chat.trouble = list(dict.fromkeys(first_lines + drawn["trouble"]))

    def whole_chat(self):
        drawn, before = self.steady("chat"), None
        while drawn != before and self.call("loadEarlier"):
            before, drawn = drawn, self.steady("chat")
        return self.steady("chat") if self.call("unfoldImages") else drawn

    def send(self, text):
        ended = self.call("endedTurns")
        self.call("dismissNotice")
        composer = self.page.locator("[contenteditable=true]")
        composer.fill(text)
        composer.press("Enter")
        if not self.wait_until(lambda: self.call("endedTurns") > ended or self.errors):
            self.errors.append("the turn does not end")
