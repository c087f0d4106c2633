"""Builds the doctor as a program that needs no Python, for this system: `python -m tools.program [FOLDER]`.

It needs `pip install '.[program]'`. FOLDER, by default `dist`, gets the program's folder, that as an archive, and the
archive's checksum. The program is many files, since one file unpacks itself at every start. Only on macOS is it one
file: there the system would refuse each library of a downloaded folder. `--one-file` builds that form on any system.
"""

import argparse
import hashlib
import os
import platform
import shutil
import sys
import tempfile
from pathlib import Path

import PyInstaller.__main__

import sessiondoctor

ROOT = Path(__file__).resolve().parents[2]
PACKAGE = ROOT / "sessiondoctor"
# Our dependencies import these only for features that we do not use.
UNUSED = (
    "tkinter",
    "numpy",
    "IPython",
    "setuptools",
    "pytest",
    "mypy",
    "hypothesis",
    "typer",
    "zstandard.backend_cffi",
    "zstandard._cffi",
    "PIL._avif",
    "PIL._imagingcms",
    "PIL._imagingft",
)


def _modules():
    """All of ours, since the rules are found and loaded by name."""
    paths = (path.relative_to(ROOT).with_suffix("") for path in sorted(PACKAGE.rglob("*.py")))
    return [".".join(path.parts).removesuffix(".__init__") for path in paths]


def _data():
    """Each with the folder that it has in a wheel."""
    own = (path for suffix in ("mo", "mjs", "css") for path in PACKAGE.rglob(f"*.{suffix}"))
    return [(ROOT / "schemas", "sessiondoctor/_schemas"), *((path, path.parent.relative_to(ROOT)) for path in own)]


def build(into, *, as_one_file):
    """Returns the program's folder."""
    folder = into / "doctor"
    with tempfile.TemporaryDirectory() as work:
        PyInstaller.__main__.run(
            [
                str(Path(__file__).with_name("entry.py")),
                *(
                    "--name=doctor",
                    "--onefile" if as_one_file else "--onedir",
                    "--console",
                    "--noconfirm",
                    "--noupx",
                    "--log-level=WARN",
                ),
                *(["--strip"] if sys.platform == "linux" else []),
                *(
                    f"--paths={ROOT}",
                    f"--distpath={folder if as_one_file else into}",
                    f"--workpath={work}",
                    f"--specpath={work}",
                ),
                *(f"--hidden-import={module}" for module in _modules()),
                *(f"--add-data={source}{os.pathsep}{folder}" for source, folder in _data()),
                *(f"--exclude-module={module}" for module in UNUSED),
            ]
        )
    shutil.copy(ROOT / "LICENSE", folder)
    shutil.copy(Path(__file__).with_name("READ ME FIRST.txt"), folder)
    return folder


def pack(folder):
    """A tar file keeps the links and the permissions that Linux and macOS need."""
    # `sysconfig` would say "universal2" on both kinds of Mac, but the program runs only on the one that built it.
    system = "macos" if sys.platform == "darwin" else platform.system().lower()
    name = f"sessiondoctor-{sessiondoctor.__version__}-{system}-{platform.machine().lower()}"
    kind = "zip" if sys.platform == "win32" else "gztar"
    archive = Path(shutil.make_archive(str(folder.with_name(name)), kind, folder.parent, folder.name))
    checksum = f"{hashlib.sha256(archive.read_bytes()).hexdigest()}  {archive.name}\n"
    archive.with_name(f"{archive.name}.sha256").write_text(checksum, encoding="ascii", newline="\n")
    return archive


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default="dist")
    parser.add_argument("--one-file", action="store_true", default=sys.platform == "darwin")
    given = parser.parse_args()
    print(pack(build(given.folder.resolve(), as_one_file=given.one_file)))
