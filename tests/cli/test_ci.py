"""Exports, loose logs, and the machine formats."""

import gzip
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import jsonschema
import pytest
import yaml
from junitparser import Error, Failure, JUnitXml

import sessiondoctor
from tests.helpers import logs
from tests.helpers.commands import DOCTOR, doctor, rules_in
from tests.helpers.homes import write_sidebar
from tests.helpers.logs import ROOT, family, recorded
from tests.helpers.systems import WINDOWS, posix_only

REPORT = jsonschema.Draft202012Validator(json.loads((ROOT / "schemas/report.schema.json").read_text()))


def export(path, *sessions, media=True):
    with zipfile.ZipFile(logs.export(path, *sessions, media=media), "a") as archive:
        archive.writestr("files/ab/abcd/data.jsonl", "what the user attached\n")
    return path


def as_json(*words, code):
    document = json.loads(doctor(*words, "--format", "json", code=code).stdout)
    REPORT.validate(document)
    assert document["exit_code"] == code
    return document


@pytest.fixture
def broken(tmp_path):
    return export(tmp_path / "broken.zip", recorded("full", 3), recorded("crashed", 3))


@pytest.mark.parametrize("form", ["text", "json", "junit", "github"])
def test_exports_exit_0_and_1_in_every_format(form, broken, tmp_path):
    doctor("scan", export(tmp_path / "sound.zip", *family(3)), "--format", form, code=0)
    output = doctor("scan", broken, "--format", form, code=1).stdout
    assert "subagents/crashed/session.v3.jsonl" in output and "30" in output
    assert form == "text" or "Look at the notes" not in output


def test_json_gives_the_place_the_harm_and_the_remedy(broken):
    (finding,) = as_json("scan", broken, code=1)["sessions"][1]["findings"]
    wanted = {"file": str(broken), "entry": "subagents/crashed/session.v3.jsonl", "row": 30, "seq": 28, "turn": 2}
    assert (
        finding.items() >= (wanted | {"rule": "dangling-call", "breaks": ["send", "upgrade"], "remedy": "fix"}).items()
    )


def test_json_of_writes_is_a_receipt_and_even_a_failure_is_a_document(home):
    assert "no dsh store" in as_json("scan", code=2)["error"]
    recorded("webp", 0).write(home)
    assert "dot.webp" not in json.dumps(as_json("list", code=0))
    (change,) = as_json("fix", "--allow", "all", code=0)["sessions"][0]["changes"]
    assert change["sha256_before"] != change["sha256_after"] and change["backup"].startswith(str(home / "doctor"))
    assert as_json("migrate", code=0)["sessions"][0]["outcome"] == "converted"
    assert len(as_json("undo", "--list", code=0)["runs"]) == 2
    assert as_json("undo", code=0)["sessions"][0]["changes"][0]["sha256_after"] is None


def test_a_real_parser_reads_the_junit(broken, tmp_path):
    hostile = tmp_path / ("a&'\ufffe.jsonl" if WINDOWS else "<a&'\x1b\ufffe>.jsonl")
    hostile.write_bytes(recorded("crashed", 3).text())
    (suite,) = JUnitXml.fromstring(doctor("scan", broken, hostile, "--format", "junit", code=1).stdout_bytes)
    assert [[type(result) for result in case.result] for case in suite] == [[], [Failure], [Failure]]
    (suite,) = JUnitXml.fromstring(doctor("scan", "gone/", "--format", "junit", code=2).stdout_bytes)
    assert isinstance(next(iter(suite)).result[0], Error)


@pytest.mark.parametrize("form", ["junit", "github"])
def test_a_message_says_in_sentences_what_fails_and_what_to_run(form, broken):
    wanted = (
        "dsh cannot continue the session. The session will not work in a newer dsh. It can be repaired without loss. "
        "Run `doctor scan` on this file to see what to do."
    )
    assert wanted in doctor("scan", broken, "--format", form, code=1).stdout


@posix_only
def test_a_name_cannot_forge_a_workflow_command(tmp_path):
    (tmp_path / "a,b::c%\n::stop.jsonl").write_bytes(recorded("crashed", 3).text())
    (annotation,) = doctor("scan", ".", "--format", "github", code=1).stdout.splitlines()
    assert annotation.startswith("::error file=a%2Cb%3A%3Ac%25\\n%3A%3Astop.jsonl,line=30,title=dangling-call::")


