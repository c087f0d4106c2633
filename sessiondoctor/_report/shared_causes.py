"""A cause that many sessions have is told once, with the plugin that keeps writing it."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from sessiondoctor._language import tr
from sessiondoctor._report.invocation import Invocation
from sessiondoctor._report.page import Page
from sessiondoctor._report.sessions import write_calls_that_may_have_run, write_name
from sessiondoctor._results import Finding, SessionResult
from sessiondoctor._words import plural

_TOLD_ONE_BY_ONE = 3


class Member(NamedTuple):
    session: SessionResult
    findings: list[Finding]


class SharedCause(NamedTuple):
    members: list[Member]

    @property
    def findings(self) -> list[Finding]:
        return [finding for member in self.members for finding in member.findings]

    @property
    def example(self) -> Finding:
        return min(self.findings, key=lambda finding: len(finding.detail))

    @property
    def is_of_subagents(self) -> bool:
        return all(member.session.subagent for member in self.members)


def own_first(sessions: Iterable[SessionResult]) -> list[SessionResult]:
    return sorted(sessions, key=lambda session: session.subagent)


def shared_causes(
    sessions: Sequence[SessionResult], findings_of: Callable[[SessionResult], Iterable[Finding]]
) -> Iterator[SharedCause]:
    """Findings have the same cause if they also have the same way out, at the same cost."""
    alike: dict[object, dict[int, Member]] = defaultdict(dict)
    for session in own_first(sessions):
        for finding in findings_of(session) if session.home and session.id and not session.error else ():
            members = alike[finding.rule, finding.command, finding.allow, finding.loses]
            members.setdefault(id(session), Member(session, [])).findings.append(finding)
    return (SharedCause(list(members.values())) for members in alike.values() if len(members) > _TOLD_ONE_BY_ONE)


def told_in(causes: Iterable[SharedCause]) -> set[int]:
    """The identities of their findings."""
    return {id(finding) for cause in causes for finding in cause.findings}


def what_keeps_causing(findings: Sequence[Finding]) -> Iterator[str]:
    for plugin in sorted({" ".join(filter(None, finding.plugin)) for finding in findings if finding.plugin}):
        yield tr("The plugin {name} keeps writing this. If you added it to dsh, update or remove it.", name=plugin)
    yield from dict.fromkeys(finding.advice for finding in findings if finding.advice)


def write_cause(page: Page, cause: SharedCause, example: str, invocation: Invocation) -> None:
    """The sessions, and then what is true of them all."""
    counted = 0
    for session, findings in cause.members:
        if session.subagent and not any(finding.may_have_run for finding in findings):
            counted += 1
        else:
            write_name(page, session, invocation)
            write_calls_that_may_have_run(page, findings)
    if counted:
        page.paragraph(tr("{logs}, hidden in the sidebar", logs=plural(counted, "subagent log")), 2)
    text = tr("All {number:,} have the same cause (-v shows each one). For example:", number=len(cause.members))
    page.paragraph(text, 4)
    page.paragraph(example, 4, tag=cause.example.rule)
    for advice in what_keeps_causing(cause.findings):
        page.paragraph(advice, 6)
