"""The user's own dsh, running for as long as one command does."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from sessiondoctor._codec.values import count
from sessiondoctor._dsh.choosing import chosen_program
from sessiondoctor._dsh.copies import Copy
from sessiondoctor._dsh.process import DshProcess, NoAnswer
from sessiondoctor._dsh.sound_session import sound_session
from sessiondoctor._dsh.trials import try_session
from sessiondoctor._formats.format import TARGETS, Format, target_for
from sessiondoctor._language import tr, tr_later
from sessiondoctor._rules.views.dsh_answer import DshAnswer
from sessiondoctor._variables import Variables

# What the chat shows beside the messages, in every release that we know.
VIEWS = (
    *("title", "goal", "plan", "todos", "tokenUsage", "contextPressure", "contextBreakdown", "subagent"),
    *("sessionStats", "turnOutline", "modelSelection"),
)
_PROBE_FAILS = tr_later(
    "the doctor cannot ask dsh {version}, which fails on a session that is known to be sound: {error}. "
    "Upgrade sessiondoctor, or leave out --dsh"
)
_FAILURES_BORNE = 2  # one session may crash dsh. After more, it is not started again.


class OwnDsh:
    def __init__(self, named: str, home: Path, variables: Variables) -> None:
        """`named` is a path or `auto`."""
        self.named, self._program, self._variables = named, chosen_program(named, home, variables), variables
        self.path, self.version = self._program.path, self._program.version
        self.format_number = 0
        self._processes: dict[bool, DshProcess] = {}  # by whether they read compressed logs
        self._failures = 0
        self._upgrades_old_logs: bool | None = None
        self.missing_views: tuple[str, ...] = ()

    @property
    def target_format(self) -> Format:
        return target_for(self.format_number)

    def started(self, *, compressed: bool) -> DshProcess:
        if compressed not in self._processes:
            process = self._processes[compressed] = DshProcess(self._program, self._variables)
            if (number := count(process.start(compressed=compressed).get("format"))) is None:
                raise NoAnswer(tr("{path} does not say which format it writes", path=self.path))
            self.format_number = number
            self._try_a_sound_session(process, compressed=compressed)
        return self._processes[compressed]

    def _try_a_sound_session(self, process: DshProcess, *, compressed: bool) -> None:
        answer = try_session(process, sound_session(self.target_format, process.scratch.folder, compressed=compressed))
        if answer.refusal:
            raise NoAnswer(tr(_PROBE_FAILS, version=self.version, error=answer.refusal.error))
        self.missing_views = tuple(view for view in VIEWS if view not in answer.views)

    def upgrades_old_logs(self) -> bool:
        """Whether it opens a log of an older format without the doctor's help."""
        older = [known for known in TARGETS if known.upgrades_to(self.target_format)]
        if self._upgrades_old_logs is None and older:
            process = self.started(compressed=True)
            copy = sound_session(older[-1], process.scratch.folder, compressed=True)
            is_opened = try_session(process, copy).refusal is None
            self._upgrades_old_logs = is_opened and process.ask("upgrades").get("upgrades") is not False
        return self._upgrades_old_logs is not False

    def answer_to(self, copy: Copy) -> DshAnswer:
        """Raises NoAnswer."""
        if self._failures >= _FAILURES_BORNE:
            raise NoAnswer(tr("dsh was not asked, since it had already failed on other sessions"))
        try:
            return try_session(self.started(compressed=copy.compressed), copy)
        except Exception as error:
            self._failures += isinstance(error, NoAnswer)
            self.close()  # it is in an unknown state
            raise

    def close(self) -> None:
        while self._processes:
            self._processes.popitem()[1].stop()


@contextmanager
def start_dsh(named: str, home: Path, variables: Variables) -> Iterator[OwnDsh]:
    """The dsh has answered once before the block starts."""
    with closing(OwnDsh(named, home, variables)) as dsh:
        dsh.started(compressed=True)
        yield dsh
