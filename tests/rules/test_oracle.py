"""The real dsh judges: that each fault is real, that each cure holds, and that our migration is its own."""

import shutil
import time

import pytest

import sessiondoctor
from tests.helpers import differential, golden
from tests.helpers.cases import CASES
from tests.helpers.cases.registry import add_failed_turns, fail_after_tools
from tests.helpers.commands import cure, doctor
from tests.helpers.logs import KEY, VERSIONS, Session, recorded
from tests.helpers.oracle import dsh
from tests.helpers.rewording import SAFE_CURES_OF_REQUESTS, write_reworded

pytestmark = pytest.mark.oracle


PROBES = {case.name: case.probe for case in CASES}


def fails_somewhere(home, version, ids, probes=PROBES):
    """The sessions that their own release, or the newest, cannot continue."""
    failed = {}
    for release in sorted({version, 4}):
        if left := [name for name in ids if name not in failed]:
            answers = dsh.errors(dsh.ask("continue", release, home, left, probes=probes, reject=dsh.WEBP))
            failed |= dict.fromkeys(ids, answers[None]) if None in answers else answers
    return failed


def cure_all(cases, home):
    """What has no cure is taken out. Returns the ids of the sessions that only the newest release is to continue."""
    for case in cases:
        if case.remedy == "manual":
            shutil.rmtree(next(home.glob(f"sessions/*/{case.name}")))
        else:
            assert cure(case, home if case.alone else home / "sessions" / KEY / case.name).exit_code == 0
    return [case.name for case in cases if case.remedy == "migrate"]


def assert_all_go_on(home, version, migrated):
    ids = sorted(folder.name for folder in home.glob("sessions/*/*"))
    for release in sorted({version, 4}):
        left = home.with_name(f"left-{release}")
        wanted = ids if release == 4 else [name for name in ids if name not in migrated]
        assert dsh.errors(dsh.ask("continue", release, home, wanted, keep=left, probes=PROBES, reject=dsh.WEBP)) == {}
        assert dsh.errors(dsh.ask("load", release, left, wanted)) == {}  # some logs run one turn and never open again


@pytest.mark.parametrize("version", VERSIONS)
def test_each_fault_is_real_and_each_cure_holds(version, home):
    cases = [case for case in CASES if case.version == version and not case.alone]
    for case in cases:
        case.write(home)
    harmful = [case.name for case in cases if case.dsh_minds]
    assert set(fails_somewhere(home, version, harmful)) == set(harmful)
    assert_all_go_on(home, version, cure_all(cases, home))


OF_A_STORE = list({case.build: case for case in CASES if case.alone and not case.note}.values())


@pytest.mark.parametrize("case", [case for case in OF_A_STORE if case.dsh_minds], ids=lambda case: case.name)
def test_each_fault_of_a_store_is_real(case, home):
    case.write(home)
    assert set(fails_somewhere(home, case.version, [case.name])) == {case.name}


@pytest.mark.parametrize("version", VERSIONS)
def test_each_cure_of_a_store_holds(version, home, tmp_path):
    """Each is cured alone. All that the cures leave then goes into one store, where any leftover would break it."""
    for case in OF_A_STORE:
        if case.version == version and case.remedy != "manual":
            alone = tmp_path / case.name
            case.write(alone)
            cure_all([case], alone)
            shutil.copytree(alone, home, dirs_exist_ok=True, ignore=shutil.ignore_patterns("doctor", "storages"))
    assert_all_go_on(home, version, migrated=[])


@pytest.mark.parametrize("version", VERSIONS)
def test_dsh_continues_every_near_miss(version, home):
    cases = [case for case in CASES if case.version == version and not case.alone and case.rule != "rejected-image"]
    for case in cases:
        case.write(home, broken=False)
    assert fails_somewhere(home, version, [case.name for case in cases], probes=None) == {}


@pytest.mark.parametrize("to", [3, 4])
def test_our_migration_equals_dshs_row_for_row(to, home, tmp_path):
    """The golden files stand between the two, so that test_golden.py can do without dsh."""
    ids = golden.write_old_sessions(home, to)
    assert dsh.errors(dsh.ask("migrate", to, home, ids, keep=tmp_path / "theirs")) == {}
    theirs = golden.migrated(tmp_path / "theirs", ids, to)
    assert golden.first_differences(theirs, golden.load(to)) == {}
    assert sessiondoctor.migrate(home, to=to).exit_code == 0
    assert golden.first_differences(golden.migrated(home, ids, to), theirs) == {}
    assert dsh.errors(dsh.ask("continue", to, home, ids)) == {}


