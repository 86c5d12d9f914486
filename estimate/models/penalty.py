"""Which terms a GAM has, and how far each is shrunk.

Each coefficient has a normal prior whose variance is a sum of components: one for its own group, such as a
spline, and one shared by its kind, such as all interactions. The components climb the marginal likelihood,
so one strong effect and many weak ones are both kept, and noise is shrunk away.

A group's score statistic is 1 per term on average under noise. Its component grows only while the statistic
is over the group's hurdle, which is higher the more groups of its kind there are to pass by chance.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import combinations, product

import numpy as np

from mgraph.estimate.arrays import Floats, Indices, Mask
from mgraph.estimate.models.basis import Basis

Terms = Sequence[tuple[int, ...]]

ORDER = 3  # variables in one product
MOST_ADDED = 30  # products in one round, which bounds the time of the next
CURVES, PAIRS = 1, 2  # the shared components
# A prior variance of v sampling variances keeps the share v / (1 + v) of a coefficient.
START = 4.0  # the search starts from keeping four fifths
FLOOR = 10.0  # a main effect keeps ten elevenths at the least, so that a confounder is never shrunk away
CURVE_HURDLE = 1.3  # noise passes this one time in four: a missed curve is bias, and a false one only noise
PRODUCT_HURDLE = 3.0  # the 92% point of chi-square, as screening has picked the product from many


class Penalty:
    """A term is a row of positions among the basis columns. Variances are in units of the noise's."""

    def __init__(self, bases: Sequence[Basis], pairs: int) -> None:
        """Main effects, and the interaction of each two features if that adds at most `pairs` terms."""
        self.terms = np.zeros((1, ORDER), np.intp)
        self.owners = [-1]  # the feature that each basis column belongs to
        self.interacting: list[int] = []  # the basis columns that may enter a product
        # For each term: its relative variance, whether it is a main effect, and its components (0 is none).
        self._relative, self._main = np.zeros(1), np.zeros(1, bool)
        self._groups, self._kinds = np.zeros((2, 1), np.intp)
        self._hurdles, self._components = [1.0, 1.0, 1.0], np.zeros(0)
        mains = [self.add_feature(basis, place) for place, basis in enumerate(bases)]
        sizes = np.array([len(main) for main in mains])
        if (sizes.sum() ** 2 - sizes @ sizes) / 2 <= pairs:
            for first, second in combinations(filter(None, mains), 2):
                terms = list(product(first, second))
                # The mean of k squared scores has the standard deviation (2 / k)^0.5; this is 1.4 of those.
                self._add(terms, np.ones(len(terms)), PAIRS, hurdle=1 + 2 / len(terms) ** 0.5)

    def add_feature(self, basis: Basis, owner: int) -> range:
        """Adds a term for each column of the basis, and gives the positions of those of its main effect."""
        columns, main = range(len(self.owners), len(self.owners) + len(basis.variances)), basis.main
        self.owners += [owner] * len(columns)
        self.interacting += columns[: basis.interacting]
        terms = [(column,) for column in columns]
        self._add(terms[:main], basis.variances[:main], main=True)
        self._add(terms[main:], basis.variances[main:], *((CURVES, CURVE_HURDLE) if main else (0, 1)))
        return columns[:main]

    def screen(self, columns: Floats, design: Floats, residuals: Floats, strong: Mask) -> bool:
        """Adds the products that score tests call for: a column times another, or times a `strong` one."""
        orders = (self.terms > 0).sum(axis=1)
        grown = np.flatnonzero(strong & (orders > 1) & (orders < ORDER))
        parents = [(column,) for column in self.interacting]
        parents += [tuple(term[term > 0].tolist()) for term in self.terms[grown]]
        right = columns[self.interacting]
        left = np.concatenate([right, design[grown]]) * residuals
        scores = (left @ right.T) ** 2 / ((left * left) @ (right * right).T + 1e-300)
        passed = np.argwhere(scores > 2 * np.log(scores.size + 1))  # the largest of so many null scores
        known = {frozenset(term) - {0} for term in self.terms.tolist()}
        added = 0
        for parent, column in passed[np.argsort(-scores[tuple(passed.T)], kind="stable")].tolist():
            term = (*parents[parent], self.interacting[column])
            apart = len({self.owners[each] for each in term}) == len(term)
            if apart and frozenset(term) not in known and added < MOST_ADDED:
                known.add(frozenset(term))
                self._add([term], np.ones(1), hurdle=PRODUCT_HURDLE)
                added += 1
        return added > 0

    def variances(self, information: Floats, cap: float) -> Floats:
        """The prior variances, given the diagonal of the information. No component passes the `cap`."""
        unit = self._by_component(1) / np.maximum(self._by_component(information), 1e-9 * information[0])
        first = START * unit / np.square(self._hurdles)
        first[PAIRS] /= 2 * START  # most pairs do not interact, so they start by keeping a third
        self._components = np.concatenate([[0], self._components[1:], first[max(len(self._components), 1) :]])
        self._floors = FLOOR * unit[self._groups] * self._main
        self._floors[0] = 1e10 / information[0]  # the intercept is free
        self._cap = np.minimum(1e10 * unit, cap)
        return self._variances()

    def update(self, squared_scores: Floats, expected: Floats) -> Floats:
        """The variances after a Fellner-Schall update: each component times its observed over its expected
        squared score. For speed, one that falls does so by the square of that, down to a tenth."""
        ratio = self._by_component(squared_scores) / np.maximum(self._by_component(expected), 1e-300)
        ratio /= self._hurdles
        step = np.where(ratio < 1, np.maximum(ratio * ratio, 0.1), np.minimum(ratio, 1e6))
        self._components = np.minimum(self._components * step, self._cap)
        return self._variances()

    def keep(self, used: Mask) -> Indices:
        """Drops the terms that are neither used nor main effects, and gives the positions of the rest."""
        kept = np.flatnonzero(used | self._main)
        self.terms, self._relative, self._main = self.terms[kept], self._relative[kept], self._main[kept]
        self._groups, self._kinds = self._groups[kept], self._kinds[kept]
        return kept

    def _by_component(self, values: Floats | float) -> Floats:
        parts, count = self._relative * values, len(self._hurdles)
        own, shared = np.bincount(self._groups, parts, count), np.bincount(self._kinds, parts, count)
        return np.add(own, shared, dtype=float)

    def _variances(self) -> Floats:
        components = self._components[self._groups] + self._components[self._kinds]
        return self._floors + self._relative * components

    def _add(
        self, terms: Terms, relative: Floats, kind: int = 0, hurdle: float = 1, main: bool = False
    ) -> None:
        if count := len(terms):
            self.terms = np.concatenate([self.terms, [(*term, *[0] * (ORDER - len(term))) for term in terms]])
            self._relative = np.concatenate([self._relative, relative])
            self._main = np.concatenate([self._main, [main] * count])
            self._groups = np.concatenate([self._groups, [len(self._hurdles)] * count])
            self._kinds = np.concatenate([self._kinds, [kind] * count])
            self._hurdles.append(hurdle)
