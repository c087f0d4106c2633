"""What the commands share: options, completion, the progress bar, and how a failure ends."""

import errno
import os
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from datetime import timedelta
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar

import click

from sessiondoctor import _limits
from sessiondoctor._codec.values import Json
from sessiondoctor._errors import as_doctor_error
from sessiondoctor._formats.format import DEFAULT_TARGET, TARGETS, Format, numbered
from sessiondoctor._language import ENGLISH, speaking, tr
from sessiondoctor._own_command import with_the_usual_command
from sessiondoctor._paths import plain
from sessiondoctor._report.page import Page, short_id, short_path
from sessiondoctor._results import Report

if TYPE_CHECKING:
    from sessiondoctor._dsh.own_dsh import OwnDsh

_Command = TypeVar("_Command", bound=Callable[..., Any])

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
WRITE_CODES = "0 all done, 1 problems remain, 2 could not run, 3 a session is in use"
READ_CODES = "0 done, 2 could not run"
TYPED_WORDS = "sessiondoctor.typed_words"  # the key of the command line's arguments in click's `meta`


def epilog(codes: str, *examples: str) -> str:
    return "\b\nExamples:\n" + "\n".join(f"  {example}" for example in examples) + f"\n\nExit codes: {codes}."


def complete_rules(context: click.Context, parameter: click.Parameter, typed: str) -> list[str]:
    from sessiondoctor._rules.registry import rules

    names = [*rules(), "all"] if parameter.name == "allow" else list(rules())
    return [name for name in names if name.startswith(typed)]


def complete_sessions(context: click.Context, parameter: click.Parameter, typed: str) -> list[Any]:
    from click.shell_completion import CompletionItem

    from sessiondoctor._store.inventory import Inventory
    from sessiondoctor._store.layout import default_home

    ids: set[str] = set()
    with suppress(OSError):
        names = Inventory(default_home()).folders_by_id
        spellings = (short_id(name) if short_id(name).startswith(typed) else name for name in names)
        ids = {name for name in spellings if name.startswith(typed) and re.fullmatch(r"[\w.-]+", name, re.ASCII)}
    return [*sorted(ids)] or [CompletionItem(typed, type="file")]


def _size(context: click.Context, parameter: click.Parameter, text: str | None) -> int:
    if text is None:
        return _limits.DECODED_BYTES
    match = re.fullmatch(r"([1-9][0-9]{0,14})\s*([KMG]?)(?:i?B)?", text.strip(), re.IGNORECASE)
    if not match:
        raise click.BadParameter(tr("give a size such as 500M or 4G"))
    return int(match[1]) << {"": 0, "K": 10, "M": 20, "G": 30}[match[2].upper()]


def duration(context: click.Context, parameter: click.Parameter, text: str | None) -> timedelta | None:
    if text is None:
        return None
    part = r"([0-9]{1,6}(?:\.[0-9]{1,6})?) ?([smhdw]) ?"
    if not re.fullmatch(f"(?:{part}){{1,5}}", text := text.strip().lower()):
        raise click.BadParameter(tr("give a time such as 30m, 12h, 7d or 2w"))
    return timedelta(seconds=sum(float(number) * _SECONDS[unit] for number, unit in re.findall(part, text)))


def long_duration(context: click.Context, parameter: click.Parameter, text: str) -> timedelta | None:
    """For a time that is usually months. There, people mean months by `m`, which `duration` reads as minutes."""
    if re.search(r"[0-9] ?m", text.lower()) and "h" not in text.lower().partition("m")[0]:
        raise click.BadParameter(tr("m would mean minutes; give the time in days or weeks, such as 180d or 26w"))
    try:
        return duration(context, parameter, text)
    except click.BadParameter:
        raise click.BadParameter(tr("give a time such as 12h, 90d or 26w")) from None


def in_words(span: timedelta) -> str:
    """As `duration` reads it."""
    seconds = round(span.total_seconds())
    unit = next(unit for unit in "dhs" if seconds % _SECONDS[unit] == 0)
    return f"{seconds // _SECONDS[unit]}{unit}"


paths = click.argument("paths", nargs=-1, metavar="[TARGET]...", shell_complete=complete_sessions)
session = click.argument("session", shell_complete=complete_sessions)
verbose = click.option("-v", "--verbose", is_flag=True, help="Add paths and line numbers, and list every finding.")
home = click.option("--home", metavar="DIR", help="The dsh home.  [default: $DSH_HOME, else ~/.dsh]")
dry_run = click.option("--dry-run", is_flag=True, help="Do everything but write.")
quiet = click.option("-q", "--quiet", is_flag=True, help="Print only when something is wrong.")
empty_ok = click.option("--empty-ok", is_flag=True, help="Pass a store or a folder that has no sessions yet.")
since = click.option(
    "--since",
    metavar="DURATION",
    callback=duration,
    help="Only sessions that changed this recently, such as 12h or 7d. What breaks the whole store still counts.",
)
max_size = click.option(
    "--max-size", metavar="SIZE", callback=_size, help="Refuse a log that decodes to more.  [default: 2G]"
)
jobs = click.option(
    "-j", "--jobs", type=click.IntRange(1), metavar="N", help="Worker processes.  [default: one a core, for large work]"
)


