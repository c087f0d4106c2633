"""`export`: Markdown, HTML and JSON lines; excerpts; where the bytes go; and what redaction leaves."""

import json
import os
import re
import subprocess
import time
import zipfile
from html.parser import HTMLParser

import pytest
from markdown_it import MarkdownIt

import sessiondoctor
from tests.helpers import drift
from tests.helpers.cases import CASES
from tests.helpers.cases.registry import add_failed_turns, add_reply
from tests.helpers.chats import MARKUP, attach, hostile, picture, replying, say
from tests.helpers.commands import DOCTOR, doctor, process
from tests.helpers.logs import content, export, family, frames, message, pack, recorded
from tests.helpers.systems import posix_only

OF_THE_FILE = {  # or of the files beside it
    "image-reference",
    "garbled-text",
    "damaged-frame",
    "zero-tail",
    "header-frame",
    "missing-newline",
    "editor-debris",
    "newer-format",
    "split-history",
}
COMMANDS = "a ##[group]b\n::error::c\n\u3000\u00a0 ::error::d\n\ufeff::error::e\nstd::f"
BOTH = pytest.mark.parametrize("form", ["markdown", "html"])
ALL = pytest.mark.parametrize("form", ["markdown", "html", "jsonl"])


@pytest.fixture(autouse=True)
def outside_ci(monkeypatch):
    monkeypatch.delenv("GITHUB_ACTIONS", raising=False)


class Parsed(HTMLParser):
    """A page's tags, and its text with the classes of the folds around it."""

    def __init__(self, html):
        super().__init__()
        self.tags, self.pieces, self._folds = [], [], []
        self.feed(html)
        self.text = "".join(text for text, _ in self.pieces)

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))
        if tag == "details":
            self._folds.append(dict(attrs)["class"].split()[0])

    def handle_endtag(self, tag):
        if tag == "details":
            self._folds.pop()

    def handle_data(self, data):
        self.pieces.append((data, tuple(self._folds)))

    def of(self, tag):
        return [attrs for name, attrs in self.tags if name == tag]

    def folds_around(self, text):
        return [folds for piece, folds in self.pieces if piece.strip() == text]


def exported(target, form, *flags):
    return doctor("export", target, "--format", form, *flags, code=0).stdout


def page(target, *flags):
    return Parsed(exported(target, "html", *flags))


def placed(where, sessions, home):
    """What to name on the command line, for sessions that lie there."""
    if where == "home":
        top, *_ = [session.write(home) for session in sessions]
        return top
    archive = export(home.with_name("export.zip"), *sessions)
    if where == "zip":
        return archive
    with zipfile.ZipFile(archive) as opened:
        opened.extractall(folder := home.with_name("unpacked"))
    return folder if where == "folder" else next(folder.glob("session*"))


PLACES = pytest.mark.parametrize("where", ["home", "zip", "folder", "log in a folder"])


def test_export_gets_out_both_sides_of_damage(home):
    session = recorded("full", 0)
    frames = session.frames()
    session.write(home, b"".join([*frames[:4], b"rot" * 9, *frames[5:]]))
    result = doctor("export", "full", code=0)
    assert "读完了" in result.stdout and "A dot." in result.stdout and "cannot be read" in result.stderr
    whole = recorded("fork", 3)
    whole.write(home)
    doctor("export", "fork", "--format", "jsonl", "-o", "out.jsonl", code=0)
    assert (home.parent / "out.jsonl").read_bytes() == whole.text()


@pytest.mark.parametrize(
    "case",
    # Only a home tells that a preset is gone.
    [c for c in CASES if not c.alone and c.rule not in OF_THE_FILE and "preset_that_is_gone" not in c.name],
    ids=lambda case: case.name,
)
def test_a_redacted_log_has_the_same_faults(case, home):
    case.write(home)
    found = []
    for name, flags in ("whole.jsonl", []), ("redacted.jsonl", ["--redact"]):
        doctor("export", case.name, "--format", "jsonl", "-o", name, *flags, code=0)
        found.append([(finding.rule, finding.row) for finding in sessiondoctor.scan(name).sessions[0].findings])
    assert found[0] == found[1] != []


