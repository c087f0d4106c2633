"""The rules that have no check: a command reports each from what it meets on its way."""

from sessiondoctor._rules.rule import AnyRule

# Logs that cannot be checked.
OVER_LIMIT = AnyRule(
    id="over-limit",
    kind="manual",
    cause="The log is beyond one of the doctor's limits, so it was not checked.",
    fix_help="`--max-size` raises the limit on size.",
)
SQLITE_STORE = AnyRule(
    id="sqlite-store",
    kind="manual",
    cause=(
        "dsh's optional SQLite store under `.segments/` has taken the session over. The doctor does not read that "
        "store, and leaves the stale log beside it alone."
    ),
    fix_help="Export the session in dsh, and scan the export.",
)
STORE_OUT_OF_REACH = AnyRule(
    id="store-out-of-reach",
    kind="note",
    cause=(
        "The home names a store that the doctor cannot see: its disk is not mounted, a profile names it by a relative "
        "path or by code, it is in SQLite, or it cannot be read."
    ),
    fix_help="Mount the disk, or give the command the store's folder.",
)
UNREADABLE_FILE = AnyRule(
    id="unreadable-file",
    kind="manual",
    cause="The log is not a regular file, or the system refuses to read it.",
    fix_help="Replace the file with a regular one, or correct its permissions.",
)

# From the user's own dsh.
DSH_CANNOT_UPGRADE = AnyRule(
    id="dsh-cannot-upgrade",
    kind="note",
    cause="The builds of dsh on PyPI cannot start the thread that checks an upgrade, and so continue no older log.",
    fix_help="`doctor fix` migrates the logs for it, and so does `doctor migrate`.",
    pattern=r"cannot find module .*session-persistence-jsonl.*worker\.cjs",
)
REFUSED_BY_DSH = AnyRule(
    id="refused-by-dsh",
    kind="manual",
    cause="The dsh that `--dsh` names refuses the session, and no other rule says why.",
    fix_help=(
        "`doctor rescue` goes on in a plain-text copy, and `doctor rewind --dsh` from the last turn that this dsh "
        "takes. Please report the error, so that a rule can be written for it."
    ),
)

# From other copies.
HELD_BY_A_COPY = AnyRule(
    id="held-by-a-copy",
    kind="safe",
    cause=(
        "A log is damaged, zeroed, cut or empty, or an attachment is lost. The last backup, the doctor's own copies, "
        "or the copy that `fix --from` names still has what is missing."
    ),
    fix_help="Restores it before any other repair runs, unless the copy has continued differently from the log.",
)

# From `import`.
CANCELLED_QUEUE = AnyRule(
    id="cancelled-queue",
    kind="note",
    cause="The imported log had prompts in its queue. They may be a stranger's, and dsh would have run them "
    "without asking.",
    fix_help="`import` cancels them, and prints them. Send again what you want run.",
)
FULL_ACCESS = AnyRule(
    id="full-access",
    kind="note",
    cause="A trusted log switches dsh's sandbox off, and the model will read whatever its author put into it.",
    fix_help="Send `/permission workspace-write` in that session before anything else.",
)
LEFT_BEHIND = AnyRule(
    id="left-behind",
    kind="note",
    cause="The old home holds schedules, ratings or a plugin's data for the imported session.",
    fix_help="They stay in the old home. Set up again what you need.",
)
RESTORED_STORE = AnyRule(
    id="restored-store",
    kind="note",
    cause="A backup holds no settings, so the profile that named a restored session's store may be missing.",
    fix_help="Put the profile's `cordis.patch.yml` back, with the store as the `root` of `session-persistence-jsonl`.",
)
SECOND_COPY = AnyRule(
    id="second-copy",
    kind="note",
    cause="The home has a log with the same id, and the imported one cannot take its place without a loss.",
    fix_help="`import` keeps both. Go on in whichever you like.",
)
UNTRUSTED_LOG = AnyRule(
    id="untrusted-log",
    kind="note",
    cause="An export, a ZIP file or a loose log may be a stranger's, and may grant the model's tools anything.",
    fix_help=(
        "`import` leaves it at most `workspace-write` with approvals, pauses its goal and switches its schedules off. "
        "`--trust` keeps them."
    ),
)

# From `undo`.
CHANGED_SINCE_RUN = AnyRule(
    id="changed-since-run",
    kind="manual",
    cause="`undo` found the session changed since the run, or gone. Merely opening its chat does not count.",
    fix_help="`doctor undo --force` goes ahead.",
    loses="The newer turns, from dsh's view; a copy stays in the run's folder.",
)
ONLY_COPY = AnyRule(
    id="only-copy",
    kind="manual",
    cause="`undo` would take away messages or an attachment that a run brought in, whose source no longer has them.",
    fix_help="Put the source back. `doctor undo --force` goes ahead.",
    loses="The messages or the attachment, from dsh's view; a copy stays in the run's folder.",
)

ALL = [rule for rule in list(globals().values()) if isinstance(rule, AnyRule)]