def test_scan_agrees_with_dsh_on_a_sample_of_mutants():
    counts, disagreements = differential.compare(range(60))
    assert disagreements == []
    assert min(counts["refused"], counts["healthy"], counts["cured"], counts["migrations compared"]) > 5


@pytest.mark.parametrize("version", VERSIONS)
def test_dsh_continues_a_rewound_session_and_one_whose_result_was_failed(version, home):
    filtered = add_failed_turns(recorded("fork", version), 2, "Content Exists Risk")
    filtered.write(home)
    new = [
        doctor("rewind", filtered.id, *flags, code=0) and set(home.glob("sessions/*/*"))
        for flags in ([], ["--to-turn", 2])
    ]
    poisoned = add_failed_turns(
        fail_after_tools(recorded("full", version), "Content Exists Risk"), 1, "Content Exists Risk"
    )
    poisoned.write(home)
    pattern = "Go on [0-9]{2}|Go on [89]|End of file"
    assert set(dsh.errors(dsh.ask("continue", version, home, ["fork", "full"], reject=pattern))) == {"fork", "full"}
    doctor("fix", "--allow", "repeated-provider-error", code=0)
    forks = [folder.name for folder in new[1] if folder.name != "fork"]
    assert dsh.errors(dsh.ask("continue", version, home, ["full"], reject=pattern)) == {}
    assert len(forks) == 2
    for release in {version, 4}:
        assert dsh.errors(dsh.ask("continue", release, home, forks, reject="Go on [89]")) == {}


def test_fix_leaves_a_session_alone_while_dsh_holds_it(home):
    path = recorded("crashed", 3).write(home)
    size = path.stat().st_size
    job = {"op": "record", "id": "crashed", "resume": True, "steps": [{"say": "Wait", "hold_ms": 60_000}]}
    with dsh.running(3, home, [job]):
        deadline = time.monotonic() + 60
        while (
            path.stat().st_size == size or len(Session.read(path).of("turn/end")) < 5
        ) and time.monotonic() < deadline:
            time.sleep(0.2)
        held = path.read_bytes()
        for verb in "fix", "migrate":
            assert "quit dsh" in doctor(verb, code=3).stdout
        assert (path.read_bytes(), (home / "doctor").exists()) == (held, False)
    doctor("fix", code=0)


def test_old_dsh_stops_a_fix_and_what_it_appends_after_a_forced_one_is_kept_by_the_next(home):
    path = recorded("crashed", 0).write(home)
    steps = [
        {"say": "Before", "hold_ms": 4000},
        {"say": "After the fix"},
        {"command": "/compact", "replies": [{"text": "Short."}]},
    ]
    with dsh.running(0, home, [{"op": "record", "id": "crashed", "resume": True, "steps": steps}], lenient=True) as (
        process,
        _,
    ):
        deadline = time.monotonic() + 60
        while len(Session.read(path).of("turn/end")) < 5 and time.monotonic() < deadline:
            time.sleep(0.1)
        assert f"process {process.pid}" in " ".join(doctor("fix", code=3).stdout.split())
        doctor("fix", "--even-if-running", code=0)
        assert process.wait(timeout=60) == 0
    assert "seq-collision" in doctor("fix", code=0).stdout
    repaired = Session.read(path)
    assert "After the fix" in repaired.said()
    assert len([text for text in repaired.said() if "was interrupted" in text]) == 2
    assert fails_somewhere(home, 0, ["crashed"]) == {}


@pytest.mark.parametrize("version", VERSIONS)
def test_each_safe_cure_of_a_request_holds_behind_meaningless_words(version, home):
    cases = [case for case in SAFE_CURES_OF_REQUESTS if case.version == version]
    for case in cases:
        write_reworded(case, home)
    harmful = [case.name for case in cases if case.dsh_minds]
    assert set(fails_somewhere(home, version, harmful)) == set(harmful)
    doctor("fix", code=0)
    assert_all_go_on(home, version, [])
