"""From a user's file or frame to a Sample.

A source (`sources/`) gives a Table of raw Cells: its rows, or a tally of them, as `passes` plans. `tokens`
and `values` turn cells into numbers, texts and gaps; `variables` and `design` apply what the study states;
`reader` checks the result against the graph; and `Dataset` serves it.
"""
