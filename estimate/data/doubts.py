"""Values that are read as data, but are likelier to be codes for a gap or slips of typing."""

from __future__ import annotations

import unicodedata
from collections.abc import Sequence

import numpy as np

from mgraph.estimate.arrays import Floats
from mgraph.estimate.data.levels import listed
from mgraph.model.nodes import Value, spell

_NINES = [10**digits - less for digits in range(2, 10) for less in (1, 2, 3)]
_REPEATS = [digit * (10**digits // 9) for digits in range(2, 7) for digit in (7, 8)]
_LONG = [*_NINES, *_REPEATS, 99.9, 99.99, 999.9, 999.99, 9999.9]
CUSTOMARY = frozenset(map(float, [*range(-9, 0), 7, 8, 9, *_LONG, *(-code for code in _LONG)]))
_CUSTOMARY_WORDS = frozenset(
    {"?", "-", "--", "–", "..", ".a", ".b", "<na>", "n.a.", "missing", "unknown", "refused", "don't know"}
    | {"no answer", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!", "\\n"}
)


def likely_codes(numbers: Floats, texts: Sequence[str] = ()) -> list[Value]:
    """The customary words for a gap, and the customary numbers that lie apart from all the others."""
    return [*_outlying(numbers), *(text for text in texts if text.casefold() in _CUSTOMARY_WORDS)]


def about_codes(name: str, codes: Sequence[Value]) -> list[str]:
    warning = (
        f"{spell(name)} holds {listed(codes)}, which is read as data but looks like a code for a gap. "
        f"If it is one, declare `missing {spell(name)} as {listed(codes)}`."
    )
    return [warning] if codes else []


def about_levels(name: str, levels: Sequence[Value], declared: bool) -> list[str]:
    texts = [level for level in levels if isinstance(level, str)]
    warnings = []
    if 0 < len(texts) < len(levels) and not declared:
        warnings.append(
            f"{spell(name)} mixes numbers with {listed(texts)}, so each value is read as a level. Declare "
            f"`categorical {spell(name)}` if that is right, or the gaps with `missing {spell(name)} as ...`."
        )
    if len(levels) > 2 and name in texts:
        warnings.append(f"{spell(name)} has its own name as a level: is the header repeated among the rows?")
    first = {_plain(text): text for text in reversed(texts)}
    if twin := next((text for text in texts if first[_plain(text)] != text), None):
        other = first[_plain(twin)]
        difference = (
            f"letter case. To merge them, list the levels: `categorical {spell(name)}: ...`"
            if other.casefold() == twin.casefold()
            else "punctuation or the form of a letter. If they are one answer, correct the data"
        )
        both = listed([other, twin])
        warnings.append(f"{spell(name)} has the separate levels {both}, which differ only in {difference}.")
    return warnings


def _plain(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold().rstrip(".,;:!") or text


def _outlying(numbers: Floats) -> list[float]:
    if not len(numbers) or not {np.fmin.reduce(numbers), np.fmax.reduce(numbers)} & CUSTOMARY:
        return []
    distinct = np.unique(numbers[~np.isnan(numbers)])
    rest = distinct[~np.isin(distinct, list(CUSTOMARY))]
    if len(rest) < 2:
        return []
    low, high = rest[0], rest[-1]
    # A scale that runs on into 7, 8 and 9, or down to minus its top, has no codes there.
    for value in distinct[distinct > high]:
        high = value if value - high <= max(1, (high - low) / 10) else high
    if low < 0 or -high in distinct:
        for value in distinct[distinct < low][::-1]:
            low = value if low - value <= (high - low) / 10 or value >= -high else low
    return [float(value) for value in distinct if not low <= value <= high]
