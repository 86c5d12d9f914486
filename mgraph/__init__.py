"""Prove what can be recovered from data with gaps, and estimate it."""

from mgraph.answer import Answer
from mgraph.errors import DataError, MGraphError, NoEstimateError, SourceError
from mgraph.model.derivation import Verdict
from mgraph.results import Result
from mgraph.study import Study, from_dagitty, from_networkx, load, parse

__all__ = [
    "Answer",
    "DataError",
    "MGraphError",
    "NoEstimateError",
    "Result",
    "SourceError",
    "Study",
    "Verdict",
    "from_dagitty",
    "from_networkx",
    "load",
    "parse",
]
