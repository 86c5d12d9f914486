import csv
import io
import json
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

import mgraph
from mgraph.present import as_html, render, rendered
from mgraph.present.blocks import Paragraph, TableBlock, decimals_for, rounded, share
from mgraph.present.mathml import mathml
from mgraph.present.terminal import printable


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)

    def handle_data(self, text):
        self.texts.append(text)


@pytest.fixture(scope="module")
def subjects(awkward):
    study, data = awkward
    others = study.check(data), study.recover(study.queries[0]).sensitivity(data), study.simulate(9)
    return [study, *study.answers(), *study.estimate(data), *others]


def test_html_keeps_names_and_values_as_text(awkward, subjects):
    page = Page("".join(map(as_html, subjects)))
    assert {"svg", "math", "table"} <= set(page.tags) and not {"script", "img", "b"} & set(page.tags)
    assert {*awkward[1].columns, *map(printable, awkward[1].iloc[:, 0].dropna())} <= set(page.texts)


def test_mathml_is_well_formed_and_says_what_the_text_says():
    expression = mgraph.parse("X -> {Y, R_Y}; Y -> R_X").recover("P(X, Y)").expression
    tree = ElementTree.fromstring(f"<p>{mathml(expression, expression).replace('<wbr>', '')}</p>")
    above, below = ("".join(side.itertext()) for side in tree.find(".//mfrac"))
    assert above == "P(X*,Y*,RX=0,RY=0)"
    assert sorted(below.split("P")) == ["", "(RX=0|Y*,RY=0)", "(RY=0|X*,RX=0)"]


def test_markdown_keeps_them_too(awkward):
    texts = [*awkward[1].columns, *awkward[1].iloc[:, 0].dropna().unique(), "R_a_b", "1. x", "- y", "`z`"]
    markdown = rendered(
        [TableBlock("", ["name"], [[text] for text in texts]), *map(Paragraph, texts)], "markdown"
    )
    page = Page(MarkdownIt().enable(["table", "strikethrough"]).render(markdown))
    assert [text for text in page.texts if text.strip()] == ["name", *map(printable, texts * 2)]


def test_latex_compiles(subjects, pdflatex):
    names = ", ".join(f"covariate_{number}" for number in range(40))
    long = mgraph.parse(f"{{{names}}} -> {{T, Y, R_Y}}; T -> Y").recover("ATE(T -> Y)")
    pdflatex(render([*subjects, long], "latex"))


def test_data_cannot_steer_a_terminal(subjects):
    assert "\x1b" not in render(subjects) and r"\x1b[31m" in render(subjects)


def test_json_and_csv_hold_the_numbers_of_the_table(subjects):
    result = subjects[5]
    rows = json.loads(render([result], "json"))["results"][0]["rows"]
    lines = list(csv.DictReader(io.StringIO(render([result], "csv"))))
    for name, column in result.table.items():
        assert list(column) == [row[name] for row in rows] == [float(line[name]) for line in lines]
    assert not any(cell.startswith("=") for line in lines for cell in line.values())


@pytest.mark.parametrize(
    ("value", "se", "shown"),
    [
        (0.37784, 0.0146, "0.378"),
        (0.37784, 0.00021, "0.37784"),
        (52340.2, 310.0, "52340"),
        (0.00004213, None, "0.000042"),
        (3.1e-9, 1e-9, "3.1e-09"),
        (-0.00001, 0.1, "0.000"),
        (None, None, "n/a"),
    ],
)
def test_rounding(value, se, shown):
    assert rounded(value, decimals_for(value, se)) == shown


def test_a_share_is_never_rounded_to_none_or_all():
    assert [share(part, 10_000) for part in (0, 1, 5000, 9999)] == ["0.0%", "< 0.1%", "50.0%", "> 99.9%"]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("missing Income; query P(Income)", "Income is missing completely at random."),
        ("Z -> R_Y; query P(Y)", "Whether Y is missing is unrelated to the value of Y."),
        ("Z -> {T, Y}; T -> Y; query ATE(T -> Y)", "Nothing confounds the effect of T on Y, given Z."),
        ("missing W; observed E; applies W if E = 1; query E[W]", "those with E = 1"),
    ],
)
def test_assumptions_in_words(text, said):
    assert said in str(mgraph.parse(text).answers()[0])