def format_choice(name: str, text: str, formats: Sequence[Format]) -> Callable[[_Command], _Command]:
    """An option that takes a format's number, and hands the command the `Format`."""
    return click.option(
        name,
        "target_format",
        type=click.Choice([each.number for each in formats]),
        default=DEFAULT_TARGET.number,
        show_default=True,
        callback=lambda context, parameter, number: numbered(number),
        help=f"{text}: " + ", ".join(f"{each.number} ({each.releases})" for each in formats) + ".",
    )


target_format = format_choice("--target", "The newest format that your dsh reads", TARGETS)


def rules_option(name: str, text: str) -> Callable[[_Command], _Command]:
    return click.option(name, multiple=True, metavar="RULE", shell_complete=complete_rules, help=f"{text} Repeatable.")


def format_option(*formats: str) -> Callable[[_Command], _Command]:
    return click.option("--format", "output_format", type=click.Choice(formats), default=formats[0], show_default=True)


allow = rules_option("--allow", "Run this rule's opt-in cure; `all` runs every one but those of notes.")


@contextmanager
def _until_the_pipe_closes() -> Iterator[None]:
    """A reader such as `head` may have seen enough. That is no error, and leaves the exit code as it is."""
    try:
        yield
        sys.stdout.flush()
    except OSError as error:
        is_so_on_windows = sys.platform == "win32" and error.errno == errno.EINVAL and error.filename is None
        if not (isinstance(error, BrokenPipeError) or is_so_on_windows):
            raise
        for stream in sys.stdout, sys.stderr:  # or Python fails again when it flushes them at exit
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


@contextmanager
def _for_machines() -> Iterator[None]:
    with speaking(ENGLISH), with_the_usual_command():
        yield


@contextmanager
def failures(command: str, output_format: str = "text") -> Iterator[None]:
    """Ends with a sentence and exit code 2. A machine format is English throughout, and still gets a valid document."""
    is_for_machines = output_format in ("json", "junit", "github")
    with _for_machines() if is_for_machines else nullcontext():
        try:
            with _until_the_pipe_closes():
                yield
        except Exception as error:
            message = str(as_doctor_error(error))
            with _until_the_pipe_closes():
                Page(sys.stderr).line((tr("Error: "), "bad"), message)
                if is_for_machines:
                    write_machine(Report(command=command, sessions=(), exit_code=2), output_format, error=message)
            sys.exit(2)
        except KeyboardInterrupt:
            advice = tr("Interrupted. Each log is either as it was or wholly done; run the command again to finish.")
            Page(sys.stderr).paragraph(advice)
            sys.exit(130)


def write_machine(
    report: Report,
    output_format: str,
    fail_on: str = "problem",
    error: str | None = None,
    more: Json | None = None,
    *,
    with_titles: bool = False,
) -> None:
    """`more` are a command's own members of the JSON."""
    from sessiondoctor._report import machine_formats

    if output_format == "json":
        click.echo(machine_formats.as_json(report, error, more, with_titles=with_titles))
    elif output_format == "junit":
        from sessiondoctor._run.results import exit_code

        click.echo(
            machine_formats.as_junit(report, [bool(exit_code([one], fail_on)) for one in report.sessions], error)
        )
    else:
        for annotation in machine_formats.annotations(report, error):
            click.echo(annotation.encode())


def finish(
    report: Report,
    output_format: str,
    as_text: Callable[[Page], None],
    fail_on: str = "problem",
    *,
    quiet: bool = False,
    more: Callable[[], Json] = dict,
    asked: "OwnDsh | None" = None,
    with_titles: bool = False,
) -> NoReturn:
    was_wrong = report.exit_code or any(one.problems or one.error or one.cured for one in report.sessions)
    speaks = was_wrong or not quiet
    about_dsh = (
        {"dsh": {"path": plain(asked.path), "version": asked.version, "format": asked.format_number}} if asked else {}
    )
    with _until_the_pipe_closes():
        if asked and speaks:
            words = tr("Asked dsh {version}, at {path}", version=asked.version, path=short_path(str(asked.path)))
            Page(sys.stdout if output_format == "text" else sys.stderr).line((words, "faint"))
        if output_format != "text":
            write_machine(report, output_format, fail_on, more=more() | about_dsh, with_titles=with_titles)
        if speaks and output_format == "text":
            as_text(Page(sys.stdout))
        elif speaks:
            ill = sum(bool(one.problems) for one in report.sessions)
            Page(sys.stderr).line(f"doctor {report.command}: {len(report.sessions)} checked, {ill} with problems")
    sys.exit(report.exit_code)
