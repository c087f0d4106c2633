"""Renders a reply's Markdown as HTML that runs nothing and loads nothing, at a cost in step with its length."""

import re
from collections.abc import Sequence
from functools import cache
from html import escape
from itertools import takewhile
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock
from markdown_it.rules_core import StateCore
from markdown_it.rules_inline import StateInline, emphasis
from markdown_it.token import Token

from sessiondoctor._codec.jsjson import well_formed
from sessiondoctor._language import tr
from sessiondoctor._report.log_text import harmless

# In characters. The parser is quadratic on some input, so what is longer is shown as it was written.
_LONGEST_REPLY = 500_000
_LONGEST_PARAGRAPH = 20_000
_MOST_OPEN_BRACKETS = 8
_DEEPEST = 40  # in tags; beyond its own limit the parser drops text silently
_SAFE_LINK = re.compile(r"https?://|mailto:", re.IGNORECASE | re.ASCII)
_CHINESE = re.compile("[\u3001-\u9fff\uff01-\uff65]")  # with its punctuation, and Japanese


class _OutOfProportion(Exception):
    """The reply would swell, or lose text, if it were rendered."""


class _BoundedTokens(list[Token]):
    """Stops the parser in time: a table of a few hundred characters can ask for tens of thousands of cells."""

    def __init__(self, limit: int) -> None:
        super().__init__()
        self._limit = limit

    def append(self, token: Token) -> None:
        if len(self) > self._limit or token.level > _DEEPEST:
            raise _OutOfProportion
        super().append(token)


def _bound_blocks(state: StateCore) -> None:
    state.tokens = _BoundedTokens(3 * len(state.src) + 100)


def _ends_quote(state: StateBlock, line: int, end: int, is_only_asked: bool) -> bool:
    """A line without ">" ends a quote. Looking beyond it, as CommonMark would, takes quadratic time."""
    return is_only_asked and state.parentType == "blockquote"


def _is_slow_to_parse(paragraph: str) -> bool:
    """True for a text with many open brackets, since the parser looks ahead for a link from each."""
    if len(paragraph) > _LONGEST_PARAGRAPH:
        return True
    depth = 0
    for bracket in re.findall(r"[\[\]]", paragraph):
        depth = depth + 1 if bracket == "[" else max(depth - 1, 0)
        if depth > _MOST_OPEN_BRACKETS:
            return True
    return False


def _skip_long_paragraphs(state: StateCore) -> None:
    for token in state.tokens:
        if token.type == "inline" and _is_slow_to_parse(token.content):
            token.children, token.content = [Token("verbatim", "", 0, content=token.content)], ""


def _keep_ragged_tables(state: StateCore) -> None:
    """The parser drops the cells that a row has beyond its heading's, as where code holds a `|`."""
    lines, tokens = state.src.split("\n"), iter(state.tokens)
    kept: list[Token] = []
    for token in tokens:
        table = [token]
        if token.type == "table_open" and token.map:
            table += takewhile(lambda inner: inner.type != "table_close", tokens)
            written = lines[token.map[0] : token.map[1]]
            columns = sum(inner.type == "th_open" for inner in table)
            if any(len(re.split(r"(?<!\\)\|", line.strip("> \t").strip("|"))) > columns for line in written[2:]):
                table = [Token("code_block", "code", 0, content="\n".join(written))]
            else:
                table.append(Token("table_close", "table", -1, block=True))
        kept += table
    state.tokens = kept


def _emphasis(state: StateInline, silent: bool) -> bool:
    """CommonMark wants a space after bold text that ends in punctuation, but Chinese is written without spaces."""
    start, known = state.pos, len(state.delimiters)
    if not emphasis.tokenize(state, silent):
        return False
    neighbours = (state.src[start - 1 : start] + state.src[state.pos : state.pos + 1]).strip()
    if state.src.startswith("**", start) and len(neighbours) == 2 and _CHINESE.search(neighbours):
        for delimiter in state.delimiters[known:]:
            delimiter.open = delimiter.close = True
    return True


def _verbatim(renderer: Any, tokens: Sequence[Token], at: int, *_: object) -> str:
    return f'<span class="plain">{escape(tokens[at].content)}</span>'


def _link(renderer: Any, tokens: Sequence[Token], at: int, *_: object) -> str:
    title = f' title="{escape(str(tokens[at].attrs["title"]))}"' if "title" in tokens[at].attrs else ""
    return f'<a href="{escape(str(tokens[at].attrs["href"]))}"{title} rel="noopener noreferrer nofollow">'


def _image(renderer: Any, tokens: Sequence[Token], at: int, *_: object) -> str:
    text = tr("Image, not loaded: {name} {address}", name=tokens[at].content, address=tokens[at].attrs["src"])
    return f'<span class="absent">{escape(text)}</span>'


def _cell(renderer: Any, tokens: Sequence[Token], at: int, *_: object) -> str:
    """Renders a table's cell without a style attribute, which the page's policy forbids."""
    side = str(tokens[at].attrs.get("style", "")).removeprefix("text-align:")
    return f'<{tokens[at].tag} class="{side}">' if side else f"<{tokens[at].tag}>"


class _Parser(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        return bool(_SAFE_LINK.match(url))

    # Browsers encode addresses themselves, and Python's Punycode is quadratic.
    def normalizeLink(self, url: str) -> str:
        return url

    def normalizeLinkText(self, link: str) -> str:
        return link


@cache
def _parser() -> MarkdownIt:
    parser = _Parser("commonmark", {"html": False, "breaks": True, "xhtmlOut": False, "maxNesting": _DEEPEST + 5})
    parser.enable(["table", "strikethrough"])
    parser.disable("reference")  # or the definition of a link would not be shown
    parser.block.ruler.before("paragraph", "ends_quote", _ends_quote, {"alt": ["blockquote"]})
    parser.inline.ruler.at("emphasis", _emphasis)
    parser.core.ruler.before("block", "bound_blocks", _bound_blocks)
    parser.core.ruler.before("inline", "skip_long_paragraphs", _skip_long_paragraphs)
    parser.core.ruler.before("inline", "keep_ragged_tables", _keep_ragged_tables)
    renderers = {"verbatim": _verbatim, "link_open": _link, "image": _image, "th_open": _cell, "td_open": _cell}
    for name, render in renderers.items():
        parser.add_render_rule(name, render)
    return parser


def as_written(text: str) -> str:
    return f'<div class="plain">{escape(harmless(text), quote=False)}</div>'


def render_markdown(text: str) -> str:
    if len(text) > _LONGEST_REPLY:
        return as_written(text)
    try:
        html = _parser().render(well_formed(text))
    except (_OutOfProportion, RecursionError):
        return as_written(text)
    return f'<div class="markdown">{harmless(html)}</div>'  # afterwards, since an entity can spell a control
