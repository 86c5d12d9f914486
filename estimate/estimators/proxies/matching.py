"""Optimal full matching: sets of one row from either side with one or more from the other."""

from __future__ import annotations

import numpy as np
from scipy.sparse import coo_array, csr_array, eye_array, hstack, vstack
from scipy.sparse.csgraph import connected_components, min_weight_full_bipartite_matching
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from mgraph.errors import NoEstimateError
from mgraph.estimate.arrays import Floats, Indices

MOST_PAIRS = 10**9


def full_matching(first: Floats, second: Floats) -> tuple[Indices, Indices]:
    """The set of each point (a row) of two sides, with the least total distance within the sets.

    That is a least-cost edge cover. Give each point the edge to its nearest opposite; an edge shorter than
    those of its two ends together saves the difference, and the best savings are a maximum-weight matching.
    Points of one side that coincide stay together.
    """
    (first, first_copies), (second, second_copies) = (
        np.unique(side, axis=0, return_inverse=True) for side in (first, second)
    )
    if len(first) * len(second) > MOST_PAIRS:
        raise NoEstimateError(
            f"Full matching of {len(first):,} rows with {len(second):,} is past its limit of {MOST_PAIRS:,} "
            "pairs. Choose another method."
        )
    (reach, nearest), (back, nearest_back) = KDTree(second).query(first), KDTree(first).query(second)
    tails, heads = _best_pairs(first, second, reach, back)
    lone, lone_back = np.setdiff1d(np.arange(len(first)), tails), np.setdiff1d(np.arange(len(second)), heads)
    tails = np.concatenate([tails, lone, nearest_back[lone_back]])
    heads = np.concatenate([heads, nearest[lone], lone_back]) + len(first)
    size = len(first) + len(second)
    graph = coo_array((np.ones(len(tails)), (tails, heads)), (size, size))
    sets = connected_components(graph, directed=False)[1]
    return sets[first_copies], sets[len(first) + second_copies]


def _best_pairs(first: Floats, second: Floats, reach: Floats, back: Floats) -> tuple[Indices, Indices]:
    if len(first) > len(second):
        heads, tails = _best_pairs(second, first, back, reach)
        return tails, heads
    step = max(1, 2**22 // len(second))
    parts = (slice(start, start + step) for start in range(0, len(first), step))
    blocks = (np.maximum(reach[part, None] + back - cdist(first[part], second), 0) for part in parts)
    savings = vstack(list(map(csr_array, blocks)))
    # Whole costs keep the solver from cycling on rounding errors. A dummy for each point lets it go unpaired.
    top = 2.0**24
    savings.data = top + 1 - np.rint(savings.data / savings.data.max(initial=1e-300) * top)
    costs = hstack([savings, (top + 1) * eye_array(len(first))], "csr")
    tails, heads = min_weight_full_bipartite_matching(costs)
    return tails[heads < len(second)], heads[heads < len(second)]
