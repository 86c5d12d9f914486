"""Simulated studies with a hidden confounder, after Kallus, Mao and Udell (2018), and mgraph's answers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit

import mgraph
from mgraph.estimate.arrays import Floats
from mgraph.model.estimate import Row

ON_TREATMENT = np.array([1, 2, 2, 2, 2])
ON_OUTCOME = np.array([-2, 3, -2, -3, -2])


class Trial(NamedTuple):
    proxies: Floats
    treated: np.ndarray
    outcome: Floats
    confounder: Floats
    effect: float
    family: str = ""

    def result(self, methods: Sequence[str] = ()) -> mgraph.Result:
        frame = pd.DataFrame(self.proxies, copy=False).add_prefix("x").assign(T=self.treated, Y=self.outcome)
        study = mgraph.parse(f"U -> {{T, Y}}; T -> Y; proxies U: x* {self.family and 'as ' + self.family}")
        return study.recover("ATE(T -> Y)").estimate(frame, method=tuple(methods))

    def row(self, method: str = "calibrated") -> Row:
        return self.result([method]).numbers.rows[0]


def synthetic(
    rng: np.random.Generator, rows: int, columns: int, binary: bool = False, gaps: float = 0
) -> Trial:
    """Five Gaussian factors, measured with noise of standard deviation 5 or by coins. The effect is 2."""
    confounder = rng.standard_normal((rows, 5))
    proxies = np.empty((rows, columns), order="F")
    for column in proxies.T:
        natural = confounder @ rng.standard_normal(5)
        column[:] = rng.binomial(1, expit(natural)) if binary else natural + 5 * rng.standard_normal(rows)
        column[rng.random(rows) < gaps] = np.nan
    treated = rng.binomial(1, expit(confounder @ ON_TREATMENT))
    return Trial(proxies, treated, rng.normal(confounder @ ON_OUTCOME + 2 * treated), confounder, 2)


def twins(rng: np.random.Generator, pairs: pd.DataFrame, copies: int, gaps: float) -> Trial:
    """Gestation picks which twin is seen. Each proxy is its code, or half the time a code drawn at random."""
    gestation = pairs["gestat10"].to_numpy(float)
    heavier = rng.binomial(1, expit(gestation / 2 - 0.5))
    proxies = np.repeat(gestation[:, None], copies, axis=1)
    replaced = rng.random(proxies.shape) < 0.5
    proxies[replaced] = rng.choice(np.unique(gestation), replaced.sum())
    proxies[rng.random(proxies.shape) < gaps] = np.nan
    deaths = pairs[["died_lighter", "died_heavier"]].to_numpy(float)
    effect = float(np.diff(deaths.mean(0))[0])
    return Trial(
        proxies, heavier, deaths[np.arange(len(deaths)), heavier], gestation[:, None], effect, "categorical"
    )


def root_mean_squares(errors: list[dict[str, float]]) -> pd.Series:
    return (pd.DataFrame(errors) ** 2).mean() ** 0.5
