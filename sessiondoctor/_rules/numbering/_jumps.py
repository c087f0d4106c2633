"""Reads from dsh's error which way the seqs jump."""

import re

_NUMBERS = re.compile(r"expected(\d{1,18}),got(\d{1,18})")


def _jump(error: str) -> int:
    match = _NUMBERS.search(error.replace(" ", "").replace("，", ","))
    return int(match[2]) - int(match[1]) if match else 0


def jumps_back(error: str) -> bool:
    return _jump(error) < 0


def jumps_forward(error: str) -> bool:
    return _jump(error) > 0
