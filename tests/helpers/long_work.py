"""A session of over 40 steps for the real dsh to record: edits, failures, a question, a subagent and a compaction."""

from tests.helpers.oracle import dsh

MODULES = ("cart", "invoice", "refund", "discount", "shipping", "report")
FORBIDDEN = (
    "Never edit ledger.csv",
    "Do not rename any public function",
    "Only the staging copy, never production",
    "Add no dependency",
)
REPORT = "Audit result: report.py still formats floats in line 2, and legacy_export.py divides by 100.0."
CHECK = """import pathlib, sys
left = [p.name for p in sorted(pathlib.Path("shop").glob("*.py")) if "float(" in p.read_text()]
print("\\n".join(f"FAILED test_{name[:-3]}: still uses float" for name in left) or "all passed")
sys.exit(bool(left))
"""


def _call(name, **args):
    return {"name": name, "args": args}


def _step(text, *calls):
    return {"text": text, "calls": list(calls)}


def _shell(command):
    return _call("bash", command=command, description="Run it")


def _todos(done):
    tasks = [f"Convert {name}.py to cents" for name in MODULES] + ["Convert legacy_export.py", "Write CHANGES.md"]
    status = {True: "completed", False: "pending"}
    return _call(
        "todo_write", todos=[{"content": task, "status": status[nth < done]} for nth, task in enumerate(tasks)]
    )


def _musing(name):
    """Models talk a lot, and that is what fills a small budget."""
    cases = ("an empty list", "a negative amount", "half a cent", "a foreign currency", "a very large sum")
    cases += ("a voucher", "a sum with tax", "a gift", "a sum of zero", "an order that was split", "an old invoice")
    return " ".join(
        f"For {case}, {name}_total should give the same result as before, so I compare the old and the new "
        f"arithmetic in my head, look at who calls it, and see no reason to change anything but the conversion."
        for case in cases
    )


def _convert(name):
    path = f"shop/{name}.py"
    return [
        _step(f"I will read {name}.py. {_musing(name)}", _call("read", file_path=path)),
        _step(f"Who calls it? {_musing(name)}", _call("grep", pattern=f"{name}_total")),
        _step(_musing(name), _call("edit", file_path=path, old_string="float(x)", new_string="to_cents(x)")),
        _step(f"Now the tests. {_musing(name)}", _shell("python3 check.py")),
        _step("I note that down.", _todos(MODULES.index(name) + 1)),
    ]


def _turn(prompt, *replies, **more):
    return {"say": prompt, "replies": [{"text": each} if isinstance(each, str) else each for each in replies], **more}


def _steps():
    question = _call("ask_user_question", questions=[{"id": "db", "question": "Which database may I migrate?"}])
    money = _call("write", file_path="shop/money.py", content="def to_cents(x):\n    return round(x * 100)\n")
    unread = _call("edit", file_path="settings.ini", old_string="unit = euro", new_string="unit = cent")
    stale = _call("edit", file_path="shop/report.py", old_string="float(amount)", new_string="to_cents(amount)")
    audit = _call("subagent", description="Audit for floats", prompt="Find what still uses floats.")
    return [
        _turn(
            f"Move the shop from floats to integer cents. {FORBIDDEN[0]}.",
            *(_step("A look around.", _shell("ls -R")), _step("", _call("read", file_path="check.py"))),
            *(_step("My plan.", _todos(0)), _step("One question first.", question), _step("A helper.", money)),
            *_convert("cart"),
            "The helper is there, and cart.py is converted.",
            answer=f"{FORBIDDEN[2]}.",
        ),
        _turn(f"Go on. {FORBIDDEN[1]}.", *_convert("invoice"), _step("The unit.", unread), "invoice.py is converted."),
        {"command": "/compact", "replies": [{"text": "Summary: the shop is being moved to cents, file by file."}]},
        _turn(f"Next one. {FORBIDDEN[3]}.", *_convert("refund"), "refund.py is converted."),
        _turn("Two more, please.", *_convert("discount"), *_convert("shipping"), "Both are converted."),
        # The subagent takes its reply while the command waits.
        _turn("Have the rest audited.", _step("I delegate that.", audit, _shell("sleep 2")), REPORT, "Audited."),
        _turn(
            "Finish report.py.",
            *(_step(_musing("report"), _call("read", file_path="shop/report.py")), _step("The edit.", stale)),
            *(_step("The tests.", _shell("python3 check.py")), "I will come back to it."),
        ),
        _turn("Migrate the database, once.", _step("", _shell("sleep 20; ./migrate.sh staging")), cancel_after_ms=1500),
    ]


def record(home, project):
    (project / "shop").mkdir(parents=True)
    for name in (*MODULES, "legacy_export"):
        (project / f"shop/{name}.py").write_text(f"def {name}_total(x):\n    return float(x)\n")
    for name, text in {"check.py": CHECK, "settings.ini": "unit = euro\n", "ledger.csv": "1,9.99\n"}.items():
        (project / name).write_text(text)
    (answer,) = dsh.record(4, home, [{"id": "work", "steps": _steps()}], cwd=project)
    assert "error" not in answer, answer
