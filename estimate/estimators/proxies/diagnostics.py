"""What a reader needs to judge an estimate from proxies: tables, and warnings."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import groupby
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import chdtrc, ndtr

from mgraph.estimate.arrays import Floats
from mgraph.estimate.errors import listed
from mgraph.estimate.estimators.proxies.calibrate import Calibrated
from mgraph.estimate.estimators.proxies.choose import Latent
from mgraph.estimate.estimators.proxies.classes import Classes
from mgraph.estimate.estimators.proxies.cohort import AdjustedMeans
from mgraph.estimate.estimators.proxies.factors import Factors
from mgraph.estimate.estimators.proxies.measure import Measurement
from mgraph.estimate.estimators.proxies.rows import Arrangement
from mgraph.model.estimate import Detail, Row
from mgraph.model.nodes import spell

if TYPE_CHECKING:
    from mgraph.estimate.estimators.proxies.completion import Completion

LONE = 0.95  # one item's share in what is known of a dimension
WEAK = 0.3  # reliability
ALARM = 1e-4  # the chance of a false warning about what the model leaves


def families(measurement: Measurement) -> Detail:
    kinds = {proxy.name: proxy.family + ", in logs" * proxy.logged for proxy in measurement.proxies}
    kinds |= {name: f"not used: {reason}" for name, reason in measurement.unused.items()}
    runs: dict[str, list[list[str]]] = {}
    for kind, names in groupby(measurement.names, kinds.__getitem__):
        runs.setdefault(kind, []).append(list(map(spell, names)))
    rows = tuple((kind, sum(map(len, found)), ", ".join(map(_run, found))) for kind, found in runs.items())
    return Detail("families", "The proxies, in the order of the data", ("family", "columns", "names"), rows)


def about_the_columns(measurement: Measurement) -> list[str]:
    warnings = []
    if unused := [f"{spell(name)}: {reason}" for name, reason in measurement.unused.items()]:
        warnings.append(f"Some proxies are not used ({listed(unused)}).")
    if measurement.blank:
        warnings.append(
            f"{measurement.blank:,} of {measurement.codes.shape[1]:,} rows have no proxy. They are kept, and "
            "nothing but their treatment and covariates tells of their confounder."
        )
    return warnings


def determination(shares: Floats, model: Latent) -> tuple[Detail, list[str]]:
    """How well U is determined. The angle's sine is that between U's column space and its estimate's."""
    kind = "latent classes" if isinstance(model, Classes) else "factors"
    header = "model", "number", "rank", "best reliability", "worst reliability", "principal angle (sine)"
    number, (best, worst) = model.rank + isinstance(model, Classes), shares[[0, -1]].tolist()
    row = kind, number, model.rank, best, worst, (1 - worst) ** 0.5
    warnings = []
    if shares[0] < WEAK:
        warnings.append(
            f"The proxies determine at most {shares[0]:.0%} of the confounder's variance, so the estimate "
            "leans on the model for the rest, and its interval may be too narrow."
        )
    if not model.converged:
        warnings.append(
            "The model of the proxies had not settled when its steps ran out: the data barely identify it."
        )
    return Detail("confounder", "The confounder, and how well it is determined", header, (row,)), warnings


def about_the_rank(measurement: Measurement) -> list[str]:
    choice, warnings = measurement.choice, []
    if choice.overflow or (choice.full and measurement.stated_rank is None):
        warnings.append(
            f"These proxies cannot identify more than {choice.model}. If the confounder has more "
            "dimensions, the estimate is biased."
        )
    if choice.wanting:
        warnings.append("The proxies call for a higher rank than the one stated, which leaves confounding.")
    if isinstance(model := choice.model, Factors) and model.rank > 1:
        loadings = model.parameters.loadings[:, -model.rank :] * np.sqrt(model.residuals()[1])[:, None]
        leverages = (np.linalg.qr(loadings)[0] ** 2).sum(1)
        if leverages.max() > LONE:
            name = spell(measurement.proxies[choice.owners[leverages.argmax()]].name)
            warnings.append(
                f"One dimension of the confounder rests on {name} alone. If the treatment or the outcome can "
                "affect that column, the estimate is wrong: draw the edge, or leave the column out."
            )
    return warnings


def moved(rows: Sequence[Row], values: Sequence[float | None], chosen: Latent, rival: Latent) -> list[str]:
    """A warning if a model that the proxies do not rule out gives a value outside an interval."""
    for (_, _, _, low, high, _), value in zip(rows, values, strict=True):
        if value is not None and low is not None and high is not None and not low <= value <= high:
            return [
                f"With {rival} in place of {chosen}, the estimate moves to {value:.3g}, "
                "outside its interval. The proxies barely tell the two models apart."
            ]
    return []


