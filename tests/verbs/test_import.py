"""`import` brings sessions from elsewhere, whole and once."""

import hashlib
import json
import re
import shutil
import zipfile

import pytest

import sessiondoctor
from tests.helpers.cases.registry import add_reply
from tests.helpers.commands import doctor, rules_in
from tests.helpers.homes import project, sessions_in, sidebar, write_sidebar
from tests.helpers.logs import VERSIONS, content, export, family, recorded, snapshot


def outcomes(*words, code=0):
    report = json.loads(doctor("import", *words, "--format", "json", code=code).stdout)
    return sorted(session["outcome"] for session in report["sessions"])


def images(home):
    return len(list(home.glob("attachments/v1/objects/*/*")))


@pytest.mark.parametrize("version", VERSIONS)
def test_an_export_makes_a_home_and_importing_it_again_changes_nothing(version, home, tmp_path):
    session = recorded("full", version)
    archive = export(tmp_path / "export.zip", session)
    assert "Would import 1 session" in doctor("import", archive, "--dry-run", code=0).stdout
    assert not home.exists()
    assert outcomes(archive) == ["created"]
    assert (sessions_in(home)["full"].events[:-3], images(home)) == (session.events, 1)  # and its new permissions
    assert "Look at the notes" in (home / "storages/session_projcache/sessions/full.json").read_text()
    doctor("scan", code=0)
    after = snapshot(home, without=())
    assert outcomes(archive) == ["unchanged"]
    assert snapshot(home, without=()) == after
    doctor("undo", code=0)
    assert snapshot(home) == {}


def test_a_family_goes_to_the_named_workspace_and_only_the_parent_is_listed(home, tmp_path):
    new = project(tmp_path)
    write_sidebar(home, {})
    before = snapshot(home)
    assert outcomes(export(tmp_path / "export.zip", *family(3)), "--workspace", "project") == ["created"] * 3
    assert {session.header["cwd"] for session in sessions_in(home).values()} == {new}
    assert sidebar(home) == {new: ["delegating"]}
    doctor("undo", code=0)
    assert snapshot(home) == before


@pytest.mark.parametrize("form", ["home", "zipped home", "unpacked export"])
def test_images_come_from_every_kind_of_source(form, home, tmp_path):
    recorded("full", 3).write(tmp_path / "other")
    source = tmp_path / "other"
    if form == "zipped home":
        doctor("migrate", source, code=0)
        source = shutil.make_archive("other", "zip", tmp_path, "other")
    elif form == "unpacked export":
        source = tmp_path / "unpacked"
        zipfile.ZipFile(export(tmp_path / "export.zip", recorded("full", 3))).extractall(source)
    assert (outcomes(source), images(home)) == (["created"], 1)


def test_an_attached_file_comes_along_but_never_under_a_name_that_leaves_its_folder(home, tmp_path):
    session, digest = recorded("full", 4).until(1), hashlib.sha256(b"figures").hexdigest()
    for name in "report.csv", "../../../../escaped":
        attachment = {"attachmentId": f"sha256:{digest}", "name": name, "bytes": 7}
        content(session.first("user/message")).append({"type": "file", "attachment": attachment})
    with zipfile.ZipFile(export(tmp_path / "export.zip", session, media=False), "a") as archive:
        archive.writestr(f"files/{digest[:2]}/{digest}/report.csv", b"figures")
    doctor("import", "export.zip", code=0)
    written = [path.name for path in tmp_path.rglob("*") if path.is_file() and path.read_bytes() == b"figures"]
    assert sorted(written) == [digest, "report.csv"]


def test_a_plain_store_gets_a_plain_log(home, tmp_path):
    recorded("fork", 4).write(home, plain=True)
    doctor("import", export(tmp_path / "export.zip", recorded("full", 4)), code=0)
    assert recorded("full", 4).path(home, plain=True).exists()


@pytest.mark.parametrize(("held", "arriving"), [(4, 4), (3, 4), (4, 3)])
def test_the_longer_log_is_kept(held, arriving, home, tmp_path):
    other = tmp_path / "other"
    for where, turns, version in (home, 1, held), (other, 3, arriving):
        recorded("full", 3).until(turns).write(where)
        doctor("migrate", where, "--to", version, code=0)
    before = snapshot(home)
    assert outcomes(other) == ["updated"]
    assert "Third time lucky." in sessions_in(home)["full"].said()
    doctor("scan", code=0)
    assert outcomes(export(tmp_path / "shorter.zip", recorded("full", 3).until(2))) == ["unchanged"]
    doctor("undo", code=0)
    assert snapshot(home) == before