@pytest.mark.parametrize("form", ["jsonl", "markdown", "html"])
@pytest.mark.parametrize(
    "session", [drift.busy(0), drift.busy(3), drift.early(), recorded("webp", 4)], ids=lambda s: s.id
)
def test_redaction_leaves_nothing_that_anyone_wrote(form, session, home):
    session = session.copy().insert(None, {"type": "secret/type", "data": {"secret": 424242}, "ignorable": True})
    session.first("tool/result")["data"]["meta"] = {"secret": ["secret", 424242]}
    session.write(home)
    assert "Look at" in doctor("export", session.id, "--format", form, "--keep-secrets", code=0).stdout
    text = doctor("export", session.id, "--format", form, "--redact", code=0).stdout
    assert re.sub("[–×]", "", text).isascii()
    assert (
        re.findall(r"Look|notes|/tmp|demo|dot\.|line \d:|;base64|secret|424242|lucky|deepseek-flash|grep|call_0", text)
        == []
    )


def test_redaction_keeps_the_numbers_of_dsh_and_no_others(home):
    session = recorded("full", 4)
    prompt, context = session.of("user/message")[:2]
    content(prompt).append({"type": "chart", "start": 424242, "attachment": {"width": 424242}})
    content(prompt)[0]["index"] = 424242
    context["data"]["source"] = {"kind": "acme", "version": 424242, "through": 424242}
    session.first("step/start")["data"].update(bytes=424242.5, id=[424242])
    session.insert(None, {"type": "acme/note", "version": 424242, "data": [424242], "ignorable": True}).write(home)
    text = exported("full", "jsonl", "--redact")
    assert "424242" not in text
    _, *events = map(json.loads, text.splitlines())
    assert [(event["seq"], event["time"]) for event in events] == [(e["seq"], e["time"]) for e in session.events]
    reply = session.first("assistant/message")
    assert events[session.index(reply)]["data"]["usage"] == reply["data"]["usage"]
    assert '"bytes":69,"width":1' in text


def test_a_redacted_page_has_nothing_of_subagents_or_of_faults(home):
    sessions = family(3)
    sessions[0].insert(None, {"type": "secret/type", "data": {}})
    secrets = r"secret|Count the lines|small job|Two\.|delegating|deepseek|Look"
    path = placed("home", sessions, home)
    assert len(set(re.findall(secrets, exported(path, "html")))) == 7
    html = exported(path, "html", "--redact")
    assert re.findall(secrets, html) == []
    assert "unknown-event" in html and html.count('<details class="subagent') == 2


def test_markdown_keeps_log_text_inside_fences(home):
    tokens = MarkdownIt().parse(exported(hostile().write(home), "markdown"))
    assert {token.type for token in tokens if "<script>" in token.content} == {"fence"}


@pytest.mark.parametrize("session", [*drift.sessions(), recorded("full", 4)], ids=lambda session: session.id)
def test_a_page_has_its_facts_and_folds_the_work(session, home):
    found = page(session.write(home))
    assert found.folds_around("Look at the notes")[:3] == [()] * 3  # the tab, the heading and the prompt
    assert "Modeldeepseek-" in found.text
    assert found.of("time")[0]["datetime"].startswith("2026-12-2")
    assert found.folds_around("先读文件 🙂") == [("reasoning",)] and ("run", "call") in found.folds_around("notes.txt")
    assert not any("open" in attrs for attrs in found.of("details"))


def test_a_reply_is_rendered(home):
    html = exported(replying("# T\n\n**b** ~~s~~ `<c>`\n\n|a|\n|-:|\n|1|\n\n- i\n\n> q\n> r").write(home), "html")
    for piece in "<h1>T</h1>", "<strong>b</strong>", "<s>s</s>", "<code>&lt;c&gt;</code>", '<td class="right">', "<li>":
        assert piece in html
    assert "<blockquote>\n<p>q<br>\nr</p>" in html