def cross_validation(completion: Completion) -> Detail:
    best: dict[int, float] = {}
    for (rank, _), loss in completion.held_out.items():
        best[rank] = min(loss, best.get(rank, loss))
    table = tuple((rank, loss, "yes" if rank == completion.rank else "") for rank, loss in best.items())
    title = f"Cross-validation of the factorization, which chose the penalty {completion.penalty:.3g}"
    return Detail("cross_validation", title, ("rank", "held-out loss", "chosen"), table)


def curvature(fits: Sequence[Calibrated], shares: Floats) -> list[str]:
    """A warning where a curve is fitted through a confounder that is both blurred and far from Gaussian."""
    if shares[-1] < 0.95 and any(fit.regression.curves and fit.model.components > 1 for fit in fits):
        return [
            "The outcome is curved in a confounder that is skewed or clumped and not sharply measured. The "
            "estimate then depends on that shape, and may be biased beyond its interval."
        ]
    return []


def balance(rows: Arrangement, means: AdjustedMeans, scores: Floats) -> Detail:
    """Standardized differences between the arms, at their largest, before and after the implied weights."""
    cohort = rows.cohort
    values = np.vstack([scores, cohort.covariates])
    before, after = [], []
    for group, implied in zip(cohort.targets, means.implied, strict=True):
        own = cohort.weights * (cohort.groups == group)
        if abs(total := implied @ cohort.weights) > 0:
            before.append((group // cohort.arms, values @ own / own.sum()))
            after.append((group // cohort.arms, values @ (implied * cohort.weights) / total))

    def widest(arms: list[tuple[int, Floats]]) -> Floats:
        gaps = [np.ptp([mean for _, mean in found], axis=0) for _, found in groupby(arms, lambda arm: arm[0])]
        return np.round(np.max(gaps, axis=0) / (values.std(1) + 1e-12), 4)

    names = [f"confounder {place + 1}" for place in range(len(scores))] + rows.names
    table = tuple(zip(names, widest(before).tolist(), widest(after).tolist(), strict=True))
    title = "Balance: standardized differences between the arms"
    return Detail("balance", title, ("term", "before", "after"), table)


def leftovers(fit: Calibrated, measurement: Measurement, rows: Arrangement) -> list[str]:
    """A warning if what the model leaves of the proxies still goes with the treatment or the outcome."""
    cohort, residuals, owners = rows.cohort, fit.model.residuals()[0], measurement.choice.owners
    outcome = fit.regression.residuals
    sides = {"the outcome": outcome} if np.abs(outcome).max() > 1e-3 else {}
    for arm in range(1, cohort.arms):
        treated = (cohort.treatments == arm) - np.mean(cohort.treatments[cohort.treatments >= 0] == arm)
        where = rows.sample.describe(rows.stratum(arm)[-1:])
        sides["the treatment" + f" ({where})" * (cohort.arms > 2)] = treated * (cohort.treatments >= 0)
    found = {}
    for name, side in sides.items():
        side = (side * cohort.weights / (np.abs(side).max() + 1e-300)).astype(np.float32)
        spread = np.sqrt(np.einsum("jn,jn,n->j", residuals, residuals, side * side) + 1e-30)
        found[name] = (residuals @ side / spread).astype(float)
    # Each item's score, and the chance of so large a one or so large a sum of squares.
    chances = {
        name: min(2 * len(scores) * ndtr(-np.abs(scores).max()), chdtrc(len(scores), scores @ scores))
        for name, scores in found.items()
    }
    if "the outcome" in found and len(residuals) >= 20:
        # A weak factor that confounds shows best in the product of the two sides.
        for name in list(found)[1:]:
            both = f"both the outcome and {name}"
            found[both] = found["the outcome"] * found[name]
            chances[both] = 2 * ndtr(-abs(found[both].sum()) / np.linalg.norm(found[both]))
    if min(chances.values(), default=1) >= ALARM:
        return []
    name = min(chances, key=chances.__getitem__)
    worst = spell(measurement.proxies[owners[np.abs(found[name]).argmax()]].name)
    return [
        f"The proxies go with {name} in a way that the confounder does not explain, {worst} most of all. A "
        "weak factor is missing, or a proxy is tied to it directly. Either biases the estimate beyond its "
        "interval."
    ]


def _run(names: Sequence[str]) -> str:
    return ", ".join(names) if len(names) <= 8 else f"{names[0]} to {names[-1]}"