@pytest.mark.parametrize("version", VERSIONS)
def test_logs_that_went_different_ways_are_both_kept_and_the_copy_can_grow(version, home, tmp_path):
    add_reply(recorded("full", version).until(3), "Said here.").write(home)
    theirs = add_reply(recorded("full", version).until(3), "Said there.")
    for outcome in "created", "unchanged":
        assert outcomes(export(tmp_path / "export.zip", theirs)) == [outcome]
    assert outcomes(export(tmp_path / "export.zip", add_reply(theirs, "And more."))) == ["updated"]
    ours, copy = sessions_in(home).values()
    assert (ours.said()[-1], copy.said()[-1]) == ("Said here.", "And more.")
    assert copy.of("session/title")[-1]["data"]["title"] == "Imported: Look at the notes"
    doctor("scan", code=0)


def test_two_sources_with_one_id_give_one_session(home, tmp_path):
    archives = [export(tmp_path / f"{turns}.zip", recorded("full", 4).until(turns)) for turns in (1, 3, 2)]
    assert outcomes(*archives) == ["created", "unchanged"]
    assert "Third time lucky." in sessions_in(home)["full"].said()
    doctor("undo", code=0)


def test_a_broken_log_is_repaired_and_a_choice_is_asked_for(home, tmp_path):
    holed = recorded("full", 3)
    del holed.events[holed.index(holed.first("llm/retry"))]
    (tmp_path / "holed.jsonl").write_bytes(holed.until(3).text())
    output = doctor("import", export(tmp_path / "export.zip", recorded("crashed", 3)), "holed.jsonl", code=1).stdout
    assert list(sessions_in(home)) == ["crashed"] and "Marked 2 calls as interrupted" in output
    (command,) = set(re.findall(r"doctor (import .*--allow .*)", output))
    doctor(*command.split(), code=0)
    assert sessiondoctor.scan().exit_code == 0 and len(sessions_in(home)) == 2


def test_a_log_without_its_image_says_so_and_a_later_import_brings_it(home, tmp_path):
    doctor("import", export(tmp_path / "bare.zip", recorded("full", 4), media=False), code=1)
    assert "missing-attachment" in rules_in(sessiondoctor.scan())
    assert (
        "Brought 1 attachment\n" in doctor("import", export(tmp_path / "whole.zip", recorded("full", 4)), code=0).stdout
    )
    doctor("scan", code=0)


def test_undo_keeps_an_image_that_another_session_has_come_to_use(home, tmp_path):
    doctor("import", export(tmp_path / "export.zip", recorded("full", 4)), code=0)
    recorded("fork", 4).write(home)
    doctor("undo", code=0)
    assert (list(sessions_in(home)), images(home)) == (["fork"], 1)


def test_undo_refuses_once_the_export_is_gone(home, tmp_path):
    doctor("import", export(tmp_path / "export.zip", recorded("full", 4)), code=0)
    (tmp_path / "export.zip").unlink()
    assert "only-copy" in doctor("undo", code=1).stdout
    assert images(home) == 1


@pytest.mark.parametrize("damage", ["cut short", "wrong byte", "wrong image", "no log"])
def test_a_bad_archive_is_a_clear_error_and_nothing_is_written(damage, home, tmp_path):
    bad = export(tmp_path / "bad.zip", recorded("full", 4))
    data = bad.read_bytes()
    if damage == "cut short":
        bad.write_bytes(data[: len(data) // 2])
    elif damage == "wrong byte":
        bad.write_bytes(data[:200] + bytes([data[200] ^ 1]) + data[201:])
    else:
        entries = {name: zipfile.ZipFile(bad).read(name) for name in zipfile.ZipFile(bad).namelist()}
        with zipfile.ZipFile(bad, "w") as archive:
            for name, text in entries.items():
                archive.writestr(
                    name, b"rot" if name.startswith("media" if damage == "wrong image" else "session") else text
                )
    result = doctor("import", export(tmp_path / "good.zip", recorded("webp", 4)), bad, code=2)
    assert result.stderr.startswith("Error: ") and not home.exists()


def test_undo_refuses_once_the_export_is_another_one(home, tmp_path):
    doctor("import", export(tmp_path / "export.zip", recorded("full", 4).until(3)), code=0)
    export(tmp_path / "export.zip", recorded("full", 4).until(1).named("other"))
    assert "only-copy" in doctor("undo", code=1).stdout
