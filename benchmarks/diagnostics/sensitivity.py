"""Whether `sensitivity` recovers the truth at the true delta, and whether its bounds hold the truth.

    python benchmarks/diagnostics/sensitivity.py [--repeats 400] [STUDY ...]

The truth is the query on two million rows drawn with no gaps.
"""

from __future__ import annotations

import argparse
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from checking import Rng, coin

import mgraph
from mgraph.estimate.models.glm import MaximumLikelihood
from mgraph.estimate.models.scoring import IDENTITY, LOGIT

DELTA = 1.0
ROWS = 2000
Drawn = tuple[pd.DataFrame, dict[str, np.ndarray]]  # the whole data, and where each variable is missing


class Case(NamedTuple):
    text: str
    query: str
    draw: Callable[[Rng, int], Drawn]
    truth: Callable[[pd.DataFrame], float]
    options: dict[str, Any] = {}  # noqa: RUF012


def binary(rng: Rng, n: int, continuous: bool = False) -> Drawn:
    z = rng.normal(size=n) if continuous else rng.integers(0, 3, n) - 1.0
    t = coin(rng, 0.7 * z)
    risk = np.sin(2 * z) + 0.3 * z**2 - 0.8
    y = coin(rng, risk + t)
    effect = coin(rng, risk + 1) - coin(rng, risk)
    gaps = coin(rng, 0.6 * z - 0.5 * t - 1.2 + DELTA * y) == 1
    return pd.DataFrame({"Z": z, "T": t, "Y": y, "effect": effect}), {"Y": gaps}


def quantity(rng: Rng, n: int, one_arm: bool = False) -> Drawn:
    z = rng.normal(size=n)
    t, luck = coin(rng, 0.5 * z), rng.logistic(size=n)

    def under(arm: Any) -> tuple[np.ndarray, np.ndarray]:
        gaps = luck < 0.6 * z + 0.6 * arm - 1.3
        return np.cos(z) + z + arm * (1 + 0.5 * z) + DELTA * gaps * (arm if one_arm else 1), gaps

    y, gaps = under(t)
    data = {"Z": z, "T": t, "Y": y + rng.normal(size=n), "effect": under(1)[0] - under(0)[0]}
    return pd.DataFrame(data), {"Y": gaps}


