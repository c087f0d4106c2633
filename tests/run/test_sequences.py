"""Random sequences of every writing command, with turns that dsh appends and files that the user deletes.

What must hold is checked from the bytes. A new command joins as one more rule.
"""

import json
import os
import re
import shutil
import tempfile
from collections import Counter
from pathlib import Path

from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule

from tests.helpers.cases.registry import add_reply
from tests.helpers.cases.stores import write_workspaces
from tests.helpers.commands import doctor
from tests.helpers.homes import change_sidebar, go_on, image_of, pictured, set_root, short, sidebar, write_in
from tests.helpers.logs import RECORDED, Session, export, family, recorded, snapshot, text_of
from tests.helpers.systems import symlink
from tests.helpers.writing_verbs import CHANGING, COPYING

_MARKED = re.compile(rb"<<\w+>>")  # texts that only one turn has
_LOG = re.compile(r"session(\.v\d)?\.jsonl\.zstd")
picks = st.integers(0, 59)


def said(session, mark):
    """A turn with ids of its own, as dsh would give them."""
    turn = len(session.of("turn/start")) + 1
    add_reply(session, f"<<{mark}>>")
    return session.replace_text(f'"reply-{turn}"', f'"reply-{mark}"').replace_text(f'"prompt-{turn}"', f'"ask-{mark}"')


def roots_of(home):
    """The last is on a disk that comes and goes."""
    return [home / "sessions", home / "web", home / "agents/a1/sessions", home / "mounted/logs"]


def current_logs(home):
    logs = sorted(path for root in roots_of(home) for path in root.glob("*/*/*") if _LOG.fullmatch(path.name))
    return sorted(
        {path.parent: path for path in logs}.values(), key=lambda path: Session.read(path).header["createdAt"]
    )


def marks_in(paths):
    return {mark for path in paths for mark in _MARKED.findall(text_of(path))}


def marks_under(folder):
    return marks_in(folder.rglob("*.zstd"))


def marks_in_stores(home):
    return {mark for root in roots_of(home) for mark in marks_under(root)}


def run(*words):
    report = json.loads(doctor(*words, "--format", "json").stdout)
    return report["exit_code"], Counter(session["outcome"] for session in report["sessions"])


