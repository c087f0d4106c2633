"""The rules of docs/architecture.md, checked on the source."""

import ast
import re
from graphlib import TopologicalSorter

import pytest

from sessiondoctor._rules import stages
from sessiondoctor._rules.registry import rules
from tests.helpers.commands import process
from tests.helpers.logs import ROOT, recorded

PACKAGE = ROOT / "sessiondoctor"
# From the top. A module may import from its own layer, and from those below.
LAYERS = """
    __init__ __main__ _cli _guide _mcp _api _verbs _report _run _dsh _repair _rules _conversation
    _migrate _edit _replay _store _log _formats _codec _public_results _results _errors _sandbox
    _limits _variables _words _language _own_command _paths
""".split()  # noqa: SIM905
SOURCES = {path.relative_to(PACKAGE): ast.parse(path.read_text(encoding="utf-8")) for path in PACKAGE.rglob("*.py")}


def layer_of(path):
    return path.parts[0].removesuffix(".py")


def nodes(kind, *layers, but=()):
    for path, tree in SOURCES.items():
        if layer_of(path) in (layers or LAYERS) and layer_of(path) not in but:
            yield from ((path, node) for node in ast.walk(tree) if isinstance(node, kind))


def imported_layers(node):
    if isinstance(node, ast.Import):
        modules = [alias.name for alias in node.names]
    else:
        modules = [f"{node.module}.{alias.name}" for alias in node.names]
    return [module.split(".")[1] for module in modules if module.startswith("sessiondoctor.")]


def test_every_module_is_in_a_layer():
    assert {layer_of(path) for path in SOURCES} == set(LAYERS)


def test_imports_only_go_down():
    upward = [
        f"{path} imports {layer}"
        for path, node in nodes(ast.Import | ast.ImportFrom)
        for layer in imported_layers(node)
        if layer != "__version__" and LAYERS.index(layer) < LAYERS.index(layer_of(path))
    ]
    assert upward == []


def test_a_verb_prints_only_through_a_page():
    calls = nodes(ast.Call, but=("_cli", "_guide", "_mcp", "_report"))
    printing = {path.as_posix() for path, call in calls if ast.unparse(call.func) in ("print", "click.echo")}
    assert printing == {"_verbs/export/printing.py"}  # the document itself, which is bytes


def test_only_formats_compares_the_number_of_a_format():
    about_formats = re.compile(r"\b(?:version|format)\b['\"\])]*$|\b(?:log_format|format|target_format|to)\.number$")

    def compares_one(node):
        sides = [node.left, *node.comparators]
        has_number = any(isinstance(side, ast.Constant) and type(side.value) is int for side in sides)
        return has_number and any(about_formats.search(ast.unparse(side)) for side in sides)

    assert compares_one(ast.parse("log.version >= 3").body[0].value)
    assert [f"{path}:{node.lineno}" for path, node in nodes(ast.Compare, but=["_formats"]) if compares_one(node)] == []


def test_only_formats_reads_the_version_in_a_header():
    reading = re.compile(r"header(?:\([^()]*\))?(?:\.get\(|\[)'version'")
    assert reading.search(ast.unparse(ast.parse('peek_header(path)["version"]')))
    assert [path for path, tree in nodes(ast.Module, but=["_formats"]) if reading.search(ast.unparse(tree))] == []


def test_no_id_of_a_rule_is_spelled_out_above_the_rules():
    """But for the table of `explain`, which says how likely each rule is for an error."""
    strings = (each for each in nodes(ast.Constant, but=["_rules"]) if each[0].name != "errors_about_logs.py")
    assert [f"{path}: {node.value}" for path, node in strings if node.value in rules().keys() - {"schema"}] == []


def test_the_replay_knows_no_fault_and_no_cure():
    assert [path for path, node in nodes(ast.Name, "_replay") if node.id in ("Fault", "Fix", "CannotFix")] == []


@pytest.mark.parametrize("rule", [rule for rule in rules().values() if rule.stage], ids=lambda rule: rule.id)
def test_a_rule_lies_in_the_file_of_its_name_and_its_checks_say_what_they_find(rule):
    path = PACKAGE / "_rules" / rule.stage.folder / f"{rule.id.replace('-', '_')}.py"
    assert f'id="{rule.id}"' in path.read_text(encoding="utf-8")
    for check in filter(None, [rule.check, *(later.check for later in rule.later_checks)]):
        assert check.__doc__.startswith("Finds ")


def test_a_healthy_scan_loads_no_library_that_it_does_not_use(home):
    recorded("full", 4).until(2).write(home)
    done = process("scan", env={"PYTHONPROFILEIMPORTTIME": "1"})
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.decode().splitlines()}
    assert done.returncode == 0 and "sessiondoctor._replay.replay" in loaded
    assert not loaded & {
        "sessiondoctor._api",
        "PIL",
        "hashlib",
        "jsonschema",
        "markdown_it",
        "multiprocessing",
        "rich",
        "yaml",
        "zipfile",
    }


def test_no_modules_import_each_other():
    """Also not inside a function. Only what mypy alone reads may."""

    def run_time_imports(node):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("sessiondoctor."):
            submodules = (f"{node.module}.{alias.name}" for alias in node.names)
            yield from (name if name in names.values() else node.module for name in submodules)
        elif not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
            for child in ast.iter_child_nodes(node):
                yield from run_time_imports(child)

    names = {
        path: ".".join(("sessiondoctor", *path.with_suffix("").parts)).removesuffix(".__init__") for path in SOURCES
    }
    graph = {names[path]: set(run_time_imports(tree)) for path, tree in SOURCES.items()}
    assert "sessiondoctor._repair.loop" in graph["sessiondoctor._repair.logs"]
    TopologicalSorter(graph).prepare()  # raises CycleError


