"""A large log is read a page at a time, with the same results as a small one. Here, small logs count as large."""

import shutil
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec import structs

import sessiondoctor
from benchmarks import stores
from sessiondoctor._codec import frames, log_text, pages, salvage, slices, sound
from sessiondoctor._codec.substitute import substituted
from sessiondoctor._errors import ChangedMeanwhile
from sessiondoctor._replay.replay import Replay
from sessiondoctor._rules.numbering import _writers
from sessiondoctor._run import opening as one_pass
from sessiondoctor._store import files
from sessiondoctor._verbs import fix
from tests.helpers import logs
from tests.helpers.cases import CASES
from tests.helpers.cases.files import flipped
from tests.helpers.commands import doctor, rules_in
from tests.helpers.logs import pack, recorded, snapshot, text_of

NEWEST_OF_EACH = list({case.build: case for case in CASES}.values())


def count_all_as_large(patch):
    patch.setattr(pages, "HELD_WHOLE", 0)
    patch.setattr(pages, "PAGE_BYTES", 1000)
    patch.setattr(pages, "_PAGES_AT_HAND", 2)
    patch.setattr(sound, "_STRETCH_BYTES", 500)
    patch.setattr(log_text, "_WORTH_FOLLOWING", 0)
    patch.setattr(files, "_READ_AT_ONCE", 0)


@pytest.mark.parametrize("case", NEWEST_OF_EACH, ids=lambda case: case.name)
def test_every_fault_is_found_and_cured_alike(case, home, tmp_path, monkeypatch):
    def outcome():
        findings = [session.findings for session in sessiondoctor.scan().sessions]
        codes = [command(allow=["all"]).exit_code for command in (sessiondoctor.fix, sessiondoctor.migrate)]
        return findings, codes, snapshot(home / "sessions")

    case.write(home)
    original = shutil.copytree(home, tmp_path / "original", symlinks=True)
    expected = outcome()
    shutil.rmtree(home)
    original.rename(home)
    count_all_as_large(monkeypatch)
    assert outcome() == expected


@given(st.lists(st.integers(0, 3000), min_size=1, max_size=30), st.lists(st.integers(1, 9000)), st.data())
def test_pages_give_the_same_lines_however_the_frames_are_cut(sizes, cuts, data):
    lines = [b"{}", *(b"{%d" % nth + b"x" * size for nth, size in enumerate(sizes))]
    text = b"\n".join([*lines, b""])
    edges = sorted({0, 3, len(text), *(cut for cut in cuts if 3 < cut < len(text))})
    framed = b"".join(pack(text[start:stop]) for start, stop in pairwise(edges))
    with pytest.MonkeyPatch.context() as patch:
        count_all_as_large(patch)
        for blob in framed, text:
            paged = log_text.read_log(blob).lines
            start, at = (data.draw(st.integers(-len(lines), len(lines) - 1)) for _ in range(2))
            assert not isinstance(paged, list)
            assert (list(paged), paged[at], list(paged[start:][:3])) == (lines, lines[at], lines[start:][:3])


