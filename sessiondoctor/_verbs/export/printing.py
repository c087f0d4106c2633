"""Keeps GitHub's runner from obeying what an export says: `##[` anywhere, and `::` where only spaces precede it."""

import re

_BREAKS = "\n\r\x0b\x0c\x1c-\x1e\x85\u2028\u2029"
_INVISIBLE = "\u180e\u200b-\u200d\u2060\ufeff"  # not spaces to Python, but some versions of .NET skip them
_LEADING_COLON = re.compile(rf"(?<![^{_BREAKS}])((?:[^\S{_BREAKS}]|[{_INVISIBLE}])*+):(?=:)")
# For each format, its other way to write ":" and "[". JSON keeps its value, and HTML its looks.
_SPELLINGS = {"markdown": ("\\:", "\\["), "jsonl": ("\\u003a", "\\u005b"), "html": ("&#58;", "&#91;")}


def escaped(lines: str, output_format: str) -> str:
    colon, bracket = _SPELLINGS[output_format]
    if "::" in lines:
        lines = _LEADING_COLON.sub(lambda match: match[1] + colon, lines)
    return lines.replace("##[", "##" + bracket)
