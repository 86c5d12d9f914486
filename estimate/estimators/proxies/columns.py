"""Decides what each proxy column is, sets aside the useless ones, and codes the rest as plain numbers."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np

from mgraph.errors import DataError
from mgraph.estimate.arrays import Floats, Mask, Singles
from mgraph.estimate.data.levels import FEW_LEVELS
from mgraph.model.nodes import spell
from mgraph.model.spec import Family

Selection: TypeAlias = slice | Mask

ALL = slice(None)
MOST_LEVELS = 50
LEVELLED: tuple[Family, ...] = ("binary", "ordinal", "categorical")


class ProxyColumn(NamedTuple):
    """A column as the user gave it."""

    name: str
    family: Family | None = None  # None: infer it
    text: bool = False  # its numbers are only labels


@dataclass(frozen=True)
class Proxy:
    """A usable column, and how its values become codes."""

    name: str
    position: int
    family: Family
    levels: Floats | None = None
    center: float = 0.0
    scale: float = 1.0
    logged: bool = False

    @property
    def width(self) -> int:
        """The number of natural parameters that it has in each row, with its levels taken one by one."""
        return 1 if self.levels is None else len(self.levels) - 1

    def code(self, values: Floats) -> Floats:
        """Standard scores, counts, or positions among the levels. A value never seen before is a gap."""
        if self.family == "count":
            return np.where(values >= 0, values, np.nan)
        if self.logged:
            values = np.log(np.where(values > 0, values, np.nan))
        if self.levels is None:
            return (values - self.center) / self.scale
        found = np.searchsorted(self.levels, values).clip(max=len(self.levels) - 1)
        return np.where(self.levels[found] == values, found, np.nan)


def screen(
    matrix: Floats, sources: Sequence[ProxyColumn], rows: Selection = ALL
) -> tuple[list[Proxy], dict[str, str]]:
    """The columns that can measure something, each with its family; and why each other one is set aside."""
    proxies, unused = [], {}
    originals: dict[int, str] = {}
    for position, source in enumerate(sources):
        column = np.ascontiguousarray(matrix[rows, position], dtype=float)
        seen = column[~np.isnan(column)]
        distinct = np.unique(seen)
        whole = bool((distinct == np.rint(distinct)).all())
        if reason := _flaw(source, seen, distinct, whole):
            unused[source.name] = reason
            continue
        proxy = _describe(source, position, seen, distinct, whole)
        # A copy shares its noise with the original, which would pass for a perfect measurement. Short
        # columns of few values can agree by chance.
        fingerprint = hash(np.nan_to_num(proxy.code(column), nan=np.inf).astype(np.float32).tobytes())
        if fingerprint in originals and len(seen) > 30:
            unused[source.name] = f"it is a copy of {spell(originals[fingerprint])}"
        else:
            originals[fingerprint] = source.name
            proxies.append(proxy)
    return proxies, unused


def coded(
    matrix: Floats, proxies: Sequence[Proxy], rows: Selection = ALL, dtype: type = np.float32
) -> Singles:
    """One row for each proxy and one column for each row of data, with NaN for a gap."""
    codes: Singles = np.empty((len(proxies), len(matrix[rows, 0])), dtype)
    for row, proxy in zip(codes, proxies, strict=True):
        row[:] = proxy.code(matrix[rows, proxy.position])
    return codes


def _flaw(source: ProxyColumn, seen: Floats, distinct: Floats, whole: bool) -> str | None:
    if not len(seen):
        return "it is all gaps"
    if np.isinf(distinct[[0, -1]]).any():
        raise DataError(f"The proxy {spell(source.name)} holds an infinite value.")
    if len(distinct) == 1:
        return "it is constant"
    if len(seen) < 5:
        return f"it has only {len(seen)} values"
    if source.text and source.family is None and len(distinct) > min(MOST_LEVELS, max(len(seen) / 2, 5)):
        return f"it has {len(distinct)} different labels, like an identifier"
    if whole and source.family is None and len(distinct) == len(seen) > 20:
        packed = distinct[-1] - distinct[0] < 2 * len(seen)
        if packed or (seen == distinct).all():
            return "it numbers the rows, like an identifier"
    return None


def _describe(source: ProxyColumn, position: int, seen: Floats, distinct: Floats, whole: bool) -> Proxy:
    family = source.family or _infer(source.text, seen, distinct, whole)
    if cause := _misfit(family, source.text, distinct, whole):
        raise DataError(f"The proxy {spell(source.name)} is declared {family}, but {cause}.")
    if family in LEVELLED:
        return Proxy(source.name, position, family, distinct)
    logged = family == "gaussian" and source.family is None and distinct[0] > 0 and _multiplicative(seen)
    seen = np.log(seen) if logged else seen
    unit = np.abs(seen).max()  # keeps the squares of huge or tiny values in range
    scaled = seen / unit
    return Proxy(source.name, position, family, None, unit * scaled.mean(), unit * scaled.std(), bool(logged))


def _infer(text: bool, seen: Floats, distinct: Floats, whole: bool) -> Family:
    if len(distinct) == 2:
        return "binary"
    if text:
        return "categorical"
    if not whole:
        return "gaussian"
    few = len(distinct) <= FEW_LEVELS
    if distinct[0] >= 0 and distinct[-1] < 1e6:
        # A count has a long right tail and reaches down towards 0; a rating scale has a well-used top.
        # The skewness of n normal values has the error (6 / n)^0.5; 0.3 is that of a Poisson mean of 11.
        skewed = _skewness(seen) > max(0.3, 2 * np.sqrt(6 / len(seen)))
        thin_top = distinct[0] == 0 and len(distinct) > 5 and (seen == distinct[-1]).mean() < 0.01
        if skewed and (thin_top if few else distinct[0] < seen.mean() / 3):
            return "count"
    return "ordinal" if few else "gaussian"


def _multiplicative(positive: Floats) -> bool:
    """Whether the values are skewed and their logs are not, as with concentrations and incomes.

    A lognormal whose logs have a standard deviation of 0.3 has a skewness of 0.95; less is no matter.
    """
    logs = np.log(positive)
    return logs.std() > 0.3 and _skewness(positive) > max(0.8, 3 * abs(_skewness(logs)))


def _skewness(values: Floats) -> float:
    centered = (values - values.mean()) / np.ptp(values)
    return float((centered * centered) @ centered / len(values) / centered.var() ** 1.5)


def _misfit(family: Family, text: bool, distinct: Floats, whole: bool) -> str | None:
    if text and family in ("gaussian", "count"):
        return "it holds text"
    if family == "binary" and len(distinct) > 2:
        return f"it has {len(distinct)} different values"
    if family in LEVELLED and len(distinct) > MOST_LEVELS:
        return f"it has {len(distinct)} different values, and the limit is {MOST_LEVELS}"
    if family == "count" and not (whole and distinct[0] >= 0):
        return "it has values that are negative or not whole"
    return None
