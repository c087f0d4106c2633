"""The options that several verbs have. Each is named as the member of the request that it fills in."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import timedelta
from typing import Any, TypeVar

import click

from sessiondoctor._formats.format import DEFAULT_TARGET, TARGETS, Format
from sessiondoctor._language import tr
from sessiondoctor._report.page import short_id
from sessiondoctor._variables import Variables
from sessiondoctor._words import SECONDS_PER_UNIT

_Command = TypeVar("_Command", bound=Callable[..., Any])


def complete_rules(context: click.Context, parameter: click.Parameter, typed: str) -> list[str]:
    from sessiondoctor._rules.registry import rules

    names = [*rules(), "all"] if parameter.name == "allow" else list(rules())
    return [name for name in names if name.startswith(typed)]


def complete_sessions(context: click.Context, parameter: click.Parameter, typed: str) -> list[Any]:
    from click.shell_completion import CompletionItem

    from sessiondoctor._store.inventory import Inventory

    ids: set[str] = set()
    with suppress(OSError):
        names = Inventory(Variables.read().home).folders_by_id
        spellings = (short_id(name) if short_id(name).startswith(typed) else name for name in names)
        ids = {name for name in spellings if name.startswith(typed) and re.fullmatch(r"[\w.-]+", name, re.ASCII)}
    return [*sorted(ids)] or [CompletionItem(typed, type="file")]


def _size(context: click.Context, parameter: click.Parameter, text: str | None) -> int | None:
    if text is None:
        return None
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
    return timedelta(seconds=sum(float(number) * SECONDS_PER_UNIT[unit] for number, unit in re.findall(part, text)))


def long_duration(context: click.Context, parameter: click.Parameter, text: str) -> timedelta | None:
    """For a time that is usually months. There, people mean months by `m`, which `duration` reads as minutes."""
    if re.search(r"[0-9] ?m", text.lower()) and "h" not in text.lower().partition("m")[0]:
        raise click.BadParameter(tr("m would mean minutes; give the time in days or weeks, such as 180d or 26w"))
    try:
        return duration(context, parameter, text)
    except click.BadParameter:
        raise click.BadParameter(tr("give a time such as 12h, 90d or 26w")) from None


targets = click.argument("targets", nargs=-1, metavar="[PATH]...", shell_complete=complete_sessions)
session = click.argument("session", shell_complete=complete_sessions)
verbose = click.option("-v", "--verbose", is_flag=True, help="Add paths and line numbers, and list every finding.")
home = click.option("--home", metavar="DIR", help="The dsh home.  [default: $DSH_HOME, else ~/.dsh]")
dry_run = click.option("--dry-run", is_flag=True, help="Show what would happen, and write nothing.")
quiet = click.option("-q", "--quiet", is_flag=True, help="Print only when something is wrong.")
empty_ok = click.option("--empty-ok", is_flag=True, help="Exit with 0 if a store or a folder has no sessions yet.")
since = click.option(
    "--since",
    metavar="DURATION",
    callback=duration,
    help="Check only sessions that changed within this time, such as 12h or 7d. Problems that break the whole "
    "store are still reported.",
)
max_size = click.option(
    "--max-size",
    metavar="SIZE",
    callback=_size,
    help="Refuse a log that is larger than this when decompressed.  [default: 2G]",
)
jobs = click.option(
    "-j",
    "--jobs",
    type=click.IntRange(1),
    metavar="N",
    help="Worker processes.  [default: one per core, for large work]",
)


all_homes = click.option("--all-homes", is_flag=True, help="Work on every home that `doctor info` lists.")


even_if_running = click.option(
    "--even-if-running", is_flag=True, help="Write even while a dsh that takes no lock runs on the home."
)
dsh = click.option(
    "--dsh",
    metavar="PATH|auto",
    help="Have this dsh judge each session, and each log before it is written.  [default: $SESSIONDOCTOR_DSH]",
)


model = click.option(
    "--model",
    metavar="PROVIDER/MODEL",
    help="The model to go on with, by its ids in dsh's settings.  [default: the session's]",
)


title = click.option("--title", metavar="TEXT", help="The new session's title.")


def format_choice(name: str, text: str, formats: Sequence[Format]) -> Callable[[_Command], _Command]:
    choices = ", ".join(f"{each.number} ({each.releases})" for each in formats)
    text = (
        f"{text}, as a release or as its format: {choices}.  [default: the installed dsh, else {DEFAULT_TARGET.number}]"
    )
    return click.option(name, "target", metavar="RELEASE", help=text)


target = format_choice("--target", "Your dsh", TARGETS)


def rules_option(name: str, text: str) -> Callable[[_Command], _Command]:
    return click.option(name, multiple=True, metavar="RULE", shell_complete=complete_rules, help=f"{text} Repeatable.")


def output_format(*formats: str) -> Callable[[_Command], _Command]:
    return click.option("--format", "output_format", type=click.Choice(formats), default=formats[0], show_default=True)


allow = rules_option("--allow", "Run this rule's opt-in repair. `all` runs every one, except those for notes.")
