"""Data from a random model of a study, with the true answers to its queries."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from mgraph.errors import MGraphError
from mgraph.model.query import Query
from mgraph.model.results import Simulated
from mgraph.model.spec import Spec
from mgraph.simulate.model import random_model
from mgraph.simulate.sampling import draw_table
from mgraph.simulate.truth import true_answer

MAX_CELLS = 200_000_000


def simulate(
    spec: Spec, rows: int = 1000, seed: int = 0, queries: Iterable[Query] | None = None
) -> Simulated:
    """The seed picks the model and the rows; the model does not depend on `rows`."""
    if rows < 1 or seed < 0:
        raise MGraphError(
            "To simulate, the number of rows must be positive and the seed must not be negative."
        )
    asked = spec.queries if queries is None else tuple(queries)
    for_model, for_rows = np.random.default_rng(seed).spawn(2)
    model = random_model(spec, spec.queries + asked, for_model)
    if rows * len(model.mechanisms) > MAX_CELLS:
        raise MGraphError(
            f"{spec.origin}: {rows:,} rows of {len(model.mechanisms):,} columns and indicators is more than "
            f"the limit of {MAX_CELLS:,} simulated values."
        )
    data = draw_table(model, rows, for_rows)
    return Simulated(data, tuple(true_answer(model, query, data) for query in asked), (spec.origin,))
