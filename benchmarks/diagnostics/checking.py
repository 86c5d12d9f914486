"""How often `check` rejects a right graph, and how often it finds one omitted edge.

    python benchmarks/diagnostics/checking.py [--repeats N] [STUDY ...]

Each study is drawn without its omitted edge, and with it at 0.3 and at 0.6 log odds per standard deviation.
"""

from __future__ import annotations

import argparse
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit

import mgraph
from mgraph.analysis.check.independences import contradictions
from mgraph.estimate.data.dataset import open_dataset

Rng = np.random.Generator
STRENGTHS = (0.3, 0.6)


class Case(NamedTuple):
    text: str
    omitted: str
    draw: Callable[[Rng, float], pd.DataFrame]
    repeats: int = 1000  # of the right graph; a fifth as many of each wrong one


def coin(rng: Rng, log_odds: np.ndarray) -> np.ndarray:
    return (rng.random(len(log_odds)) < expit(log_odds)).astype(float)


def gapped(rng: Rng, values: np.ndarray, log_odds: np.ndarray) -> np.ndarray:
    return np.where(coin(rng, log_odds) == 1, np.nan, values)


def unit(values: np.ndarray) -> np.ndarray:
    return (values - values.mean()) / values.std()


def one_test(rng: Rng, edge: float, n: int = 2000) -> pd.DataFrame:
    x = coin(rng, np.zeros(n))
    return pd.DataFrame({"X": x, "Y": gapped(rng, coin(rng, x), -1 + edge * unit(x))})


def categorical(rng: Rng, edge: float, n: int = 2000) -> pd.DataFrame:
    z, w = rng.integers(0, 3, n), rng.integers(0, 4, n)
    x = coin(rng, np.array([-1, 1, 0])[z])
    m = coin(rng, x - 0.3 * w)
    y = coin(rng, m + x * (z == 1) - 0.5)
    r_y = np.array([-1.5, 0, -1])[z] + edge * unit(x)
    return pd.DataFrame({"Z": z, "W": w, "X": x, "M": gapped(rng, m, 0.4 * w - 2), "Y": gapped(rng, y, r_y)})


def crossing(rng: Rng, edge: float, n: int = 2000) -> pd.DataFrame:
    """The omitted edge has opposite signs in the two strata."""
    z = coin(rng, np.zeros(n))
    x = coin(rng, z - 0.5)
    return pd.DataFrame({"Z": z, "X": x, "Y": gapped(rng, coin(rng, x), z - 1 + edge * unit(x) * unit(z))})


def curved(rng: Rng, edge: float, n: int = 2000, bent: bool = False) -> pd.DataFrame:
    z = rng.normal(size=n)
    x = 1.5 * np.sin(2 * z) + 0.5 * z**2 + rng.normal(size=n) * (0.6 + 0.3 * np.abs(z))
    r_y = np.sin(2 * z) + 0.4 * z**2 - 1.3 + edge * unit(unit(x) ** 2 if bent else x)
    return pd.DataFrame({"Z": z, "X": x, "Y": gapped(rng, x + z + rng.normal(size=n), r_y)})


def interacting(rng: Rng, edge: float, n: int = 2000) -> pd.DataFrame:
    a, b, c = rng.normal(size=n), rng.lognormal(0, 0.7, n), rng.integers(0, 3, n)
    shared = a * np.log(b) + np.abs(a) * (c == 1) - 0.5 * (c == 2)
    x = shared + rng.normal(size=n)
    y = gapped(rng, x + a + rng.standard_t(3, n), shared - 1 + edge * unit(x))
    return pd.DataFrame({"A": a, "B": b, "C": c, "X": x, "Y": y})


def sparse(rng: Rng, edge: float, n: int = 300) -> pd.DataFrame:
    z, x = rng.choice(6, n, p=[0.5, 0.25, 0.12, 0.07, 0.04, 0.02]), rng.choice(4, n, p=[0.6, 0.3, 0.07, 0.03])
    y = gapped(rng, coin(rng, 0.5 * x - 2), 0.3 * z - 2.5 + edge * unit(x))
    return pd.DataFrame({"Z": z, "X": x, "Y": y})


