from random import Random

import pytest
from studies import random_study

import mgraph


@pytest.fixture
def drawn(seed):
    """A random study and a query, in values that a brute-force model has."""
    text, query = random_study(Random(seed))
    for word, number in (('"yes"', "1"), ('"a"', "1"), ('"b"', "0")):
        text, query = text.replace(word, number), query.replace(word, number)
    if not query.startswith(("P(", "OR(")) or "=" in query:  # an interval is no number
        text = text.partition("\nbin ")[0]
    study = mgraph.parse(text)
    return study, study.query(query)
