"""Write docs/rules.md from the rules' files: `python -m tools.rules_doc`. A test keeps it current."""

from pathlib import Path

from sessiondoctor._verbs.explain.rule_text import markdown

PATH = Path(__file__).resolve().parent.parent / "docs/rules.md"


def text() -> str:
    return "\n".join(markdown()) + "\n"


if __name__ == "__main__":
    PATH.write_text(text(), encoding="utf-8", newline="\n")
