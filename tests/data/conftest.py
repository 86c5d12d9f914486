import numpy as np
import pandas as pd
import pytest

from mgraph.estimate.data.dataset import open_dataset
from mgraph.estimate.data.sources import base
from mgraph.grammar import parse_study


@pytest.fixture(params=["loaded", "streamed"])
def either_way(request, monkeypatch):
    """Runs a test on a file small enough to load, and again as if it were large enough to stream."""
    if request.param == "streamed":
        monkeypatch.setattr(base, "HEAD", 1)


@pytest.fixture
def dataset(tmp_path):
    """Opens data for a study. Bytes, and text with a line end, are the contents of a file."""

    def opened(study, data, name="data.csv", **design):
        if isinstance(data, str) and ("\n" in data or "\r" in data):
            data = data.encode()
        if isinstance(data, bytes):
            (tmp_path / name).write_bytes(data)
            data = tmp_path / name
        return open_dataset(
            pd.DataFrame(data) if isinstance(data, dict) else data, parse_study(study), **design
        )

    return opened


@pytest.fixture
def cells():
    """A node's column as plain values: its levels or numbers, and None for a gap."""

    def of(dataset, node):
        column = dataset.sample([node]).columns[node]
        return [
            None if np.isnan(value) else value if column.levels is None else column.levels[int(value)]
            for value in column.values.tolist()
        ]

    return of


@pytest.fixture
def moments():
    """For each cell of a sample, the sums that an estimate and its variance can depend on."""

    def of(sample, keys, y, centre=0.0):
        design = sample.design
        frame = pd.DataFrame({str(key): sample.columns[key].values for key in keys})
        for name, ids in (("stratum", design.strata), ("cluster", design.clusters)):
            frame[name] = 0 if ids is None else ids
        frame["gap"] = np.isnan(sample.columns[y].values)
        by = list(frame.columns)
        away = np.nan_to_num(sample.columns[y].values - centre)
        w, q = design.weights, design.squares
        sums = frame.assign(n=design.counts, w=w, wy=w * away, q=q, qy=q * away, qyy=q * away**2)
        return sums.groupby(by, dropna=False).sum()

    return of


@pytest.fixture
def survey():
    random = np.random.default_rng(0)
    size = 600
    frame = pd.DataFrame(
        {
            "id": np.arange(size),
            "Group": random.choice(["None", "low", "high"], size),
            "T": random.integers(0, 2, size),
            "Y": random.normal(50, 10, size).round(2),
            "W": random.integers(0, 40, size) / 8,
            "S": random.integers(1, 4, size),
            "PSU": random.integers(1, 3, size),
        }
    )
    return frame.assign(
        Y=frame.Y.mask(random.random(size) < 0.2), Group=frame.Group.mask(random.random(size) < 0.1)
    )
