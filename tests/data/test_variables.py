import numpy as np
import pandas as pd
import pytest

import mgraph
from mgraph.errors import DataError
from mgraph.estimate.data.levels import Column, level_index, level_numbers
from mgraph.model.expression import Arm
from mgraph.model.nodes import Binned, Indicator, Pattern

MANY = [i + 0.5 for i in range(20)]


def csv(**columns):
    rows = zip(*columns.values(), strict=True)
    return "".join(
        ",".join(map(str, row)) + "\n" for row in [("id", *columns), *((i, *r) for i, r in enumerate(rows))]
    )


def test_gap_tokens_are_counted_and_none_is_an_answer(dataset, cells, either_way):
    gaps = ["", '""', " ", '" "', "NA", "na", "NaN", "n/a", "#N/A", "Null", "."]
    data = dataset("missing X", csv(X=["None", "a", *gaps]))
    assert cells(data, "X") == ["None", "a", *[None] * len(gaps)]
    assert cells(data, Indicator("X")) == [0, 0, *[1] * len(gaps)]
    assert data.readings(["X"])[0].gaps == {"": 4, **dict.fromkeys(gaps[4:], 1)}


def test_spaces_and_accents_that_look_alike_are_one_level(dataset, cells):
    data = dataset("observed X", {"X": ["né à", " né\u00a0à", "ne\u0301  a\u0300"]})
    assert cells(data, "X") == ["né à"] * 3


def test_declared_codes_match_any_spelling(dataset, cells, either_way):
    data = dataset('missing Y as -9, "refused"', csv(Y=[*MANY, "-9", "-9.0", " -9e0", "Refused"]))
    assert cells(data, "Y") == [*MANY, None, None, None, None]
    assert data.readings(["Y"])[0].gaps == {"-9": 3, "Refused": 1}
    assert data.warnings == ()


def test_single_precision_meets_the_numbers_of_the_study(dataset, cells):
    data = dataset("missing Y as -9.9; bin Y at 0.7", {"Y": np.array([0.1, 0.7, -9.9], np.float32)})
    assert cells(data, "Y") == [0.1, 0.7, None]
    assert cells(data, Binned("Y")) == ["(-inf, 0.7)", "[0.7, inf)", None]


@pytest.mark.parametrize("needed", ["X", "Y"])
def test_gaps_in_an_observed_column_are_refused(dataset, needed):
    with pytest.raises(DataError, match=r"line 3 and 1 more: X has gaps.*`missing X`"):
        dataset("X -> Y", csv(X=[1, "", "NA"], Y=[1, 2, 3])).sample([needed])


def test_columns_outside_the_graph_are_ignored(dataset, cells, either_way):
    assert cells(dataset("observed X", csv(X=[1, 2, 3], Z=["inf", "", '"1,234"'])), "X") == [1, 2, 3]


@pytest.mark.parametrize(
    ("study", "values", "kind"),
    [
        ("", range(12), "categorical"),
        ("", range(13), "continuous"),
        ("", [0] * 100 + list(range(13)), "continuous"),
        ("categorical X", range(13), "categorical"),
        ("continuous X", range(2), "continuous"),
        ("", pd.Categorical(range(13)), "categorical"),
    ],
)
def test_types(dataset, study, values, kind):
    assert dataset(f"observed X; {study}", {"X": values}).readings(["X"])[0].kind == kind


def test_declared_levels_keep_their_order_and_na_may_be_one(dataset, cells, either_way):
    data = dataset('missing X; categorical X: "EU", "NA", "unused", 3', csv(X=["NA", "eu", "", "3.0", "N/A"]))
    assert data.readings(["X"])[0].levels == ("EU", "NA", "unused", 3)
    assert cells(data, "X") == ["NA", "EU", None, 3, None]


def test_a_frame_keeps_the_order_of_its_categories(dataset):
    column = pd.Categorical(["high", "low"], ["low", "unused", "high"])
    assert dataset("observed X", {"X": column}).readings(["X"])[0].levels == ("low", "high")


def test_declared_codes_that_are_one_number_stay_apart(dataset, cells, either_way):
    data = dataset("observed X; categorical X", csv(X=["250.1", "250.10", "7", "7.0"]))
    assert cells(data, "X") == ["250.1", "250.10", 7, 7]


