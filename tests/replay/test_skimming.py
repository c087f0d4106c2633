"""A long tool result is read without its `meta`. No verdict may depend on that."""

import json
import random

import orjson
import pytest

import sessiondoctor
from sessiondoctor._formats.format import V4
from sessiondoctor._formats.skimming import WORTH_SKIMMING, result_without_meta
from sessiondoctor._log import Log
from sessiondoctor._migrate import convert
from sessiondoctor._replay import replay
from tests.helpers.logs import VERSIONS, Session, line, recorded

MARK = "a line of the file"
LONG_META = {"lines": [{"number": number, "text": MARK} for number in range(WORTH_SKIMMING // len(MARK))]}


def with_a_long_result(version):
    session = recorded("full", version)
    result = session.first("tool/result")
    result["data"]["meta"] = LONG_META
    return session, result


@pytest.mark.parametrize("version", VERSIONS)
def test_all_of_a_recorded_result_but_its_meta_is_read(version):
    _, result = with_a_long_result(version)
    skimmed = result_without_meta(line(result))
    del result["data"]["meta"]
    assert skimmed == result


@pytest.mark.parametrize("in_payload", [False, True])
def test_no_other_member_is_passed_over(in_payload):
    _, result = with_a_long_result(4)
    (result["data"] if in_payload else result)["of a plugin"] = 1
    assert result_without_meta(line(result)) is None


def test_only_what_a_whole_parse_accepts_is_skimmed():
    _, result = with_a_long_result(4)
    result["data"]["meta"] = {"lines": [{"number": 1, "text": 'é "\n😀'}, [True, None, -0.5]]}
    sound, rng, skimmed = line(result), random.Random(13), 0
    for _ in range(5000):
        at = rng.randrange(sound.index(b'"meta"') - 20, len(sound))
        junk = rng.choice([b"", rb"\ud83d", rb"\ude00", bytes([rng.randrange(256)])])
        mutant = sound[:at] + junk + sound[at + rng.randrange(2) :]
        if event := result_without_meta(mutant):
            whole = orjson.loads(mutant)
            del whole["data"]["meta"]
            assert event == whole
            skimmed += 1
    assert 100 < skimmed < 4000


@pytest.mark.parametrize("version", [3, 4])
@pytest.mark.parametrize("junk", [b"", b"\xb5\xc4", rb"\ud83d", b'"', b"\0"])
def test_the_findings_are_those_of_a_whole_parse(version, junk, tmp_path, monkeypatch):
    session, _ = with_a_long_result(version)
    log = tmp_path / "session.jsonl"
    log.write_bytes(session.text().replace(MARK.encode(), junk + MARK.encode(), 1))
    skimming = sessiondoctor.scan(log).sessions
    monkeypatch.setattr(replay, "result_without_meta", lambda line: None)
    assert skimming == sessiondoctor.scan(log).sessions


@pytest.mark.parametrize("version", [0, 3])
def test_a_migration_keeps_the_meta(version, home):
    session, _ = with_a_long_result(version)
    old = session.write(home)
    assert sessiondoctor.migrate().exit_code == 0
    migrated = Session.read(old.with_name("session.v4.jsonl.zstd"))
    assert migrated.first("tool/result")["data"]["meta"] == LONG_META


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize("odd", [b"1e+21", b"1" + b"0" * 30, rb'"\ud83d"', b"[" * 300 + b"]" * 300])
@pytest.mark.parametrize("member", ["meta", "message"])
def test_a_conversion_gives_the_values_of_a_whole_parse(version, odd, member, monkeypatch):
    def converted():
        header, *rows = session.text().replace(b'"ODD"', odd).splitlines()
        log = Log.new(json.loads(header), rows)
        return [json.loads(row, parse_int=float) for row in convert.convert(replay.Replay(log), V4).lines]

    session, result = with_a_long_result(version)
    result["data"][member] = result["data"][member] | {"odd": "ODD"}
    skimming = converted()
    monkeypatch.setattr(convert, "result_with_raw_meta", lambda line: None)
    assert skimming == converted()


def test_a_long_result_without_meta_gets_none_in_a_migration(home):
    session = recorded("full", 3)
    result = session.first("tool/result")["data"]
    result["message"]["content"][0]["content"][0]["text"] = "x" * WORTH_SKIMMING
    del result["meta"]
    old = session.write(home)
    assert sessiondoctor.migrate().exit_code == 0
    assert "meta" not in Session.read(old.with_name("session.v4.jsonl.zstd")).first("tool/result")["data"]
