"""The public functions. Each loads its verb when it is called, so that importing the package stays quick."""

import os
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, TypeVar, cast

from msgspec.structs import replace

from sessiondoctor._errors import as_doctor_error
from sessiondoctor._limits import DECODED_BYTES
from sessiondoctor._public_results import Report, make_public

if TYPE_CHECKING:
    from sessiondoctor._run.options import Request
    from sessiondoctor._verbs import Done

_PathOrId = str | os.PathLike[str]
_Request = TypeVar("_Request", bound="Request")
_Item = TypeVar("_Item")


def _run(verb: Callable[[_Request], "Done"], request: _Request) -> Report:
    """A function cannot tell its default `target` from one that was given, so a dsh overrules either."""
    try:
        return make_public(verb(replace(request, dsh_overrules_target=True)).report)
    except OSError as error:
        raise as_doctor_error(error) from error


def _as_tuple(given: Iterable[_Item]) -> tuple[_Item, ...]:
    """One text or path counts as a list of one."""
    return (cast("_Item", given),) if isinstance(given, str | os.PathLike) else tuple(given)


def scan(
    *targets: _PathOrId,
    home: _PathOrId | None = None,
    target: int | str | None = 4,
    jobs: int | None = 1,
    max_size: int = DECODED_BYTES,
    dsh: _PathOrId | None = None,
) -> Report:
    """Check logs and write nothing. `target` is the user's dsh: a format, a release, or None for the installed one.

    `dsh` is the path of a dsh to ask, or "auto". That dsh then sets the target.
    """
    from sessiondoctor._verbs.scan import ScanRequest, scan

    return _run(scan, ScanRequest(targets=targets, home=home, target=target, jobs=jobs, max_size=max_size, dsh=dsh))


def fix(
    *targets: _PathOrId,
    home: _PathOrId | None = None,
    target: int | str | None = None,
    allow: Iterable[str] = (),
    backup: bool = True,
    dry_run: bool = False,
    output: _PathOrId | None = None,
    jobs: int | None = 1,
    max_size: int = DECODED_BYTES,
    dsh: _PathOrId | None = None,
) -> Report:
    """Repair logs in place, or write a repaired copy of one ZIP file or log to `output`."""
    from sessiondoctor._verbs.fix import FixRequest, fix

    return _run(
        fix,
        FixRequest(
            targets=targets,
            home=home,
            target=target,
            allow=_as_tuple(allow),
            backup=backup,
            dry_run=dry_run,
            output=output,
            jobs=jobs,
            max_size=max_size,
            dsh=dsh,
        ),
    )


def migrate(
    *targets: _PathOrId,
    home: _PathOrId | None = None,
    to: int | str | None = None,
    allow: Iterable[str] = (),
    dry_run: bool = False,
    jobs: int | None = 1,
    max_size: int = DECODED_BYTES,
    dsh: _PathOrId | None = None,
) -> Report:
    """Write each old log again beside the original: for the format or release `to`, else for the installed dsh."""
    from sessiondoctor._run.options import Request
    from sessiondoctor._verbs.migrate import migrate

    return _run(
        migrate,
        Request(
            targets=targets,
            home=home,
            target=to,
            allow=_as_tuple(allow),
            dry_run=dry_run,
            jobs=jobs,
            max_size=max_size,
            dsh=dsh,
        ),
    )


def undo(
    *targets: _PathOrId,
    home: _PathOrId | None = None,
    run: int | None = None,
    force: bool = False,
    dry_run: bool = False,
) -> Report:
    """Take back a run: by default the last one that still stands."""
    from sessiondoctor._verbs.undo import UndoRequest, undo

    return _run(undo, UndoRequest(targets=targets, home=home, run=run, force=force, dry_run=dry_run))


def rescue(
    session: _PathOrId,
    *,
    home: _PathOrId | None = None,
    tokens: int | None = None,
    model: str | None = None,
    title: str | None = None,
    target: int | str | None = None,
    dry_run: bool = False,
    max_size: int = DECODED_BYTES,
    dsh: _PathOrId | None = None,
) -> Report:
    """Write a new session that retells this one as plain text. `model` is "PROVIDER/MODEL"."""
    from sessiondoctor._verbs.rescue import RescueRequest, rescue

    return _run(
        rescue,
        RescueRequest(
            session=session,
            home=home,
            tokens=tokens,
            model=model,
            title=title,
            target=target,
            dry_run=dry_run,
            max_size=max_size,
            dsh=dsh,
        ),
    )


