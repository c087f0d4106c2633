"""Every rule fires and cures, and stays silent on a near miss."""

import re

import pytest

import sessiondoctor
from sessiondoctor._rules.registry import rules
from tests.helpers.cases import CASES
from tests.helpers.commands import cure, doctor, rules_in
from tests.helpers.logs import Session, recorded, snapshot
from tests.helpers.systems import WINDOWS

each_case = pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
# These need no broken log, and have tests of their own.
TESTED_ELSEWHERE = {
    "images-not-checked",
    "unreadable-file",
    "over-limit",
    "changed-since-run",
    "only-copy",
    "linked-folder",
    "sqlite-store",
    "store-out-of-reach",
    "downgrade",
    "refused-by-dsh",
    "held-by-a-copy",
    "only-in-backup",
    "archived",
    "dsh-cannot-upgrade",
    "newer-dsh",
    "cancelled-queue",
    "full-access",
    "left-behind",
    "second-copy",
    "restored-store",
    "untrusted-log",
    "backup-out-of-reach",
}


@pytest.fixture(autouse=True)
def _skip_what_is_no_fault_here(request):
    case = request.node.callspec.params.get("case") if hasattr(request.node, "callspec") else None
    if WINDOWS and case and case.rule == "foreign-workspace":
        pytest.skip("a Windows path is not foreign here")


def test_every_rule_has_a_case():
    assert {case.rule for case in CASES} | TESTED_ELSEWHERE == set(rules())


@each_case
def test_fires_with_its_remedy_and_writes_nothing(case, home):
    case.write(home)
    before = snapshot(home, without=())
    report = sessiondoctor.scan(home)
    found = [finding for session in report.sessions for finding in session.findings if finding.rule == case.rule]
    assert {(finding.remedy, finding.severity) for finding in found} == {
        (case.remedy, "note" if case.note else "problem")
    }
    assert report.exit_code == (not case.note)
    assert case.rule in doctor("scan").stdout
    assert snapshot(home, without=()) == before


@each_case
def test_is_silent_on_a_near_miss(case, home):
    case.write(home, broken=False)
    report = sessiondoctor.scan(home)
    findings = [finding for session in report.sessions for finding in session.findings if finding.rule == case.rule]
    assert [finding for finding in findings if not re.match(r"turn \d+ failed(;|$)", finding.detail)] == []  # a note
    assert report.exit_code == 0


@pytest.mark.parametrize("case", [case for case in CASES if case.remedy != "manual"], ids=lambda case: case.name)
def test_cures_once_keeps_the_conversation_and_can_be_undone(case, home):
    session = case.write(home)
    before = snapshot(home)
    report = cure(case, home)
    assert report.exit_code == 0
    assert case.rule in rules_in(report, "cured")
    assert case.rule not in rules_in(sessiondoctor.scan(home))
    kept = "\n".join(text for path in home.glob("sessions/*/*/*.zstd") for text in Session.read(path).said())
    said = [text.replace("\ud83d", "\ufffd") for text in session.said()]
    assert [text for text in said if text not in kept and not any(part in text for part in case.lost)] == []
    after = snapshot(home)
    assert not any(result.changes for result in cure(case, home).sessions)
    assert snapshot(home) == after
    assert sessiondoctor.undo(home).exit_code == 0
    assert snapshot(home) == before


@pytest.mark.parametrize("case", [case for case in CASES if case.remedy != "fix"], ids=lambda case: case.name)
def test_nothing_but_a_safe_cure_runs_unasked(case, home):
    case.write(home)
    before = snapshot(home)
    result = doctor("fix", *(["--allow", "all"] if case.note else []), code=int(not case.note))
    assert snapshot(home) == before
    assert (f"--allow {case.rule}" in result.stdout) == (case.remedy == "opt-in")


@pytest.mark.parametrize(
    "case", [case for case in CASES if case.remedy in ("fix", "opt-in")], ids=lambda case: case.name
)
def test_the_same_log_is_repaired_to_the_same_bytes(case, tmp_path):
    homes = tmp_path / "one", tmp_path / "two"
    for home in homes:
        case.write(home)
        cure(case, home)
    assert snapshot(homes[0]) == snapshot(homes[1])


@pytest.mark.parametrize("source", ["crashed", "webp"])
def test_failures_that_a_repair_explains_are_not_reported_again(source, home):
    recorded(source, 3).write(home)
    assert "repeated-provider-error" not in rules_in(sessiondoctor.scan())
    sessiondoctor.fix(allow=["all"])
    assert rules_in(sessiondoctor.scan()) <= {"turn-ends-on-tool-result"}
