"""The docs' commands run, generated files are current, and the public surface stays."""

import ast
import inspect
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions

import pytest

import sessiondoctor
from tests.helpers.commands import doctor
from tests.helpers.logs import ROOT, Session, recorded
from tests.helpers.systems import posix_only
from tools import options_doc, rules_doc


def blocks(page, language="sh"):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", (ROOT / page).read_text(encoding="utf-8"))


@posix_only
def test_the_readmes_first_command_repairs_the_sample(tmp_path):
    """Installing is left to .ci/run: this environment stands in for the new one."""
    make_venv, install, *rest = blocks("README.md")[0].strip().split(" && ")
    assert (make_venv, install) == ("python3 -m venv .venv", ".venv/bin/pip install -q .")
    shutil.copytree(ROOT / "fixtures/sample", "fixtures/sample")
    command = " && ".join(rest).replace(".venv/bin/doctor", f"{shlex.quote(sys.executable)} -m sessiondoctor")
    for _ in range(2):
        output = subprocess.run(command, shell=True, capture_output=True, text=True, check=True).stdout
        assert "Repaired and rechecked 1 session" in output
        assert "Notes" not in output and "Warning" not in output


def test_ci_calls_the_readmes_test_command_and_both_readmes_agree():
    assert blocks("README.md")[1] in (ROOT / ".ci/run").read_text()
    assert blocks("README.md") == blocks("README.zh.md")


@pytest.mark.parametrize("page", ["README.md", "docs/commands.md", "docs/upgrading.md"])
def test_the_documented_commands_run(page, home):
    shutil.copytree(ROOT / "fixtures/sample", home)
    commands = [
        shlex.split(line)[1:] for block in blocks(page) for line in block.splitlines() if line.startswith("doctor ")
    ]
    assert commands
    for words in commands:
        doctor(*words, code=int(words[0] == "scan"))


def test_the_api_example_runs(home, capsys):
    shutil.copytree(ROOT / "fixtures/sample", home)
    exec(blocks("docs/api.md", "python")[0], {})
    assert capsys.readouterr().out.endswith(" dangling-call 2 fix\n")


def test_links_lead_somewhere():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]:
        for path, anchor in re.findall(r"\]\(([^)#:]*)#?([^):]*)\)", page.read_text(encoding="utf-8")):
            text = (page.parent / (path or page.name)).read_text(encoding="utf-8")
            titles = re.findall(r"(?m)^#+ (.*)", text)
            anchors = [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]
            assert not anchor or anchor in anchors, f"{page.name} links to {path}#{anchor}"


@pytest.mark.parametrize("generator", [options_doc, rules_doc], ids=lambda generator: generator.PATH.name)
def test_generated_files_are_current(generator):
    assert generator.PATH.read_text(encoding="utf-8") == generator.text(), f"Run python -m {generator.__name__}"


def test_the_released_api_is_still_there():
    released = {
        "scan": {"targets", "target", "jobs", "max_size"},
        "fix": {"targets", "target", "allow", "backup", "dry_run", "output", "jobs", "max_size"},
        "migrate": {"targets", "to", "allow", "dry_run", "jobs", "max_size"},
        "undo": {"targets", "run", "force"},
    }
    for name, keywords in released.items():
        assert keywords <= inspect.signature(getattr(sessiondoctor, name)).parameters.keys()
    assert {*released, "DoctorError", "FileChange", "Finding", "Report", "SessionResult"} <= set(sessiondoctor.__all__)


def test_the_worked_example_is_the_rule_as_it_stands():
    source = (ROOT / "sessiondoctor/_rules/rows/missing_stream.py").read_text(encoding="utf-8")
    assert source.endswith(next(each for each in blocks("docs/architecture.md", "python") if "RULE = " in each))


def test_the_worked_verb_runs_and_its_declaration_is_quoted_as_it_stands(home, capsys):
    verb, declaration, _ = blocks("docs/architecture.md", "python")
    assert declaration in (ROOT / "sessiondoctor/_cli/repairing.py").read_text(encoding="utf-8")
    exec(verb, names := {})
    session = recorded("full", 4).until(2)
    session.insert(
        session.events[-1], {"type": "todo/write", "data": {"todos": [{"content": "A", "status": "pending"}]}}
    )
    log = session.renumber().write(home)
    names["clear_todos"](names["ClearRequest"](session="full")).write(names["Page"](sys.stdout))
    assert "Cleared the to-dos" in capsys.readouterr().out and Session.read(log).events[-1]["data"] == {"todos": []}


def test_every_imported_package_is_declared():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]

    def names(requirements):
        return {re.split("[^\\w.-]", requirement)[0].lower().replace("_", "-") for requirement in requirements}

    def imported(*folders):
        trees = (ast.parse(path.read_bytes()) for folder in folders for path in (ROOT / folder).rglob("*.py"))
        for node in (node for tree in trees for node in ast.walk(tree)):
            if isinstance(node, ast.Import):
                yield from (alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                yield node.module.partition(".")[0]

    def undeclared(modules, declared):
        foreign = set(modules) - {*sys.stdlib_module_names, "sessiondoctor", "tests", "tools", "benchmarks"}
        return {module for module in foreign if declared.isdisjoint(names(providers.get(module, [module])))}

    providers, needed = packages_distributions(), names(project["dependencies"])
    extras = project["optional-dependencies"]
    assert undeclared(imported("sessiondoctor"), needed | names(extras["mcp"])) == {
        "typing_extensions"
    }  # which only mypy imports
    assert undeclared(imported("tests", "benchmarks"), needed | names(extras["test"] + extras["servers"])) == set()
    assert undeclared(imported("tools"), needed | names(extras["test"] + extras["fuzz"] + extras["program"])) == set()


def test_the_picture_suggests_commands_as_the_manual_writes_them():
    text = re.sub("<[^>]*>", "", (ROOT / "docs/run.svg").read_text(encoding="utf-8"))
    assert "then run  doctor fix --backup" in text and "Undo: doctor undo" in text
