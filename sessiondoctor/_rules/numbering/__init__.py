"""The rules for logs whose seqs skip, repeat or jump back.

When several dsh processes write to one log, their rows are mixed, and share seqs. Each such process is a "writer". The
helpers separate them in these steps:

1. `_overlaps.py` cuts the file into runs, in which the seqs count up by one, and finds where runs overlap.
2. `_clues.py` reads the ids, turn numbers and times at the ends of the pieces.
3. `_joins.py` gives a cost to each way in which one piece could continue another.
4. `_readings.py` searches for the cheapest way to join all pieces, which is called a reading.
5. `_tree.py` turns that reading into a tree, and `_writers.py` says what each of its paths is.
"""