def test_chinese_bold_needs_no_space_after_it(home):
    html = exported(replying("**注意：**预算，**甲**和**“乙”**都行 `**丙：**丁`").write(home), "html")
    assert "<strong>注意：</strong>预算，<strong>甲</strong>和<strong>“乙”</strong>都行 <code>**丙：**丁</code>" in html


def test_text_from_the_log_makes_no_markup(home):
    found = page(hostile().write(home))
    assert (found.of("script"), found.of("img"), len(found.of("style")), len(found.of("meta"))) == ([], [], 1, 5)
    assert [attrs["href"] for attrs in found.of("a")] == ['http://127.0.0.1:9/"onmouseover="alert(1)']
    assert (
        found.text.count(MARKUP) >= 10
        and "<script><script>" in found.text.replace("\n", "")
        and "\u202e" not in found.text
    )
    assert found.of("meta")[1]["content"].startswith("default-src 'none';")


@pytest.mark.parametrize(
    "text",
    [
        ">" * 5000 + " kept",
        "".join(f"{'  ' * depth}- x\n" for depth in range(100)) + "  " * 100 + "- kept",
        "> # a\nb\n" * 3000 + "kept",
        "![" * 200_000 + "kept",
        "&a" * 1_000_000 + "kept",
        ("|" + "a|" * 200 + "\n|" + "-|" * 200 + "\n" + "b\n" * 200 + "\n") * 20 + "kept",
        f"[a]: http://a/{'b' * 10_000}\n\n" + "[a] " * 3000 + "kept",
    ],
    ids=["quotes", "lists", "broken quotes", "brackets", "one line", "tables", "references"],
)
def test_hostile_markdown_neither_swells_nor_stalls_nor_vanishes(text, home):
    path, start = replying(text).write(home), time.process_time()
    html = exported(path, "html")
    assert time.process_time() - start < 5
    assert "kept" in html and len(html) < 20_000 + 7 * len(text)


def test_a_reply_beyond_the_limit_is_shown_as_written(home):
    assert "<strong>" not in exported(replying("**b**\n\n" * 80_000).write(home), "html")


@PLACES
def test_images_are_in_the_page(where, home):
    found = page(placed(where, [recorded("full", 3)], home))
    assert [attrs["src"][:26] for attrs in found.of("img")] == ["data:image/png;base64,iVBO"]


def test_the_name_of_an_image_is_text_and_redaction_withholds_both(home):
    session = recorded("full", 4).until(1)
    say(session.first("user/message"), attach(home, picture(), MARKUP))
    assert [attrs["alt"] for attrs in page(session.write(home)).of("img")] == [MARKUP]
    redacted = page("full", "--redact")
    assert redacted.of("img") == [] and "An image was left out." in redacted.text


def test_no_tools_and_redaction_drop_the_quotes_of_faults(home):
    case = next(case for case in CASES if case.rule == "repeated-provider-error")
    case.write(home)
    assert [len(page(case.name, *flags).of("q")) for flags in ([], ["--no-tools"], ["--redact"])] == [1, 0, 0]


def test_a_missing_image_gets_a_line(home, tmp_path):
    session = recorded("full", 4)
    (tmp_path / "loose.jsonl").write_bytes(session.text())
    assert "The image dot.png is missing" in page("loose.jsonl").text
    say(session.first("user/message"), attach(home, b"<svg onload='alert(1)'/>", "drawn.svg"))
    swapped = home / "attachments/v1/objects/b1/b1ff9c8ea3a780bad09b346c423d2d0e46815926879b18e841d928376a946640"
    swapped.parent.mkdir(exist_ok=True)
    swapped.write_bytes(picture())
    found = page(session.write(home))
    assert found.of("img") == [] and found.text.count("is missing or damaged") == 2


