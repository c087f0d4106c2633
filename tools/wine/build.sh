#!/usr/bin/env bash
# Builds the Windows program under Wine, into dist/wine, and tests it there.
# It is for trying out only: it takes along the stand-in for a library that Wine 8 lacks.
# shellcheck source=tools/wine/setup.sh
source "$(dirname "$0")/setup.sh"

windows_python -m tools.program dist/wine
SESSIONDOCTOR_PROGRAM=dist/wine/doctor/doctor.exe windows_python -m pytest -q -m 'not oracle' tests/cli/test_program.py
