"""`export`: reads one session with its subagents and images."""

from collections.abc import Iterator
from contextlib import contextmanager

from sessiondoctor._run.family import Family, family_of
from sessiondoctor._run.opening import open_session
from sessiondoctor._run.options import Options
from sessiondoctor._store.selection import PathOrId


@contextmanager
def export(name: PathOrId, options: Options, *, with_subagents: bool, as_whole_logs: bool = False) -> Iterator[Family]:
    """Lines and images are read on demand, until the block ends."""
    with open_session(name, options) as session:
        yield family_of(session, with_subagents=with_subagents, as_whole_logs=as_whole_logs)
