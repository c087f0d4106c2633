"""Seeded properties of the codec, the editor, fix and undo."""

import json
import tempfile
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

import sessiondoctor
from sessiondoctor._codec import frames, jsjson, reader
from sessiondoctor._codec.log_text import read_log
from sessiondoctor._edit import editor
from sessiondoctor._edit.edits import Insert
from sessiondoctor._formats import citations
from sessiondoctor._log import Log
from sessiondoctor._replay.replay import Replay
from sessiondoctor._store.layout import folder_name, id_of_folder, workspace_key
from tests.helpers.logs import VERSIONS, Session, expanded, pack, recorded, references, snapshot, width
from tests.helpers.mutants import mutant

any_text = st.text(st.characters() | st.sampled_from("\ud83d\u2028\x85\n"))
values = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-(2**53), 2**53)
    | st.floats(allow_nan=False, allow_infinity=False)
    | any_text,
    lambda inner: st.lists(inner) | st.dictionaries(any_text, inner),
    max_leaves=8,
)


@given(st.lists(values), st.booleans())
def test_rows_survive_the_codec(rows, compressed):
    blob = frames.encode(b"{}", map(jsjson.dumps, rows), compressed=compressed)
    decoded = reader.decode(blob, (lines := []).extend, compressed=compressed)
    assert [jsjson.loads(line) for line in lines[1:]] == json.loads(json.dumps(rows))
    assert (decoded.header_alone, decoded.damage, decoded.unterminated) == (True, [], b"")


@given(st.lists(st.integers(0, 3000), max_size=6))
def test_frames_may_be_cut_anywhere(cuts):
    header, _, rest = recorded("subagent", 3).text().partition(b"\n")
    edges = [0, *sorted(cuts), len(rest)]
    blob = pack(header + b"\n") + b"".join(pack(rest[a:b]) for a, b in zip(edges, edges[1:]))  # noqa: B905, RUF007
    assert read_log(blob).lines == [header, *rest.splitlines()]


@given(st.lists(st.integers(0, 40), unique=True), st.booleans())
def test_citations_survive_being_written(seqs, ranges):
    written = citations.written([(seq, seq) for seq in seqs], ranges=ranges)
    assert expanded(written) == seqs
    assert citations.are_sound(written, 41)
    assert ranges or written == seqs


@given(st.text(min_size=1), st.text())
def test_no_id_or_workspace_spells_a_path(session_id, cwd):
    assert id_of_folder(folder_name(session_id)) == session_id
    for name in folder_name(session_id), workspace_key(cwd):
        assert name not in (".", "..") and not set(name) & set("/\\:\0")


def cited_events(session):
    """For each row, what its references point at, told by content."""
    by_seq = {}
    for event in session.events:
        for offset in range(width(event)):
            by_seq[event.get("seq0", event.get("seq")) + offset] = (
                event["type"],
                event.get("time", event.get("time0")),
                offset,
                str(event["data"].get("message")),
            )
    for event in session.events:
        event.update({"sourceEventSeqs": expanded(event["sourceEventSeqs"])} if "sourceEventSeqs" in event else {})
    return [
        [by_seq[holder[key]] for holder, key in references(event)]
        for event in session.events
        if event["type"] != "plan/mode"
    ]


@given(st.sampled_from(VERSIONS), st.lists(st.integers(0, 108), min_size=1, max_size=8))
def test_references_stay_true_after_any_insertion(version, places):
    session = recorded("fork", version)
    header, *lines = session.text().splitlines()
    log = Log(header, session.header, lines, range(2, len(lines) + 2))
    new = editor.apply(Replay(log), [Insert(at, {"type": "plan/mode", "data": {"active": True}}) for at in places])
    edited = Session(new.header, list(map(json.loads, new.lines)))
    assert Replay(new).dense
    assert cited_events(edited) == cited_events(session)
    assert edited.header.get("seedLength") in (None, edited.first("session/end-seed")["seq"])


@given(st.sampled_from(VERSIONS), st.data())
def test_any_lost_results_are_answered(version, data):
    session = recorded("fork", version)
    rows = session.of("tool/result")
    lost = data.draw(st.sets(st.integers(0, len(rows) - 1), min_size=1))
    with tempfile.TemporaryDirectory() as home:
        path = session.drop(*(rows[at] for at in lost)).write(Path(home))
        assert sessiondoctor.fix(home).exit_code == 0
        assert len(Session.read(path).of("tool/result")) == len(rows)


@given(st.integers(0, 10**6))
def test_fix_is_idempotent_and_undo_restores(seed):
    with tempfile.TemporaryDirectory() as name:
        home = Path(name)
        mutant(seed)[0].write(home)
        before = snapshot(home)
        first = sessiondoctor.fix(home, allow=["all"])
        after = snapshot(home)
        assert sessiondoctor.fix(home, allow=["all"]).exit_code == first.exit_code
        assert snapshot(home) == after
        sessiondoctor.undo(home)
        assert snapshot(home) == before