def test_select_ignore_and_fail_on(broken, home):
    doctor("scan", broken, "--ignore", "dangling-call", code=0)
    doctor("scan", broken, "--select", "zero-tail,seq-hole", code=0)
    doctor("scan", broken, "--select", "dangling-call", "--fail-on", "stuck", code=1)
    doctor("scan", broken, "--fail-on", "never", code=0)
    assert "did you mean dangling-call?" in doctor("scan", broken, "--ignore", "dangeling", code=2).stderr
    recorded("full", 3).until(4).write(home)
    doctor("scan", code=0)
    doctor("scan", "--fail-on", "note", code=1)


def test_unpacked_exports_loose_logs_and_standard_input(broken, tmp_path):
    shutil.unpack_archive(broken, tmp_path / "all/unpacked")
    (tmp_path / "all/run.log").write_bytes(recorded("full", 0).text())
    (tmp_path / "all/data.jsonl").write_text('{"not": "a log"}\n')
    shutil.copy(broken, tmp_path / "all")
    assert [bool(session.problems) for session in sessiondoctor.scan("all").sessions] == [
        False,
        True,
        False,
        False,
        True,
    ]
    for piped in broken.read_bytes(), recorded("crashed", 0).text(), b"".join(recorded("crashed", 3).frames()):
        assert "standard input" in doctor("scan", "-", stdin=piped, code=1).stdout


def test_an_export_must_hold_its_images_but_need_not_suit_this_system(tmp_path):
    session = recorded("full", 3)
    session.header["cwd"] = "C:\\work"
    assert rules_in(sessiondoctor.scan(export(tmp_path / "e.zip", session, media=False)), "problems") == {
        "missing-attachment"
    }
    (tmp_path / "loose.jsonl").write_bytes(session.text())
    assert rules_in(sessiondoctor.scan("loose.jsonl"), "problems") == set()


def test_a_log_is_read_as_editors_save_it(tmp_path):
    text = recorded("crashed", 3).text()

    def findings(data, name="saved.txt"):
        (tmp_path / name).write_bytes(data)
        return sessiondoctor.scan(name).sessions[0].findings

    for same in text.replace(b"\n", b"\r\n"), text[:-1], text + b"\n\n":
        assert findings(same) == findings(text) != ()
    assert "byte order mark" in findings(b"\xef\xbb\xbf" + text)[0].detail
    assert "carriage return" in findings(text.replace(b"\n", b"\r"))[0].detail
    assert "before the session header" in findings(b"```json\n" + text, "saved.jsonl")[0].detail
    assert "one JSON document" in findings(b"[\n" + text.replace(b"\n", b",\n"), "saved.jsonl")[0].detail
    for encoding in "utf-16-le", "utf-16-be":
        assert "UTF-16" in findings(("\ufeff" + text.decode()).encode(encoding))[0].detail


def test_fix_writes_a_repaired_copy_and_keeps_the_other_entries(broken, tmp_path):
    original = broken.read_bytes()
    assert "-o" in doctor("fix", broken, code=2).stderr
    assert "overwrites nothing" in doctor("fix", broken, "-o", broken, code=2).stderr
    doctor("fix", broken, "-o", "out.zip", code=0)
    doctor("scan", "out.zip", code=0)
    with zipfile.ZipFile(broken) as old, zipfile.ZipFile("out.zip") as new:
        assert old.namelist() == new.namelist()
        assert [name for name in old.namelist() if old.read(name) != new.read(name)] == [
            "subagents/crashed/session.v3.jsonl"
        ]
    assert broken.read_bytes() == original


def test_a_loose_log_needs_an_output_and_none_may_land_in_a_store(home, tmp_path):
    inside = recorded("full", 3).write(home).with_suffix("")
    (tmp_path / "log.jsonl").write_bytes(recorded("crashed", 3).text())
    assert doctor("scan", "log.jsonl", code=1).stdout.endswith("doctor fix log.jsonl -o repaired-log.jsonl\n")
    assert "inside a dsh store" in doctor("fix", "log.jsonl", "-o", inside, code=2).stderr
    doctor("fix", "log.jsonl", "-o", "repaired-log.jsonl", code=0)
    doctor("scan", "repaired-log.jsonl", code=0)


