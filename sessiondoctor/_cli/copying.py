"""The commands that make a new session from an old one: rescue, rewind. Each imports its work when it runs."""

from pathlib import Path

import click
from msgspec.structs import replace

from sessiondoctor._cli import common, homes, own_dsh
from sessiondoctor._cli.common import epilog, failures, finish, format_option
from sessiondoctor._language import tr
from sessiondoctor._limits import FEWEST_TOKENS
from sessiondoctor._report.progress_bar import progress_bar
from sessiondoctor._run.options import Options

_model_option = click.option(
    "--model",
    metavar="PROVIDER/MODEL",
    help="The model to go on with, by its ids in dsh's settings.  [default: the session's]",
)
_title_option = click.option("--title", metavar="TEXT", help="The new session's title.")


@click.command(
    epilog=epilog(
        "0 written, 1 the new session has a problem too, 2 could not run",
        "doctor rescue 9456f203",
        "doctor rescue 9456f203 --tokens 30000 --dry-run",
    )
)
@common.session
@click.option(
    "--tokens",
    type=click.IntRange(FEWEST_TOKENS),
    metavar="N",
    help="The most that the history may take.  [default: 100000, or less for a model with a smaller window]",
)
@_model_option
@_title_option
@own_dsh.option
@common.dry_run
@format_option("text", "json")
@homes.home
@common.max_size
def rescue(
    session: str,
    tokens: int | None,
    model: str | None,
    title: str | None,
    dsh: str | None,
    dry_run: bool,
    output_format: str,
    max_size: int,
) -> None:
    """Go on in a new session, whatever the error. Quit dsh first.

    The new session retells the conversation as plain text, which any provider takes, and hands the work over: the
    model, the to-dos, the goal, your answers and the changed files. The original stays as it is.
    """
    with failures("rescue", output_format):
        from sessiondoctor._repair.state import Wishes
        from sessiondoctor._report import new_session_json, new_session_text
        from sessiondoctor._report.sessions import Invocation
        from sessiondoctor._verbs import rescue

        options = Options(dry_run=dry_run, max_size=max_size)
        with own_dsh.asking(dsh, options) as options, progress_bar(tr("Reading")) as progress:
            done = rescue.rescue(
                session, tokens, Wishes.parse(model, title), replace(options, progress=progress).with_bit_search()
            )
        new = Invocation([str(Path(done.report.sessions[0].file).parent)], dsh=options.dsh_as_named)
        finish(
            done.report,
            output_format,
            lambda page: new_session_text.rescued(page, done, new),
            more=lambda: new_session_json.rescued(done),
            asked=options.dsh,
        )


@click.command(
    epilog=epilog("0 written, 2 could not run", "doctor rewind 9456f203", "doctor rewind 9456f203 --to-turn 12")
)
@common.session
@click.option(
    "--to-turn", type=click.IntRange(1), metavar="N", help="The last turn to keep.  [default: the last good one]"
)
@_model_option
@_title_option
@own_dsh.option
@common.dry_run
@format_option("text", "json")
@homes.home
@common.max_size
def rewind(
    session: str,
    to_turn: int | None,
    model: str | None,
    title: str | None,
    dsh: str | None,
    dry_run: bool,
    output_format: str,
    max_size: int,
) -> None:
    """Start a new session from an earlier turn. Quit dsh first.

    It keeps the tool calls and their output, and so also whatever in them a provider rejects; then use `rescue`.
    The original stays as it is.
    """
    with failures("rewind", output_format):
        from sessiondoctor._repair.state import Wishes
        from sessiondoctor._report import new_session_json, new_session_text
        from sessiondoctor._report.sessions import Invocation
        from sessiondoctor._verbs import rewind

        with own_dsh.asking(dsh, Options(dry_run=dry_run, max_size=max_size)) as options:
            done = rewind.rewind(session, to_turn, Wishes.parse(model, title), options)
        new = Invocation([str(Path(done.report.sessions[0].file).parent)], dsh=options.dsh_as_named)
        finish(
            done.report,
            output_format,
            lambda page: new_session_text.rewound(page, done, new),
            more=lambda: new_session_json.rewound(done),
            asked=options.dsh,
        )
