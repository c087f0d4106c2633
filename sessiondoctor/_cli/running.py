"""Runs a verb for the command line: fills in its request, prints its result, and ends with its exit code."""

import errno
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import TYPE_CHECKING, NoReturn, TypeVar

import click

from sessiondoctor._codec.values import Json
from sessiondoctor._errors import INTERRUPTED, as_doctor_error
from sessiondoctor._language import ENGLISH, speaking, tr
from sessiondoctor._own_command import with_the_usual_command
from sessiondoctor._paths import absolute
from sessiondoctor._report.page import Page, short_path
from sessiondoctor._report.progress_bar import progress_bar
from sessiondoctor._report.sessions import write_missing_views
from sessiondoctor._results import Report
from sessiondoctor._store import files
from sessiondoctor._store.temporary import remove_leftovers

if TYPE_CHECKING:
    from sessiondoctor._run.options import Request
    from sessiondoctor._verbs import Done

_Request = TypeVar("_Request", bound="Request")
_Result = TypeVar("_Result")

WRITE_CODES = "0 all done, 1 problems remain, 2 could not run, 3 a session is in use"
READ_CODES = "0 done, 2 could not run"
TYPED_WORDS = "sessiondoctor.typed_words"  # the key of the command line's arguments in click's `meta`
_FOR_PRINTING = ("output_format", "quiet", "titles")  # options that no verb needs to know


def epilog(codes: str, *examples: str) -> str:
    return "\b\nExamples:\n" + "\n".join(f"  {example}" for example in examples) + f"\n\nExit codes: {codes}."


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


def _print_for_machines(
    report: Report, output_format: str, error: str | None = None, members: Json | None = None, *, titles: bool = False
) -> None:
    from sessiondoctor._report import machine_formats

    if output_format == "json":
        click.echo(machine_formats.as_json(report, error, members, with_titles=titles))
    elif output_format == "junit":
        click.echo(machine_formats.as_junit(report, error))
    else:
        for annotation in machine_formats.annotations(report, error):
            click.echo(annotation.encode())


@contextmanager
def reporting_failures(command: str, output_format: str = "text") -> Iterator[None]:
    """Ends with a sentence and exit code 2. A machine format is English throughout, and still gets a valid document."""
    with nullcontext() if output_format == "text" else _for_machines():
        try:
            remove_leftovers()
            with _until_the_pipe_closes():
                yield
        except Exception as error:
            message = str(as_doctor_error(error))
            with _until_the_pipe_closes():
                Page(sys.stderr).line((tr("Error: "), "bad"), message)
                if output_format != "text":
                    _print_for_machines(Report(command=command, sessions=(), exit_code=2), output_format, message)
            sys.exit(2)
        except KeyboardInterrupt:
            advice = tr("Interrupted. Each log is either unchanged or fully written; run the command again to finish.")
            Page(sys.stderr).paragraph(advice)
            sys.exit(INTERRUPTED)


class _Verb(click.Command):
    def invoke(self, ctx: click.Context) -> None:
        with reporting_failures(self.name or "", ctx.params.get("output_format", "text")):
            super().invoke(ctx)


verb = partial(click.command, cls=_Verb)


def _expanded(word: str) -> list[str]:
    """The shells of Windows leave patterns to the program."""
    is_a_pattern = sys.platform == "win32" and not files.exists(absolute(word))
    return (files.paths_matching(word) if is_a_pattern else []) or [word]


def run(work: Callable[[_Request], _Result], kind: type[_Request], given: Json, label: str = "") -> _Result:
    """`given` are the command's options, which are named as the request's members. `label` is for the progress bar."""
    members = {name: value for name, value in given.items() if value is not None and name not in _FOR_PRINTING}
    if "targets" in members:
        members["targets"] = [path for word in members["targets"] for path in _expanded(word)]
    if "session" in members and len(paths := _expanded(members["session"])) == 1:
        members["session"] = paths[0]
    members.setdefault("home", click.get_current_context().find_root().params.get("home"))  # it may precede the verb
    with progress_bar(label, quiet=given.get("quiet", False) or not label) as progress:
        return work(kind(**members, progress=progress))


def run_and_print(work: Callable[[_Request], "Done"], kind: type[_Request], given: Json, label: str = "") -> NoReturn:
    done, output_format = run(work, kind, given, label), given["output_format"]
    report = done.report
    was_wrong = report.exit_code or any(one.problems or one.error or one.cured for one in report.sessions)
    speaks = was_wrong or done.is_noteworthy or not given.get("quiet")
    page = Page(sys.stdout if output_format == "text" else sys.stderr)
    with _until_the_pipe_closes():
        if report.asked and speaks:
            words = tr(
                "Asked dsh {version}, at {path}", version=report.asked.version, path=short_path(report.asked.path)
            )
            page.line((words, "faint"))
            write_missing_views(page, report.asked)
        if output_format != "text":
            _print_for_machines(report, output_format, members=done.json_members, titles=given.get("titles", False))
        if speaks and output_format == "text":
            done.write(page)
        elif speaks and report.sessions:
            ill = sum(bool(one.problems) for one in report.sessions)
            page.line(f"doctor {report.command}: {len(report.sessions)} checked, {ill} with problems")
    sys.exit(report.exit_code)
