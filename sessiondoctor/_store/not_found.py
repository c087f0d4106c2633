"""The errors for a target that leads to no log. Each says where else the sessions may be."""

from collections.abc import Iterable
from pathlib import Path

from sessiondoctor import _sandbox
from sessiondoctor._errors import DoctorError, OutOfReach
from sessiondoctor._language import tr
from sessiondoctor._store.homes import HomeChoice
from sessiondoctor._store.installations import other_homes
from sessiondoctor._store.inventory import Inventory
from sessiondoctor._store.recognising import is_another_archive
from sessiondoctor._store.selection import ids_matching
from sessiondoctor._store.sqlite import databases


def with_what_is_out_of_reach(message: str, places: Iterable[OutOfReach]) -> DoctorError:
    for place in places:
        message = tr("{message}. A store is out of reach: {place}", message=message, place=place.with_its_path())
    return DoctorError(message)


def unknown_id(text: str, choice: HomeChoice) -> DoctorError:
    inventory = Inventory(choice.path)
    message = tr("{text} is neither a path nor the id of a session in {root}", text=text, root=inventory.first_root)
    for home in other_homes(choice):
        if ids_matching(text, Inventory(home).folders_by_id):
            spelling = f'"{home}"' if " " in str(home) else home
            return DoctorError(tr("{message}. Another home has it: add --home {home}", message=message, home=spelling))
    return with_what_is_out_of_reach(message, inventory.stores_out_of_reach)


def refuse_other_archives(name: str, head: bytes) -> None:
    if is_another_archive(name, head):
        raise DoctorError(tr("{name} is an archive, but no ZIP; unpack it, and name what comes out", name=name))


def refuse_sqlite(folder: Path) -> None:
    if found := databases(folder / "sessions") or databases(folder):
        raise DoctorError(
            tr("the sessions are in dsh's SQLite store, {found}, which the doctor does not read", found=found[0])
        )


def no_store(inventory: Inventory, choice: HomeChoice) -> DoctorError:
    home = inventory.home
    refuse_sqlite(home)
    if not home.exists() and _sandbox.may_hide(home):
        return DoctorError(_sandbox.unseen(home))
    message = tr("there is no dsh store at {root}; name one, or set DSH_HOME", root=inventory.first_root)
    for other in other_homes(choice)[:1]:
        message = tr("{message}. There is one in {other}", message=message, other=other)
    return with_what_is_out_of_reach(message, inventory.stores_out_of_reach)
