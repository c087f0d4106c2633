"""Brings the Chinese catalogue in step with the source, and compiles it: `python -m tools.catalogue`.

New messages arrive in the .po file with an empty translation. Fill those in, and run this again.
"""

import ast
from pathlib import Path

import polib

from sessiondoctor import _language
from sessiondoctor._cli.help import texts_of
from sessiondoctor._cli.main import main
from sessiondoctor._rules.registry import rules

PACKAGE = Path(_language.__file__).parent
SOURCE = _language.CATALOGUES / "zh/LC_MESSAGES/sessiondoctor.po"
COMPILED = SOURCE.with_suffix(".mo")

# Messages that reach a user through us, but whose English is another's: click's in its releases, and the system's.
_BORROWED = [
    *("Usage:", "Options", "Commands", "Show this message and exit.", "Show the version and exit."),
    *("default: {default}", "Aborted!", "Error: {message}", "Try '{command} {option}' for help."),
    *("Missing command.", "Missing argument", "Missing option", "Choose from:\n\t{choices}"),
    *("No such command {name!r}.", "No such option {name!r}.", "No such option: {name}"),
    *(
        "Invalid value for {param_hint}: {message}",
        "Invalid value: {message}",
        "Option {name!r} does not take a value.",
    ),
    *("{value} is not in the range {range}.", "{value!r} is not a valid {number_type}."),
    *("Permission denied", "No such file or directory", "No space left on device", "Read-only file system"),
    *("Is a directory", "Not a directory", "Operation not permitted", "Input/output error", "File name too long"),
]
_BORROWED_PLURALS = {
    "Got unexpected extra argument ({args})": "Got unexpected extra arguments ({args})",
    "Did you mean {possibility}?": "(Did you mean one of: {possibilities}?)",
    "{value!r} is not {choice}.": "{value!r} is not one of {choices}.",
    "Option {name!r} requires an argument.": "Option {name!r} requires {nargs} arguments.",
}


def _marked(tree):
    for call in ast.walk(tree):
        name = call.func.id if isinstance(call, ast.Call) and isinstance(call.func, ast.Name) else None
        if name in ("tr", "tr_later") and isinstance(call.args[0], ast.Constant):
            yield call.args[0].value
        elif name == "plural":
            yield "{number} " + call.args[1].value


def messages():
    found = [text for path in sorted(PACKAGE.rglob("*.py")) for text in _marked(ast.parse(path.read_bytes()))]
    found += [text for rule in rules().values() for text in (rule.cause, rule.fix_help, rule.loses) if text]
    found += [text for command in (main, *main.commands.values()) for text in texts_of(command)]
    return list(dict.fromkeys([*found, *_BORROWED]))


def updated():
    old = polib.pofile(SOURCE, wrapwidth=0)
    translations = {entry.msgid: entry for entry in old}
    new = polib.POFile(wrapwidth=0)
    new.header, new.metadata = old.header, old.metadata
    for message in messages():
        new.append(translations.get(message) or polib.POEntry(msgid=message))
    for one, several in _BORROWED_PLURALS.items():
        new.append(
            translations.get(one) or polib.POEntry(msgid=one, msgid_plural=several, msgstr_plural={0: "", 1: ""})
        )
    return new


if __name__ == "__main__":
    catalogue = updated()
    catalogue.save(str(SOURCE), newline="\n")
    catalogue.save_as_mofile(str(COMPILED))
    print(len(catalogue.untranslated_entries()), "messages are not translated")