def test_an_image_that_is_cited_often_does_not_swell_the_page(home):
    session, data = recorded("full", 4).until(1), picture(size=(500, 500))
    say(session.first("user/message"), *[attach(home, data)] * 200)
    html = exported(session.write(home), "html")
    found = Parsed(html)
    assert len(html) < 2 * len(data) + (3 << 20) and len(found.of("img")) + len(found.of("a")) == 200
    assert {attrs["href"] for attrs in found.of("a")} == {"#" + found.of("img")[0]["id"]}


@PLACES
@pytest.mark.parametrize("version", [0, 3])
def test_subagents_stand_after_the_calls_that_started_them(where, version, home):
    target = placed(where, family(version), home)
    found = page(target)
    assert found.folds_around("Two.") == found.folds_around("Still two.") == [("run", "call"), ("subagent",)]
    assert len(found.folds_around("Reading.")) == 1  # the fork's copy of it is left out
    assert "Subagent" not in page(target, "--turns", 1).text and "Still two." in page(target, "--turns", 2).text


def test_a_fork_that_lost_its_marker_still_does_not_repeat_its_parent(home):
    parent, _, fork = family(3)
    fork.drop(fork.first("session/end-seed"))
    text = page(placed("zip", [parent, fork], home), "--turns", 2).text
    assert "Reading." not in text and text.count("Still two.") == 2


def test_a_subagent_that_is_absent_or_unreadable_is_mentioned(home):
    parent, child, _ = family(3)
    folder = placed("folder", [parent, child], home)
    next(folder.glob("subagents/*/*")).write_bytes(b"")
    text = page(folder).text
    assert text.count("a small job is not available") == 2 and "1 subagent log that could not be read" in text


def test_a_long_chain_or_a_ring_of_subagents_is_shown_once_each(home):
    parent, child, _ = family(3)
    chain = [child.copy().named(f"s{nth}") for nth in range(42)]
    for session, above in zip(chain, [parent, *chain[:39], chain[41], chain[40]], strict=True):
        session.header["parentSession"] = above.id
    found = page(placed("zip", [parent, *chain], home))
    depths = [len(folds) for folds in found.folds_around("Two.") if "subagent" in folds]
    assert (len(depths), max(depths)) == (42, 16)


def test_a_fault_is_marked_where_it_is(home):
    session = recorded("crashed", 3)
    session.write(home, b"".join(session.frames()) + pack(b"garbage\n"))
    html = exported("crashed", "html")
    before, after = html.split("dangling-call, line")
    assert "Turn 2" in before and "<b>grep</b>" in before.rpartition("<details")[2] and "garbage" in after


@BOTH
@pytest.mark.parametrize(("turns", "shown"), [("3", "3"), ("2-4", "234"), ("5-", "56"), ("6-9", "6")])
def test_turns_chooses_turns(form, turns, shown, home):
    text = exported(recorded("full", 4).write(home), form, "--turns", turns)
    assert "".join(re.findall(r"Turn (\d)", text)) == shown
    assert ("Third time lucky." in text, "A dot." in text) == ("3" in shown, "5" in shown)


@BOTH
def test_no_tools_leaves_nothing_of_them(form, home):
    session = recorded("full", 0)
    session.drop(session.first("assistant/message", turn=2))  # its call is now only in the stream
    del message(session.first("tool/result"))["content"]
    session.write(home)
    of_tools = r"notes\.txt|grep|todos|dot\.png"
    assert len(set(re.findall(of_tools, exported("full", form)))) == 4
    text = exported("full", form, "--no-tools")
    assert re.findall(of_tools, text) == [] and "Reading." in text and "先读文件" in text


