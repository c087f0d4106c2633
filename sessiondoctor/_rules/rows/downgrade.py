from sessiondoctor._rules import stages
from sessiondoctor._rules.rule import Rule

RULE = Rule(
    id="downgrade",
    stage=stages.ROWS,
    kind="note",
    cause="dsh 0.1.1 cannot read the ranges of event numbers that 0.1.2 writes, and calls the log corrupt."
    " Nothing checks for it.",
    fix_help="Upgrade dsh; the log is sound.",
    errors=("must densely contain",),
    check=None,
)