def test_short_lines_count_for_the_memory_that_they_take():
    assert not isinstance(pages.gathered([b"{}"] * (pages.HELD_WHOLE // 20)), list)


def test_a_page_that_has_changed_on_disk_is_never_taken_for_the_old_one(home, monkeypatch):
    count_all_as_large(monkeypatch)
    path = recorded("full", 3).write(home, plain=True)
    paged = log_text.read_log(files.slices(path)).lines
    path.write_bytes(path.read_bytes().replace(b"notes", b"NOTES"))
    with pytest.raises(ChangedMeanwhile):
        list(paged)


@pytest.mark.parametrize("step", ["_stretches", "_text_again"])
def test_a_log_that_is_replaced_during_a_scan_is_read_again(step, home, monkeypatch):
    count_all_as_large(monkeypatch)
    path, take_step = recorded("crashed", 3).write(home), getattr(sound, step)

    def then_replace_it(*args, **options):
        result = take_step(*args, **options)
        path.write_bytes(b"".join(recorded("full", 3).until(3).named("crashed").frames()))
        return result

    monkeypatch.setattr(sound, step, then_replace_it)
    assert sessiondoctor.scan().exit_code == 0


@pytest.mark.parametrize("case", NEWEST_OF_EACH, ids=lambda case: case.name)
def test_a_replay_during_the_reading_finds_the_same_as_one_after_it(case, home, monkeypatch):
    case.write(home)
    after = sessiondoctor.scan()
    monkeypatch.setattr(log_text, "_WORTH_FOLLOWING", 0)  # but the lines are held, as a large log's first ones are
    assert sessiondoctor.scan() == after


def test_a_scan_decodes_a_healthy_large_log_once(home, monkeypatch):
    count_all_as_large(monkeypatch)
    session = recorded("full", 3).until(2)
    session.write(home, b"".join(map(pack, stores.turns(session, 200))))
    pages_read_again, lines_of = [], pages._lines_of
    monkeypatch.setattr(pages, "_lines_of", lambda page: pages_read_again.append(page) or lines_of(page))
    assert sessiondoctor.scan().exit_code == 0
    assert 0 < len(pages_read_again) < 20  # the rules look at the header and at the last turn


@pytest.mark.parametrize("words", [["show"], ["export"]], ids=lambda words: words[0])
@pytest.mark.parametrize("name", ["full", "crashed"])
def test_a_large_log_is_presented_like_a_small_one(name, words, home, monkeypatch):
    recorded(name, 3).write(home)
    expected = doctor(*words, name).output
    count_all_as_large(monkeypatch)
    assert "Turn 1" in expected and doctor(*words, name).output == expected


def test_a_large_log_whose_replay_fails_is_still_shown(home, monkeypatch):
    def fail(*_):
        raise MemoryError

    recorded("full", 3).write(home)
    monkeypatch.setattr(Replay, "_read", fail)
    expected = doctor("show", "full").output
    count_all_as_large(monkeypatch)
    assert "Turn 1" in expected and doctor("show", "full").output == expected


def test_a_log_with_a_torn_tail_is_replayed_once(home, monkeypatch):
    count_all_as_large(monkeypatch)
    session = recorded("full", 3).until(3)
    session.write(home, b"".join(session.frames())[:-5])
    replays, read = [], Replay._read
    monkeypatch.setattr(Replay, "_read", lambda *args: replays.append(1) or read(*args))
    assert sessiondoctor.scan().exit_code == 0
    assert len(replays) == 1


def test_a_log_that_swells_like_a_bomb_is_measured_before_it_is_replayed(home, monkeypatch):
    count_all_as_large(monkeypatch)
    session = recorded("full", 3)
    session.write(home, session.frames()[0] + pack(b"{,}\n" * 250_000) * 2)
    monkeypatch.setattr(Replay, "_bad_line", lambda *_: pytest.fail("it was replayed"))
    assert rules_in(sessiondoctor.scan(max_size=1_500_000)) == {"over-limit"}


def test_a_log_with_very_many_rows_is_read_to_its_end_before_all_are_replayed(home, monkeypatch):
    count_all_as_large(monkeypatch)
    monkeypatch.setattr(one_pass, "_MOST_ROWS", 5)
    session = recorded("crashed", 3)
    session.write(home)
    replayed, read = [], Replay._read
    monkeypatch.setattr(Replay, "_read", lambda *args: replayed.append(read(*args)) or replayed[-1])
    assert rules_in(sessiondoctor.scan()) == {"dangling-call"}
    assert replayed[:2] == [5, len(session.events)]


@pytest.fixture
def with_a_wrong_bit(home):
    session = recorded("full", 3).until(3)
    header, first, *others = session.frames()
    session.write(home, b"".join([header, flipped(first, 300), *others]))
    return session


def test_only_a_cure_that_is_allowed_searches_for_a_wrong_bit(with_a_wrong_bit, home, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(salvage._Prober, "_holds", lambda *_: pytest.fail("it searched"))
        for words in ["scan"], ["fix"], ["fix", "--allow", "bad-line"], ["migrate"], ["list"]:
            assert doctor(*words).exit_code == (words != ["list"])
    told = []
    report = fix.fix(fix.FixRequest(allow=["all"], progress=lambda done, total, task="": told.append(task))).report
    assert rules_in(report, "cured") == {"damaged-frame"} and "Looking for a wrong bit" in told
    assert text_of(with_a_wrong_bit.path(home)) == with_a_wrong_bit.text()


def test_the_last_resorts_search_too_and_undo_knows_what_was_recovered(with_a_wrong_bit, home):
    assert doctor("export", "full", "--format", "jsonl", code=0).stdout_bytes == with_a_wrong_bit.text()
    before = snapshot(home / "sessions")
    for words in ["migrate", "--allow", "damaged-frame"], ["rescue", "full"]:
        doctor(*words, code=0)
        (new,) = snapshot(home / "sessions").keys() - before.keys()
        assert b"Reading." in text_of(home / "sessions" / new)
        doctor("undo", code=0)


@pytest.mark.parametrize("fault", stores.NUMBERING_FAULTS)
def test_dozens_of_numbering_faults_are_cured_without_a_choice_or_the_wide_search(fault, home, tmp_path, monkeypatch):
    stores.numbering_faults(home, 40, fault)
    monkeypatch.setattr(_writers, "WIDE", None)  # which would fail
    doctor("fix", code=0)
    (path,) = home.glob("sessions/*/*/*.zstd")
    assert text_of(path) == b"".join(stores.turns(recorded("full", 3).until(2), 41))


def test_a_real_branch_among_many_repeats_is_still_found(home):
    session = recorded("full", 3).until(2)
    header, *turns = stores.turns(session, 15)
    rival = turns[-1].replace(b"Planned.", b"Something else.").replace(b"-14", b"-rival")
    session.write(home, b"".join(map(pack, [header, *(text for turn in turns for text in (turn, turn)), rival])))
    assert "two-branches" in rules_in(sessiondoctor.scan())


@pytest.mark.parametrize("plain", [False, True])
@pytest.mark.parametrize("words", [["scan"], ["fix"], ["move", "/tmp/demo", "/tmp"], ["list"]], ids=lambda w: w[0])
def test_a_large_log_with_a_torn_tail_is_never_read_whole(words, plain, home, monkeypatch):
    count_all_as_large(monkeypatch)
    monkeypatch.setattr(frames, "TELLING_BYTES", 100)
    monkeypatch.setattr(slices, "MIB", 1000)
    session = recorded("full", 3).until(2)
    texts = list(stores.turns(session, 40))
    blob = b"".join(texts if plain else map(pack, texts))[:-5]
    session.write(home, blob, plain=plain)
    sizes, read_slice, read = [], files.FileSlices.__getitem__, files.read

    def measured(data):
        sizes.append(len(data))
        return data

    monkeypatch.setattr(files.FileSlices, "__getitem__", lambda *args: measured(read_slice(*args)))
    monkeypatch.setattr(files, "read", lambda *args: measured(read(*args)))
    doctor(*words, code=0)
    assert 0 < max(sizes) < len(blob) / 4


def test_the_text_of_a_damaged_large_log_is_paged_too(monkeypatch):
    count_all_as_large(monkeypatch)
    header, first, *others = recorded("full", 3).frames()
    text = log_text.read_log(b"".join([header, first, b"rot" * 9, *others]))
    assert not isinstance(text.lines, list) and b"\n".join([*text.lines, b""]) == recorded("full", 3).text()


@given(st.integers(1, 3000), st.sampled_from([b"", bytes(9)]), st.booleans())
def test_a_tail_is_read_alike_by_both_readers(cut, zeros, plain):
    session = recorded("full", 3).until(2)
    blob = (session.text() if plain else b"".join(session.frames()))[:-cut] + zeros

    def described(text):
        damage = [(each.stretch.kind, each.stretch.start, each.line) for each in text.damage]
        comparable = {"frame_starts": set(text.frame_starts()), "blank_lines": list(text.blank_lines), "damage": damage}
        return structs.asdict(text) | comparable

    assert described(log_text.read_log(blob)) == described(log_text._salvaged(blob, not plain, 1 << 30, None))


@given(st.lists(st.integers(1, 9000), max_size=8), st.booleans(), st.booleans())
def test_lines_are_swapped_however_the_frames_are_cut(cuts, plain, ends_whole):
    lines = [b"{%d" % nth + b"x" * 400 for nth in range(20)]
    changes = {lines[0]: b"{first", lines[7]: b"{" + b"y" * 900, lines[-1]: b"{last"}
    text = b"\n".join([*lines, b""] if ends_whole else lines)
    edges = sorted({0, len(text), *(cut for cut in cuts if cut < len(text))})
    blob = text if plain else b"".join(pack(text[start:stop]) for start, stop in pairwise(edges))
    with pytest.MonkeyPatch.context() as patch:
        count_all_as_large(patch)
        swapped = substituted(blob, changes, compressed=not plain, only_the_header=False)[:]
    wanted = b"\n".join(changes.get(line, line) for line in text.split(b"\n"))
    assert (swapped if plain else b"".join(logs.frames(swapped))) == wanted
