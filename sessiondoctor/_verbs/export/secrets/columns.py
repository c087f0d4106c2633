"""Secrets in a column whose heading announces them: in a table, a CSV file or an INSERT statement."""

import re
from collections.abc import Iterator

from sessiondoctor._verbs.export.secrets.labels import Span, is_secret_text, kind_of
from sessiondoctor._verbs.export.secrets.origins import LINE_NUMBER

_HEADING = r"""[ "`]{0,40}+[^\W\d][\w -]{0,60}+["`]? {0,40}+"""
_TABLE = re.compile(
    rf"^{LINE_NUMBER}(?P<row>[ |]{{0,8}}{_HEADING}(?P<mark>[|,\t])"
    rf"(?>(?:{_HEADING}(?P=mark)){{0,40}})(?:{_HEADING})?)\r?$",
    re.MULTILINE,
)
_ROW = re.compile(rf"\r?\n{LINE_NUMBER}(.+)")
_RULE = re.compile(r"[-+|=: ]+")
_INSERT = re.compile(r"(?:INSERT INTO|insert into) [^\s(]{1,100} ?\(([^()]{1,1000})\)\s{0,40}(?i:values)")
_TUPLE = re.compile(
    rf"[\s,]{{0,40}}{LINE_NUMBER} {{0,40}}\(((?>(?:'[^'\n]{{0,1000}}'|\([^()]{{0,200}}\)|[^()']){{1,4000}}))\)"
)
_FIELD = re.compile(r"(?>(?:'[^']*+'|\([^()]*+\)|[^,])+)")


def _secret_cells(headings: list[str], cells: list[str], start: int) -> Iterator[Span]:
    for heading, cell in zip(headings, cells, strict=False):
        if (value := cell.strip(" \r\n'\"`")) and is_secret_text(heading, value):
            yield start + cell.index(value), start + cell.index(value) + len(value)
        start += len(cell) + 1


def _in_tables(text: str) -> Iterator[Span]:
    at = 0
    while table := _TABLE.search(text, at):
        headings, at = table["row"].split(table["mark"]), table.end()
        # In source code, a line that ends with a comma is followed by others like it.
        is_a_table = any(map(kind_of, headings)) and (
            table["mark"] != "," or (", " not in table["row"] and headings[-1])
        )
        while is_a_table and (row := _ROW.match(text, at)):
            if not _RULE.fullmatch(row[1]):
                if len(cells := row[1].split(table["mark"])) != len(headings):
                    break
                yield from _secret_cells(headings, cells, row.start(1))
            at = row.end()


def _in_inserts(text: str) -> Iterator[Span]:
    for insert in _INSERT.finditer(text):
        at = insert.end()
        while row := _TUPLE.match(text, at):
            spans = _secret_cells(insert[1].split(","), _FIELD.findall(row[1]), row.start(1))
            yield from (span for span in spans if "'" in text[span[0] - 1 : span[1]])
            at = row.end()


def secrets_in_columns(text: str) -> Iterator[Span]:
    yield from _in_tables(text)
    yield from _in_inserts(text)
