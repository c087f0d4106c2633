"""Finds possible secrets in a text: by where the text came from, where a value stands, and what it looks like.

To teach it a new kind of secret, add a line to one of the tables in `tables`, and an example to
tests/verbs/test_secrets.py.
"""
