"""The public functions. Each loads its machinery when it is called, so that importing the package stays quick."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from msgspec.structs import replace

from sessiondoctor._errors import DoctorError, as_doctor_error
from sessiondoctor._language import tr
from sessiondoctor._limits import DECODED_BYTES, FEWEST_TOKENS
from sessiondoctor._public_results import Report, make_public

_PathOrId = str | os.PathLike[str]


@contextmanager
def _doctor_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise as_doctor_error(error) from error


def _at_least(least: int, name: str, number: int | None) -> int | None:
    if number is not None and number < least:
        raise DoctorError(tr("{name} must be at least {least}", name=name, least=least))
    return number


def _texts(given: Iterable[str]) -> tuple[str, ...]:
    return (given,) if isinstance(given, str) else tuple(given)


def scan(
    *targets: _PathOrId,
    target: int = 4,
    jobs: int | None = 1,
    max_size: int = DECODED_BYTES,
    dsh: _PathOrId | None = None,
) -> Report:
    """Check logs and write nothing. `target` is the newest format that the user's dsh reads: 0, 3 or 4.

    `dsh` is the path of a dsh to ask, or "auto". That dsh then sets the target.
    """
    from sessiondoctor._run import options
    from sessiondoctor._verbs import scan

    chosen = options.Options(target_format=options.chosen_format(target), jobs=jobs, max_size=max_size)
    with options.with_own_dsh(dsh, chosen) as chosen:
        return make_public(scan.scan(targets, chosen))


def fix(
    *targets: _PathOrId,
    target: int = 4,
    allow: Iterable[str] = (),
    backup: bool = True,
    dry_run: bool = False,
    output: _PathOrId | None = None,
    jobs: int | None = 1,
    max_size: int = DECODED_BYTES,
    dsh: _PathOrId | None = None,
) -> Report:
    """Repair logs in place, or write a repaired copy of one ZIP file or log to `output`."""
    from sessiondoctor._run import options
    from sessiondoctor._verbs import fix

    chosen = options.Options(
        target_format=options.chosen_format(target),
        allow=options.allowed(allow),
        backup=backup,
        dry_run=dry_run,
        jobs=jobs,
        max_size=max_size,
    )
    with options.with_own_dsh(dsh, chosen) as chosen:
        return make_public(fix.fix(targets, chosen, output=None if output is None else Path(output)))


def migrate(
    *targets: _PathOrId,
    to: int = 4,
    allow: Iterable[str] = (),
    dry_run: bool = False,
    jobs: int | None = 1,
    max_size: int = DECODED_BYTES,
    dsh: _PathOrId | None = None,
) -> Report:
    """Write each old log again in format `to`, 3 or 4, beside the original."""
    from sessiondoctor._formats.format import MIGRATION_TARGETS
    from sessiondoctor._run import options
    from sessiondoctor._verbs import migrate

    chosen = options.Options(
        target_format=options.chosen_format(to, MIGRATION_TARGETS),
        allow=options.allowed(allow),
        dry_run=dry_run,
        jobs=jobs,
        max_size=max_size,
    )
    with options.with_own_dsh(dsh, chosen) as chosen:
        return make_public(migrate.migrate(targets, chosen))


def undo(*targets: _PathOrId, run: int | None = None, force: bool = False, dry_run: bool = False) -> Report:
    """Take back a run: by default the last one that still stands."""
    from sessiondoctor._verbs import undo

    return make_public(undo.undo(targets, run, force=force, dry_run=dry_run))


def rescue(
    session: _PathOrId,
    *,
    tokens: int | None = None,
    model: str | None = None,
    title: str | None = None,
    dry_run: bool = False,
    max_size: int = DECODED_BYTES,
    dsh: _PathOrId | None = None,
) -> Report:
    """Write a new session that retells this one as plain text. `model` is "PROVIDER/MODEL"."""
    from sessiondoctor._repair.state import Wishes
    from sessiondoctor._run import options
    from sessiondoctor._verbs import rescue

    tokens, wishes = _at_least(FEWEST_TOKENS, "tokens", tokens), Wishes.parse(model, title)
    with _doctor_errors(), options.with_own_dsh(dsh, options.Options(dry_run=dry_run, max_size=max_size)) as chosen:
        return make_public(rescue.rescue(session, tokens, wishes, chosen.with_bit_search()).report)


def rewind(
    session: _PathOrId,
    *,
    to_turn: int | None = None,
    model: str | None = None,
    title: str | None = None,
    dry_run: bool = False,
    max_size: int = DECODED_BYTES,
    dsh: _PathOrId | None = None,
) -> Report:
    """Write a new session with the turns up to `to_turn`: by default the last good one."""
    from sessiondoctor._repair.state import Wishes
    from sessiondoctor._run import options
    from sessiondoctor._verbs import rewind

    to_turn, wishes = _at_least(1, "to_turn", to_turn), Wishes.parse(model, title)
    with _doctor_errors(), options.with_own_dsh(dsh, options.Options(dry_run=dry_run, max_size=max_size)) as chosen:
        return make_public(rewind.rewind(session, to_turn, wishes, chosen).report)


def move(
    old: _PathOrId,
    new: _PathOrId,
    *,
    home: _PathOrId | None = None,
    dry_run: bool = False,
    max_size: int = DECODED_BYTES,
) -> Report:
    """Give the sessions of the project folder `old` the folder `new`."""
    from sessiondoctor._run.options import Options
    from sessiondoctor._store.project_folders import folder_move_for
    from sessiondoctor._verbs import move

    with _doctor_errors():
        folder_move = folder_move_for(os.fspath(old), os.fspath(new))
        return make_public(move.move(folder_move, home, Options(dry_run=dry_run, max_size=max_size)))


def import_sessions(
    *sources: _PathOrId,
    home: _PathOrId | None = None,
    workspace: _PathOrId | None = None,
    only: Iterable[str] = (),
    trust: bool = False,
    target: int = 4,
    allow: Iterable[str] = (),
    dry_run: bool = False,
    max_size: int = DECODED_BYTES,
    dsh: _PathOrId | None = None,
) -> Report:
    """Bring exports, logs, a backup or another home into `home`.

    With `trust`, an export or a loose log keeps its permissions, its goal and its schedules.
    """
    from sessiondoctor._run import options
    from sessiondoctor._verbs import importing

    if not sources:
        raise DoctorError(tr("name what to import"))
    chosen = options.Options(
        target_format=options.chosen_format(target), allow=options.allowed(allow), dry_run=dry_run, max_size=max_size
    )
    folder = None if workspace is None else os.fspath(workspace)
    with _doctor_errors(), options.with_own_dsh(dsh, chosen) as chosen:
        return make_public(
            importing.import_sessions(sources, home, folder, chosen, only=_texts(only), trust=trust).report
        )


def export(
    session: _PathOrId,
    output: _PathOrId,
    *,
    format: str | None = None,
    turns: str | int | None = None,
    tools: bool = True,
    reasoning: bool = True,
    mask_secrets: bool = False,
    keep_secrets: bool = False,
    mask: Iterable[str] = (),
    redact: bool = False,
    max_size: int = DECODED_BYTES,
) -> Report:
    """Write the conversation to `output`, whose name tells the format unless `format` does. `turns` is as "3-5".

    Markdown and HTML are masked unless `keep_secrets`. A log with a possible secret needs one of the two choices.
    """
    from sessiondoctor._report.excerpt import Excerpt
    from sessiondoctor._run.options import Options
    from sessiondoctor._run.results import report
    from sessiondoctor._store.output import write_output
    from sessiondoctor._verbs.export import Hiding, document_of

    excerpt = Excerpt.parse(None if turns is None else str(turns), with_tools=tools, with_reasoning=reasoning)
    hiding, options = (
        Hiding(_texts(mask), mask_secrets, keep_secrets, redact),
        Options(max_size=max_size).with_bit_search(),
    )
    with _doctor_errors():
        document = document_of(session, Path(output), format, excerpt, hiding, options)
        written = write_output(Path(output), document.data)
    return make_public(report("export", [replace(document.session, changes=(written,))], fail_on="never"))


def list_sessions(
    *targets: _PathOrId,
    search: str | None = None,
    tools: bool = False,
    target: int = 4,
    jobs: int | None = 1,
    max_size: int = DECODED_BYTES,
) -> Report:
    """The sessions with their health, or only those with `search` in the title, a prompt or a reply."""
    from sessiondoctor._run import options
    from sessiondoctor._verbs.listing import listing

    chosen = options.Options(target_format=options.chosen_format(target), jobs=jobs, max_size=max_size)
    with _doctor_errors():
        return make_public(listing(targets, search, chosen, None, in_tools=tools))


def backup(
    folder: _PathOrId,
    *,
    home: _PathOrId | None = None,
    stores: Iterable[_PathOrId] = (),
    start_anew: bool = False,
    dry_run: bool = False,
) -> Report:
    """Bring the copy of the home's sessions in `folder` up to date. `stores` are those that no profile leads to."""
    from sessiondoctor._verbs import backup

    with _doctor_errors():
        told = [stores] if isinstance(stores, str | os.PathLike) else list(stores)
        return make_public(
            backup.backup(folder, named_home=home, stores=told, start_anew=start_anew, dry_run=dry_run)[0]
        )