def test_a_copy_that_is_not_fully_repaired_says_so(tmp_path):
    (tmp_path / "log.jsonl").write_bytes(recorded("crashed", 3).text() + b"no JSON\n{}\n")
    assert "not fully repaired" in doctor("fix", "log.jsonl", "-o", "some.jsonl", code=1).stdout
    assert "not fully" not in doctor("fix", "log.jsonl", "-o", "all.jsonl", "--allow", "all", code=0).stdout


def test_entry_names_are_never_used_as_paths(tmp_path):
    (tmp_path / "in").mkdir()
    with zipfile.ZipFile("in/slip.zip", "w") as archive:
        archive.writestr("../session.v3.jsonl", recorded("crashed", 3).text())
    doctor("fix", "in/slip.zip", "-o", "in/out.zip", code=0)
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["in", "out.zip", "slip.zip"]


def zipped(path, entries, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(path, "w", method) as archive:
        for name, data in entries.items():
            archive.writestr(name, data)
    return path


def checked(*words, code):
    sessions = as_json("scan", *words, code=code)["sessions"]
    return sorted(Path(session["entry"] or session["file"]).name for session in sessions)


def test_in_a_folder_only_dshs_names_or_a_header_make_a_log(tmp_path):
    (repo := tmp_path / "repo").mkdir()
    (repo / "renamed.txt").write_bytes(recorded("full", 3).text())
    (repo / "sessions.jsonl").write_text('{"user": 1}\n')
    (repo / "session-events.jsonl").write_text('{"type":"click","seq":1,"time":2,"data":{}}\n')
    (repo / "other-agent.jsonl").write_text('{"type":"session","version":3,"id":"a","timestamp":"2026"}\n')
    (repo / "cut-short.zip").write_bytes(b"PK\x03\x04 and no more")
    (repo / "data.tar.gz").write_bytes(gzip.compress(b"data"))
    for method in zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA:
        zipped(repo / f"data-{method}.zip", {"train.jsonl": '{"text": "a"}\n' * 20_000}, method)
    assert checked(repo, "--max-size", "200K", code=0) == ["renamed.txt"]
    (repo / "session.v3.jsonl").write_text("not a log\n")
    assert checked(repo, code=1) == ["renamed.txt", "session.v3.jsonl"]


@pytest.mark.parametrize("data", [b"PK\x03\x04 and no more", b"version https://git-lfs.github.com/spec/v1\n"])
def test_a_broken_export_in_a_folder_is_not_passed_over(data, tmp_path):
    (tmp_path / "dsh-session-1.zip").write_bytes(data)
    assert checked(tmp_path, code=2) == ["dsh-session-1.zip"]


def test_an_export_that_was_renamed_and_cut_short_is_not_passed_over(broken, tmp_path):
    broken.write_bytes(broken.read_bytes()[:2000])
    assert checked(tmp_path, code=2) == ["broken.zip"]


@pytest.mark.parametrize("glob", ["bad", "bad/", "./repo/bad", "**/bad/**", "repo/*/old", "*.zip", "bad/old/*.zip"])
def test_exclude_passes_over_files_and_folders(glob, tmp_path):
    (tmp_path / "repo/bad/old").mkdir(parents=True)
    export(tmp_path / "repo/bad/old/x.zip", recorded("crashed", 3))
    (tmp_path / "repo/session.jsonl").write_bytes(recorded("full", 0).text())
    assert len(checked("repo", "--exclude", "good", code=1)) == 2
    assert checked("repo", "--exclude", glob, code=0) == ["session.jsonl"]
    assert checked("repo/bad/old/x.zip", "--exclude", glob, code=0) == []


def test_exclude_reaches_into_a_store(home):
    recorded("crashed", 3).write(home)
    recorded("full", 3).write(home)
    assert len(checked("--exclude", "crashed", code=0)) == 1


def zipped_home(tmp_path, home, without="none"):
    files = (path for path in home.rglob("*") if path.is_file() and without not in path.parts)
    return zipped(tmp_path / "home.zip", {path.relative_to(tmp_path).as_posix(): path.read_bytes() for path in files})


def test_a_zip_of_a_home_is_judged_as_that_home(home, tmp_path):
    recorded("crashed", 0).write(home)
    recorded("full", 3).write(home)
    doctor("migrate", code=0)
    recorded("crashed", 3).named("repaired").write(home)
    doctor("fix", code=0)
    (home / "storages/usage.jsonl").parent.mkdir(exist_ok=True)
    (home / "storages/usage.jsonl").write_text('{"tokens": 1}\n')
    assert checked(zipped_home(tmp_path, home), code=0) == ["session.v3.jsonl.zstd", *["session.v4.jsonl.zstd"] * 2]
    for image in home.glob("attachments/v1/objects/*/*"):
        image.write_bytes(b"damaged")
    assert rules_in(sessiondoctor.scan(zipped_home(tmp_path, home)), "problems") == {"missing-attachment"}
    assert rules_in(sessiondoctor.scan(), "problems") == {"missing-attachment"}


def test_a_zip_of_a_home_is_exported_if_it_holds_one_session_with_its_subagents(home, tmp_path):
    parent, child, fork = family(3)
    orphan = child.copy().named("orphan").replace_text("Two.", "Of a deleted session.")
    orphan.header["parentSession"] = "deleted"
    for session in parent, child, fork, orphan:
        session.write(home)
    html = doctor("export", zipped_home(tmp_path, home), "--format", "html", code=0).stdout
    assert html.count('<details class="subagent') == 2 and "Of a deleted session." not in html
    recorded("full", 3).write(home)
    assert "holds 2 sessions; unpack it" in doctor("export", zipped_home(tmp_path, home), code=2).stderr


def test_a_zip_of_the_sessions_alone_has_no_images_to_miss(home, tmp_path):
    recorded("full", 3).write(home)
    doctor("scan", zipped_home(tmp_path, home, without="attachments"), code=0)


@pytest.mark.parametrize("kind", ["tar", "gztar", "bztar", "xztar"])
def test_another_kind_of_archive_is_to_be_unpacked(kind, home):
    recorded("full", 3).write(home)
    archive = shutil.make_archive("home", kind, home)
    assert "unpack it" in doctor("scan", archive, code=2).stderr
    assert "unpack it" in doctor("scan", "-", stdin=Path(archive).read_bytes(), code=2).stderr


@pytest.mark.parametrize("name", ["crashed", "full"])
@pytest.mark.parametrize("source", ["in.jsonl", "in.jsonl.zstd", "in.zip"])
def test_the_name_of_a_repaired_copy_chooses_its_compression(name, source, tmp_path):
    session = recorded(name, 3)
    (tmp_path / "in.jsonl").write_bytes(session.text())
    (tmp_path / "in.jsonl.zstd").write_bytes(b"".join(session.frames()))
    export(tmp_path / "in.zip", session)
    for output in "out.jsonl", "out.zstd":
        doctor("fix", source, "-o", output, code=0)
        doctor("scan", output, code=0)
    header, *rest = logs.frames((tmp_path / "out.zstd").read_bytes())
    assert header == logs.line(session.header)
    assert header + b"".join(rest) == (tmp_path / "out.jsonl").read_bytes()


def test_no_copy_is_converted_that_would_lose_something(broken, tmp_path):
    assert "must be one too" in doctor("fix", broken, "-o", "out.jsonl", code=2).stderr
    frames = recorded("full", 3).frames()
    (tmp_path / "in.zstd").write_bytes(b"".join([*frames[:3], b"\xff" * 50, *frames[4:]]))
    assert "cannot be converted" in doctor("fix", "in.zstd", "-o", "out.jsonl", code=2).stderr
    assert not (tmp_path / "out.jsonl").exists()


def test_text_in_another_encoding_is_reported_and_no_other_cure_loses_it(home):
    session = recorded("full", 3).until(3).replace_text("Look at", "Look at 笔记")
    del session.first("user/message")["data"]["id"]
    path = session.write(home, session.text().decode().encode("gbk", "replace"), plain=True)
    assert "not UTF-8" in doctor("fix", code=1).stdout
    assert path.read_bytes().decode("gbk") == session.text().decode().encode("gbk", "replace").decode("gbk")
    path.write_bytes(path.read_bytes().decode("gbk").encode())  # as the finding advises
    doctor("fix", code=0)
    assert "笔记" in path.read_text(encoding="utf-8")


def test_the_hook_takes_dshs_folder_names_and_leaves_other_files_out(home, monkeypatch):
    (hook,) = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())
    path = recorded("crashed", 3).write(home).relative_to(home / "sessions").as_posix()
    monkeypatch.chdir(home / "sessions")
    assert path.startswith("--") and re.search(hook["files"], path)
    assert "dangling-call" in doctor(*hook["entry"].split()[1:], "--target", 3, path, code=1).stdout
    assert not re.search(hook["files"], "data/sessions.jsonl")


