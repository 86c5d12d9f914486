import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import mgraph
from mgraph.errors import DataError
from mgraph.estimate.data import passes
from mgraph.estimate.data.sources import base
from mgraph.estimate.data.sources.queried import Files
from mgraph.model.expression import expectation, probability
from mgraph.model.nodes import Binned, Event, Indicator

STUDY = "Group -> Y; T -> Y; missing Group; missing Y as -9; bin Y at 45, 55\n"
DESIGNS = ["", "design weights W", "design weights W, strata S, cluster PSU"]
KEYS = ["Group", "T", Indicator("Y")]


@pytest.fixture(autouse=True)
def short_head(monkeypatch):
    monkeypatch.setattr(base, "HEAD", 60)


@pytest.fixture
def agree(moments):
    def check(counted, rows, keys=KEYS, centre=0.0):
        found = moments(counted.collapsed(keys, ["Y"]), keys, "Y", centre)
        expected = moments(rows.sample([*keys, "Y"]), keys, "Y", centre)
        pd.testing.assert_frame_equal(
            found, expected, rtol=1e-6 if centre else 1e-10, atol=1e-4 if centre else 1e-9
        )
        assert [reading[:3] for reading in counted.readings(["Y"])] == [
            reading[:3] for reading in rows.readings(["Y"])
        ]
        assert counted.size == rows.size

    return check


@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize("kind", ["frame", "csv", "commas", "parquet"])
def test_collapsed_rows_have_the_sums_of_all_rows(dataset, agree, survey, tmp_path, design, kind):
    survey.loc[[300, 400], "Y"] = -9
    survey.to_parquet(tmp_path / "a.parquet")
    source = {
        "frame": survey,
        "csv": survey.to_csv(),
        "commas": survey.to_csv(sep=";", decimal=","),
        "parquet": tmp_path / "a.parquet",
    }[kind]
    counted, rows = dataset(STUDY + design, source), dataset(STUDY + design, survey)
    agree(counted, rows)
    agree(counted, rows, [Binned("Y"), "T"])
    assert len(counted.collapsed(["T"], ["Y"]).design.weights) <= 2 * 3 * 6


@pytest.mark.parametrize("streamed", [False, True])
def test_a_large_mean_does_not_cancel_the_variance(dataset, agree, survey, streamed):
    survey["Y"] += 1e9
    study = STUDY + DESIGNS[1]
    agree(dataset(study, survey.to_csv() if streamed else survey), dataset(study, survey), centre=1e9 + 50)


@pytest.mark.parametrize("otherwise", ["", "else 0"])
def test_a_domain_is_honoured_in_the_sums(dataset, agree, survey, otherwise):
    if otherwise:
        survey.loc[survey["T"] == 0, "Y"] = np.nan
    study = f"{STUDY}{DESIGNS[1]}; applies Y if T = 1 {otherwise}"
    agree(dataset(study, survey.to_csv()), dataset(study, survey))


def test_decimal_commas_that_start_late_are_read_alike(dataset, agree, survey):
    survey[["Y", "W"]] = survey[["Y", "W"]].round().where(survey.id < 300, survey[["Y", "W"]], axis=0)
    survey.loc[[200, 500], "Y"] = 1200
    text = survey.to_csv(sep=";", decimal=",", float_format="%g").replace(";1200;", ";1.200;")
    agree(dataset(STUDY + DESIGNS[1], text), dataset(STUDY + DESIGNS[1], survey))


@pytest.mark.parametrize(
    ("value", "message"),
    [("inf", "Y is infinite"), ("x", "Y is numeric"), (101, "Y is 101, outside its range")],
)
def test_a_fault_in_a_summed_column_is_placed(dataset, survey, value, message):
    survey = survey.astype({"Y": object})
    survey.loc[500, "Y"] = value
    with pytest.raises(DataError, match=f"line 502: {message}"):
        dataset(STUDY + "range Y 0 to 100", survey.to_csv()).collapsed(["T"], ["Y"])


def test_a_late_code_in_a_summed_column_draws_the_warning(dataset, survey):
    survey.loc[[500, 501], "Y"] = [998, 999]
    data = dataset(STUDY, survey.to_csv())
    data.collapsed(["T"], ["Y"])
    assert "`missing Y as 998, 999`" in data.warnings[0]