def rewind(
    session: _PathOrId,
    *,
    home: _PathOrId | None = None,
    to_turn: int | None = None,
    model: str | None = None,
    title: str | None = None,
    dry_run: bool = False,
    max_size: int = DECODED_BYTES,
    dsh: _PathOrId | None = None,
) -> Report:
    """Write a new session with the turns up to `to_turn`: by default the last good one."""
    from sessiondoctor._verbs.rewind import RewindRequest, rewind

    return _run(
        rewind,
        RewindRequest(
            session=session,
            home=home,
            to_turn=to_turn,
            model=model,
            title=title,
            dry_run=dry_run,
            max_size=max_size,
            dsh=dsh,
        ),
    )


def move(
    old: _PathOrId,
    new: _PathOrId,
    *,
    home: _PathOrId | None = None,
    dry_run: bool = False,
    max_size: int = DECODED_BYTES,
) -> Report:
    """Give the sessions of the project folder `old` the folder `new`."""
    from sessiondoctor._verbs.move import MoveRequest, move

    return _run(move, MoveRequest(old=old, new=new, home=home, dry_run=dry_run, max_size=max_size))


def import_sessions(
    *sources: _PathOrId,
    home: _PathOrId | None = None,
    workspace: _PathOrId | None = None,
    only: Iterable[str] = (),
    trust: bool = False,
    target: int | str | None = None,
    allow: Iterable[str] = (),
    dry_run: bool = False,
    max_size: int = DECODED_BYTES,
    dsh: _PathOrId | None = None,
) -> Report:
    """Bring exports, logs, a backup or another home into `home`.

    With `trust`, an export or a loose log keeps its permissions, its goal and its schedules.
    """
    from sessiondoctor._verbs.importing import ImportRequest, import_sessions

    return _run(
        import_sessions,
        ImportRequest(
            targets=sources,
            home=home,
            workspace=workspace,
            only=_as_tuple(only),
            trust=trust,
            target=target,
            allow=_as_tuple(allow),
            dry_run=dry_run,
            max_size=max_size,
            dsh=dsh,
        ),
    )


def export(
    session: _PathOrId,
    output: _PathOrId,
    *,
    home: _PathOrId | None = None,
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
    from sessiondoctor._verbs.export import ExportRequest, export

    return _run(
        export,
        ExportRequest(
            session=session,
            output=output,
            home=home,
            format=format,
            turns=None if turns is None else str(turns),
            no_tools=not tools,
            no_reasoning=not reasoning,
            mask_secrets=mask_secrets,
            keep_secrets=keep_secrets,
            mask=_as_tuple(mask),
            redact=redact,
            max_size=max_size,
        ),
    )


def list_sessions(
    *targets: _PathOrId,
    home: _PathOrId | None = None,
    search: str | None = None,
    tools: bool = False,
    target: int | str | None = 4,
    jobs: int | None = 1,
    max_size: int = DECODED_BYTES,
) -> Report:
    """The sessions with their health, or only those with `search` in the title, a prompt or a reply."""
    from sessiondoctor._verbs.listing import ListRequest, list_sessions

    return _run(
        list_sessions,
        ListRequest(
            targets=targets, home=home, search=search, tools=tools, target=target, jobs=jobs, max_size=max_size
        ),
    )


def backup(
    folder: _PathOrId,
    *,
    home: _PathOrId | None = None,
    stores: Iterable[_PathOrId] = (),
    start_anew: bool = False,
    dry_run: bool = False,
) -> Report:
    """Bring the copy of the home's sessions in `folder` up to date. `stores` are those that no profile leads to."""
    from sessiondoctor._verbs.backup import BackupRequest, backup

    return _run(
        backup,
        BackupRequest(folder=folder, home=home, stores=_as_tuple(stores), start_anew=start_anew, dry_run=dry_run),
    )
