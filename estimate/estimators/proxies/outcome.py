"""The outcome's regression on a confounder U that is known only by its posterior.

The model states E[Y | group, U, Z]; it is fitted through what that implies for the data, its average over
each row's posterior. For a linear outcome this is regression calibration. The outcome is 0 or 1, or is
standardized, and a ridge r is a normal prior of variance 1 / r, in log odds or in residual variances.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy.linalg import block_diag
from scipy.special import chndtr, expit, logit

from mgraph.estimate.arrays import Floats, Indices
from mgraph.estimate.estimators.proxies.cohort import Cohort
from mgraph.estimate.estimators.proxies.curves import Curve
from mgraph.estimate.estimators.proxies.posterior import Posterior, Tilt
from mgraph.estimate.inference.small_samples import leave_one_out
from mgraph.estimate.models.base import is_binary
from mgraph.estimate.models.scoring import Expansion, expansion, fisher_scoring

# The mean of expit over N(m, s^2) is near expit(m / sqrt(1 + c s^2)), where c = (16 sqrt(3) / (15 pi))^2.
ATTENUATION = 0.346
SIGNIFICANT = 0.002  # for each of up to six curves, so that about 1% of straight outcomes get one
STIFFNESS = 0.05  # a curve's ridge for each row's worth of unknown U, so it cannot outgrow that doubt


class CalibratedRegression:
    """Each group has its own slopes on U. A 0/1 outcome has the logit link, unless it is to be `linear`."""

    def __init__(
        self,
        cohort: Cohort,
        outcome: Floats,
        posterior: Posterior,
        curves: Sequence[Curve] = (),
        linear: bool = False,
    ) -> None:
        self.cohort, self.posterior, self.curves = cohort, posterior, tuple(curves)
        self.outcome = np.where(cohort.fitted, outcome, 0)
        self.logit = is_binary(self.outcome) and not linear
        self._weights = cohort.weights * cohort.fitted
        self._features = self._features_at(posterior.means)
        self._fixed = cohort.design(cohort.groups, cohort.group_count)
        self._penalty = self._ridges()
        self._coefficients, self._precision = np.zeros(len(self._penalty)), np.ones(len(outcome))
        if self.logit:
            rate = (self._weights @ self.outcome + 0.5) / (self._weights.sum() + 1)
            self._coefficients[-len(self._fixed) :][: cohort.group_count] = logit(rate)
        self._fit()
        if not (self.logit or curves):
            self._precision = self._row_precisions()
            self._fit()

    @cached_property
    def values(self) -> Floats:
        """The mean outcome in each target."""
        return (self.cohort.shares * self._predictions[0]) @ self.cohort.weights

    @cached_property
    def implied(self) -> Floats:
        """Targets by rows: the derivative in each row's outcome, per unit of its weight."""
        return self._predictions[1] @ self._gradient * self._precision * self.cohort.fitted

    @cached_property
    def influence(self) -> Floats:
        """Targets by rows, with the posteriors held fixed."""
        reach = ((self._inverse @ self._gradient) * self._gradient).sum(0)
        leverage = reach * self._precision * self._weights
        spread = self._predictions[0] - self.values[:, None]
        return self.cohort.shares * spread + self.implied * leave_one_out(self.residuals, leverage)

    def prior_variance(self, combinations: Floats) -> Floats:
        """For these combinations of the targets, the posterior variance less the sampling variance: the part
        that is due to what the ridges decided, and not the data."""
        directions = combinations @ self._predictions[1]
        return ((directions @ self._penalty) * directions).sum(1) * self._dispersion

    def tilt(self, target: int) -> Tilt:
        """The function of each row's U whose posterior mean is the row's part in a target."""
        groups = np.full(len(self.outcome), self.cohort.targets[target])

        def part(features: Floats) -> Floats:
            predicted, fitted = (self._predict(features, each)[0] for each in (groups, self.cohort.groups))
            return self.cohort.shares[target] * predicted - self.implied[target] * fitted

        values, means = part(self._features), self.posterior.means
        if self.posterior.within is None:
            return Tilt(values, None)
        nudged = (self._features_at(means + 1e-4 * axis[:, None]) for axis in np.eye(means.shape[1]))
        return Tilt(values, np.stack([(part(features) - values) / 1e-4 for features in nudged], axis=1))

    def lacks(self, curves: Sequence[Curve]) -> Curve | None:
        """Of the curves that a robust score test finds significant, the best by BIC."""
        slope = self._predict(self._features, self.cohort.groups)[1] * self.posterior.shares
        weighted, significant = self._weights * self._precision, {}
        noncentrality = 0 if self.curves or not curves else self._spurious_curvature()
        for curve in curves:
            added = np.einsum("cn,cfn->fn", slope, curve.features(self.posterior.means))
            added = self._by_group(added, self.cohort.groups) if curve.by_group else added
            added = added - (added * weighted) @ self._gradient.T @ self._inverse @ self._gradient
            scores = added * (weighted * self.residuals)
            total, ridge = scores.sum(1), (self._stiffness * self._dispersion + 1e-200) * np.eye(len(added))
            statistic = total @ np.linalg.solve(scores @ scores.T + ridge, total)
            if chndtr(statistic, len(total), noncentrality) > 1 - SIGNIFICANT:
                significant[curve] = statistic - len(total) * np.log(len(weighted))
        return max(significant, key=significant.__getitem__, default=None)

    @cached_property
    def _predictions(self) -> tuple[Floats, Floats]:
        """Each row's mean in each target's group; and how each target moves with the estimating equations."""
        means, gradients = [], []
        for group, share in zip(self.cohort.targets, self.cohort.shares, strict=True):
            mean, gradient = self._mean_and_gradient(np.full(len(self.outcome), group))
            means.append(mean)
            gradients.append(gradient @ (share * self.cohort.weights))
        return np.array(means), np.array(gradients) @ self._inverse

    @cached_property
    def _stiffness(self) -> float:
        """The ridge on a curve. The less U is known, the more a wiggle can pass for a flaw in its prior.

        Where U is known, 0.3 is a prior standard deviation of 1.8 residual ones. A row of a 0/1 outcome holds
        about a tenth of the information, p (1 - p), of a standardized one.
        """
        unknown = 1 - self.posterior.reliabilities(self.cohort.weights)[0].mean()
        return float(0.3 + STIFFNESS * unknown * self._weights.sum()) * (0.1 if self.logit else 1)

    def _spurious_curvature(self) -> float:
        """The noncentrality that a straight outcome may show because U's shape is not quite the prior's.

        A wrong shape moves the posterior means by S P^(1/2) times its size, for the posterior covariance S
        and the prior precision P. Its squared size is what could pass unseen: 200 / n, and 0.02 at the least.
        """
        context, posterior = self.cohort.context, self.posterior
        left = posterior.mean - context.regress(posterior.mean, context.weights) @ context.design
        prior = ((left * context.weights) @ left.T + posterior.covariance @ context.weights) / context.size
        moved = np.einsum("abn,bn->an", posterior.covariance, self._row_slopes())
        effect = (moved * np.linalg.solve(prior, moved)).sum(0) * self._precision ** (-1 if self.logit else 1)
        return float(effect @ self._weights / self._dispersion * max(200 / self._weights.sum(), 0.02))

    @property
    def _dispersion(self) -> float:
        squares = self._precision * self.residuals**2
        return 1.0 if self.logit else float(np.average(squares, weights=self._weights))

    def _row_precisions(self) -> Floats:
        """Inverse residual variances, with a mean of 1: a row whose U is less well known is noisier.

        The outcome's own noise is a difference of estimates, so it is kept to a tenth of the whole at least.
        """
        shares, _, within = self.posterior
        means = self._predict(self._features, self.cohort.groups)[0]
        unknown = (shares * (means - (shares * means).sum(0)) ** 2).sum(0)
        if within is not None:
            unknown += np.einsum("an,abn,bn->n", self._row_slopes(), within, self._row_slopes())
        share = self._weights / self._weights.sum()
        precisions = 1 / (unknown + max(self._dispersion - unknown @ share, 0.1 * self._dispersion) + 1e-200)
        return precisions / (precisions @ share)

    def _slopes(self, groups: Indices) -> Floats:
        """Features by rows: the coefficients on U and its curves in each row's group."""
        slopes = self._coefficients[: -len(self._fixed)].reshape(self.cohort.group_count, -1)
        return slopes.T.take(groups, axis=1)

    def _row_slopes(self) -> Floats:
        return self._slopes(self.cohort.groups)[: self.posterior.means.shape[1]]

    def _fit(self) -> None:
        def expand(coefficients: Floats) -> Expansion:
            self._coefficients = coefficients
            mean, self._gradient = self._mean_and_gradient(self.cohort.groups)
            self.residuals = (self.outcome - mean) * self.cohort.fitted
            if self.logit:
                self._precision = 1 / np.maximum(mean * (1 - mean), 1e-12)
                losses = -np.log(np.maximum(1 - np.abs(self.residuals), 1e-300))
            else:
                losses = self._precision * self.residuals**2 / 2
            weights = self._weights * self._precision
            return expansion(self._weights @ losses, self._gradient, weights * self.residuals, weights)

        tolerance = 1e-4 if self.logit else 1e-8  # a hundredth of a standard error; a line takes one step
        self._inverse = fisher_scoring(expand, self._coefficients, self._penalty, tolerance).inverse

    def _features_at(self, means: Floats) -> Floats:
        curves = [each.features(means) for each in self.curves]
        return np.concatenate([means, *curves], axis=1) if curves else means

    def _ridges(self) -> Floats:
        """Ridges on the groups' mean slopes, on each group's departure from that mean, and on the rest.

        In a line they only keep the equations solvable; but a class may be absent from a group, so its
        departure has a prior standard deviation of 4.5 residual ones. In a logit they keep rare events
        finite: a mean slope has a standard deviation of 6 log odds and a covariate of 3; a departure has 1
        for a factor, and 0.45 for a class, of which there are many. A group's own slope on a covariate has 1.
        """
        rank, count = self.posterior.means.shape[1], self.cohort.group_count
        classes = self.posterior.within is None
        ridges = [(0.03, 5.0 if classes else 1.0) if self.logit else (1e-6, 0.05 if classes else 1e-6)] * rank
        for curve in self.curves:
            size = curve.features(self.posterior.means).shape[1]
            ridges += [(self._stiffness, self._stiffness if curve.by_group else 1e6 * self._stiffness)] * size
        common, own = np.array(ridges).T
        average = np.full((count, count), 1 / count)
        varying = np.kron(average / count, np.diag(common)) + np.kron(np.eye(count) - average, np.diag(own))
        fixed = np.full(len(self._fixed), 0.1 if self.logit else 1e-6)
        fixed[len(fixed) - self.cohort.own_slopes :] = 1.0
        fixed[:count] = 1e-3 if self.logit else 1e-9
        return block_diag(varying, np.diag(fixed))

    def _predict(self, features: Floats, groups: Indices) -> tuple[Floats, Floats, Floats | None]:
        """In each component of the posterior: the mean outcome, its derivative in the linear predictor, and
        its further derivative in the slopes on U, through the attenuation of a logit."""
        own, within = self._slopes(groups), self.posterior.within
        eta = self._coefficients[-len(self._fixed) :] @ self._design(groups)
        eta = eta + (own if within is None else np.einsum("cfn,fn->cn", features, own))
        if not self.logit:
            return eta, np.ones_like(eta), None
        if within is None:
            return (mean := expit(eta)), mean * (1 - mean), None
        stretched = np.einsum("abn,bn->an", within, own[: len(within)])
        attenuation = (1 + ATTENUATION * (stretched * own[: len(within)]).sum(0)) ** -0.5
        mean = expit(attenuation * eta)
        slope = attenuation * mean * (1 - mean)
        return mean, slope, stretched * (-ATTENUATION * slope * eta * attenuation**2)[:, None]

    def _mean_and_gradient(self, groups: Indices) -> tuple[Floats, Floats]:
        """Each row's mean outcome in these groups, over its posterior, and the gradient of that."""
        shares = self.posterior.shares
        mean, slope, attenuated = self._predict(self._features, groups)
        slope = slope * shares
        varying = slope if self.posterior.within is None else np.einsum("cn,cfn->fn", slope, self._features)
        if attenuated is not None:
            varying[: attenuated.shape[1]] += np.einsum("cn,can->an", shares, attenuated)
        gradient = np.vstack([self._by_group(varying, groups), self._design(groups) * slope.sum(0)])
        return (shares * mean).sum(0), gradient

    def _design(self, groups: Indices) -> Floats:
        cohort = self.cohort
        return self._fixed if groups is cohort.groups else cohort.design(groups, cohort.group_count)

    def _by_group(self, features: Floats, groups: Indices) -> Floats:
        return np.vstack([features * (groups == group) for group in range(self.cohort.group_count)])
