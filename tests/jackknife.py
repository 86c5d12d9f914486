"""A standard error that needs nothing of an estimator but its value."""

import numpy as np


def jackknife(statistic, data):
    """From leaving out each value of the column `site` in turn."""
    values = np.array([statistic(data[data.site != site]) for site in data.site.unique()])
    return values.std(axis=0) * np.sqrt(len(values) - 1)
