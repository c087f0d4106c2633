"""An export that is to be sent: its secrets, the ZIP file, and the page of a long session."""

import hashlib
import json
import zipfile

import pytest

import sessiondoctor
from sessiondoctor._conversation.secrets import secrets_in
from sessiondoctor._report.reply_html import rendered

from .cases.registry import add_reply
from .conftest import doctor
from .homes import sessions_in
from .logs import VERSIONS, family, recorded, snapshot
from .turns import add_steps

KEY = "sk-" + "3f9a" * 8
PRIVATE = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASC\nBKcwggSjAgEAAoIBAQC7VJTUt9Us8cKj"
# Each with its secret between « and ».
SECRETS = [
    f"export DEEPSEEK_API_KEY=«{KEY}»",
    f"用这个«{KEY}»试试",
    "«ghp_" + "aB3" * 12 + "»",
    "id «AKIA" + "Q7" * 8 + "» and more",
    "«eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxMjM0In0.c2lnbmVk»",
    f"-----BEGIN RSA PRIVATE KEY-----\n«{PRIVATE}»\n-----END RSA PRIVATE KEY-----",
    f"-----BEGIN OPENSSH PRIVATE KEY-----\n«{PRIVATE}»",
    "postgres://admin:«p@ss!w0rd»@db.example/shop",
    "curl -H 'Authorization: Bearer «abcDEF123456789xyz»'",
    "DB_PASSWORD=«hunter»\nPORT=80",
    "password: «tr0ub4dor»",
    '{"client_secret": "«Zx81-qqPo9aa»"}',
    "mysql --password «swordfish» shop",
    "AWS_SECRET_ACCESS_KEY = «wJalrXUtnFEMI/K7MDENG/bPxRfiCY1»",
    "https://example.com/?access_token=«a1b2c3d4e5f6»&page=2",
]
ORDINARY = [
    "commit 9fceb02d0ae598e95dc970b74767f19372d61af8, sha256:" + "ab" * 32,
    "session-5d1c07ae-4e5f-4a6b-8c7d-9e0f1a2b3c4d and task-runner-with-a-long-name",
    "max_tokens: 25600000, token = next(tokens), password = request.form.password",
    "def login(password: str): API_KEY=${API_KEY}; sort_key='created_at'",
    "https://example.com:8080/a@b and 12 passed, the password is unknown",
]


@pytest.mark.parametrize("marked", SECRETS)
def test_what_counts_as_a_secret(marked):
    text = marked.replace("«", "").replace("»", "")
    assert {text[start:end] for start, end in secrets_in(text)} == {marked.partition("«")[2].partition("»")[0]}


@pytest.mark.parametrize("text", ORDINARY)
def test_and_what_does_not(text):
    assert list(secrets_in(text)) == []


def with_a_key_in_a_stream(session):
    """The pieces of its last reply part the key."""
    reply = session.of("assistant/message")[-1]
    said, text = reply["data"]["message"]["content"][0]["text"], f"It is {KEY}."
    rows = reply["data"].get("stream") or [event for event in session.events if event["data"].get("turn") == 3]
    runs = [run for row in rows for run in [row.get("data", row)] if "texts" in run]
    pieces = runs[-1]["texts"]
    assert "".join(pieces) == said
    pieces[:] = [text[:14], *[""] * (len(pieces) - 2), text[14:]]
    return session.replace_text(json.dumps(said), json.dumps(text))


@pytest.mark.parametrize("name", ["out.md", "out.html", "out.jsonl", "out.zip"])
@pytest.mark.parametrize("version", VERSIONS)
def test_no_format_keeps_a_masked_secret(version, name, home, tmp_path):
    session = with_a_key_in_a_stream(recorded("full", version).until(3))
    env = "PASSWORD=correct-horse\nat /home/alice/shop and C:\\Users\\alice\\shop"
    add_steps(
        session, [("write", {"content": env}, "", False), ("bash", {"command": "x"}, "correct-horse Acme", False)]
    )
    session.write(home)
    assert "holds 2 possible secrets; --mask-secrets" in " ".join(
        doctor("export", "full", "-o", f"all-{name}").stderr.split()
    )
    assert "may be others" in doctor("export", "full", "-o", name, "--mask-secrets", "--mask", "Acme", code=0).stderr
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


@pytest.mark.parametrize("flags", [[], ["--mask-secrets"]], ids=str)
def test_an_attached_file_cannot_be_masked_and_so_is_left_out(flags, home, tmp_path):
    digest, session = hashlib.sha256(KEY.encode()).hexdigest(), recorded("full", 4).until(1)
    attachment = {"attachmentId": f"sha256:{digest}", "name": "key.txt", "bytes": len(KEY)}
    session.first("user/message")["data"]["content"].append({"type": "file", "attachment": attachment})
    session.write(home)
    (path := home / "attachments/v1/file-objects" / digest[:2] / digest).parent.mkdir(parents=True)
    path.write_text(KEY)
    doctor("export", "full", "-o", "out.zip", *flags, code=0)
    assert any(name.endswith("key.txt") for name in zipfile.ZipFile(tmp_path / "out.zip").namelist()) == (not flags)


def test_a_masked_word_leaves_dshs_own_words_alone(home, tmp_path):
    recorded("full", 4).until(2).write(home)
    assert (
        doctor("export", "full", "-o", "out.jsonl", "--mask", "user", "--mask", "text", code=0).stderr.count("\n") == 1
    )
    assert sessiondoctor.scan(tmp_path / "out.jsonl").exit_code == 0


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
    assert "kept" in rendered(text)


def test_open_brackets_are_not_parsed():
    assert '<span class="plain">' in rendered("![" * 20) and "<a " in rendered("[a](https://example.com) " * 20)


def test_the_markdown_has_the_title_and_may_lack_the_reasoning(home):
    session = add_reply(recorded("full", 4).until(1))
    session.first("session/title")["data"]["title"] = "A <b>\n*plan*"
    session.write(home)
    assert doctor("export", "full", code=0).stdout.startswith("# A \\<b\\> \\*plan\\*\n")
    assert "Reasoning" in doctor("export", "full").stdout
    assert "Reasoning" not in doctor("export", "full", "--no-reasoning", code=0).stdout
