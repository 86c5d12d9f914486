import csv
import gzip
import hashlib
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyreadstat
import pytest

from mgraph.errors import DataError
from mgraph.estimate.data import limits
from mgraph.estimate.data.profile import data_hash, profile

STUDY = "Group -> Y; T -> Y; missing Group, Y"
CLEAN = "Group,T,Y\na,0,1.5\nb c,1,\n,1,1200\n"
ROWS = [["a", "b c", None], [0, 1, 1], [1.5, None, 1200]]
SAVED = {
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "no last line end": CLEAN.rstrip(),
    "tabs": CLEAN.replace(",", "\t"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "thousands points": CLEAN.replace(",", ";").replace(".", ",").replace("1200", "1.200"),
    "thousands commas": CLEAN.replace("1200", '"1,200"'),
    "title": "Y by Group, and T\n\n" + CLEAN,
    "title with a mark and CRLF": ("\ufeff\nWave 1\n\n" + CLEAN).replace("\n", "\r\n"),
    "padded title": "Survey,,\n,,\n" + CLEAN,
    "title of two lines": '"Survey\nof 2020",,\n' + CLEAN,
    "title over semicolons": "a, b, c, d, e\n" + CLEAN.replace(",", ";"),
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "spaces": CLEAN.replace(",", " ,  "),
    "spaces before quotes": CLEAN.replace("b c", '  "b c"'),
    "letter case": CLEAN.replace("Group,T,Y", "GROUP,t,y"),
    "wrapped header": 'Group,T,Y,"two\nlines"\n' + CLEAN.partition("\n")[2].replace("\n", ",x\n"),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "empty rows": CLEAN.replace("1.5\n", "1.5\n\n,,\n  \n") + ',,\n"", ,\n\n',
}


@pytest.mark.parametrize("how", SAVED)
def test_a_csv_as_people_save_it_is_the_clean_one(dataset, cells, how, either_way):
    data = dataset(STUDY, SAVED[how])
    assert [cells(data, name) for name in ("Group", "T", "Y")] == ROWS


@pytest.mark.parametrize("name", ["a [1] 'x'.CSV", "data.tsv.gz", "x=1.txt"])
def test_file_names(dataset, cells, name, either_way):
    contents = gzip.compress(CLEAN.encode()) if name.endswith("gz") else CLEAN
    assert cells(dataset(STUDY, contents, name), "Y") == ROWS[2]


def test_names_collide_with_nothing(dataset, cells, either_way):
    names = ["lambda", "estimate (%)", "weight", "c1", "n", "empty", "it's; --"]
    data = dataset("observed `" + "`, `".join(names) + "`", ",".join(names) + "\n" + "0,1,2,3,4,5,6\n" * 2)
    assert [column.levels for column in data.collapsed(names).columns.values()] == [(i,) for i in range(7)]


@pytest.mark.parametrize("text", ["X,\nX,k\n1,2\n", "X\n\nk,X\n2,1\n", "Title\n\nX\n1\n", '"","X"\n"a",1\n'])
def test_the_header_of_a_single_variable_is_found(dataset, cells, text):
    assert cells(dataset("observed X", text), "X") == [1]


def test_a_value_is_not_taken_for_a_misspelt_header(dataset):
    with pytest.raises(DataError, match="Did you mean Treatmnt"):
        dataset("observed Treatment", "Treatmnt,k\ncontrol,1\ntreatment,2\ncontrol,3\n")


def test_a_variable_may_be_the_index_of_a_frame(dataset, cells):
    assert cells(dataset("X -> Y", pd.DataFrame({"X": [3, 4], "Y": [1, 2]}).set_index("X")), "X") == [3, 4]


def test_a_parquet_folder_is_read_with_its_partitions(dataset, cells, tmp_path):
    pd.DataFrame({"X": [3, 4], "Y": [1, 2]}).to_parquet(tmp_path / "all.parquet", partition_cols=["X"])
    data = dataset("X -> Y", tmp_path / "all.parquet")
    assert [cells(data, name) for name in "XY"] == [[3, 4], [1, 2]]


def test_an_empty_row_is_a_pattern_only_if_every_column_is_missing(dataset, cells, either_way):
    assert cells(dataset("missing A, B", "A,B\n1,2\n,3\n,\n"), "A") == [1, None, None]
    assert cells(dataset("missing A", "A\n1\n\n2\n"), "A") == [1, None, 2]
    data = dataset("missing A", "A,B\n1,2\n1,\n,3\n,\n")
    assert data.size == 3
    assert cells(data, "A") == [1, 1, None]
    assert data.warnings == ("1 row is empty in every column, and not counted as data.",)
    assert dataset("missing A", {"A": [1, None, None], "B": ["x", "y", " "]}).size == 2


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (b"", "is empty"),
        ("\n \n", "is empty"),
        ("Group,T,Y\n", "is empty"),
        ("Group,T,Y\n,,\n,,\n,,\n", "is empty"),
        ("Group,T,Y,T\na,0,1,1\n", "columns 2 and 4 are both called T"),
        (CLEAN + "a,1\n", "line 5: ragged row"),
        ("Title\n" + CLEAN + "a,1,2,3\n", "line 6: ragged row"),
        (CLEAN + '"a,1,2\nb,1,2\n', "line 5: a quote is opened"),
        (CLEAN + "Total,2,1201.5\n", 'marked "Total"'),
        ((CLEAN + "é,1,2\n").encode("cp1252"), "not UTF-8"),
        ((CLEAN + "a,1,2\n" * 9000 + "é,1,2\n").encode("cp1252"), "line 9005 is not UTF-8"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        ("Group;T;Y\na;0;1,234\nb;0;5\n", "line 2: Y holds .* ambiguous"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_bad_files_are_refused_with_place_and_cause(dataset, contents, message, either_way):
    with pytest.raises(DataError, match=r"data\.csv.*" + message):
        dataset(STUDY, contents).collapsed(["Group", "T", "Y"])


FAULTS = {
    "short": (b"a,1\n", ": ragged row: the header has 3 fields, and this row has only 2"),
    "short and empty": (b",\n", ": ragged row.* only 2"),
    "one quoted empty cell": (b'""\n', ": ragged row.* only 1"),
    "long": (b"a,1,2,,3\n", ": ragged row.* more"),
    "long by a quoted space": (b'a,1,2," "\n', ": ragged row.* more"),
    "quote after two spaces": (b'  "a,b",1,2\n', ": ragged row.* more"),
    "unclosed quote": (b'a,1,"2\n', ": a quote is opened"),
    "unclosed quote in a large file": (b'a,1,"2\n' + (b"a" * 999 + b",1,2\n") * 9000, ": a quote is opened"),
    "undoubled quote": (b'"a"b",1,2\n', ": a quote .* undoubled"),
    "not UTF-8": (b"\xe9,1,2\n", " is not UTF-8"),
    "too long": ("é".encode() * 2_500_000 + b",1,2\n", ": the row is longer"),
    "too long in many lines": (b'"' + (b"a" * 999 + b"\n") * 5000 + b'",1,2\n', ": .*the row is longer"),
    "longer than DuckDB's buffer": (b"a,1," + b"2" * 9_000_000 + b"\n", ": the row is longer"),
}
# Six lines that hold four sound rows.
ODD_ROWS = b' "a,b" ,1,"2"  \n"a\n""b"" ",1,2\na"b,1,2,,""\n\n"a" "b",1,2\n'


@pytest.mark.parametrize("before", [100, 9000])
@pytest.mark.parametrize("fault", FAULTS)
def test_a_faulty_row_is_refused_with_its_line(dataset, fault, before):
    row, message = FAULTS[fault]
    contents = b"Title\nGroup,T,Y\n" + b"a,1,2\n" * before + ODD_ROWS + row + b"a,1,2\n"
    with pytest.raises(DataError, match=rf"data\.csv, line {before + 9}{message}"):
        dataset(STUDY, contents).collapsed(["Group", "T", "Y"])


@pytest.mark.parametrize("name", ["data.csv", "data.csv.gz"])
@pytest.mark.parametrize("before", [100, 9000])
@pytest.mark.parametrize("untidy", [b"a,1,2\r\n", b'a,1,"2"\r\n', b"a,1,2\r", b" \t \na,1,2\n"])
def test_untidy_lines_lose_no_row_and_hide_no_fault(dataset, untidy, before, name):
    pack = gzip.compress if name.endswith("gz") else bytes
    contents = b"Group,T,Y\n" + b"a,1,2\n" * before + untidy + ODD_ROWS
    assert dataset(STUDY, pack(contents), name).collapsed(["T"]).design.counts.sum() == before + 5
    with pytest.raises(DataError, match=f"{name}, line {len(contents.splitlines()) + 1}: ragged"):
        dataset(STUDY, pack(contents + b"a,1\n"), name).collapsed(["T"])


@pytest.mark.parametrize("name", ["data.csv", "data.csv.gz"])
@pytest.mark.parametrize("before", [100, 9000])
def test_a_faulty_last_row_is_refused(dataset, name, before):
    pack = gzip.compress if name.endswith("gz") else bytes
    rows = b"Group,T,Y\n" + b"a,1,2\n" * before
    for end in (b"", b"\n\n"):
        with pytest.raises(DataError, match=f"line {before + 2}: the row is longer"):
            dataset(STUDY, pack(rows + b"a,1," + b"2" * 17_000_000 + end), name).collapsed(["T"])
    with pytest.raises(DataError, match='marked "Total"'):
        dataset(STUDY, pack(rows + b"Total,1,2\n"), name)


@pytest.mark.parametrize("before", [100, 9000])
def test_a_row_of_tabs_is_kept_among_mixed_line_ends(dataset, cells, before):
    data = dataset("missing A, B", "A\tB\n" + "1\t2\n" * before + "\t\n \n1\t2\r\n")
    assert cells(data, "A")[before:] == [None, 1]


@pytest.mark.parametrize("rows", [100, 9000])
@pytest.mark.parametrize("top", ['X,"Y\n"\r\n', 'Title\nX,"Y"\r\n'])
def test_mixed_line_ends_above_the_data_lose_no_file_of_a_glob(dataset, tmp_path, top, rows):
    (tmp_path / "1.csv").write_bytes(b"X,Y\n1,2\n")
    (tmp_path / "2.csv").write_bytes((top + "1,2\r\n" * rows).encode())
    assert dataset("X -> Y", str(tmp_path / "*.csv")).size == 1 + rows


def test_long_cells_are_read_and_the_csv_module_keeps_its_limit(dataset, request):
    original = csv.field_size_limit(1000)
    request.addfinalizer(lambda: csv.field_size_limit(original))
    text = "X,Note\n" + f"1,{'a' * 200_000}\n" + "1,a\n" * 100
    assert dataset("observed X", text).size == 101
    for fault, message in [(",a\n", "X has gaps"), ("1\n", "ragged"), ('1,"a\n', "a quote")]:
        with pytest.raises(DataError, match=f"line 103: {message}"):
            dataset("observed X", text + fault + "1,a\n").collapsed(["X"])
        assert csv.field_size_limit() == 1000


@pytest.mark.parametrize("suffix", ["csv.gz", "parquet", "xlsx", "dta", "sav", "sas7bdat", "xpt", "rds"])
def test_a_file_that_is_not_what_its_name_says_is_refused(dataset, suffix):
    with pytest.raises(DataError, match=f"data.{suffix}"):
        dataset(STUDY, CLEAN, f"data.{suffix}").sample(["Y"])


def test_a_gzipped_file_that_is_cut_short_is_refused(dataset):
    rows = "".join(f"a,{i % 2},{i}\n" for i in range(50_000))
    with pytest.raises(DataError, match=r"data\.csv\.gz"):
        dataset(STUDY, gzip.compress((CLEAN + rows).encode())[:-20_000], "data.csv.gz").collapsed(["T"])


def test_text_after_many_numeric_rows(dataset):
    rows = "T,Y\n" + "".join(f"0,{i}.5\n" for i in range(120_000))
    assert dataset("T -> Y; missing Y", rows + "1,n/a\n").readings(["Y"])[0].gaps == {"n/a": 1}
    with pytest.raises(DataError, match=r'line 120002: Y is numeric, yet here it holds the text "refused"'):
        dataset("T -> Y; missing Y", rows + "1,refused\n").readings(["Y"])


WRITERS = {
    "parquet": lambda frame, path: frame.to_parquet(path),
    "xlsx": lambda frame, path: frame.to_excel(path, index=False, startrow=2, startcol=1),
    "dta": pyreadstat.write_dta,
    "sav": pyreadstat.write_sav,
    "xpt": pyreadstat.write_xport,
}
FRAMES = {
    "polars": pl.from_pandas,
    "polars categories": lambda frame: pl.from_pandas(frame).cast({"Group": pl.Categorical}).lazy(),
    "arrow": pa.Table.from_pandas,
    "arrow chunks": lambda frame: pa.concat_tables([pa.table(frame)[:77], pa.table(frame)[77:]]),
    "nullable": lambda frame: frame.convert_dtypes(),
    "arrow types": lambda frame: frame.convert_dtypes(dtype_backend="pyarrow"),
    "objects": lambda frame: frame.astype(object),
}


@pytest.mark.parametrize("kind", [*WRITERS, *FRAMES])
def test_every_format_gives_the_same_sample(dataset, cells, survey, tmp_path, kind, either_way):
    source = FRAMES[kind](survey) if kind in FRAMES else tmp_path / f"survey.{kind}"
    if kind in WRITERS:
        WRITERS[kind](survey, source)
    data, expected = (dataset(STUDY + "; design weights W, cluster PSU", each) for each in (source, survey))
    assert data.readings(["Group", "T", "Y"]) == expected.readings(["Group", "T", "Y"])
    assert cells(data, "Group") == cells(expected, "Group")
    assert cells(data, "Y") == pytest.approx(cells(expected, "Y"))
    for found, wanted in zip(
        *(vars(each.sample([]).design).values() for each in (data, expected)), strict=True
    ):
        np.testing.assert_array_equal(found, wanted)


def test_spss_labels_and_missing_codes(dataset, cells, tmp_path):
    frame = pd.DataFrame({"T": [2, 1, 9, 8, 7], "Y": [1, 2, 3, 998, 999], "S": ["m", "f", "x", "m", "f"]})
    labels = {
        "T": {1: "no", 2: "yes", 7: "N/A", 8: "Refused", 9: "Lost"},
        "Y": {999: "Lost"},
        "S": {"m": "male"},
    }
    missing = {"T": [9], "Y": [{"lo": 990, "hi": 999}], "S": ["x"]}
    pyreadstat.write_sav(
        frame.assign(id=range(5)), tmp_path / "a.sav", variable_value_labels=labels, missing_ranges=missing
    )
    data = dataset('missing T as "refused"; missing Y, S', tmp_path / "a.sav")
    assert cells(data, "T") == ["yes", "no", None, None, None]
    assert cells(data, "Y") == [1, 2, 3, None, None]
    assert data.readings(["Y"])[0].gaps == {"998": 1, "999": 1}
    assert cells(data, "S") == ["male", "f", None, "male", "f"]


def test_stata_labels_make_a_column_categorical_in_the_order_of_its_codes(dataset, cells, tmp_path):
    frame = pd.DataFrame({"X": [*range(20), "a"], "id": range(21)})
    labels = {"X": {**{i: f"site {20 - i}" for i in range(20)}, "a": "refused"}}
    pyreadstat.write_dta(
        frame, tmp_path / "a.dta", variable_value_labels=labels, missing_user_values={"X": ["a"]}
    )
    data = dataset("missing X", tmp_path / "a.dta")
    levels = [f"site {20 - i}" for i in range(20)]
    assert (list(data.readings(["X"])[0].levels), cells(data, "X")) == (levels, [*levels, None])
    assert data.readings(["X"])[0].gaps == {".a": 1}


def test_a_workbook_is_read_from_the_sheet_with_the_columns(dataset, cells, tmp_path):
    path = tmp_path / "book.xlsx"
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"Notes": ["text"] * 9}).to_excel(book, sheet_name="Read me")
        pd.DataFrame({"X": [1, "#N/A", "2,5"], "Z": [1, 2, "#DIV/0!"]}).to_excel(book, sheet_name="One")
        pd.DataFrame({"Z": [7]}).to_excel(book, sheet_name="Two")
    assert cells(dataset("missing X", path), "X") == [1, None, 2.5]
    assert cells(dataset("observed Z", f"{path}#Two"), "Z") == [7]
    with pytest.raises(DataError, match='"One" and "Two" both have'):
        dataset("observed Z", path)
    with pytest.raises(DataError, match=r"One, row 4: Z is numeric.*#DIV/0!"):
        dataset("observed Z; continuous Z", f"{path}#One").sample(["Z"])


def test_a_glob_matches_columns_by_name(dataset, cells, tmp_path, either_way):
    (tmp_path / "1.csv").write_text("A,B,C\n1,2,3\n")
    (tmp_path / "2.csv").write_text("Title\nb,C,A\n5,6,4\n5,,4\n")
    data = dataset("A -> B; missing C", str(tmp_path / "*.csv"))
    assert [cells(data, name) for name in "ABC"] == [[1, 4, 4], [2, 5, 5], [3, 6, None]]
    with pytest.raises(DataError, match=r"line 4 of .*2\.csv: C has gaps"):
        dataset("observed C", str(tmp_path / "*.csv")).collapsed(["C"])
    (tmp_path / "3.csv").write_text("A,B,C\n1,2\n")
    with pytest.raises(DataError, match=r"3\.csv, line 2: ragged"):
        dataset("observed A", str(tmp_path / "*.csv")).collapsed(["A"])


def test_parquet_files_may_differ_in_type_but_not_in_columns(dataset, cells, tmp_path, either_way):
    pd.DataFrame({"A": [1], "B": [True]}).to_parquet(tmp_path / "1.parquet")
    pd.DataFrame({"B": [False], "A": [1.5]}).to_parquet(tmp_path / "2.parquet")
    data = dataset("A -> B", str(tmp_path / "*.parquet"))
    assert [cells(data, name) for name in "AB"] == [[1, 1.5], ["True", "False"]]
    pd.DataFrame({"A": [2]}).to_parquet(tmp_path / "3.parquet")
    with pytest.raises(DataError, match="they differ in b"):
        dataset("missing A, B", str(tmp_path / "*.parquet"))


@pytest.mark.parametrize(
    ("limit", "message"), [("COLUMNS", "columns"), ("LEVELS", "levels"), ("VALUES", "memory")]
)
def test_limits(dataset, monkeypatch, limit, message, either_way):
    monkeypatch.setattr(limits, limit, 1)
    with pytest.raises(DataError, match=f"{message}.*the limit is 1"):
        dataset(STUDY, CLEAN).matrix(["Group"])


def test_a_profile_needs_no_study(tmp_path):
    path = tmp_path / "a.csv"
    path.write_text("Export of May\n\nA;B;C\n1;x;inf\n2;;1,5\n-9;NA;2,5\n")
    found = profile(path)
    assert (found.size, found.complete) == (3, True)
    assert [column.codes for column in found.columns] == [(-9,), (), ()]
    assert found.columns[1].reading == ("B", "categorical", ("x",), {"": 1, "NA": 1})
    assert "infinite" in found.columns[2].notes[0]
    assert data_hash(path) == hashlib.sha256(path.read_bytes()).hexdigest()


def test_the_hash_of_a_frame_follows_its_cells(survey):
    assert data_hash(survey) == data_hash(survey.copy()) != data_hash(survey.assign(T=1 - survey["T"]))


def test_ctrl_c_stops_a_long_pass(tmp_path):
    (tmp_path / "a.csv").write_text(CLEAN)
    script = """
import os, signal, threading
from mgraph.estimate.data.sources import open_source
source = open_source("a.csv")
threading.Timer(0.3, os.kill, [os.getpid(), signal.SIGINT]).start()
try:
    source.run("SELECT sum(hash(i)) FROM range(10_000_000_000_000) AS t(i)")
except KeyboardInterrupt:
    print("stopped")
"""
    assert (
        subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, timeout=120).strip()
        == b"stopped"
    )


def test_reading_a_file_does_not_import_pandas(tmp_path):
    (tmp_path / "a.csv").write_text(CLEAN + "a,1,2\n" * 5000 + ",,\n")
    script = (
        "import sys; from mgraph.estimate.data.dataset import open_dataset\n"
        "from mgraph.grammar import parse_study\n"
        f"data = open_dataset('a.csv', parse_study({STUDY!r}))\n"
        "data.collapsed(['T'], ['Y']); data.sample(['Y'])\n"
        "print(data.size, 'pandas' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True).split() == [
        "5003",
        "False",
    ]
