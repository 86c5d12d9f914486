"""The commands. Each imports what it needs when it runs, so that `derive` starts quickly."""

from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Exit, Option, Typer

import mgraph
from mgraph.cli import options
from mgraph.cli.options import Cluster, Data, Effort, File, Format, Methods, Queries, Seed, Weights
from mgraph.cli.output import complain, show, warn, write
from mgraph.errors import MGraphError

if TYPE_CHECKING:
    from mgraph import Study

NO_ESTIMATE = 3  # the exit code

app = Typer(
    add_completion=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
    no_args_is_help=True,
)


def _version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        write(f"mgraph {version('mgraphs')}")
        raise Exit


@app.callback()
def about(
    version: Annotated[
        bool, Option("--version", callback=_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Prove what can be recovered from data with gaps, and estimate it.

    Exit codes: 0 done, whatever the verdict; 2 bad input; 3 a query of `estimate` has no point estimate.
    """


@app.command()
def derive(file: File, query: Queries = None, form: Format = "text", effort: Effort = 1) -> None:
    """Verdicts, formulas and derivations. Needs no data."""
    from mgraph.present.subjects.studies import summary

    study = _study(file, query)
    show(study.answers(effort=effort), form, summary(study))


@app.command()
def estimate(
    file: File,
    data: Data,
    query: Queries = None,
    form: Format = "text",
    weights: Weights = None,
    cluster: Cluster = None,
    seed: Seed = 0,
    method: Methods = None,
    effort: Effort = 1,
) -> None:
    """Estimates with intervals, beside the complete-case figure."""
    methods = tuple(method) if method else None
    results = _study(file, query).estimate(
        data, weights=weights, cluster=cluster, seed=seed, method=methods, effort=effort
    )
    show(results, form)
    if not all(any(row.estimate is not None for row in result.numbers.rows) for result in results):
        raise Exit(NO_ESTIMATE)


@app.command()
def check(
    file: File,
    data: Data,
    query: Queries = None,
    form: Format = "text",
    weights: Weights = None,
    cluster: Cluster = None,
    seed: Seed = 0,
    effort: Effort = 1,
) -> None:
    """Patterns of gaps, positivity, and tests of the graph."""
    study = _study(file, query, needs_query=False)
    show([study.check(data, weights=weights, cluster=cluster, effort=effort, seed=seed)], form)


@app.command()
def sensitivity(
    file: File,
    data: Data,
    query: Queries = None,
    form: Format = "text",
    delta: options.Delta = None,
    variable: options.Variable = None,
    level: options.Level = None,
    arm: options.Arm = None,
    null: options.Null = None,
    weights: Weights = None,
    cluster: Cluster = None,
    seed: Seed = 0,
    effort: Effort = 1,
) -> None:
    """Bounds, estimates along a shift delta, and tipping points."""
    from mgraph.analysis.sensitivity.run import sensitivities
    from mgraph.estimate.data.dataset import open_dataset

    deltas, study = None if delta is None else options.deltas(delta), _study(file, query)
    dataset = open_dataset(data, study.spec, weights, cluster)
    shift = {"deltas": deltas, "variable": variable, "level": level, "arm": arm, "null": null}
    found = sensitivities(study.answers(effort=effort), dataset, seed=seed, **shift)
    show(found, form)


@app.command()
def report(
    file: File,
    data: Data,
    output: options.Output = None,
    query: Queries = None,
    form: options.PageFormat = None,
    weights: Weights = None,
    cluster: Cluster = None,
    seed: Seed = 0,
    method: Methods = None,
    effort: Effort = 1,
) -> None:
    """The whole analysis as one self-contained HTML file."""
    from mgraph.study import write_report

    study, methods = _study(file, query, needs_query=False), tuple(method) if method else None
    text, blocks = write_report(
        study, data, output, form, effort=effort, weights=weights, cluster=cluster, seed=seed, method=methods
    )
    if output is None:
        write(text)
    warn(blocks)


@app.command()
def draw(
    file: File,
    output: Annotated[
        str | None,
        Option("--output", "-o", metavar="PATH", help="An .svg, .png or .pdf. Default: SVG on stdout."),
    ] = None,
    query: Queries = None,
    effort: Effort = 1,
) -> None:
    """Draw the graph, with the edges that prevent recovery in red."""
    picture = _study(file, query, needs_query=False).draw(output, effort)
    if output is None:
        write(picture.decode().removesuffix("\n"))


@app.command()
def simulate(
    file: File,
    rows: Annotated[int, Option("--rows", "-n", min=1, metavar="N", help="How many rows.")] = 1000,
    output: Annotated[
        str | None,
        Option(
            "--output",
            "-o",
            metavar="PATH",
            help="A .csv, .tsv or .parquet. Default: CSV on stdout, and the true answers on stderr.",
        ),
    ] = None,
    query: Queries = None,
    form: Format = "text",
    seed: Seed = 0,
) -> None:
    """Data from a random model of the graph, and the true answers."""
    from mgraph.present import render

    simulation = mgraph.load(file).simulate(rows, seed, query or None)
    if output is None:
        write(simulation.data.to_csv(index=False, lineterminator="\n").removesuffix("\n"))
        complain(render([simulation], form))
    else:
        simulation.save(output)
        show([simulation], form)


@app.command()
def init(
    data: Annotated[str | None, Argument(metavar="[DATA]", help="A data file to start from.")] = None,
    template: Annotated[
        str | None, Option(metavar="NAME", help="A to F, dropout, survey or proxies.")
    ] = None,
    dagitty: Annotated[str | None, Option(metavar="FILE", help="A graph in dagitty's syntax.")] = None,
    columns: Annotated[str | None, Option(metavar="A,B,C", help="Only these columns of DATA.")] = None,
    output: Annotated[
        str | None, Option("--output", "-o", metavar="PATH", help="A new file. Default: stdout.")
    ] = None,
) -> None:
    """Print a starting .mg file, from data, a template or dagitty."""
    from mgraph import start
    from mgraph.present.saving import saving

    if [data, template, dagitty].count(None) != 2:
        raise MGraphError("Give one of DATA, --template NAME and --dagitty FILE.")
    if columns is not None and data is None:
        raise MGraphError("--columns needs a data file.")
    if data is not None:
        from mgraph.start.from_data import from_data

        text = from_data(data, None if columns is None else columns.split(","))
    elif dagitty is not None:
        from mgraph.study import read_text

        text = mgraph.from_dagitty(read_text(dagitty), dagitty).spec.text.rstrip()
    else:
        text = start.template(str(template))
    if output is None:
        return write(text)
    with saving(output, new=True) as draft:
        draft.write_text(text + "\n", encoding="utf-8")
    return None


@app.command()
def export(
    file: File,
    form: Annotated[Literal["dagitty", "dot"], Option("--format", help="The language to print.")] = "dagitty",
) -> None:
    """Print the graph for dagitty or Graphviz."""
    study = mgraph.load(file)
    write(study.to_dot() if form == "dot" else study.to_dagitty())


def _study(file: str, queries: list[str] | None, needs_query: bool = True) -> "Study":
    from dataclasses import replace

    study = mgraph.load(file)
    if queries:
        study = mgraph.Study(replace(study.spec, queries=tuple(map(study.query, queries))))
    if needs_query and not study.queries:
        raise MGraphError(f"{file} has no query. Add a line such as `query P(Y)`, or pass one with -q.")
    return study
