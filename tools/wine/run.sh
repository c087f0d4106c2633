#!/usr/bin/env bash
# Runs the quick tests of this checkout on Windows CPython under Wine. Arguments go to pytest.
# shellcheck source=tools/wine/setup.sh
source "$(dirname "$0")/setup.sh"

windows_python -m pytest -q -m 'not oracle and not crash_matrix' "$@"
