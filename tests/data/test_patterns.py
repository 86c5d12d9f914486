"""The pattern counter against pandas."""

import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from mgraph.estimate.data.levels import Column
from mgraph.estimate.data.patterns import crosstab, patterns_of
from mgraph.estimate.data.sample import Sample, SurveyDesign


@given(st.integers(0, 1000), st.integers(1, 50))
def test_patterns_and_tables_are_those_of_pandas(seed, width):
    """Fifty columns have more combinations than a whole number can hold."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.choice([0, 1, np.nan], (60, width), p=[0.9, 0.05, 0.05])).add_prefix("X")
    design = SurveyDesign.weighted(rng.uniform(1, 2, 60))
    sample = Sample({name: Column(values.to_numpy(), (0.0, 1.0)) for name, values in frame.items()}, design)
    patterns, examples = patterns_of(sample, frame)
    assert patterns.tolist() == frame.groupby(list(frame), dropna=False).ngroup().tolist()
    assert patterns[examples].tolist() == list(range(len(examples)))
    names = list(frame)[:2]
    table = crosstab(sample, names, sample.where(seen=names), design.weights)
    for cell, total in frame.assign(w=design.weights).groupby(names).w.sum().items():
        np.testing.assert_allclose(table[tuple(np.atleast_1d(cell).astype(int))], total)
