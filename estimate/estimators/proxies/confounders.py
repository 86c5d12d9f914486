"""Confounders from proxies as a scikit-learn transformer."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from functools import partial
from typing import Any, Literal, Self, get_args

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from mgraph.errors import DataError
from mgraph.estimate.arrays import Floats, Singles
from mgraph.estimate.estimators.proxies import classes, factors
from mgraph.estimate.estimators.proxies.choose import choose
from mgraph.estimate.estimators.proxies.columns import ProxyColumn, coded, screen
from mgraph.estimate.estimators.proxies.completion import complete, project
from mgraph.estimate.estimators.proxies.identify import FEWEST_PROXIES, most_rank, unlinked
from mgraph.estimate.estimators.proxies.items import itemize
from mgraph.estimate.estimators.proxies.posterior import Context, Posterior
from mgraph.model.spec import Family
from mgraph.progress import progress

_warn = partial(warnings.warn, stacklevel=3)


class ProxyError(DataError, ValueError):
    """Also the kind of error that scikit-learn expects of an estimator."""


class Confounders(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Infer the confounder that noisy, incomplete columns measure. NaN is a gap.

    The scores are themselves noisy, so a regression that adjusts for them keeps some bias where the proxies
    are few or weak. The estimate of a study with a `proxies` statement corrects that.

    Parameters
    ----------
    rank : the number of columns of scores; by default it is chosen from the data.
    families : a family for all columns, or a mapping from some columns' names or positions to theirs. The
        rest are inferred. A family is "gaussian", "binary", "count", "ordinal" or "categorical".
    method : "posterior" gives the posterior means of a factor model, or the chances of all latent classes
        but the last. "completion" gives the left singular vectors of Kallus, Mao and Udell's factorization.
    random_state : seeds the classes' start and the folds.

    Attributes
    ----------
    rank_ : the number of columns of scores.
    model_ : "factors", "latent classes" or "completion".
    families_ : the family of each column in use, by name.
    unused_ : why each other column was set aside.
    reliability_ : for "posterior", the share of the variance that is known in each principal direction.
    """

    def __init__(
        self,
        rank: int | None = None,
        families: Family | Mapping[str | int, Family] | None = None,
        method: Literal["posterior", "completion"] = "posterior",
        random_state: int | None = 0,
    ) -> None:
        self.rank = rank
        self.families = families
        self.method = method
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        matrix = self._matrix(X, fitting=True)
        self._check_parameters()
        self._proxies, self.unused_ = screen(matrix, self._sources())
        self.families_ = {proxy.name: proxy.family for proxy in self._proxies}
        if not self._proxies:
            reasons = "; ".join(f"{name}: {reason}" for name, reason in list(self.unused_.items())[:5])
            raise ProxyError(f"No column can serve as a proxy ({reasons}).")
        codes = coded(matrix, self._proxies)
        if cause := unlinked(codes, self._proxies):
            raise ProxyError(f"{cause}.")
        limit = most_rank(self._proxies, len(matrix))
        if (self.rank or 0) > limit:
            raise ProxyError(
                f"The rank is {self.rank}, and these proxies and rows can identify {limit} at most."
            )
        with progress("Inferring the confounder from its proxies"):
            self._fit(codes, limit)
        self._n_features_out = self.rank_
        return self

    def transform(self, X: Any) -> Floats:
        """Each row's scores. One with no proxy gets the mean; a level not seen in `fit` is a gap."""
        check_is_fitted(self)
        # In double precision, so that a row's scores do not depend on the rows that come with it.
        codes = coded(self._matrix(X, fitting=False), self._proxies, dtype=np.float64)
        if self.model_ == "completion":
            return project(self._fitted, codes, self._proxies).T
        items = itemize(codes, self._proxies)
        infer = classes.posterior_of if self.model_ == "latent classes" else factors.posterior_of
        posterior: Posterior = infer(items, Context.bare(items.rows), self._fitted)
        return posterior.mean[: self.rank_].T

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _fit(self, codes: Singles, limit: int) -> None:
        if len(self._proxies) < FEWEST_PROXIES:
            _warn(f"It takes {FEWEST_PROXIES} proxies to tell a confounder from their noise.")
        seed = int(np.random.default_rng(self.random_state).integers(2**32))
        self._fitted: Any
        if self.method == "completion":
            self._fitted = complete(codes, self._proxies, self.rank, limit, seed)
            self.rank_, self.model_ = self._fitted.rank, "completion"
            return
        items, context = itemize(codes, self._proxies), Context.bare(codes.shape[1])
        choice = choose(items, self._proxies, context, seed, self.rank)
        if not choice.model.rank:
            _warn("The proxies have no more in common than chance gives: the scores are noise.")
            choice = choose(items, self._proxies, context, seed, rank=1)
        elif choice.overflow:
            _warn("The proxies vary in more ways than they can identify: add proxies.")
        model = choice.model
        self.rank_, self.reliability_ = model.rank, model.posterior.reliabilities(context.weights)[0]
        self.model_ = "latent classes" if isinstance(model, classes.Classes) else "factors"
        self._fitted = model.parameters

    def _check_parameters(self) -> None:
        if self.rank is not None and not (isinstance(self.rank, int | np.integer) and self.rank >= 1):
            raise ProxyError(f"The rank is a whole number, 1 or more, not {self.rank!r}.")
        if self.method not in ("posterior", "completion"):
            raise ProxyError(f"The method is 'posterior' or 'completion', not {self.method!r}.")

    def _sources(self) -> list[ProxyColumn]:
        unnamed = [f"x{place}" for place in range(self.n_features_in_)]
        names = list(getattr(self, "feature_names_in_", unnamed))
        given = self.families if isinstance(self.families, Mapping) else dict.fromkeys(names, self.families)
        for key, family in given.items():
            if key not in names and key not in range(len(names)):
                raise ProxyError(f"`families` names {key!r}, which is not a column.")
            if family not in (*get_args(Family), None):
                raise ProxyError(f"A family is one of {', '.join(get_args(Family))}, not {family!r}.")
        sources = []
        for place, name in enumerate(names):
            family, labels = given.get(name, given.get(place)), self._labels.get(place)
            if labels is not None and family == "ordinal" and not labels.ordered:
                raise ProxyError(
                    f"{name} is declared ordinal, but its labels have no order: use an ordered Categorical."
                )
            ordered = labels is not None and labels.ordered and len(labels.categories) > 2
            sources.append(ProxyColumn(name, family or ("ordinal" if ordered else None), labels is not None))
        return sources

    def _matrix(self, X: Any, fitting: bool) -> Floats:
        """The columns as numbers: a pandas column of labels becomes their positions."""
        import pandas as pd

        if fitting:
            self._labels = {}
        if isinstance(X, pd.DataFrame):
            if fitting:
                kinds = enumerate(X.infer_objects().dtypes)
                texts = [place for place, kind in kinds if not pd.api.types.is_numeric_dtype(kind)]
                self._labels = {place: X.iloc[:, place].astype("category").dtype for place in texts}
            X = X.copy(deep=False)
            for place, labels in self._labels.items():
                if place < X.shape[1]:
                    places = labels.categories.get_indexer(X.iloc[:, place])
                    X.isetitem(place, np.where(places < 0, np.nan, places))
        checks = {"ensure_all_finite": "allow-nan", "ensure_min_samples": 5 if fitting else 1}
        return validate_data(self, X, reset=fitting, dtype=np.float64, **checks)
