"""Starts the user's dsh on a scratch home, with the probe as its plugin, and puts questions to it."""

import os
import re
import subprocess
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from sessiondoctor._codec.jsjson import dumps, loads_object
from sessiondoctor._codec.values import Json
from sessiondoctor._errors import DoctorError, reason_for
from sessiondoctor._language import tr
from sessiondoctor._paths import plain
from sessiondoctor._store import files
from sessiondoctor._store.dsh_programs import Program
from sessiondoctor._store.scratch_home import KEY_VARIABLE, NO_SUCH_PROVIDER, PROFILE, ScratchHome
from sessiondoctor._variables import TIMEOUT_VARIABLE, Variables

_SECONDS = 60
_BYTES_A_SECOND = 100_000  # what a large log is given on top
_MARK = b"sessiondoctor: "  # before each answer, since dsh may print other lines
_OTHER_ROUTE = {"provider": "sessiondoctor", "model": "any"}

# The rows of dsh's base profile that are left on. A row that we do not know never starts.
_FOR_THE_LOG = ("session", "session-persistence-jsonl", "session-projection", "timer")
_FOR_THE_VIEWS = (
    *("session-title", "goal", "plan-mode", "token-meter", "tool-todo", "user-questions", "subagent"),
    *("sandbox-policy", "fs-sandbox", "working-directory"),
)
_FOR_THE_REQUEST = (
    *("agent", "agent-loop", "tools", "system-prompt", "attachment-local", "image-offload"),
    *("llm", "llm-deepseek", "llm-pi-ai", "repeat-tool-reminder", "tool-executor-native"),
)


class NoAnswer(DoctorError):
    """dsh did not start, hung or stopped. That says nothing of a session."""


def _patience(variables: Variables) -> float:
    given = variables.dsh_timeout or str(_SECONDS)
    if not re.fullmatch(r"[1-9][0-9]{0,5}", given):
        raise DoctorError(tr("{variable} must be a number of seconds", variable=TIMEOUT_VARIABLE))
    return float(given)


def kill_children(pid: int, *, wait: float = 0) -> None:
    """Kills all descendants of a process, and waits up to that many seconds for them to end."""
    with suppress(psutil.Error):
        children = psutil.Process(pid).children(recursive=True)
        for child in children:
            with suppress(psutil.Error):
                child.kill()
        psutil.wait_procs(children, timeout=wait)


def _kill(process: "subprocess.Popen[bytes]") -> None:
    """With its children, since the command may be only a launcher."""
    if process.poll() is None:
        kill_children(process.pid)
    process.kill()


class DshProcess:
    """One start of dsh after another, in one scratch home. `stop` must be called."""

    def __init__(self, program: Program, variables: Variables) -> None:
        self._program, self._command, self._patience = program, program.command(), _patience(variables)
        self._process: subprocess.Popen[bytes] | None = None
        self.scratch = ScratchHome()

    def _launch(self, *arguments: str) -> "subprocess.Popen[bytes]":
        errors = self.scratch.error_stream()
        try:
            self._process = subprocess.Popen(
                [*self._command, *arguments],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                cwd=plain(self.scratch.folder),
                env=self.scratch.environment(),
            )
        except OSError as error:
            raise NoAnswer(tr("{path} cannot be run: {why}", path=self._program.path, why=reason_for(error))) from None
        finally:
            os.close(errors)
        return self._process

    def _last_words(self) -> str:
        """Node prints a trace after the error, and its own version after that."""
        lines = files.read(self.scratch.errors_file).decode(errors="replace").strip().splitlines()
        return next((line for line in lines if "Error" in line and ":" in line), lines[-1] if lines else "").strip()

    @contextmanager
    def _waiting(self, process: "subprocess.Popen[bytes]", seconds: float) -> Iterator[None]:
        """Around a wait that ends with EOFError or OSError if the process is gone."""
        path, is_late = self._program.path, threading.Event()

        def give_up() -> None:
            is_late.set()
            _kill(process)

        timer = threading.Timer(seconds, give_up)
        timer.start()
        try:
            yield
        except (EOFError, OSError):
            code = process.wait()
            if is_late.is_set():
                said = tr("{path} gave no answer in {seconds:.0f} seconds", path=path, seconds=seconds)
                raise NoAnswer(tr("{said}; {variable} allows more", said=said, variable=TIMEOUT_VARIABLE)) from None
            said = tr("{path} ended with exit code {code} before it had answered", path=path, code=code)
            words = self._last_words()[:300]
            raise NoAnswer(tr("{place}: {text}", place=said, text=words) if words else said) from None
        finally:
            timer.cancel()
            timer.join()

    def output_of(self, *arguments: str) -> str:
        process = self._launch(*arguments)
        with self._waiting(process, self._patience):
            output, _ = process.communicate()
            if process.returncode:
                raise EOFError
        return output.decode(errors="replace")

    def _patch(self, *, compressed: bool) -> list[Json]:
        rows = re.findall(r"(?m)^- id: (\S+)", self.output_of("--profile", PROFILE, "--dump-default-config"))
        if not set(rows).issuperset(_FOR_THE_LOG[:2]):
            raise NoAnswer(tr("{path} does not answer as a dsh does", path=self._program.path))
        scratch, left_on = self.scratch, {*_FOR_THE_LOG, *_FOR_THE_VIEWS, *_FOR_THE_REQUEST}
        store = {"root": plain(scratch.root), "compression": "zstd" if compressed else "none"}
        other = {"api": "openai-completions", "baseURL": NO_SUCH_PROVIDER, "apiKeyEnv": KEY_VARIABLE}
        models = {"models": [{"id": _OTHER_ROUTE["model"], "input": ["text", "image"], "contextWindow": 10**8}]}
        settings = {
            "mark": _MARK.decode(),
            "scratch": plain(scratch.folder),
            "requestFile": plain(scratch.request_file),
        }
        scratch.put(scratch.folder / "settings.json", dumps(settings | {"otherRoute": _OTHER_ROUTE}))
        probe = scratch.put(scratch.folder / "probe.mjs", Path(__file__).with_name("probe.mjs"))
        return [
            *({"id": row, "disabled": True} for row in rows if row not in left_on),
            {"id": "session-persistence-jsonl", "config": store},
            {"id": "llm-pi-ai", "config": {"providers": {_OTHER_ROUTE["provider"]: other | models}}},
            {"insert": [{"id": "sessiondoctor-probe", "name": Path(plain(probe)).as_uri()}]},
        ]

    def start(self, *, compressed: bool) -> Json:
        """What dsh says of itself. One start reads logs of only one kind."""
        patch = self.scratch.put(self.scratch.folder / "patch.yml", dumps(self._patch(compressed=compressed)))
        self._launch("--profile", PROFILE, "--patch", plain(patch))
        answer = self.ask("start")
        if "error" in answer:
            raise NoAnswer(tr("{path} did not start: {error}", path=self._program.path, error=answer["error"]))
        return answer

    def ask(self, question: str, size: int = 0, **details: object) -> Json:
        """`size` is that of the logs that it concerns."""
        process = self._process
        assert process and process.stdin and process.stdout
        with self._waiting(process, self._patience + size / _BYTES_A_SECOND):
            process.stdin.write(dumps({"ask": question, **details}) + b"\n")
            process.stdin.flush()
            for line in process.stdout:
                if line.startswith(_MARK) and (answer := loads_object(line.removeprefix(_MARK))) is not None:
                    return answer
            raise EOFError

    def stop(self) -> None:
        if process := self._process:
            _kill(process)
            with suppress(OSError), process:  # closes its pipes, and waits
                pass
        self.scratch.remove()
