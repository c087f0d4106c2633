"""An export that is to be sent: its secrets, the ZIP file, and the page of a long session."""

import hashlib
import os
import re
import shlex
import zipfile

import pytest

import sessiondoctor
from sessiondoctor._verbs.export.reply_html import render_markdown
from tests.helpers.cases.registry import add_reply
from tests.helpers.chats import KEY, with_a_key_in_a_stream
from tests.helpers.commands import doctor
from tests.helpers.homes import sessions_in
from tests.helpers.logs import VERSIONS, content, family, recorded, snapshot, text_of
from tests.helpers.turns import add_steps


@pytest.mark.parametrize("name", ["out.md", "out.html", "out.jsonl", "out.zip"])
@pytest.mark.parametrize("version", VERSIONS)
def test_no_format_keeps_a_masked_secret(version, name, home, tmp_path):
    session = with_a_key_in_a_stream(recorded("full", version).until(3))
    env = "PASSWORD=correct-horse\nat /home/alice/shop and C:\\Users\\alice\\shop"
    add_steps(
        session, [("write", {"content": env}, "", False), ("bash", {"command": "x"}, "correct-horse Acme", False)]
    )
    session.write(home)
    flags = ["--mask-secrets"] if name in ("out.jsonl", "out.zip") else []
    said = " ".join(doctor("export", "full", "-o", name, *flags, "--mask", "Acme", code=0).stderr.split())
    assert "with --mask. Masked 2 possible secrets. There may be others" in said
    path = tmp_path / name
    text = (
        zipfile.ZipFile(path).read(zipfile.ZipFile(path).namelist()[0]) if "zip" in name else path.read_bytes()
    ).decode()
    assert [word for word in ("3f9a", "correct-horse", "alice", "Acme") if word in text] == []
    assert "/home/user/shop" in text and "Look at the notes" in text
    if name in ("out.jsonl", "out.zip"):
        assert sessiondoctor.scan(path).exit_code == 0


def test_a_secret_that_only_a_subagent_shows_to_be_one_is_masked_everywhere(home, tmp_path):
    parent, child, _ = family(3)
    for session in add_reply(parent, "It is Xk93hhq7Lm."), add_reply(child, "DB_PASSWORD=Xk93hhq7Lm"):
        session.write(home)
    doctor("export", parent.id, "-o", "out.zip", "--mask-secrets", code=0)
    with zipfile.ZipFile(tmp_path / "out.zip") as archive:
        text = b"".join(map(archive.read, archive.namelist()))
    assert b"It is " in text and b"Xk93hhq7Lm" not in text


@pytest.mark.parametrize("flags", [["--keep-secrets"], ["--mask-secrets"]], ids=str)
def test_an_attached_file_cannot_be_masked_and_so_is_left_out(flags, home, tmp_path):
    digest, session = hashlib.sha256(KEY.encode()).hexdigest(), recorded("full", 4).until(1)
    attachment = {"attachmentId": f"sha256:{digest}", "name": "key.txt", "bytes": len(KEY)}
    session.first("user/message")["data"]["content"].append({"type": "file", "attachment": attachment})
    session.write(home)
    (path := home / "attachments/v1/file-objects" / digest[:2] / digest).parent.mkdir(parents=True)
    path.write_text(KEY)
    doctor("export", "full", "-o", "out.zip", code=2), doctor("export", "full", "-o", "out.jsonl", code=0)
    doctor("export", "full", "-o", "out.zip", *flags, code=0)
    assert any(name.endswith("key.txt") for name in zipfile.ZipFile(tmp_path / "out.zip").namelist()) == (
        "keep" in flags[0]
    )


@pytest.mark.parametrize("name", ["out.md", "out.html"])
def test_a_page_is_masked_unless_its_secrets_are_to_be_kept_also_in_the_api(name, home, tmp_path):
    add_reply(recorded("full", 4).until(1), f"It is {KEY}.").write(home)
    sessiondoctor.export("full", name), sessiondoctor.export("full", f"all-{name}", keep_secrets=True)
    assert [KEY in (tmp_path / each).read_text(encoding="utf-8") for each in (name, f"all-{name}")] == [False, True]
    assert KEY not in doctor("export", "full").stdout and KEY in doctor("export", "full", "--keep-secrets").stdout
    assert "not both" in doctor("export", "full", "--keep-secrets", "--mask-secrets", code=2).stderr


