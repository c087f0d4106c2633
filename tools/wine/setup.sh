# shellcheck shell=bash
# Sets up Windows CPython under Wine, for the scripts beside this file, which source it.
# Needs x86-64 Debian, Python 3.11+ with pip, and micromamba. It installs Wine and mingw with apt if they are missing,
# and all else into $SESSIONDOCTOR_WINE_CACHE. $SESSIONDOCTOR_WINE_PYTHON picks the Python version.
set -euo pipefail
cd "$(dirname "$0")/../.."

version=${SESSIONDOCTOR_WINE_PYTHON:-3.11}
cache=$(realpath -m "${SESSIONDOCTOR_WINE_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/sessiondoctor-wine}")
python=$cache/python-$version
export WINEPREFIX=$cache/prefix WINEARCH=win64 WINEDEBUG=${WINEDEBUG:--all}
export WINEDLLOVERRIDES='mscoree,mshtml,winemenubuilder.exe='  # no offer to download Mono or Gecko, no menu entries
export LC_ALL=C.UTF-8  # Wine decodes file names by the locale; the Windows code page stays 1252
mkdir -p "$cache"

if ! command -v wine >/dev/null || ! command -v x86_64-w64-mingw32-gcc >/dev/null; then
    as_root=(env DEBIAN_FRONTEND=noninteractive)
    [ "$(id -u)" = 0 ] || as_root=(sudo "${as_root[@]}")
    "${as_root[@]}" apt-get update -qq
    "${as_root[@]}" apt-get install -y -qq --no-install-recommends wine wine64 gcc-mingw-w64-x86-64-win32
fi

if [ ! -e "$python/.complete" ]; then
    command -v micromamba >/dev/null || { echo "$0: install micromamba, which fetches the Windows Python" >&2; exit 2; }
    rm -rf "$python"
    micromamba create -y -q -r "$cache/mamba" -p "$python" --platform win-64 --override-channels -c conda-forge \
        "python=$version"
    rm -rf "${python:?}/lib"  # pip, laid out for Linux; on Windows the name clashes with Lib
    touch "$python/.complete"
fi

# pip reads markers for this system, so it misses what pytest, click, mcp and PyInstaller need on Windows.
wanted=$(python3 -c '
import tomllib
project = tomllib.load(open("pyproject.toml", "rb"))["project"]
extras, on_windows = project["optional-dependencies"], ["colorama", "pywin32", "pywin32-ctypes", "pefile"]
print(*project["dependencies"], *extras["test"], *extras["program"], *on_windows, sep="\n")')
packages=$python/Lib/site-packages
if [ "$wanted" != "$(cat "$packages/.wanted" 2>/dev/null)" ]; then
    rm -rf "$packages"
    python3 -m pip install -q --platform win_amd64 --python-version "$version" --only-binary :all: --no-compile \
        --target "$packages" -r /dev/stdin <<<"$wanted"
    echo "$wanted" >"$packages/.wanted"
fi

if [ tools/wine/bcryptprimitives.c -nt "$python/bcryptprimitives.dll" ]; then
    x86_64-w64-mingw32-gcc -shared -Wall -o "$python/bcryptprimitives.dll" tools/wine/bcryptprimitives.c -ladvapi32
fi

if [ ! -e "$WINEPREFIX/.complete" ]; then
    wine wineboot --init
    wine winecfg -v win10  # Wine 8 poses as Windows 7, which Python does not support
    touch "$WINEPREFIX/.complete"
fi

WINEPATH="Z:$python;Z:$python/Library/bin"
export WINEPATH=${WINEPATH//\//\\}

# Pipes on all three streams: under Wine, Python may fail to start on a redirected file.
windows_python() {
    : | wine "$python/python.exe" "$@" 2>&1 | cat
}

# pytest would remove the folders of earlier runs through Wine, which is very slow.
scratch=$(mktemp -d "$WINEPREFIX/drive_c/run-XXXX")
trap 'rm -rf "$scratch"' EXIT
# Wine sees neither Linux's locks nor its links. In a shared temporary folder, the doctor would take the folders of
# running Linux processes for leftovers, and delete them together with what their links lead to.
unset TMPDIR TMP TEMP
export PYTEST_DEBUG_TEMPROOT="C:\\${scratch##*/}"
