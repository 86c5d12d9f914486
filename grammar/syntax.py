"""Text to syntax trees, and syntax errors in words that say what to write instead."""

from __future__ import annotations

import math
import re
import unicodedata
from collections.abc import Collection
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from lark import Lark, Token, Tree, UnexpectedInput

from mgraph.errors import MGraphError, SourceError, suggestion
from mgraph.model.nodes import Indicator, Pattern, Value, spell

MAX_CHARACTERS = 2_000_000

KEYWORDS = (
    *("order", "related", "observed", "missing", "latent", "dropout", "applies", "categorical"),
    *("continuous", "bin", "range", "design", "proxies", "query"),
)
_QUERY_FORMS = "a query: P(...), E[...], ATE(...), RR(...), OR(...), linear(...) or logit(...)"
_EXPECTED = {
    "NAME": "a name",
    "VALUE": 'a number or "text" in straight quotes',
    "ARROW": "an arrow (->, <- or <->)",
    "PART": "weights, strata or cluster",
    "_END": "the end of the statement",
    "_P": _QUERY_FORMS,
    **{f"_{word.upper()}": f"'{word}'" for word in ("as", "if", "else", "at", "to", "rank")},
}
_NUMBER = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?", re.ASCII)
_BROKEN_NAME = re.compile(r"[\w.]+(?:[-/%$&'@!?]+[\w.]+|[%$?]+)+")


class Word(NamedTuple):
    """A piece of a longer token."""

    value: str
    start_pos: int


Written: TypeAlias = Token | Word


@cache
def _parser() -> Lark:
    grammar = Path(__file__).with_name("mg.lark").read_text(encoding="utf-8")
    return Lark(grammar, parser="lalr", start=["file", "question"])


class SourceText:
    """A text and where it came from: parses it, reads its tokens, and points at its faults."""

    def __init__(self, text: str, origin: str) -> None:
        if not isinstance(text, str):
            raise MGraphError(f"{origin}: expected text, not {type(text).__name__}")
        if len(text) > MAX_CHARACTERS:
            raise MGraphError(f"{origin}: the text is longer than the limit of {MAX_CHARACTERS:,} characters")
        self.text = text.removeprefix("\ufeff") + "\n"
        self.origin = origin

    def parse(self, start: str) -> list[Any]:
        """The trees under the grammar's rule `start`."""
        try:
            return _parser().parse(self.text, start=start).children
        except UnexpectedInput as error:
            raise self._explained(error, start) from None

    def fault(self, place: Written | Tree, cause: str) -> SourceError:
        token = next(place.scan_values(bool)) if isinstance(place, Tree) else place
        return SourceError(cause, self.origin, self.text, token.start_pos or 0)

    def node(self, token: Written) -> str | Indicator:
        name: str = token.value
        if name.startswith("R_") and len(name) > 2:
            if name.startswith("R_R_"):
                raise self.fault(token, f"an indicator has no indicator. For a column, write R_`{name[2:]}`")
            return Indicator(self._variable(name[2:], token))
        return self._variable(name, token)

    def measured(self, token: Token, variables: Collection[str], latent: Collection[str]) -> str:
        """The token as one of a graph's variables that has a column."""
        name = self.node(token)
        if not isinstance(name, str):
            raise self.fault(token, f"expected a variable, not the indicator {token}. A column is `{token}`")
        if name not in variables:
            raise self.fault(token, f"{token} is not in the graph.{suggestion(name, variables, spell)}")
        if name in latent:
            raise self.fault(token, f"{token} is hidden: it has no values in the data")
        return name

    def value(self, token: Token) -> Value:
        text: str = token.value
        if text[0] in "\"'":
            return text[1:-1].replace('""', '"') if text[0] == '"' else text[1:-1]
        return self.number(token) if _NUMBER.fullmatch(text) else text

    def number(self, token: Token) -> float:
        if not (_NUMBER.fullmatch(token) and math.isfinite(float(token))):
            raise self.fault(token, f"expected a number, not {token}")
        return float(token)

    def _variable(self, name: str, token: Written) -> str:
        if name[0] == "`":
            plain = name.removesuffix("*")[1:-1].replace("``", "`")
            return Pattern(plain + "*") if name[-1] == "*" else plain
        if not name.isascii():
            for mark in name:
                if not mark.isascii() and unicodedata.category(mark)[0] not in "LMN":
                    raise self.fault(token, _foreign(mark, name))
        return Pattern(name) if "*" in name else name

    def _explained(self, error: UnexpectedInput, start: str) -> SourceError:
        offset = min(error.pos_in_stream or 0, len(self.text) - 1)
        begin = max(self.text.rfind(end, 0, offset) for end in "\n\r;") + 1
        before, after = self.text[begin:offset], self.text[offset : offset + 200]
        word = re.split(r"[^\w.]", before[-200:])[-1]
        if (broken := _BROKEN_NAME.match(word + after)) and word:
            name = broken.group()
            quoted = f"R_`{name[2:]}`" if name.startswith("R_") else f"`{name}`"
            cause, offset = f"{name} is not a bare name. Put it in backticks: {quoted}", offset - len(word)
        elif after[0] == "`":
            cause = "this backtick does not enclose a name"
        elif not after[0].isascii() and not after[0].isalnum():
            cause = _foreign(after[0], after[0])
        else:
            found = re.match(r"[\w.]+|.", after, re.S).group()  # type: ignore[union-attr]
            found = "the end of the statement" if found in "\r\n;#" else repr(found)
            cause = f"expected {_expected(error)}, found {found}." + _hint(before, after, start)
        return SourceError(cause, self.origin, self.text, offset)


def _expected(error: Any) -> str:
    patterns = {terminal.name: terminal.pattern.value for terminal in _parser().terminals}
    accepted = error.interactive_parser.accepts()
    words = [said for name, said in _EXPECTED.items() if name in accepted]
    words += sorted(repr(patterns[name]) for name in accepted if len(patterns.get(name, "")) == 1)
    return " or ".join(words) or "nothing more"


def _hint(before: str, after: str, start: str) -> str:
    first = before.strip()
    if start == "file" and re.fullmatch(r"[\w.]+", first):
        if after[0] in "([":
            return " A question starts with the word query."
        if before != first and first not in KEYWORDS and (near := suggestion(first, KEYWORDS)):
            return near
    if after[0] in "\"'":
        return " Text needs a closing quote, and a name goes in backticks."
    spaced, rest = re.search(r"([\w.]+ +)$", before[-200:]), re.match(r"[\w.]+", after)
    if spaced and rest and spaced[1].strip() not in KEYWORDS:
        return f" A name with spaces goes in backticks: `{spaced[1]}{rest[0]}`"
    return ""


def _foreign(mark: str, name: str) -> str:
    described = f"{mark!r} ({unicodedata.name(mark, 'an unnamed character').lower()})"
    advice = "Arrows are ->, <- and <->, and quotes are straight; any other name goes in backticks"
    return f"{described} has no meaning here. {advice}: `{name}`"