@pytest.mark.parametrize("words", [["-o", "my log.jsonl"], ["-o", "out.zip", "--mask", "notes"], ["--format", "jsonl"]])
def test_a_log_with_a_secret_is_written_only_after_a_choice_and_both_commands_work(words, home, tmp_path):
    add_reply(recorded("full", 4).until(1), f"It is {KEY}.").write(tmp_path / "other")
    refusal = doctor("--home", "other", "export", "full", *words, code=2)
    assert not refusal.stdout and KEY not in refusal.stderr and os.listdir() == ["other"]
    has_the_key = []
    for command in re.findall(r"doctor (.*-secrets)", refusal.stderr):
        output = doctor(*shlex.split(command), code=0).stdout
        for path in tmp_path.glob("*.*"):
            output = (
                zipfile.ZipFile(path).read("session.v4.jsonl").decode()
                if "zip" in path.name
                else text_of(path).decode()
            )
            path.unlink()
        has_the_key.append(KEY in output)
    assert has_the_key == [False, True]


def test_the_api_refuses_a_log_with_a_secret_too(home):
    add_reply(recorded("full", 4).until(1), f"It is {KEY}.").write(home)
    with pytest.raises(sessiondoctor.DoctorError, match="mask_secrets=True or keep_secrets=True"):
        sessiondoctor.export("full", "out.zip")
    sessiondoctor.export("full", "masked.jsonl", mask_secrets=True), sessiondoctor.export("full", "r.zip", redact=True)
    sessiondoctor.export("full", "own.jsonl", mask=KEY), sessiondoctor.export("masked.jsonl", "again.jsonl")


def test_a_log_with_only_a_users_name_is_written_as_it_is_and_not_called_clean(home, tmp_path):
    session = add_reply(recorded("full", 4).until(1), "It is in /home/alice/shop.")
    session.write(home)
    assert "read it before" in doctor("export", "full", "-o", "out.jsonl", code=0).stderr
    assert (tmp_path / "out.jsonl").read_bytes() == session.text()


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize("word", ["user", "text", "deepseek", "deepseek-official", "read", "full"])
def test_masking_leaves_dshs_own_words_and_names_alone(word, version, home, tmp_path):
    session = recorded("full", version).until(3)
    add_steps(session, [("bash", {"command": "cat .env"}, f"DB_PASSWORD={word}", False)]).write(home)
    doctor("export", "full", "-o", "out.jsonl", "--mask-secrets", "--mask", word, code=0)
    names = re.compile(r'"(?:provider|model|name|id|callId|sessionId|type|kind|role)":"[^"]*"')
    masked = (tmp_path / "out.jsonl").read_text(encoding="utf-8")
    assert names.findall(masked) == names.findall(session.text().decode()) and f"PASSWORD={word}" not in masked
    assert sessiondoctor.scan(tmp_path / "out.jsonl").exit_code == 0


def test_a_text_of_the_users_is_masked_in_a_models_name_on_a_page(home):
    recorded("full", 4).until(1).write(home)
    assert "flash" not in doctor("export", "full", "--format", "html", "--mask", "flash", code=0).stdout


def masked_log(home, *calls, change=lambda session: None):
    session = add_steps(recorded("full", 4).until(1), [(*call, False) for call in calls])
    change(session)
    session.write(home)
    return doctor("export", "full", "--format", "jsonl", "--mask-secrets", code=0).stdout


def test_a_common_word_is_masked_only_where_it_stands(home):
    output = "postgres://user:password@db/shop\nEnter your password twice.\npassword: Xk93hhq7Lm"
    text = masked_log(home, ("bash", {"command": "make"}, output))
    assert "user:password@" not in text and "Enter your password twice.\\npassword: [masked-" in text