@pytest.mark.parametrize(
    ("study", "values", "message"),
    [
        ('categorical X: "never", "former"', ["never", "formr"], 'line 3: X is "formr".*Did you mean former'),
        ("observed X", [*MANY, "refused"], 'line 22: X is numeric.*`missing X as "refused"`'),
        ("continuous X", [1, "a"], "line 3: X is numeric"),
        ("observed X", [*MANY, "-inf"], "line 22: X is infinite"),
        ("observed X", [1, "1e999"], "line 3: X is infinite"),
        ("observed X", [*MANY, "-1.79e308"], "line 22: X is -1.79e.308, beyond the limit"),
        ("range X 0 to 52", [*MANY, 99], "line 22: X is 99, outside its range"),
        ("missing X", ["", "NA"], "X is all gaps"),
        ("observed X", [5, '"1,234"'], 'line 3: X holds "1,234", which is ambiguous'),
        ("observed X", [*MANY, '"2,5"'], 'line 22: X holds "2,5", which is ambiguous'),
        ("observed X", [f"{value}%" for value in MANY], "line 2: X holds numbers with a unit"),
    ],
)
def test_faults_name_their_place_and_cause(dataset, study, values, message, either_way):
    with pytest.raises(DataError, match=message):
        dataset(study if "missing" in study else f"observed X; {study}", csv(X=values)).collapsed([], ["X"])


@pytest.mark.parametrize(
    ("values", "code"),
    [
        ([*MANY, -9], "-9"),
        ([*MANY, 998, 999], "998, 999"),
        ([1, 2, 9], "9"),
        ([1, 2, 3, -1], "-1"),
        ([*range(18, 80), 99], "99"),
        ([value - 10 for value in MANY] + [-99], "-99"),
        (["a", "b", "?"], '"?"'),
        (range(10), None),
        (range(-3, 4), None),
        (range(100), None),
        ([-1, 0, 1], None),
        ([-1, 1], None),
    ],
)
def test_likely_codes_draw_a_warning(dataset, values, code):
    data = dataset("observed X", {"X": values})
    data.readings(["X"])
    assert [f"`missing X as {code}`" in warning for warning in data.warnings] == ([True] if code else [])


def test_bins_are_closed_on_the_left(dataset, cells):
    data = dataset("missing Age; bin Age at 30, 50", {"Age": [29.9, 30, 50, None]})
    assert cells(data, Binned("Age")) == ["(-inf, 30)", "[30, 50)", "[50, inf)", None]


def test_dropout_is_checked(dataset, cells, either_way):
    study = "dropout A, B, C"
    assert cells(dataset(study, csv(A=[1, 1, ""], B=[1, "", ""], C=[1, "", ""])), "B") == [1, None, None]
    with pytest.raises(DataError, match="line 3: C has a value though B is missing"):
        dataset(study, csv(A=[1, 1], B=[1, ""], C=[1, 1])).collapsed(["A"])


JOBS = csv(E=["yes", "yes", "yes", "no", "", ""], W=[5, 7, "", "", "", 7])


def test_outside_its_domain_a_variable_is_no_gap(dataset, cells, either_way):
    data = dataset('missing E, W; applies W if E = "yes"', JOBS)
    assert cells(data, Indicator("W")) == [0, 0, 1, 0, 1, 0]
    assert data.readings(["W"])[0] == ("W", "categorical", (5, 7), {"": 2})


@pytest.mark.parametrize(("otherwise", "value"), [("0", 0), ('"none"', "none")])
def test_else_gives_the_value_outside(dataset, cells, otherwise, value):
    data = dataset(f'missing E, W; applies W if E = "yes" else {otherwise}', JOBS)
    assert cells(data, "W") == [5, 7, None, value, None, 7]


def test_a_value_outside_the_domain_is_never_used(dataset):
    stray = csv(E=["yes"] * 20 + ["no"], W=[*MANY, "skipped"])
    data = dataset('E -> W; applies W if E = "yes"', stray)
    assert data.readings(["W"])[0].kind == "continuous"
    assert "ignored" in data.warnings[0]
    with pytest.raises(DataError, match=r'line 22: W applies only if.*`missing W as "skipped"`'):
        dataset('E -> W; applies W if E = "yes" else 0', stray).readings(["W"])