def weighted(rng: Rng, edge: float, n: int = 5000) -> pd.DataFrame:
    """Rows are sampled by X and the gap together, which makes the two dependent in the sample."""
    data = curved(rng, edge, n)
    chance = expit(-0.8 + np.sign(data.X) * np.where(data.Y.isna(), 1, -0.5))
    return data.assign(w=1 / chance)[rng.random(n) < chance]


def clustered(rng: Rng, edge: float, n: int = 2000, clusters: int = 40) -> pd.DataFrame:
    site = rng.integers(0, clusters, n)
    z = coin(rng, np.zeros(n))
    x = z + rng.normal(size=clusters)[site] + rng.normal(size=n)
    y = gapped(rng, x + rng.normal(size=n), z - 1.5 + 0.7 * rng.normal(size=clusters)[site] + edge * unit(x))
    return pd.DataFrame({"Z": z, "X": x, "Y": y, "site": site, "w": rng.uniform(1, 3, n)})


def dropout(rng: Rng, edge: float, n: int = 2000) -> pd.DataFrame:
    x, y, gone, waves = coin(rng, np.zeros(n)), np.zeros(n), np.zeros(n, bool), {}
    for wave in (1, 2, 3):
        gone |= coin(rng, 0.6 * np.abs(y) - 2.3 + edge * unit(x) * (wave == 3)) == 1
        y = np.tanh(y) + 0.5 * y + 0.5 * x + rng.normal(size=n)
        waves[f"Y{wave}"] = np.where(gone, np.nan, y)
    return pd.DataFrame({"X": x, **waves})


FORK = "Z -> {X, Y, R_Y}; X -> Y"
CASES = {
    "one test": Case("X -> Y; missing Y", "X -> R_Y", one_test),
    "categorical": Case(f"{FORK}; {{X, W}} -> M -> Y; W -> R_M", "X -> R_Y", categorical),
    "opposite signs": Case(FORK, "X -> R_Y", crossing),
    "rare levels, 300 rows": Case("Z -> R_Y; X -> Y", "X -> R_Y", sparse),
    "curved": Case(FORK, "X -> R_Y", curved),
    "curved, U-shaped edge": Case(FORK, "X -> R_Y", lambda rng, edge: curved(rng, edge, bent=True)),
    "curved, 20,000 rows": Case(FORK, "X -> R_Y", lambda rng, edge: curved(rng, edge, 20_000), 300),
    "interactions": Case("{A, B, C} -> {X, R_Y}; {A, X} -> Y", "X -> R_Y", interacting, 300),
    "informative weights": Case(f"{FORK}; design weights w", "X -> R_Y", weighted, 500),
    "40 clusters, weights": Case(f"{FORK}; design weights w, cluster site", "X -> R_Y", clustered, 500),
    "dropout": Case(
        "X -> {Y1, Y2, Y3}; Y1 -> Y2 -> Y3; Y1 -> R_Y2; Y2 -> R_Y3; dropout Y1, Y2, Y3",
        "X -> R_Y3",
        dropout,
        300,
    ),
}


def shares(case: Case, edge: float, repeats: int) -> np.ndarray:
    """The shares in which `check` rejects, in which it names the omitted edge, and `estimate` warns."""
    study = mgraph.parse(case.text)
    derivation = study.recover(f"E[{case.omitted.partition('R_')[2]}]").derivation
    found = []
    for repeat in range(repeats):
        data = case.draw(np.random.default_rng([repeat, int(10 * edge)]), edge)
        dataset = open_dataset(data, study.spec)
        edges = [*map(str, study.check(data).edges)]
        found.append([bool(edges), case.omitted in edges, bool(contradictions(derivation, dataset))])
    return np.mean(found, axis=0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="*", default=list(CASES))
    parser.add_argument("--repeats", type=int)
    options = parser.parse_args()
    powers = " | ".join(f"Power at {strength} (edge named)" for strength in STRENGTHS)
    print(f"| Study | Repeats | Right graph rejected | `estimate` warns | {powers} |")
    print("|---|---|---|---|---|---|")
    for name in options.studies:
        case = CASES[name]
        repeats = options.repeats or case.repeats
        wrong, _, warned = shares(case, 0, repeats)
        power = [shares(case, strength, repeats // 5) for strength in STRENGTHS]
        cells = [
            f"{wrong:.1%}",
            f"{warned:.1%}",
            *(f"{found:.0%} ({named:.0%})" for found, named, _ in power),
        ]
        print(f"| {name} | {repeats:,} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
