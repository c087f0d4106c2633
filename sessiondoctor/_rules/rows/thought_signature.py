from collections.abc import Iterator
from functools import partial

from sessiondoctor._codec.values import Json, dig, objects
from sessiondoctor._formats.messages import content_lists
from sessiondoctor._language import tr
from sessiondoctor._rules import stages
from sessiondoctor._rules.fault import Fault
from sessiondoctor._rules.fix import Fix
from sessiondoctor._rules.rows import invalid_row
from sessiondoctor._rules.rows._unconvertible import rows_with_shape
from sessiondoctor._rules.rule import Rule
from sessiondoctor._rules.shared.draft import mended
from sessiondoctor._rules.views.exam import Exam


def remove_shape(event: Json) -> None:
    streamed = [dig(entry, "chunk", "block") for entry in (event["data"], *objects(event["data"].get("stream")))]
    for blocks in (*content_lists(event), streamed):
        for block in objects(blocks):
            block.pop("thoughtSignature", None)


def check(exam: Exam) -> Iterator[Fault]:
    """Finds content blocks that carry a provider's thought signature."""
    for row in rows_with_shape(exam, remove_shape):
        fix = Fix.by_migration(tr("Took the signature off the block."), partial(mended, exam, row, remove_shape))
        yield Fault(row, tr("a block has a thought signature"), exam.impact_once_checked, fix)


RULE = Rule(
    id="thought-signature",
    stage=stages.ROWS,
    kind="migrate",
    cause="A content block has a `thoughtSignature`.",
    fix_help="Takes it off the block. The copy in `replayState` stays.",
    errors=('unexpected member "thoughtSignature"',),
    check=check,
    after=[invalid_row.RULE],
)
