"""The user's own dsh, running for as long as one command does."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from sessiondoctor._codec.values import count
from sessiondoctor._dsh.choosing import chosen_program
from sessiondoctor._dsh.copies import Copy
from sessiondoctor._dsh.process import DshProcess, NoAnswer
from sessiondoctor._dsh.trials import try_session
from sessiondoctor._formats.format import Format, target_for
from sessiondoctor._language import tr
from sessiondoctor._rules.views.dsh_answer import DshAnswer
from sessiondoctor._variables import Variables

_FAILURES_BORNE = 2  # one session may crash dsh. After more, it is not started again.


class OwnDsh:
    def __init__(self, named: str, home: Path, variables: Variables) -> None:
        """`named` is a path or `auto`."""
        self.named, self._program, self._variables = named, chosen_program(named, home, variables), variables
        self.path, self.version = self._program.path, self._program.version
        self.format_number = 0
        self._processes: dict[bool, DshProcess] = {}  # by whether they read compressed logs
        self._failures = 0

    @property
    def target_format(self) -> Format:
        return target_for(self.format_number)

    def started(self, *, compressed: bool) -> DshProcess:
        if compressed not in self._processes:
            process = self._processes[compressed] = DshProcess(self._program, self._variables)
            if (number := count(process.start(compressed=compressed).get("format"))) is None:
                raise NoAnswer(tr("{path} does not say which format it writes", path=self.path))
            self.format_number = number
        return self._processes[compressed]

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
