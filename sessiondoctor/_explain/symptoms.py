"""Tells a user's own words about what is wrong from an error's."""

import re
from enum import Enum, auto


class Symptom(Enum):
    GONE = auto()
    STUCK = auto()


_WORDS = {
    Symptom.GONE: r"\b(?:gone|lost|missing|vanish\w*|disappear\w*|can.?n?o?t find)\b|不见|消失|丢|没了|找不到|没有了",
    Symptom.STUCK: (
        r"\b(?:stuck|broken|blank|empty|frozen|hangs?|fail(?:s|ing)|corrupt\w*|stops?|stopped"
        r"|(?:won.?t|can.?n?o?t|does ?n.?t|not) (?:open|load|work|continue|answer|respond)\w*)\b"
        r"|打不开|卡住|卡死|空白|报错|失败|坏了|损坏|没反应|不回复|无法|不能|加载不"
    ),
}
_LONGEST = 200  # characters. A longer text is somebody else's.


def symptom_in(text: str) -> Symptom | None:
    if len(text) > _LONGEST or re.search(r"Error\b|[{}]|\bat \S+:\d+", text):
        return None
    return next((symptom for symptom, words in _WORDS.items() if re.search(words, text.casefold())), None)
