"""The sidebar's list, for the notes about what it shows."""

from contextlib import suppress

from sessiondoctor._errors import DoctorError
from sessiondoctor._store.listing import Store
from sessiondoctor._store.workspaces import LIST_FILE, Workspaces


def sidebar_of(store: Store) -> Workspaces | None:
    """None if there is none, or it cannot be read."""
    with suppress(OSError, DoctorError):
        if store.is_in_a_home and (data := store.content_of(store.home / LIST_FILE)):
            return Workspaces(store.home, data)
    return None
