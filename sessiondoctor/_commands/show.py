"""`show`: reads one session for its timeline."""

from collections.abc import Iterator
from contextlib import contextmanager

from sessiondoctor._conversation.contents import Contents
from sessiondoctor._run.contents import read_contents
from sessiondoctor._run.opening import open_session
from sessiondoctor._run.options import Options
from sessiondoctor._store.selection import PathOrId


@contextmanager
def show(name: PathOrId, options: Options) -> Iterator[Contents]:
    """A stale log is shown too, since the timeline starts by saying that it is one."""
    with open_session(name, options, even_if_stale=True) as session:
        yield read_contents(session)
