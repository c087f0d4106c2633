"""Switches each guard off in turn, and prints those that no test misses: `python -m tools.mutate [MODULE]...`.

Test files among the arguments take the place of the whole quick suite.

A mutant skips a `raise`, a `yield`, a call or a `with`, never takes an `if`, or drops one condition of several. Only
the tests in which that would make a difference are run against it, the quickest first, until one fails. POSIX only.
"""

import ast
import contextlib
import os
import signal
import sys
import time
from collections import Counter, defaultdict
from importlib.machinery import SourceFileLoader
from pathlib import Path

import pytest
from _pytest.runner import runtestprotocol

PACKAGE = Path(__file__).resolve().parent.parent / "sessiondoctor"
GUARDS = [
    *("_repair/audit", "_repair/consent", "_store/transaction", "_store/lock", "_store/journal", "_store/undoing"),
    *("_run/new_logs", "_verbs/undo/taking_back", "_verbs/undo/reversal", "_verbs/undo/objections"),
]
SECONDS_FOR_EACH = 12  # a mutant that outlasts them counts as a survivor, so that none is missed
_TESTS = "not oracle and not crash_matrix"


class Switchboard:
    def __init__(self):
        self.mutants = []  # each as a line for the report
        self.active = None
        self.touched = set()  # those that would have made a difference in the present test

    def is_off(self, number):
        self.touched.add(number)
        return number == self.active

    def condition(self, number, value, forced):
        return forced if bool(value) != forced and self.is_off(number) else value

    def context(self, number, manager):
        return contextlib.nullcontext() if self.is_off(number) else manager


BOARD = Switchboard()


class Mutator(ast.NodeTransformer):
    """Writes every mutant into the module at once, each behind its switch."""

    def __init__(self, name):
        self._name = name

    def _switch(self, method, node, what, *arguments):
        BOARD.mutants.append(f"{self._name}.py:{node.lineno}: {what}: {node.source[:90]}")
        function = ast.Attribute(ast.Name("_switchboard", ast.Load()), method, ast.Load())
        return ast.Call(function, [ast.Constant(len(BOARD.mutants) - 1), *arguments], [])

    def _forced(self, node, value):
        return self._switch("condition", node, f"always {value}", node, ast.Constant(value))

    def _skippable(self, node):
        return ast.If(ast.UnaryOp(ast.Not(), self._switch("is_off", node, "skipped")), [node], [])

    def visit_Raise(self, node):
        return self._skippable(node)

    def visit_Expr(self, node):
        self.generic_visit(node)
        return self._skippable(node) if isinstance(node.value, ast.Call | ast.YieldFrom) else node

    def visit_If(self, node):
        self.generic_visit(node)
        if "sys.platform" not in node.test.source:
            node.test = self._forced(node.test, False)
        return node

    def visit_BoolOp(self, node):
        self.generic_visit(node)
        node.values = [self._forced(value, isinstance(node.op, ast.And)) for value in node.values]
        return node

    def visit_comprehension(self, node):
        self.generic_visit(node)
        node.ifs = [self._forced(condition, True) for condition in node.ifs]
        return node

    def visit_withitem(self, node):
        if node.optional_vars is None:
            node.context_expr = self._switch("context", node.context_expr, "left out", node.context_expr)
        return node


def mutate_on_import(names):
    unchanged = SourceFileLoader.get_code
    paths = {str(PACKAGE / f"{name}.py"): name for name in names}

    def get_code(loader, module):
        if loader.path not in paths:
            return unchanged(loader, module)
        tree = ast.parse(Path(loader.path).read_bytes())
        for node in ast.walk(tree):
            node.source = " ".join(ast.unparse(node).split())
        sys.modules[module]._switchboard = BOARD
        return compile(ast.fix_missing_locations(Mutator(paths[loader.path]).visit(tree)), loader.path, "exec")

    SourceFileLoader.get_code = get_code
    for name in names:
        __import__("sessiondoctor." + name.replace("/", "."))


def _fails(item):
    return any(report.failed for report in runtestprotocol(item, log=False))


def _in_order_of_promise(items, seconds):
    """One case of each test before the second of any."""
    seen, ranks = Counter(), {}
    for item in sorted(items, key=seconds.get):
        seen[item.originalname] += 1
        ranks[item] = seen[item.originalname], seconds[item]
    return sorted(items, key=ranks.get)


def _start(number, items):
    """A child that exits with 0 if the mutant survives. One that hangs is killed by its alarm."""
    if child := os.fork():
        return child
    BOARD.active, deadline = number, time.monotonic() + SECONDS_FOR_EACH
    signal.alarm(5 * SECONDS_FOR_EACH)
    try:
        os._exit(any(_fails(item) for item in items if time.monotonic() < deadline))
    finally:
        os._exit(1)


class Plugin:
    survivors = None

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session):
        tests, seconds = defaultdict(list), {}
        for item in session.items:
            BOARD.touched, started = set(), time.monotonic()
            assert not _fails(item), f"{item.nodeid} fails without a mutant"
            seconds[item] = time.monotonic() - started
            for number in BOARD.touched:
                tests[number].append(item)
        self.survivors, running = [], {}
        waiting = list(reversed(range(len(BOARD.mutants))))
        while waiting or running:
            if waiting and len(running) < os.cpu_count():
                number = waiting.pop()
                running[_start(number, _in_order_of_promise(tests[number], seconds))] = number
                continue
            child, status = os.wait()
            number = running.pop(child, None)
            if number is not None and status == 0:
                self.survivors.append(f"{BOARD.mutants[number]} ({len(tests[number])} tests)")
        return True


if __name__ == "__main__":
    test_files = [word for word in sys.argv[1:] if word.endswith(".py")]
    mutate_on_import([word for word in sys.argv[1:] if word not in test_files] or GUARDS)
    pytest.main(
        ["-q", "-m", _TESTS, "--tb=no", "-o", "tmp_path_retention_policy=none", *test_files], [plugin := Plugin()]
    )
    print(*sorted(plugin.survivors), f"{len(plugin.survivors)} of {len(BOARD.mutants)} mutants survive", sep="\n")
