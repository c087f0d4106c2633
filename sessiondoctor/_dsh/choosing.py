"""Which dsh the user means."""

import re
from pathlib import Path

from sessiondoctor._dsh.process import DshProcess, NoAnswer
from sessiondoctor._errors import DoctorError
from sessiondoctor._language import tr
from sessiondoctor._store.dsh_programs import Program, program_at, usual_programs
from sessiondoctor._variables import Variables
from sessiondoctor._words import with_commas

AUTO = "auto"


def _version_of(program: Program, variables: Variables) -> str:
    if program.version:
        return program.version
    process = DshProcess(program, variables)
    try:
        said = re.fullmatch(r"(?:dsh )?v?([0-9]+\.[0-9]+\.[\w.+-]+)", process.output_of("--version").strip())
    finally:
        process.stop()
    if said is None:
        raise NoAnswer(tr("{path} does not answer as a dsh does", path=program.path))
    return said[1]


def _release(version: str) -> str:
    """pip spells 0.2.1-rc.2 as 0.2.1rc2."""
    return re.sub(r"[-.](?=[a-z])|(?<=[a-z])\.", "", version)


def _releases_for(home: Path, variables: Variables) -> tuple[list[Program], list[DoctorError]]:
    """The first program of each release, and why the others are no dsh."""
    found: dict[str, Program] = {}
    failures = []
    for program in usual_programs(home):
        try:
            version = _version_of(program, variables)
        except DoctorError as failure:  # other programs are called dsh too
            failures.append(failure)
        else:
            found.setdefault(_release(version), program._replace(version=version))
    return list(found.values()), failures


def installed_releases(home: Path, variables: Variables) -> list[Program]:
    return _releases_for(home, variables)[0]


def _the_installed_one(home: Path, variables: Variables) -> Program:
    found, failures = _releases_for(home, variables)
    if not found:
        missing = tr("no dsh was found on PATH, in npm's or pip's places, or in a desktop app; give --dsh its path")
        raise failures[0] if failures else DoctorError(missing)
    if len(found) > 1:
        each = with_commas(f"{program.path} ({program.version})" for program in found)
        raise DoctorError(tr("several releases of dsh are installed: {each}; give --dsh the one you use", each=each))
    return found[0]


def chosen_program(named: str, home: Path, variables: Variables) -> Program:
    """`named` is a path or `auto`. The program's version is known."""
    program = _the_installed_one(home, variables) if named == AUTO else program_at(named)
    return program._replace(version=_version_of(program, variables))
