from collections.abc import Iterator
from typing import Never

from sessiondoctor._language import tr
from sessiondoctor._paths import plain
from sessiondoctor._rules import stages
from sessiondoctor._rules.fault import NOTE, Fault
from sessiondoctor._rules.rule import Rule
from sessiondoctor._rules.views.imported_log import ImportedLog


def check(imported: ImportedLog) -> Iterator[Fault[Never]]:
    """Finds a restored session whose own store is not on this machine, or is not named by any profile."""
    store, root = imported.own_store, plain(imported.own_store.root)
    if store.instead_of:
        yield Fault(
            None, tr("its store {old} is not known here, so it went to {root}", old=store.instead_of, root=root), NOTE
        )
    elif store.is_unseen_by_dsh:
        detail = tr(
            "it is back in {root}, where dsh looks only once you have restored the profile that names that store",
            root=root,
        )
        yield Fault(None, detail, NOTE)


RULE = Rule(
    id="restored-store",
    stage=stages.IMPORTING,
    kind="note",
    cause="A backup holds no settings, so the profile that named a restored session's store may be missing.",
    fix_help="Put the profile's `cordis.patch.yml` back, with the store as the `root` of `session-persistence-jsonl`.",
    check=check,
)