def test_a_placeholder_opens_no_further_domain(dataset, cells):
    study = 'E -> Job; missing Boss; applies Job if E = "yes"; applies Boss if Job = "a"'
    data = dataset(study, csv(E=["yes", "yes", "yes", "no"], Job=["a", "a", "b", ""], Boss=["x", "", "", ""]))
    assert cells(data, Indicator("Boss")) == [0, 1, 0, 0]


def test_clusters_are_text_and_nested_in_strata(dataset, either_way):
    columns = csv(
        X=[1] * 5, S=["a", "a", "a", "a", "b"], C=["1.1", "1.10", "7", "7.0", "7"], w=[0, 1, 2, 3, 4]
    )
    design = dataset("observed X; design weights w, strata S, cluster C", columns).sample(["X"]).design
    assert (design.clusters.tolist(), design.strata.tolist()) == ([0, 1, 2, 2, 3], [0, 0, 0, 0, 1])
    assert design.squares.tolist() == [0, 1, 4, 9, 16]


def test_long_identifiers_are_not_rounded(dataset):
    data = dataset("observed X", {"X": [1, 1], "C": [10**18, 10**18 + 1]}, cluster="C")
    assert data.sample([]).design.clusters.tolist() == [0, 1]


@pytest.mark.parametrize(
    ("weight", "message"), [(-1, "is negative"), ("inf", "is infinite"), ("", "has a gap"), ("x", 'is "x"')]
)
def test_bad_weights_are_refused(dataset, weight, message, either_way):
    with pytest.raises(DataError, match=f"line 4: the weight w {message}"):
        dataset("observed X", csv(X=[1, 1, 1], w=[1, 2, weight]), weights="w").collapsed(["X"])


def test_a_pattern_matches_no_other_node_nor_the_design(dataset, either_way):
    study = "U -> {xT, Y}; xT -> Y; proxies U: x*; design weights xw"
    data = dataset(
        study, csv(x1=[3, "", 5], xT=[0, 1, 0], X2=["b", "a", ""], x3=[""] * 3, xw=[1] * 3, Y=[1, 2, 3])
    )
    assert data.matches(Pattern("x*")) == ("x1", "X2", "x3")
    expected = [[3, 1, np.nan], [np.nan, 0, np.nan], [5, np.nan, np.nan]]
    np.testing.assert_array_equal(data.matrix([Pattern("x*")]), expected)
    with pytest.raises(DataError, match="no column matches the proxies x"):
        dataset(study, csv(xT=[0], xw=[1], Y=[1]))


def test_an_absent_column_suggests_the_near_one(dataset):
    with pytest.raises(DataError, match=r"has no column Incme\. Did you mean Income"):
        dataset("Age -> Incme", csv(Age=[1], Income=[1]))


@pytest.mark.parametrize(
    ("levels", "codes", "treated", "numbers"),
    [
        ((0.0, 1.0), None, 1, [0, 1]),
        (("Yes", "no"), None, 0, [1, 0]),
        (("False", "True"), None, 1, [0, 1]),
        (("No", "Yes"), (1.0, 2.0), 1, [0, 1]),
        (("placebo", "drug"), (0.0, 1.0), 1, [0, 1]),
        ((1.0, 2.0), None, None, [1, 2]),
        (("a", "b"), None, None, None),
    ],
)
def test_arms_and_the_numbers_of_levels(levels, codes, treated, numbers):
    column = Column(np.empty(0), levels, "T", codes)
    np.testing.assert_array_equal(level_numbers(column), numbers)
    if treated is None:
        with pytest.raises(DataError, match="treated = "):
            level_index(column, Arm.TREATED)
    else:
        assert [level_index(column, arm) for arm in Arm] == [treated, 1 - treated]


def test_a_value_names_a_level_as_written_by_number_or_by_code():
    column = Column(np.empty(0), (2.0, "College"), "X", (2.0, 5.0))
    assert [level_index(column, value) for value in (2.0, "2.0", "college", 5.0)] == [0, 0, 1, 1]
    with pytest.raises(DataError, match="Did you mean College"):
        level_index(column, "colege")


@pytest.mark.parametrize("twin", ["School", "school.", "\uff53chool"])
def test_levels_that_look_like_one_answer_draw_a_warning(twin):
    data = pd.DataFrame({"X": ["school", "college", twin] * 5})
    (warning,) = mgraph.parse("observed X").recover("P(X)").estimate(data).warnings
    assert "separate levels" in warning and twin in warning
