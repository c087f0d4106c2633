"""Runs the doctor's commands, and reads what they print."""

import os
import re
import subprocess
import sys

from click.testing import CliRunner

import sessiondoctor
from sessiondoctor._cli.main import main

DOCTOR = [sys.executable, "-m", "sessiondoctor"]


def doctor(*words, code=None, stdin=None):
    result = CliRunner().invoke(main, list(map(str, words)), input=stdin, catch_exceptions=False, prog_name="doctor")
    assert code in (None, result.exit_code), result.output
    return result


def process(*words, env=None, **options):
    return subprocess.run(
        [*DOCTOR, *map(str, words)], capture_output=True, env=os.environ | (env or {}), timeout=120, **options
    )


def rules_in(report, field="findings"):
    return {finding.rule for session in report.sessions for finding in getattr(session, field)}


def prose(*words, code=0):
    return " ".join(doctor(*words, code=code).output.split())


def cure(case, home):
    if case.remedy == "migrate":
        return sessiondoctor.migrate(home)
    return sessiondoctor.fix(home, allow=[case.rule] if case.remedy == "opt-in" else [])


ENGLISH_WORDS = re.compile(r"\b(?:the|an?|is|are|of|and|with|has|not|to|in|that|it|for)\b(?![-_/.=:])(?<![-_/.]..)")


def english_in(output):
    """Lines with English, apart from commands, names and quotes."""
    ours = (re.sub(r'`[^`]*`|"[^"]*"|“[^”]*”|（.*|doctor .*|\S*[-/\\]\S*', "", line) for line in output.splitlines())
    return [line for line in ours if ENGLISH_WORDS.search(line)]