@pytest.mark.parametrize("path", [".env", "notes.txt"])
def test_what_is_written_to_a_file_of_credentials_is_masked_like_what_is_read_from_it(path, home):
    text = masked_log(home, ("write", {"file_path": path, "content": "PORT=80\nSHOP=walrus"}, "Written"))
    assert ("walrus" in text, path in text, "PORT=80" in text) == (path != ".env", True, True)


def test_an_argument_that_is_named_like_a_secret_is_masked(home):
    assert "walrus" not in masked_log(home, ("login", {"user": "me", "options": {"password": "walrus"}}, "Done"))


def test_the_lines_that_a_tools_details_repeat_are_masked_too(home):
    lines = [
        "- name: DB_PASSWORD",
        "  value: walrus",
        "-----BEGIN PRIVATE KEY-----",
        "MIIEvQIBADANBgkqhkiG9w0B",
        "qr5=",
    ]
    lines += "-----END PRIVATE KEY-----", "host=db password=otter user=otter"
    shown = "\n".join(f"{number}: {line}" for number, line in enumerate(lines, 1))
    meta = {"path": "a.txt", "lines": [{"number": number, "text": line} for number, line in enumerate(lines, 1)]}
    text = masked_log(
        home,
        ("read", {"file_path": "a.txt"}, shown),
        change=lambda s: s.of("tool/result")[-1]["data"].update(meta=meta),
    )
    assert [word for word in ("walrus", "MIIE", "qr5=", "password=otter") if word in text] == []


def test_code_that_prints_a_file_of_credentials_gives_credentials(home):
    def dispatch(session):
        call = session.of("tool/call")[-1]["data"]["callId"]
        data = {
            "rootCallId": call,
            "name": "read",
            "arguments": {"file_path": ".env"},
            "content": [{"text": "A=otter"}],
        }
        session.insert(session.of("tool/result")[-1], {"type": "tool/ptc-dispatch", "data": data})

    assert "otter" not in masked_log(home, ("run_code", {"code": "show()"}, "Found:\nA=otter"), change=dispatch)


def test_a_title_that_ends_in_the_middle_of_a_secret_keeps_none_of_it(home):
    def cut_off(session):
        session.first("session/title")["data"]["title"] = "It is Xk93hhq7Lm0"

    assert "Xk93" not in masked_log(home, ("bash", {}, "password: Xk93hhq7Lm0pQ2z"), change=cut_off)


@pytest.mark.parametrize(
    "row",
    [
        {"type": "acme/login", "data": {"id": KEY, "name": KEY}, "ignorable": True},
        {
            "type": "assistant/attempt",
            "data": {"stream": [{"type": "text-chunks", "index": 0, "dt": [], "texts": [KEY]}, 5]},
        },
    ],
    ids=["a plugin's row", "a malformed stream"],
)
def test_a_row_that_dsh_did_not_write_keeps_no_secret(row, home):
    assert KEY not in masked_log(home, ("bash", {}, "Done"), change=lambda session: session.insert(None, row))


def test_a_row_that_is_nested_too_deeply_is_masked_as_text(home):
    session = recorded("full", 4).until(1)
    session.write(home, session.text() + b'{"a":' * 700 + b'"%s"' % KEY.encode() + b"}" * 700 + b"\n", plain=True)
    assert KEY not in doctor("export", "full", "--format", "jsonl", "--mask-secrets", code=0).stdout


def test_the_page_opens_with_the_conversation_and_names_each_turn(home):
    session = recorded("crashed", 3)
    session.header["cwd"] = "/gone/shop"
    session.write(home)
    start, _, rest = (
        doctor("export", session.id, "--format", "html", code=0)
        .stdout.partition("</style>")[2]
        .partition('id="turn-1"')
    )
    assert "problem" not in start and "The log has" in rest.partition("</main>")[2]
    session = add_reply(add_reply(recorded("full", 4).until(1)), "")
    for prompt in session.of("user/message")[1:]:
        prompt["data"]["source"] = {"kind": "goal"}
    content(session.first("user/message"))[0]["text"] = " " * 200 + "Late words"
    session.write(home)
    entries = re.findall(r"</b> (.*?)</a></li>", doctor("export", "full", "--format", "html", code=0).stdout)
    assert len(entries) == 3 and entries[0] == "Late words" and all(entries)