class Home(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.top = Path(tempfile.mkdtemp(dir=".")).resolve()
        self.home, self.other, self.disk = self.top / "home", self.top / "other", self.top / "disk"
        os.environ["DSH_HOME"] = str(self.home)  # the fixture `home` puts it back
        self.folders = ["/tmp/demo", str(self.top / "a"), str(self.top / "a/inner")]
        os.makedirs(self.folders[-1])
        self._fill_the_homes()
        self.first = snapshot(self.home), snapshot(self.disk)
        self.images = self._images()  # that the home has had, and that a log has cited ever since
        self.owed = self._all_marks()  # what must stay somewhere under the home
        self.typed = set()  # what the user has said since, which not even `undo` may hide
        self.only_the_doctor_wrote, self.undid_out_of_order, self.turns = True, False, 0
        self.has_removed, self.backed_up = False, set()

    def _fill_the_homes(self):
        parent, child, _ = family(3)
        for session in parent, child, recorded("crashed", 3).until(2), said(short("parted"), "here"):
            session.write(self.home)
        synced = short("synced").write(self.home)
        conflicted = said(short("synced"), "conflicted")
        synced.with_name("session.v4.jsonl (conflicted copy).zstd").write_bytes(b"".join(conflicted.frames()))
        short("grown", 0).write(self.home)
        shutil.rmtree(self.home / "attachments/v1")
        image_of(self.home).parent.mkdir(parents=True)
        shutil.copy(image_of(RECORDED), image_of(self.home))
        _, web, of_an_agent, on_the_disk = roots_of(self.home)
        write_in(said(short("of-an-agent", 3), "agent"), of_an_agent)
        write_in(said(pictured("of-a-profile"), "profile"), web)
        write_in(said(pictured("on-the-disk"), "disk"), on_the_disk)
        symlink(self.home / "mounted", (self.home / "mounted").rename(self.disk))
        set_root(self.home / "profiles/notes", "!!js dshHomePath('web')")
        set_root(self.home / "profiles/work", "!!js dshHomePath('mounted', 'logs')")
        write_workspaces(
            self.home,
            "delegating",
            "crashed",
            "parted",
            "synced",
            "grown",
            "of-an-agent",
            "of-a-profile",
            "on-the-disk",
        )
        change_sidebar(self.home, title="My own name", pinnedSessionIds=["grown"])
        with_an_image = said(recorded("full", 4).until(5).named("pictured"), "pictured")
        for session in said(short("parted"), "there"), said(short("grown", 0), "grown"), with_an_image:
            session.write(self.other)
        write_workspaces(self.other, "parted", "grown", "pictured")
        change_sidebar(self.other, title="Their name", archivedSessionIds=["pictured"])
        export(self.top / "gift.zip", recorded("full", 3).until(5).named("gift"))

    def _log(self, pick):
        logs = current_logs(self.home)
        return logs[pick % len(logs)]

    def _listed(self):
        """The sessions that stand under their own workspace."""
        listed = {(name, path) for path, names in sidebar(self.home).items() for name in names}
        headers = (Session.read(log).header for log in current_logs(self.home))
        return {header["id"] for header in headers if (header["id"], os.path.realpath(header["cwd"])) in listed}

    def _places(self):
        return [self.home, self.disk, self.top / "away"]

    def _all_marks(self):
        return {mark for place in self._places() for mark in marks_under(place)}

    def _files(self):
        return {
            (place, name): digest
            for place in self._places()
            for name, digest in snapshot(place, without=["session.lock"]).items()
        }

    @invariant()
    def an_attachment_that_any_log_cites_is_never_deleted(self):
        logs = [*current_logs(self.home), *self.top.glob("away/logs/*/*/*.zstd")]
        texts = b"".join(map(text_of, logs))
        assert {name for name in self.images if name.encode() in texts} <= self._images()
        self.images = self._images()

    @rule()
    def mount_or_unmount_the_disk(self):
        self.disk.rename(self.top / "away") if self.disk.exists() else (self.top / "away").rename(self.disk)
        self.undid_out_of_order = True

    def _images(self):
        return {path.name for path in self.home.glob("attachments/v1/objects/*/*")}

    def _command(self, *words, takes_away=False):
        home = self.home
        before, shown, listed = self._files(), marks_in(current_logs(home)), self._listed()
        promised = run(*words, "--dry-run")
        assert self._files() == before
        assert run(*words) == promised
        kept = {digest for (_, name), digest in before.items() if name not in ("doctor/last-run", "doctor/stores")}
        assert kept <= set(self._files().values())  # no file's bytes are gone
        assert self.owed | self.typed <= self._all_marks()
        if "--force" not in words and not takes_away:
            # An undo may take away what it brought in, but only while that is still elsewhere.
            elsewhere = marks_under(self.other) | marks_in_stores(home) if words[0] == "undo" else set()
            assert shown <= marks_in(current_logs(home)) | (elsewhere - self.typed)
        assert listed & {log.parent.name for log in current_logs(home)} <= self._listed()
        assert all(sidebar(home).values()) or not self.only_the_doctor_wrote or takes_away or self.has_removed
        return promised

    @rule(pick=st.none() | picks)
    def fix(self, pick):
        code, _ = self._command("fix", *([] if pick is None else [self._log(pick).parent]))
        assert code or pick is not None or run("scan")[0] == 0

    @rule(pick=st.none() | picks, to=st.sampled_from([3, 4]))
    def migrate(self, pick, to):
        self._command("migrate", "--to", to, *([] if pick is None else [self._log(pick).parent]))

    @rule(pick=picks, to=st.integers(0, 2))
    def move(self, pick, to):
        self._command("move", Session.read(self._log(pick)).header["cwd"], self.folders[to])

    @rule(source=st.sampled_from(["other", "gift.zip", "home"]), to=st.none() | st.integers(0, 2))
    def import_(self, source, to):
        self._command("import", self.top / source, *([] if to is None else ["--workspace", self.folders[to]]))

    @rule(pick=picks, which=picks)
    def run_a_verb_without_a_rule_of_its_own(self, pick, which):
        own = {name.rstrip("_") for name in vars(Home)}
        commands = [words for words in (CHANGING | COPYING).values() if words[0] not in own]
        self._command(
            *(self._log(pick).parent if word == "crashed" else word for word in commands[which % len(commands)])
        )

    @rule(pick=picks)
    def remove(self, pick):
        if len(current_logs(self.home)) > 4:
            log = self._log(pick)
            shown = marks_in(current_logs(self.home)) - marks_in([log])
            self._command("remove", log.parent, takes_away=True)
            assert not log.exists() and shown <= marks_in(current_logs(self.home))
            self.has_removed = True

    @rule()
    def backup(self):
        """A restore shows whatever it has held once, unless the user took that away with the doctor."""
        before, copy, restored = snapshot(self.home), self.top / "copy", self.top / "restored"
        code, _ = promised = run("backup", copy, "--dry-run")
        assert run("backup", copy) == promised and (code == 1 or self.disk.exists())
        assert snapshot(self.home) == before
        if self.has_removed or list(self.home.glob("doctor/backups/*/*/undone")):
            self.backed_up = set()
        self.backed_up |= marks_in_stores(self.home)
        run("import", copy, "--home", restored)
        assert self.backed_up <= marks_in(current_logs(restored))
        for root, same in zip(roots_of(self.home), roots_of(restored), strict=True):
            assert {folder.name for folder in root.glob("*/*") if any(folder.glob("*.zstd"))} <= {
                folder.name for folder in same.glob("*/*")
            }
        shutil.rmtree(restored)

    @rule(source=st.sampled_from(["other", "copy", "gift.zip"]))
    def fix_from(self, source):
        if (self.top / source).exists():
            self._command("fix", "--from", self.top / source)

    @rule()
    def unarchive(self):
        self._command("fix", "--allow", "archived")

    @rule()
    def prune(self):
        before, logs, in_sessions = self._files(), current_logs(self.home), marks_in_stores(self.home)
        promised = run("prune", "--older-than", "0s")
        assert self._files() == before
        assert run("prune", "--older-than", "0s", "--yes") == promised
        assert current_logs(self.home) == logs and marks_in_stores(self.home) == in_sessions
        self.owed, self.typed = self.owed & in_sessions, self.typed & in_sessions
        self.only_the_doctor_wrote = False

    @rule(unmounts=st.booleans())
    def remove_and_prune_a_session_with_the_image(self, unmounts):
        """These steps seldom meet by chance."""
        for folder in self.home.glob("web/*/of-a-profile"):
            if unmounts and self.disk.exists():
                self.mount_or_unmount_the_disk()
            self._command("remove", folder, takes_away=True)
            self.has_removed = True
            self.prune()

    @rule(pick=picks)
    def lose_the_end_of_a_log_after_a_backup(self, pick):
        log = self._log(pick)
        if run("scan", log.parent)[0] == 0:
            self.backup()
            whole = text_of(log)
            os.truncate(log, log.stat().st_size // 2)
            assert run("fix", log.parent)[0] == 0 and text_of(log) == whole
            shutil.rmtree(max(self.home.glob("doctor/backups/*")))  # its copy of the cut log is no whole one

    @rule(flags=st.sampled_from([[], [], ["--force"]]))
    def undo(self, flags):
        self._command("undo", *flags)

    @rule(pick=picks, by_run=st.booleans())
    def undo_a_part(self, pick, by_run):
        runs = sorted(self.home.glob("doctor/backups/*"))
        self.undid_out_of_order = True
        self._command(
            "undo", *(["--run", runs[pick % len(runs)].name] if by_run and runs else [self._log(pick).parent])
        )

    @rule(pick=picks)
    def have_a_turn(self, pick):
        log = self._log(pick)
        if Session.read(log).of("turn/end") and run("scan", log.parent)[0] == 0:
            self.turns += 1
            go_on(log, f"<<typed{self.turns}>>")
            self.typed.add(b"<<typed%d>>" % self.turns)
            self.only_the_doctor_wrote = False

    @rule(pick=picks, whole=st.booleans())
    def delete(self, pick, whole):
        """A session's folder, or the first of its files."""
        if len(current_logs(self.home)) > 2:
            folder = self._log(pick).parent
            shutil.rmtree(folder) if whole else min(folder.glob("*.zstd")).unlink()
            left = self._all_marks()
            self.owed, self.typed = self.owed & left, self.typed & left
            self.only_the_doctor_wrote = False

    @rule()
    def delete_the_other_home(self):
        self.owed |= marks_in(current_logs(self.home))
        shutil.rmtree(self.other, ignore_errors=True)
        self.only_the_doctor_wrote = False

    def teardown(self):
        """Where only the doctor wrote, undoing everything gives the first bytes back."""
        if not self.disk.exists():
            self.mount_or_unmount_the_disk()
        for _ in range(30):
            code, outcomes = self._command("undo")
            if code or not outcomes:
                break
        assert code or not outcomes
        if self.only_the_doctor_wrote and not (code == 1 and self.undid_out_of_order):
            assert (snapshot(self.home), snapshot(self.disk)) == self.first
        shutil.rmtree(self.top)


TestHome = Home.TestCase
# Shrinking takes minutes, and seven steps can be read as they are.
TestHome.settings = settings(
    max_examples=int(os.environ.get("SEQUENCES", 12)), stateful_step_count=7, phases=[Phase.generate]
)
