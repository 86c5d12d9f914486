"""ATE(T -> Y | G) and RR(T -> Y | G): the difference and the ratio of the means under two treatments."""

from __future__ import annotations

from itertools import combinations

import numpy as np
from sympy import Expr

from mgraph.estimate.data.sample import Point, Sample
from mgraph.estimate.estimands.base import Contrast, Law, Supplement, V
from mgraph.estimate.inference.intervals import PROBABILITY, RATIO, RISK_DIFFERENCE, UNBOUNDED
from mgraph.estimate.inference.linearized import Linearized
from mgraph.model.expression import Arm, free_nodes
from mgraph.model.query import Effect
from mgraph.model.spec import Spec


class TreatmentEffect(Contrast[Effect], query=Effect):
    def __init__(self, query: Effect, sample: Sample, spec: Spec) -> None:
        super().__init__(query, sample, spec)
        named = zip((query.treated, query.control), Arm, strict=True)
        self._arms = [sample.position(query.treatment, arm if at is None else at) for at, arm in named]
        self._ratio = query.scale == "RR"
        self.scale = RATIO if self._ratio else RISK_DIFFERENCE if self.risks else UNBOUNDED
        self.null, self.linear = float(self._ratio), not self._ratio

    def corners(self, point: Point) -> list[Point]:
        return [{**point, self.query.treatment: arm} for arm in self._arms]

    def contrast(self, *means: V) -> V:
        treated, control = means
        return treated / control if self._ratio else treated - control

    def supplements(self, law: Law, value: Linearized, formula: Expr) -> list[Supplement]:
        """The mean in each arm, unless the graph rules out an effect; and contrasts between subgroups."""
        found = []
        if not formula.is_Number:
            arms = [arm for point in self.points for arm in self.corners(point)]
            title, scale = ("risk", PROBABILITY) if self.risks else ("mean", UNBOUNDED)
            names = {"arm": list(map(self.describe, arms))}
            found.append(Supplement("arms", f"The {title} in each arm", names, law.means(arms), scale, arms))
        return [*found, self._between_subgroups(value, formula)] if len(self.points) > 1 else found

    def _between_subgroups(self, value: Linearized, formula: Expr) -> Supplement:
        """Each pair of subgroups or, if they are many, each against the first."""
        count = len(self.points)
        pairs = combinations(range(count), 2) if count <= 5 else ((0, other) for other in range(1, count))
        bases, others = zip(*pairs, strict=True)
        between = self.contrast(value.take(others), value.take(bases))
        firsts, seconds = ([self.points[place] for place in places] for places in (others, bases))
        modifiers = free_nodes(formula).intersection(self.free)
        alike = [all(a[node] == b[node] for node in modifiers) for a, b in zip(firsts, seconds, strict=True)]
        return Supplement(
            "differences",
            f"{'Ratios' if self._ratio else 'Differences'} between the subgroups of {', '.join(self.index)}",
            {"subgroup": list(map(self.describe, firsts)), "against": list(map(self.describe, seconds))},
            between,
            RATIO if self._ratio else UNBOUNDED,
            firsts,
            known=np.array(alike) & (between.value == self.null),
        )
