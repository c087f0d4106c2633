from collections.abc import Iterator

from sessiondoctor._formats.format import format_named, is_beyond_us, releases_of, version_in
from sessiondoctor._language import tr
from sessiondoctor._rules import stages
from sessiondoctor._rules.fault import HEADER, NO_OPEN, Fault
from sessiondoctor._rules.rule import Rule
from sessiondoctor._rules.views.log_file import LogFile
from sessiondoctor._words import sentences


def check(file: LogFile) -> Iterator[Fault[LogFile]]:
    """Finds a log in a format that is newer than the user's dsh, or than this doctor."""
    stored, target_format = file.context.stored, file.context.target_format
    named = stored.generation.version if stored else None
    claimed = version_in(file.header) if file.header.get("type") == "session" else None
    for version in named, claimed:
        if is_beyond_us(version):
            detail = tr("the log is in format v{number}, which is newer than this doctor knows", number=version)
            yield Fault(HEADER, detail, NO_OPEN, advice=tr("Upgrade sessiondoctor."), blocks=True)
            return
    if (log_format := format_named(claimed)) and not target_format.reads(log_format):
        detail = tr(
            "the log is in format v{number}, which dsh {releases} cannot open",
            number=log_format.number,
            releases=releases_of(target_format),
        )
        advice = tr("Upgrade dsh, or go on in a copy in its format.")
        if stored and stored.older:
            advice = sentences(advice, tr("If the doctor migrated it, `doctor undo` takes that back."))
        yield Fault(HEADER, detail, NO_OPEN, advice=advice)


RULE = Rule(
    id="newer-format",
    stage=stages.FILE,
    kind="manual",
    cause="The log's format is newer than `--target`, or than this doctor.",
    fix_help=(
        "Upgrade dsh, or the doctor. A log cannot be converted to an older format, but `doctor rescue --target 3` "
        "writes a plain-text copy in v3."
    ),
    errors=("written by a newer harness — upgrade",),
    check=check,
)
