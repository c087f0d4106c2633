"""The options that say which homes a command works on, and whether a running dsh stops it."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import click

from sessiondoctor._errors import DoctorError
from sessiondoctor._language import tr
from sessiondoctor._paths import absolute, plain
from sessiondoctor._store.layout import NAMED_HOME
from sessiondoctor._store.running import OVERRULE

_Callback = Callable[[click.Context, click.Parameter, str | bool | None], None]


@contextmanager
def _variable(name: str, value: str) -> Iterator[None]:
    before = os.environ.get(name)
    os.environ[name] = value
    try:
        yield
    finally:
        del os.environ[name]
        os.environ.update({} if before is None else {name: before})


def _setting(name: str) -> _Callback:
    """In the environment, the option reaches the one place that needs it, in worker processes too."""

    def callback(context: click.Context, parameter: click.Parameter, value: str | bool | None) -> None:
        if value and not context.resilient_parsing:
            text = plain(absolute(value)) if isinstance(value, str) else "1"
            # The root context is closed even if a later option is refused.
            context.find_root().with_resource(_variable(name, text))

    return callback


home = click.option(
    "--home",
    metavar="DIR",
    expose_value=False,
    callback=_setting(NAMED_HOME),
    help="The dsh home.  [default: $DSH_HOME, else ~/.dsh]",
)
even_if_running = click.option(
    "--even-if-running",
    is_flag=True,
    expose_value=False,
    callback=_setting(OVERRULE),
    help="Write even while a dsh that takes no lock runs on the home.",
)
all_homes = click.option("--all-homes", is_flag=True, help="Work on every home that `doctor info` lists.")


def chosen_paths(paths: tuple[str, ...], *, in_all_homes: bool) -> tuple[str, ...]:
    from sessiondoctor._report.page import short_path
    from sessiondoctor._store import installations

    if in_all_homes and paths:
        raise DoctorError(tr("give either a TARGET or --all-homes"))
    return tuple(short_path(str(place)) for place in installations.all_homes()) if in_all_homes else paths
