"""JSON, JUnit and GitHub annotations. None holds any text of a conversation, nor a title unless asked to."""

import json
import os
from collections.abc import Iterator

from msgspec.structs import asdict

from sessiondoctor._codec.values import Json
from sessiondoctor._report.page import inert
from sessiondoctor._results import Consequence, Finding, Remedy, Report, SessionResult
from sessiondoctor._run.results import exit_code

JSON_VERSION = 1
_CONSEQUENCES: dict[Consequence, str] = {
    "list": "dsh cannot list any session.",
    "open": "dsh cannot open the session.",
    "send": "dsh cannot continue the session.",
    "history": "A part of the history is hidden or at risk.",
    "upgrade": "The session will not work in a newer dsh.",
}
_REMEDIES: dict[Remedy, str] = {
    "fix": "It can be repaired without loss.",
    "opt-in": "Its repair needs your consent.",
    "migrate": "A migration repairs it.",
    "manual": "The doctor has no repair for it.",
}


_OF_A_SESSION = (
    "file",
    "entry",
    "id",
    "parent",
    "subagent",
    "format",
    "size",
    "last_activity",
    "health",
    "outcome",
    "error",
)
_OF_A_FINDING = (
    *("rule", "detail", "severity", "breaks", "remedy", "row", "seq", "turn", "cure", "loses", "advice"),
    *("command", "allow", "caused_by", "withdrawn", "blame", "plugin"),
)


def _finding(session: SessionResult, finding: Finding) -> Json:
    members = {key: getattr(finding, key) for key in _OF_A_FINDING}
    return {
        "file": session.file,
        "entry": session.entry,
        **members,
        "plugin": finding.plugin and finding.plugin._asdict(),
    }


def _session(session: SessionResult, *, with_titles: bool) -> Json:
    return {
        **{key: getattr(session, key) for key in _OF_A_SESSION},
        **({"title": session.title, "workspace": session.workspace} if with_titles else {}),
        "findings": [_finding(session, finding) for finding in session.findings],
        "cured": [_finding(session, finding) for finding in session.cured],
        "changes": [asdict(change) for change in session.changes],
    }


def as_json(report: Report, error: str | None = None, more: Json | None = None, *, with_titles: bool = False) -> str:
    document: Json = {
        "version": JSON_VERSION,
        "command": report.command,
        "exit_code": report.exit_code,
        "dry_run": report.dry_run,
        "error": error,
        "sessions": [_session(session, with_titles=with_titles) for session in report.sessions],
    }
    document |= {"dsh": report.asked._asdict()} if report.asked else {}
    return json.dumps(document | (more or {}), indent=2)


def _path(session: SessionResult) -> str:
    """Relative to the checkout, as CI tools want it."""
    here = os.getcwd().rstrip(os.sep) + os.sep
    return session.file.removeprefix(here).replace(os.sep, "/") if session.file.startswith(here) else session.file


def _message(session: SessionResult, finding: Finding) -> str:
    place = [session.entry, finding.row and f"line {finding.row}", finding.seq is not None and f"seq {finding.seq}"]
    where = ", ".join(str(part) for part in place if part)
    consequences = (_CONSEQUENCES[each] for each in finding.breaks)
    advice = "Run `doctor scan` on this file to see what to do."
    text = " ".join((f"{finding.detail}.", *consequences, _REMEDIES[finding.remedy], advice))
    return f"{where}: {text}" if where else text


def as_junit(report: Report, error: str | None = None) -> str:
    """One test case for each log."""
    from xml.etree.ElementTree import Element, SubElement, indent, tostring

    suites = Element("testsuites")
    suite = SubElement(suites, "testsuite", name="sessiondoctor")
    for session in report.sessions:
        name = inert(_path(session) + (f":{session.entry}" if session.entry else ""))
        case = SubElement(suite, "testcase", classname="sessiondoctor", name=name, file=inert(_path(session)))
        lines = "\n".join(inert(f"{finding.rule}: {_message(session, finding)}") for finding in session.findings)
        if session.error:
            SubElement(case, "error", message=inert(session.error))
        elif exit_code([session], report.fail_on):
            rules = dict.fromkeys(finding.rule for finding in session.problems or session.findings)
            SubElement(case, "failure", type=next(iter(rules)), message=", ".join(rules)).text = lines
        elif lines:
            SubElement(case, "system-out").text = lines
    if error:
        SubElement(SubElement(suite, "testcase", classname="sessiondoctor", name="scan"), "error", message=inert(error))
    counts = {"tests": len(suite), "failures": len(suite.findall("*/failure")), "errors": len(suite.findall("*/error"))}
    for element in suites, suite:
        element.attrib |= {key: str(number) for key, number in counts.items()}
    indent(suites)
    return '<?xml version="1.0" encoding="UTF-8"?>\n' + str(tostring(suites, encoding="us-ascii"), "ascii")


def _data(text: str) -> str:
    return inert(text).replace("%", "%25")


def _property(text: str) -> str:
    return _data(text).replace(":", "%3A").replace(",", "%2C")


def annotations(report: Report, error: str | None = None) -> Iterator[str]:
    for session in report.sessions:
        file = f"file={_property(_path(session))}," if session.file != "-" else ""
        # GitHub shows ten annotations for a step. The others are only in its log, which leaves the properties out.
        name = f"{_path(session)}: " if file else ""
        for finding in session.findings:
            # A line of an entry, or of compressed text, is no line of the file.
            is_text = not session.entry and not session.file.endswith(".zstd")
            line = f"line={finding.row}," if file and finding.row and is_text else ""
            level = "error" if finding.severity == "problem" else "notice"
            yield f"::{level} {file}{line}title={finding.rule}::{_data(name + _message(session, finding))}"
        if session.error and not session.findings:
            yield f"::error {file}title=sessiondoctor::{_data(name + session.error)}"
    if error:
        yield f"::error title=sessiondoctor::{_data(error)}"
