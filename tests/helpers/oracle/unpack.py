"""Takes dsh's files out of its executable. Packed, it serves a web client that cannot load its plugins."""

import json
import mmap
import shutil
import tempfile
from pathlib import Path

from tests.helpers.oracle.releases import CACHE, RELEASES, publish, runtime


def entry_point(release):
    """dsh's main script, for any Node to run. It is unpacked on first use."""
    folder = CACHE / f"{RELEASES[release]}-unpacked"
    if not folder.exists():
        executable = runtime(release)
        staging = Path(tempfile.mkdtemp(dir=CACHE))  # so that an interrupted run leaves no half of a release
        for name, content in _packed_files(executable):
            (staging / name).parent.mkdir(parents=True, exist_ok=True)
            (staging / name).write_bytes(content)
        _hoist_directory_picker(staging)
        publish(staging, folder)
    return folder / "node_modules/@deepseek-ai/dsh/lib/bin.js"


def _packed_files(executable):
    with executable.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as binary:
        manifest = json.loads(binary[_asset(binary, b"__pkg_manifest__")])
        archive = _asset(binary, b"__pkg_archive__").start
        root = manifest["entrypoint"].removeprefix("/snapshot").partition("/node/")[0] + "/node/"
        for path, (offset, size) in manifest["offsets"].items():
            if path.startswith(root):  # the rest is left over from the build
                yield path.removeprefix(root), binary[archive + offset : archive + offset + size]


def _asset(binary, name):
    """Where an asset of a Node executable lies. Its name comes before it, and each follows its length in 8 bytes."""
    heading = len(name).to_bytes(8, "little") + name
    start = binary.rfind(heading) + len(heading) + 8
    return slice(start, start + int.from_bytes(binary[start - 8 : start], "little"))


def _hoist_directory_picker(folder):
    """0.2.1 nests this package so deep that one of the packages that import it cannot find it."""
    packages = folder / "node_modules/@deepseek-ai/dsh/node_modules/@deepseek-ai"
    nested = packages / "dsh-host-directory-picker-browse/node_modules/@deepseek-ai/dsh-host-directory-picker"
    if nested.exists():
        shutil.copytree(nested, packages / nested.name)