@pytest.mark.parametrize("output_format", ["markdown", "html"])
def test_an_excerpt_does_not_tell_of_earlier_turns_by_its_title_or_a_summary(output_format, home):
    recorded("full", 4).write(home)
    pages = [doctor("export", "full", "--format", output_format, "--turns", turns).stdout for turns in ("1-", "2-")]
    assert [("Look at the notes" in page, "notes were read" in page) for page in pages] == [
        (True, True),
        (False, False),
    ]


def test_a_leaked_key_can_be_traced_to_a_tool(home):
    for name, call in {"called": ({"command": KEY}, "ok"), "printed": ({"command": "cat .env"}, KEY)}.items():
        add_steps(recorded("full", 4).until(1).named(name), [("bash", *call, False)]).write(home)
    assert "No session" in doctor("list", "--search", KEY, code=0).stdout
    assert doctor("list", "--search", KEY, "--tools", code=0).stdout.count(KEY) == 2


@pytest.mark.parametrize("version", VERSIONS)
def test_a_zip_file_is_an_export_that_import_takes(version, home, tmp_path):
    for session in *family(min(version, 3)), recorded("full", version).until(5):
        session.write(home)
    for name in "delegating", "full":
        doctor("export", name, "-o", f"{name}.zip", code=0)
    doctor("import", "--trust", "delegating.zip", "full.zip", "--home", other := tmp_path / "other", code=0)
    assert {name: each.text() for name, each in sessions_in(other).items()} == {
        name: each.text() for name, each in sessions_in(home).items()
    }
    assert snapshot(other / "attachments").items() & snapshot(home / "attachments").items()


def test_a_run_of_calls_is_one_fold_with_each_call_beside_its_result(home):
    edit = {"file_path": "a.py", "old_string": "same\nold <b>", "new_string": "same\nnew"}
    todos = {"todos": [{"content": "Read <i>", "status": "completed"}]}
    calls = [("edit", edit, "Edited", False), ("todo_write", todos, "Noted", False)]
    calls.append(("bash", {"command": "make"}, "Broken\n[exit code: 2]", False))
    add_steps(recorded("full", 4).until(2), calls).write(home)
    page = doctor("export", "full", "--format", "html", code=0).stdout
    run = page.partition('id="turn-3"')[2]
    assert page.count('<a href="#turn-') == 3 and run.count('class="run') == 1
    assert "3 tool calls" in run and "1 failed" in run and run.count('class="call failed"') == 1
    assert "<del>- old &lt;b&gt;\n</del><ins>+ new\n</ins>" in run and "☑ Read &lt;i&gt;" in run
    assert run.index("a.py") < run.index("Edited") < run.index("</details>")


@pytest.mark.parametrize(
    "text", ["| a | b |\n|---|---|\n| `x|y` | kept |", "See [it][1].\n\n[2]: https://kept.example"]
)
def test_a_reply_loses_no_text(text):
    assert "kept" in render_markdown(text)


def test_open_brackets_are_not_parsed():
    assert '<span class="plain">' in render_markdown("![" * 20) and "<a " in render_markdown(
        "[a](https://example.com) " * 20
    )


def test_the_markdown_has_the_title_and_may_lack_the_reasoning(home):
    session = add_reply(recorded("full", 4).until(1))
    session.first("session/title")["data"]["title"] = "A <b>\n*plan*"
    session.write(home)
    assert doctor("export", "full", code=0).stdout.startswith("# A \\<b\\> \\*plan\\*\n")
    assert "Reasoning" in doctor("export", "full").stdout
    assert "Reasoning" not in doctor("export", "full", "--no-reasoning", code=0).stdout