@posix_only
@pytest.mark.parametrize(
    "words, code",
    [(["scan"], 1), (["scan", "--format", "json"], 1), (["list"], 0), (["export", "crashed", "--keep-secrets"], 0)],
)
def test_a_closed_pipe_is_no_error(words, code, home):
    recorded("crashed", 3).write(home)
    reader, writer = os.pipe()
    os.close(reader)
    result = subprocess.run([*DOCTOR, *words], stdout=writer, stderr=subprocess.PIPE, timeout=120)
    os.close(writer)
    assert (result.returncode, result.stderr) == (code, b"")


@pytest.mark.parametrize("command", ["scan", "fix"])
def test_the_check_before_dsh_starts_is_silent_unless_something_is_wrong(command, home):
    recipe = command, "--quiet", "--empty-ok"
    doctor(command, code=2)
    assert doctor(*recipe, code=0).output == ""
    (home / "sessions").mkdir(parents=True)
    assert doctor(*recipe, code=0).output == doctor(*recipe, home, code=0).output == ""
    assert "does not exist" in doctor(*recipe, home / "typo", code=2).stderr
    recorded("full", 3).write(home)
    assert doctor(*recipe, code=0).output == ""
    recorded("crashed", 3).write(home)
    assert "dangling-call" in doctor(*recipe, code=int(command == "scan")).stdout


