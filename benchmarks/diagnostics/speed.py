"""The CPU time of the diagnostics, as ratios to the estimate, or the verdict, of the same query.

python benchmarks/diagnostics/speed.py
"""

from __future__ import annotations

import time
from collections.abc import Callable

import numpy as np
import pandas as pd
from checking import CASES, coin, gapped

import mgraph
from mgraph.analysis.check.independences import contradictions
from mgraph.estimate.data.dataset import open_dataset
from mgraph.reason.diagnostics.methods import valid_methods


def seconds(work: Callable[[], object]) -> float:
    """The mean of as many runs as fit in a third of a second."""
    start, runs = time.process_time(), 0
    while not runs or time.process_time() - start < 0.3:
        work()
        runs += 1
    return (time.process_time() - start) / runs


def wide(variables: int, rows: int, rng: np.random.Generator) -> tuple[str, pd.DataFrame]:
    """Each variable has two causes, and every other one has gaps that depend on an observed one."""
    values, data, lines = [rng.normal(size=rows)], {}, []
    data["V0"] = values[0]
    for k in range(1, variables):
        causes, reason = rng.integers(0, k, 2), 2 * rng.integers(0, (k + 1) // 2)
        score = np.tanh(values[causes[0]]) - 0.5 * values[causes[1]]
        values.append(coin(rng, score) if k % 3 else score + rng.normal(size=rows))
        data[f"V{k}"] = gapped(rng, values[k], 0.5 * values[reason] - 2) if k % 2 else values[k]
        lines += [f"V{cause} -> V{k}" for cause in causes] + [f"V{reason} -> R_V{k}"] * (k % 2)
    return "\n".join(dict.fromkeys(lines)), pd.DataFrame(data)


def row(name: str, text: str, query: str, data: pd.DataFrame) -> str:
    study = mgraph.parse(text)
    answer, dataset = study.recover(query), open_dataset(data, study.spec)
    base = seconds(lambda: answer.estimate(data, intervals=False))
    times = [
        seconds(lambda: contradictions(answer.derivation, dataset)),
        seconds(lambda: study.check(data, [query])),
        seconds(lambda: answer.sensitivity(data, null=0)),
    ]
    methods = seconds(lambda: valid_methods(study.spec, answer.query))
    cells = [f"{1000 * base:,.1f} ms", *(f"{each / base:,.1f}" for each in times), f"{1000 * methods:.1f} ms"]
    return f"| {name} | {' | '.join(cells)} |"


def main() -> None:
    rng = np.random.default_rng(0)
    row("imports", CASES["curved"].text, "E[Y]", CASES["curved"].draw(rng, 0))
    print("| Study | Point estimate | Its warning | `check` | `sensitivity` | Valid methods |")
    print("|---|---|---|---|---|---|")
    for name in ("categorical", "interactions"):
        for rows in (2000, 200_000):
            case = CASES[name]
            print(row(f"{name}, {rows:,} rows", case.text, "E[Y]", case.draw(rng, 0, rows)), flush=True)
    for variables in (30, 200):
        text, data = wide(variables, 2000, rng)
        print(row(f"{variables} mixed variables, 2,000 rows", text, f"E[V{variables - 1}]", data), flush=True)


if __name__ == "__main__":
    main()
