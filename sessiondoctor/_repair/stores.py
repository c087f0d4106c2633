"""A store as the loop's patient. Its cures are steps on files, tried on the listing before any is carried out."""

from collections.abc import Callable, Hashable, Iterator, Sequence

from msgspec import Struct, structs

from sessiondoctor._errors import CannotFix
from sessiondoctor._formats.format import Format
from sessiondoctor._language import tr
from sessiondoctor._repair.audit import audit_store
from sessiondoctor._repair.patient import BuiltFix
from sessiondoctor._results import Finding
from sessiondoctor._rules import stages
from sessiondoctor._rules.fault import Fault, StoreEntry
from sessiondoctor._rules.registry import Inspection, inspections
from sessiondoctor._store.layout import link_in_store
from sessiondoctor._store.listing import Store
from sessiondoctor._store.steps import Rename, Write
from sessiondoctor._store.workspaces import Enter, StoreStep


def after_steps(store: Store, steps: Sequence[StoreStep]) -> Store:
    """The store as it will be."""
    later = store.after(step for step in steps if isinstance(step, Rename))
    later.entered |= {step.session for step in steps if isinstance(step, Enter)}
    later.rewritten = store.rewritten | {step.path: step.data[:] for step in steps if isinstance(step, Write)}
    return later


class StorePatient(Struct, frozen=True, eq=False):
    store: Store
    target_format: Format
    covers: Callable[[StoreEntry], bool] | None = None  # what the user named, if that is not the whole store

    def inspections(self) -> Iterator[Inspection[StoreStep]]:
        return inspections(stages.STORE, self.store)

    def key_of(self, fault: Fault[StoreStep]) -> Hashable:
        return fault.where, fault.about

    def located(self, finding: Finding, fault: Fault[StoreStep]) -> Finding:
        return finding

    def is_in_scope(self, fault: Fault[StoreStep]) -> bool:
        return self.covers is None or (isinstance(fault.where, StoreEntry) and self.covers(fault.where))

    def touched_by(self, edits: Sequence[StoreStep]) -> set[Hashable]:
        return {path for step in edits if isinstance(step, Rename) for path in step}

    def after(self, cures: Sequence[BuiltFix[StoreStep]]) -> "StorePatient":
        steps = [step for cure in cures for step in cure.edits]
        renames = [step for step in steps if isinstance(step, Rename)]
        for rename in renames:
            folder = rename.destination.parent
            if folder.is_relative_to(self.store.root) and (link := link_in_store(self.store.root.parent, folder)):
                raise CannotFix(tr("{name} is a link, and the doctor moves nothing through one", name=link.name))
        store = after_steps(self.store, steps)
        audit_store(self.store, store, [fix for cure in cures for fix in cure.fixes])
        return structs.replace(self, store=store)
