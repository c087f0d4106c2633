"""Exercises the lock and the file operations on Windows, or under Wine: `python -m tools.windows_check`.

It needs only the standard library, since these two modules do.
"""

import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

from sessiondoctor._errors import DoctorError, InUse
from sessiondoctor._store import files, lock

# Takes the semaphore as dsh does, from the format's description and not through our code.
_HOLDER = """
import ctypes, hashlib, sys
kernel = ctypes.WinDLL("kernel32")
kernel.CreateSemaphoreW.restype = ctypes.c_void_p
name = "Local\\\\dsh-session-lock-" + hashlib.sha256(sys.argv[1].lower().encode()).hexdigest()
print(kernel.WaitForSingleObject(ctypes.c_void_p(kernel.CreateSemaphoreW(None, 1, 1, name)), 0), flush=True)
sys.stdin.read()
"""


class OnWindows(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory(prefix="Dsh Home ")))
        self.log = self.folder / "session.jsonl"
        self.log.write_bytes(b"old\n")

    def holder(self):
        command = [sys.executable, "-c", _HOLDER, str(self.folder / "session.lock")]
        return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)

    def test_dsh_excludes_the_doctor_until_it_exits(self):
        with self.holder() as dsh:
            self.assertEqual(dsh.stdout.readline().strip(), b"0")
            with self.assertRaises(InUse), lock.session_lock(self.folder):
                pass
        with lock.home_lock(self.folder), lock.session_lock(self.folder):
            self.assertEqual(os.listdir(self.folder), [self.log.name])

    def test_the_doctor_excludes_dsh(self):
        with lock.session_lock(self.folder), self.holder() as dsh:
            self.assertEqual(dsh.stdout.readline().strip(), b"258")

    def test_replace_keeps_the_time_and_line_ends(self):
        os.utime(self.log, (1e9, 1e9))
        files.replace(self.log, b"new\n\x1a\n", files.sha256(b"old\n"))
        self.assertEqual((files.read(self.log), self.log.stat().st_mtime), (b"new\n\x1a\n", 1e9))

    def test_a_changed_or_open_log_stays_as_it_is(self):
        with self.assertRaises(InUse):
            files.replace(self.log, b"new\n", files.sha256(b"other"))
        with self.log.open("ab"), self.assertRaises(PermissionError):
            files.replace(self.log, b"new\n", files.sha256(b"old\n"))
        self.assertEqual((self.log.read_bytes(), os.listdir(self.folder)), (b"old\n", [self.log.name]))

    def test_create_and_move_never_overwrite(self):
        with self.assertRaises(FileExistsError):
            files.create(self.log, b"new\n")
        files.create(self.folder / "other", b"new\n", like=self.log)
        with self.assertRaises(DoctorError):
            files.move(self.folder / "other", self.log)
        files.move(self.folder / "other", self.folder / "a/b/other")
        self.assertEqual((self.log.read_bytes(), (self.folder / "a/b/other").read_bytes()), (b"old\n", b"new\n"))


if __name__ == "__main__":
    unittest.main()