@settings(derandomize=True, max_examples=25, deadline=None, suppress_health_check=list(HealthCheck))
@given(
    st.lists(
        st.tuples(
            st.sampled_from(["a", " a", "B", "", "NA", "1"]),
            st.sampled_from(["0", "1", "1.0"]),
            st.one_of(
                st.floats(-1e3, 1e3), st.sampled_from(["", " ", "nan", "-9", "-9.0", "999", "45", " 7 "])
            ),
            st.sampled_from(["0", "1", "2.5", " 3", "1e-3"]),
        )
        | st.just(("", "", "", "")),
        max_size=30,
    )
)
def test_counting_a_file_is_reading_its_text(dataset, agree, late_rows):
    rows = [("a", "0", i + 0.25, "1") for i in range(61)] + late_rows
    frame = pd.DataFrame(rows, columns=["Group", "T", "Y", "W"]).astype(str)
    agree(dataset(STUDY + DESIGNS[1], frame.to_csv(index=False)), dataset(STUDY + DESIGNS[1], frame))


@pytest.mark.parametrize("shared_cells", [1, 10**6])
def test_all_queries_share_one_pass_over_the_columns_they_need(
    dataset, agree, survey, monkeypatch, shared_cells
):
    monkeypatch.setattr(passes, "SHARED_CELLS", shared_cells)
    study = STUDY + "observed S, PSU"
    data, rows = dataset(study, survey.to_csv(index=False)), dataset(study, survey)
    read, fetch = [], Files.fetch
    monkeypatch.setattr(
        Files, "fetch", lambda self, query, columns: read.append(columns) or fetch(self, query, columns)
    )
    assert data.is_cheap(["T", Indicator("Y")]) and not data.is_cheap(["T", "Y"])
    seen = Event(Indicator("Y"), 0)
    data.prepare([expectation("Y", [Event("T"), seen]), probability([Event("Group")], [Event("S")])])
    agree(data, rows, ["T"])
    counts = [each.collapsed(["Group", "S"]).design.counts.tolist() for each in (data, rows)]
    assert counts[0] == counts[1]
    assert read == [{survey.columns.get_loc(name) for name in ("Group", "T", "Y", "S")}]


@pytest.mark.parametrize("late", ["", '1,"b\n1,b"\n', "\n,\n  \n", '1,"b"\r\n', "1,b\x1f\n"])
def test_odd_late_lines_are_counted_as_they_are_loaded(dataset, monkeypatch, late):
    text = "Title\nW,X\n" + "2,a\n3,\n" * 50 + "1,b\n" + late
    counted = dataset("missing X", text, weights="W").collapsed(["X"])
    monkeypatch.setattr(base, "HEAD", 1000)
    loaded = dataset("missing X", text, weights="W").collapsed(["X"])
    assert counted.columns["X"].levels == loaded.columns["X"].levels
    assert counted.design.squares.tolist() == loaded.design.squares.tolist()
    assert counted.design.squares[[0, -1]].tolist() == [200, 450]


def test_counting_keeps_blank_lines_and_refuses_ragged_ones(dataset):
    assert dataset("missing X", "X\n" + "a\n\n" * 50).collapsed(["X"]).design.counts.tolist() == [50, 50]
    with pytest.raises(DataError, match="line 102: ragged"):
        dataset("observed X", "X,Z\n" + "a,b\n" * 100 + "a\n").collapsed(["X"])


def test_dask_counts_on_worker_processes(dataset, agree, survey):
    frames, distributed = pytest.importorskip("dask.dataframe"), pytest.importorskip("distributed")
    cluster = distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        processes=True,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False},
    )
    study = STUDY + DESIGNS[2]
    with cluster, distributed.Client(cluster):
        survey = survey[survey.id >= 100]
        spread = frames.from_pandas(survey.reindex(range(600)).assign(id=range(600)), npartitions=12)
        spread = spread[spread.id >= 100]  # its first partitions are empty
        agree(dataset(study, spread), dataset(study, survey))
        agree(dataset(study, survey), dataset(study, spread))
        with pytest.raises(DataError, match="data row 401: the weight W is negative"):
            dataset(study, spread.assign(W=spread.W.mask(spread.id == 500, -1))).collapsed(["T"])


def test_a_late_gap_in_an_observed_column_of_a_frame_is_refused_though_no_query_needs_it():
    data = pd.DataFrame({"X": [0, 1] * 5000, "Y": [1.0] * 9999 + [None]})
    with pytest.raises(DataError, match="Declare `missing Y`"):
        mgraph.parse("X -> Y").recover("P(X)").estimate(data)