@pytest.mark.parametrize(
    ("flags", "error"),
    [
        *((["--turns", turns], "such as 3, 3-5 or 3-") for turns in ("", "x", "0", "5-3", "-3", "1,2", "9" * 5000)),
        (["--turns", "7-"], "no turn 7; its last is turn 6"),
        (["--turns", "7", "--format", "html"], "no turn 7"),
        (["--turns", "1", "--format", "jsonl"], "whole log"),
        (["--no-tools", "-o", "out.zstd"], "whole log"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_excerpt_is_refused(flags, error, home):
    result = doctor("export", recorded("full", 4).write(home), *flags, code=2)
    assert error in result.stderr and result.stdout == ""


def test_the_name_of_the_output_chooses_the_format(home, tmp_path):
    session = recorded("full", 4)
    session.write(home)
    for words in "a.HTML", "a.jsonl", "a.jsonl.zstd", "a.txt", "b.html --format jsonl", "b.zstd --format markdown":
        doctor("export", "full", "-o", *words.split(), code=0)
    written = {path.name: path.read_bytes() for path in tmp_path.glob("?.*")}
    assert written["a.HTML"].startswith(b"<!DOCTYPE html>") and written["a.txt"].startswith(b"# Look at")
    assert written["a.jsonl"] == written["b.html"] == session.text()
    header, *rest = frames(written["a.jsonl.zstd"])
    assert [header, b"".join(rest)] == [session.text()[: len(header)], session.text()[len(header) :]]
    assert header.count(b"\n") == 1 and list(frames(written["b.zstd"])) == [written["a.txt"]]


@ALL
def test_standard_output_gets_the_bytes_of_the_file(form, home, tmp_path):
    words = ["export", str(replying(COMMANDS).write(home)), "--format", form]
    doctor(*words, "-o", "named", code=0)
    with open("redirected", "wb") as file:
        subprocess.run([*DOCTOR, *words], stdout=file, env=os.environ | {"GITHUB_ACTIONS": "true"}, check=True)
    piped = process(*words, env={"PYTHONIOENCODING": "ascii"}).stdout
    assert piped == (tmp_path / "named").read_bytes() == (tmp_path / "redirected").read_bytes()
    assert b"##[group]" in piped


@ALL
def test_a_ci_log_gets_no_workflow_command(form, home, monkeypatch):
    session = replying(COMMANDS)
    say(session.first("user/message"), COMMANDS + "\u2028::error::g")
    path = session.write(home, b"".join(session.frames()) + pack("\u2003::error::h\r::error::i\n".encode()))
    plain = exported(path, form)
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    text = process("export", path, "--format", form).stdout.decode()
    commands = [row for row in text.splitlines() if "##[" in row or row.strip().lstrip("\ufeff").startswith("::")]
    assert commands == [] and "std::f" in text
    if form == "jsonl":
        assert list(map(json.loads, text.split("\n")[1:-2])) == session.events
    if form == "html":
        assert Parsed(text).text == Parsed(plain).text


@posix_only
def test_a_terminal_gets_no_controls(home):
    path = replying("\x9b2J\u202e").write(home)
    screen, terminal = os.openpty()
    command = [*DOCTOR, "export", str(path), "--format", "jsonl"]
    with subprocess.Popen(command, stdout=terminal), open(screen, "rb") as shown:
        os.close(terminal)
        rows = [shown.readline() for _ in replying("").text().splitlines()]
    assert rb"\x9b2J\u202e" in b"".join(rows)


def test_a_link_is_safe_only_if_it_starts_with_a_safe_scheme(home):
    add_reply(recorded("full", 4).until(1), "[x](javascript:alert(1)//https://a)").write(home)
    assert 'href="javascript' not in doctor("export", "full", "--format", "html", code=0).stdout


def test_the_name_of_an_argument_is_text(home):
    session = recorded("full", 4).until(1)
    session.write(home, session.text().replace(b'{\\"', b'{\\"<script>'), plain=True)
    output = doctor("export", "full", "--format", "html", code=0).stdout
    assert "&lt;script&gt;" in output and "<script>" not in output


def test_redaction_hides_a_tag_that_is_not_dshs_own(home):
    session = add_failed_turns(recorded("full", 4).until(1), 1, "no")
    session.first("request/header")["data"]["header"]["config"]["provider"] = "acme-internal"
    session.write(home)
    assert "acme" not in doctor("export", "full", "--format", "jsonl", "--redact", code=0).stdout
