"""Every cut and every flipped byte of a small log, and inputs made to exhaust the machine."""

import zipfile
from itertools import accumulate

import pytest
import zstandard

import sessiondoctor
from sessiondoctor import _limits
from tests.helpers.commands import doctor, process, rules_in
from tests.helpers.logs import Session, line, pack, recorded, text_of
from tests.helpers.oracle import dsh
from tests.helpers.systems import WINDOWS


def small(name="small"):
    session = recorded("full", 4).named(name)
    session.events = [session.events[0], session.first("turn/start"), session.first("turn/end")]
    return session.renumber().insert(None, {"type": "plan/mode", "data": {"active": True}})


def damaged(name, kind, at, plain=False):
    blob = small(name).text() if plain else b"".join(small(name).frames())
    return (
        blob[:at]
        if kind == "cut"
        else blob[:at] + bytes(byte ^ 1 << at % 8 for byte in blob[at : at + 1]) + blob[at + 1 :]
    )


def test_a_cut_is_healthy_unless_it_takes_the_header(home):
    session = small()
    for at in range(len(b"".join(session.frames()))):
        session.write(home, damaged("small", "cut", at))
        assert sessiondoctor.scan().exit_code == (at < len(session.frames()[0])), at


def test_any_one_wrong_bit_is_harmless_or_is_found_and_put_right(tmp_path):
    session = small()
    for at in range(len(b"".join(session.frames()))):
        home = tmp_path / str(at)  # in one home, the originals of earlier runs could supply the frame
        path = session.write(home, damaged("small", "flip", at))
        assert sessiondoctor.fix(home=home, allow=["damaged-frame"]).exit_code == 0, at
        assert text_of(path) == session.text(), at


@pytest.mark.oracle
@pytest.mark.parametrize("plain", [False, True])
def test_dsh_loads_every_cut_and_flip_that_scan_calls_healthy(plain, home, tmp_path):
    healthy = []
    for kind in "cut", "flip":
        for at in range(len(small("x-0000").text())):
            name, alone = f"{kind[0]}-{at:04}", tmp_path / "alone" / f"{kind}{at}"
            small(name).write(alone, damaged(name, kind, at, plain), plain=plain)
            code = sessiondoctor.scan(alone).exit_code
            assert code in (0, 1)
            if code == 0:
                healthy.append(small(name).write(home, damaged(name, kind, at, plain), plain=plain))
    assert len(healthy) > 100
    assert dsh.errors(dsh.ask("load", 4, home, plain=plain)) == {}


def test_a_wrong_length_that_dsh_would_take_for_a_torn_tail_is_found(home):
    session = recorded("full", 3)
    frames = session.frames()
    start = list(accumulate(map(len, frames)))[2]
    blob = bytearray(b"".join(frames))
    blob[start + zstandard.frame_header_size(frames[3]) + 2] ^= 0x08
    path = session.write(home, bytes(blob))
    assert [(f.rule, f.breaks) for f in sessiondoctor.scan().sessions[0].problems] == [("damaged-frame", ("history",))]
    doctor("fix", "--allow", "damaged-frame", code=0)
    assert vars(Session.read(path)) == vars(session)


def test_salvage_says_which_turns_were_lost(home):
    session = recorded("full", 3)
    frames = session.frames()
    session.write(home, b"".join([*frames[:5], b"\xff" * 99, *frames[8:]]))
    assert "events of turns 2 to 3." in doctor("scan", code=1).stdout


def _bomb(filler, mebibytes):
    return pack(line(small().header)) + pack(filler * (_limits.MIB // len(filler))) * mebibytes


def _capped():
    import resource  # Windows has none

    resource.setrlimit(resource.RLIMIT_AS, (600 << 20,) * 2)
    resource.setrlimit(resource.RLIMIT_CPU, (60,) * 2)


@pytest.mark.parametrize("after", [b"", b"damage"])
@pytest.mark.parametrize(
    ("filler", "words"), [(b"a", b"line longer"), (b"\n", b"lines"), (b"a" * 1023 + b"\n", b"--max-size")]
)
def test_a_zstd_bomb_is_refused_under_a_memory_cap(filler, words, after, home):
    small().write(home, _bomb(filler, 6000) + after)
    done = process("scan", preexec_fn=None if WINDOWS else _capped)
    assert (done.returncode, done.stderr) == (2, b"") and (b"--max-size" if after else words) in done.stdout


def test_a_zip_bomb_is_refused_under_a_memory_cap(tmp_path):
    with (
        zipfile.ZipFile("bomb.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("session.jsonl", "w") as entry,
    ):
        for _ in range(700):
            entry.write(bytes(_limits.MIB))
    assert b"line longer" in process("scan", "bomb.zip", preexec_fn=None if WINDOWS else _capped).stdout
    assert "--max-size" in doctor("scan", "bomb.zip", "--max-size", "500M", code=2).stdout


def test_a_zip_with_too_many_entries_is_refused(monkeypatch):
    monkeypatch.setattr(_limits, "ZIP_ENTRIES", 3)
    with zipfile.ZipFile("many.zip", "w") as archive:
        for nth in range(4):
            archive.writestr(f"{nth}/session.jsonl", "")
    assert "entries" in doctor("scan", "many.zip", code=2).stdout


def test_the_size_limit_can_be_raised(home):
    recorded("full", 3).write(home)
    assert rules_in(sessiondoctor.scan(max_size=20_000)) == {"over-limit"}
    doctor("scan", "--max-size", "20K", code=2)
    doctor("scan", "--max-size", "1M", code=0)


@pytest.mark.parametrize(("depth", "code"), [(400, 0), (100_000, 2)])
def test_a_deeply_nested_row_gives_no_traceback(depth, code, home):
    session = recorded("crashed", 3)
    session.first("tool/result")["data"]["meta"] = "DEEP"
    session.write(home, session.text().replace(b'"DEEP"', b"[" * depth + b"]" * depth), plain=True)
    for verb in "migrate", "export":
        doctor(verb, "crashed", code=code)


def test_a_wide_range_is_never_expanded(home):
    session = recorded("full", 3)
    session.first("tool/result")["sourceEventSeqs"] = [[0, 2**53 - 1]]
    session.write(home)
    assert rules_in(sessiondoctor.fix(), "cured") == {"bad-citation"}
