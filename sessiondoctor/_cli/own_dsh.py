"""The option that has the user's own dsh asked."""

from collections.abc import Iterator
from contextlib import contextmanager

import click
from click.core import ParameterSource

from sessiondoctor._errors import DoctorError
from sessiondoctor._language import tr
from sessiondoctor._run.options import Options, with_own_dsh

option = click.option(
    "--dsh",
    metavar="PATH|auto",
    help="Have this dsh judge each session, and each log before it is written.  [default: $SESSIONDOCTOR_DSH]",
)


@contextmanager
def asking(named: str | None, options: Options) -> Iterator[Options]:
    source = click.get_current_context().get_parameter_source("target_format")
    with with_own_dsh(named, options) as chosen:
        if source is ParameterSource.COMMANDLINE and chosen.target_format is not options.target_format:
            raise DoctorError(
                tr(
                    "the dsh that is asked sets the format, which is v{number}; leave out --target or --to",
                    number=chosen.target_format.number,
                )
            )
        yield chosen
