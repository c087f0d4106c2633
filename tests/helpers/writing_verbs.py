"""A command for each verb that writes. `crashed` is the id of a session whose workspace is /tmp/demo.

An entry here puts the verb through the refusals in test_doors.py, and into the sequences of test_sequences.py.
"""

# These change the session.
CHANGING = {
    "fix": ["fix"],
    "migrate": ["migrate"],
    "move": ["move", "/tmp/demo", "/tmp"],
    "import": ["import", "longer.zip"],
    "remove": ["remove", "crashed"],
    "prune": ["prune", "--older-than", "0s", "--yes"],
    "undo": ["undo"],
    "undo --force": ["undo", "--force"],
}
# These make a new one beside it.
COPYING = {"rescue": ["rescue", "crashed"], "rewind": ["rewind", "crashed", "--to-turn", 1]}