def test_only_the_store_touches_files():
    methods = "open exists is_dir is_file is_symlink stat lstat glob rglob iterdir read_bytes read_text write_bytes"
    methods += " write_text mkdir rmdir unlink rename touch chmod samefile resolve"
    of_the_system = re.compile(
        r"open|os\.path\.(is|exists|lexists|real|same|get)\w*|shutil\.(?!get_terminal).*|(tempfile|zipfile)\..*"
    )
    of_os = "os.listdir os.scandir os.walk os.remove os.replace os.makedirs os.link os.utime"

    def touches(call):
        name = ast.unparse(call.func)
        if name.startswith(("files.", "store.")):  # the store's own helpers
            return False
        return (
            ("." in name and name.rpartition(".")[2] in methods.split())
            or of_the_system.fullmatch(name)
            or name in of_os.split()
        )

    calls = nodes(ast.Call, but=["_store"])
    assert {
        f"{path.as_posix()}: {ast.unparse(call.func).rpartition('.')[2]}" for path, call in calls if touches(call)
    } == {
        # The package's own files.
        "_formats/schemas.py: resolve",
        "_formats/schemas.py: is_dir",
        "_formats/schemas.py: read_bytes",
        "_verbs/export/web_page.py: read_text",
        "_cli/running.py: open",  # the null device, once a pipe has closed
    }


def test_links_are_followed_in_one_place():
    """On macOS, `resolve` and `real_path` give different letter case, so their results must never be compared."""
    uses = [path.as_posix() for path, node in nodes(ast.Attribute, "_store") if node.attr in ("resolve", "realpath")]
    assert uses == ["_store/files.py"]


def test_only_the_transaction_changes_a_home():
    changing = {
        f"files.{name}" for name in ("create", "put", "copy", "replace", "move", "remove", "delete", "make_folder")
    }
    callers = {path.as_posix() for path, call in nodes(ast.Call) if ast.unparse(call.func) in changing}
    assert callers == {f"_store/{name}.py" for name in ("transaction", "journal", "lock", "output", "backup_folder")}


def files_that_call(pattern):
    return {path.as_posix() for path, call in nodes(ast.Call) if re.match(pattern, ast.unparse(call))}


def test_only_rewrite_create_relocate_and_undo_write_a_log():
    assert files_that_call(r"Write\((?!'(?:cache|workspaces|schedules|attachment)')") == {
        "_run/new_logs.py",
        "_store/undoing.py",
    }
    assert files_that_call(r"[\w.]*\.commit\(") == {"_run/writing.py"}
    assert files_that_call(r"[\w.]*transaction\.take_back\(") == {"_verbs/undo/taking_back.py"}
    assert files_that_call(r"[\w.]*transaction\.refresh\(") == {"_run/writing.py", "_verbs/prune/__init__.py"}
    assert files_that_call(r"Transaction\(") == {"_run/writing.py"}


def test_no_verb_changes_the_bytes_of_a_planned_write():
    assert [path for path, word in nodes(ast.keyword, "_verbs") if word.arg in ("write", "steps")] == []


def test_options_are_built_in_one_place_and_the_users_variables_read_in_one():
    assert files_that_call(r"Options\(") == {"_run/options.py"}
    variables = ("DSH_HOME", "SESSIONDOCTOR_DSH", "SESSIONDOCTOR_DSH_TIMEOUT", "SESSIONDOCTOR_EVEN_IF_RUNNING")
    naming = {path.as_posix() for path, node in nodes(ast.Constant) if node.value in variables}
    # The other two read and set the variables of a dsh process.
    assert naming == {"_variables.py", "_store/running.py", "_store/scratch_home.py"}


def test_the_reports_and_the_front_ends_import_no_rule():
    of_rules = tuple(f"sessiondoctor._rules.{name}" for name in ("notices", *(stage.folder for stage in stages.ALL)))
    imports = nodes(ast.ImportFrom, "_report", "_cli", "_guide", "_mcp", "_api")
    names = ((path, f"{node.module}.{alias.name}") for path, node in imports for alias in node.names)
    assert [path for path, name in names if name.startswith(of_rules)] == []


def test_every_verb_finds_its_sessions_through_open_sessions():
    callers = {path.as_posix() for path, call in nodes(ast.Call) if ast.unparse(call.func) == "resolve_targets"}
    assert callers == {"_run/opening.py"}


def test_only_read_log_uses_the_readers():
    readers = ("sound.Stream", "reader.decode", "salvage.stretches")
    assert {layer_of(path) for path, call in nodes(ast.Call) if ast.unparse(call.func) in readers} == {"_codec"}


def test_no_test_file_imports_another():
    sources = {path: path.read_text(encoding="utf-8") for path in (ROOT / "tests").rglob("*.py")}
    importing = re.compile(r"^\s*from (?:\.|tests\.(?!helpers\b))", re.MULTILINE)
    assert importing.search("from tests.verbs.test_undo import x")
    assert [path.name for path, text in sources.items() if importing.search(text) and path.name != "__init__.py"] == []