def surveyed(rng: Rng, n: int) -> Drawn:
    """Clusters of 20 rows, and weights that depend on Z."""
    site, z = np.arange(n) // 20, coin(rng, np.zeros(n))
    gaps = coin(rng, z - 1.5 + 0.5 * rng.normal(size=n // 20)[site]) == 1
    y = z + 0.5 * rng.normal(size=n // 20)[site] + rng.normal(size=n) + DELTA * gaps
    return pd.DataFrame({"Z": z, "Y": y, "site": site, "w": 1 + 2 * z}), {"Y": gaps}


def waves(rng: Rng, n: int) -> Drawn:
    t, noise, luck = coin(rng, np.zeros(n)), rng.normal(size=(3, n)), rng.logistic(size=(3, n))

    def under(arm: Any) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
        y, gone, values, gaps = np.zeros(n), np.zeros(n, bool), {}, {}
        for wave in range(3):
            gone = gone | (luck[wave] < 0.6 * y - 2.2)
            y = 0.7 * y + 0.4 * arm + noise[wave]
            values[f"Y{wave + 1}"], gaps[f"Y{wave + 1}"] = y + DELTA * gone * (wave == 2), gone
        return values, gaps

    values, gaps = under(t)
    return pd.DataFrame({"T": t, **values, "effect": under(1)[0]["Y3"] - under(0)[0]["Y3"]}), gaps


def confounder(rng: Rng, n: int, continuous: bool = False) -> Drawn:
    """Delta is given T and Y here. A normal variable tilted by its own gaps is shifted by the same amount."""
    if continuous:
        t, y = coin(rng, np.zeros(n)), rng.normal(size=n)
        gaps = coin(rng, 0.5 * y - 1) == 1
        z = 0.5 * t + 0.5 * y + rng.normal(size=n) + DELTA * gaps
        return pd.DataFrame({"Z": z, "T": t, "Y": y}), {"Z": gaps}
    z = coin(rng, np.zeros(n))
    t = coin(rng, 2 * z - 1)
    data = {
        "Z": z,
        "T": t,
        "Y": coin(rng, 2 * z + t - 1.5),
        "effect": coin(rng, 2 * z - 0.5) - coin(rng, 2 * z - 1.5),
    }
    return pd.DataFrame(data), {"Z": coin(rng, DELTA * z - 1.5 + 0.5 * t) == 1}


def effect(data: pd.DataFrame) -> float:
    return data.effect.mean()


def slope(family: str, *terms: str) -> Callable[[pd.DataFrame], float]:
    def last(data: pd.DataFrame) -> float:
        matrix, weights = data[list(terms)].to_numpy(), np.ones(len(data))
        return MaximumLikelihood(
            matrix, data.Y.to_numpy(), weights, LOGIT if family == "logit" else IDENTITY
        ).coefficients[-1]

    return last


def curved(rng: Rng, n: int) -> Drawn:
    return binary(rng, n, continuous=True)


MASKED = "Z -> T -> Y; Z -> Y; {Z, T, Y} -> R_Y"
RANGED = f"{MASKED}; range Y -15 to 15"
HIDDEN = "Z -> T -> Y; Z -> Y; {Z, T, Y} -> R_Z"
CASES = {
    "probability": Case(MASKED, "P(Y = 1)", binary, lambda data: data.Y.mean()),
    "probability, curved": Case(MASKED, "P(Y = 1)", curved, lambda data: data.Y.mean()),
    "risk difference, curved": Case(MASKED, "ATE(T -> Y)", curved, effect),
    "logit slope": Case(MASKED, "logit(Y ~ Z + T)", curved, slope("logit", "Z", "T")),
    "mean, curved": Case(RANGED, "E[Y]", quantity, lambda data: data.Y.mean()),
    "ATE, curved": Case(RANGED, "ATE(T -> Y)", quantity, effect),
    "ATE, one arm": Case(
        RANGED, "ATE(T -> Y)", lambda rng, n: quantity(rng, n, True), effect, {"arm": "treated"}
    ),
    "linear slope": Case(RANGED, "linear(Y ~ Z + T)", quantity, slope("linear", "Z", "T")),
    "mean, clusters and weights": Case(
        "Z -> Y; {Z, Y} -> R_Y; design weights w, cluster site; range Y -15 to 15",
        "E[Y]",
        surveyed,
        lambda data: np.average(data.Y, weights=data.w),
    ),
    "ATE, dropout": Case(
        "T -> {Y1, Y2, Y3}; Y1 -> Y2 -> Y3; Y1 -> R_Y2; Y2 -> R_Y3; dropout Y1, Y2, Y3; range Y3 -15 to 15",
        "ATE(T -> Y3)",
        waves,
        effect,
    ),
    "ATE, gappy confounder": Case(HIDDEN, "ATE(T -> Y)", confounder, effect),
    "linear slope, gappy term": Case(
        HIDDEN, "linear(Y ~ T + Z)", lambda rng, n: confounder(rng, n, True), slope("linear", "T", "Z")
    ),
}


def measured(case: Case, repeats: int) -> list[str]:
    answer = mgraph.parse(case.text).recover(case.query)
    truth = case.truth(case.draw(np.random.default_rng(2**32), 2_000_000)[0])
    rows = []
    for repeat in range(repeats):
        data, gaps = case.draw(np.random.default_rng(repeat), ROWS)
        data = data.assign(**{name: data[name].mask(where) for name, where in gaps.items()})
        rows.append(answer.sensitivity(data, [0, DELTA], tipping=False, **case.options).rows[-1])
    naive, found = (np.array([row.curve[place][1:] for row in rows], float) for place in (0, 1))
    spread = found[:, 0].std()
    held = [row.lower <= truth <= row.upper for row in rows if row.lower is not None]
    return [
        f"{(naive[:, 0].mean() - truth) / spread:.2f}",
        f"{(found[:, 0].mean() - truth) / spread:.2f}",
        f"{((found[:, 2] <= truth) & (truth <= found[:, 3])).mean():.1%}",
        f"{np.mean(held):.0%}" if held else "none",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="*", default=list(CASES))
    parser.add_argument("--repeats", type=int, default=400)
    options = parser.parse_args()
    print("| Study | Bias / SE at 0 | Bias / SE at the true delta | Coverage | Bounds hold |")
    print("|---|---|---|---|---|")
    for name in options.studies:
        cells = measured(CASES[name], options.repeats)
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