@pytest.mark.parametrize("has_a_store", [False, True])
@pytest.mark.parametrize("damage", [lambda data: bytes(100), lambda data: data + bytes(100)])
def test_a_home_without_sessions_can_still_keep_dsh_from_starting(has_a_store, damage, home):
    (home / "storages").mkdir(parents=True)
    if has_a_store:
        (home / "sessions").mkdir()
    write_sidebar(home, {})
    assert doctor("scan", "--quiet", "--empty-ok", code=0).output == ""
    sidebar = home / "storages/workspace.json"
    sidebar.write_bytes(damaged := damage(sidebar.read_bytes()))
    (advice,) = re.findall("doctor (fix .*)", doctor("scan", "--quiet", "--empty-ok", code=1).stdout)
    doctor(*shlex.split(advice), code=0)
    doctor("scan", "--empty-ok", code=0)
    doctor("undo", code=0)
    assert sidebar.read_bytes() == damaged


@posix_only
@pytest.mark.parametrize("inputs, code", [({}, 1), ({"EXCLUDE": "nothing\n*.zip\n"}, 0), ({"FAIL_ON": "never"}, 0)])
def test_the_actions_script_passes_its_inputs_on(inputs, code, broken, tmp_path):
    action = yaml.safe_load((ROOT / "action.yml").read_text())
    defaults = {name.upper().replace("-", "_"): each["default"] for name, each in action["inputs"].items()}
    script = action["runs"]["steps"][-1]["run"]
    script = re.sub(r"(?m)^.* -m pip install .*$", f"tools={shlex.quote(str(ROOT))}", script)
    env = os.environ | defaults | inputs | {"PYTHON": sys.executable}
    result = subprocess.run(["bash", "-e", "-c", script], env=env, capture_output=True, text=True, timeout=120)
    assert (result.returncode, "dangling-call" in result.stdout) == (code, "EXCLUDE" not in inputs)
