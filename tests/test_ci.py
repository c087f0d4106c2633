"""Exports, loose logs, and the machine formats."""

import json
import shutil
import zipfile

import jsonschema
import pytest
from junitparser import Error, Failure, JUnitXml

import sessiondoctor

from . import logs
from .conftest import WINDOWS, doctor, posix_only, rules_in
from .logs import ROOT, family, recorded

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


def test_logs_as_editors_save_them(tmp_path):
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


def test_entry_names_are_never_used_as_paths(tmp_path):
    (tmp_path / "in").mkdir()
    with zipfile.ZipFile("in/slip.zip", "w") as archive:
        archive.writestr("../session.v3.jsonl", recorded("crashed", 3).text())
    doctor("fix", "in/slip.zip", "-o", "in/out.zip", code=0)
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["in", "out.zip", "slip.zip"]
