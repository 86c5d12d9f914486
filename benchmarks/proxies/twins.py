"""The twins comparison of Kallus, Mao and Udell (2018): each method with and without factorization.

python benchmarks/proxies/twins.py TWINS.csv [--copies 5 10 ...] [--gaps 0 0.3] [--repeats 20]

The file has a row for each pair, with died_lighter, died_heavier and gestat10. Multiple imputation is by R's
mice, if Rscript is on the PATH.
"""

from __future__ import annotations

import argparse
import shutil
import subprocess
import tempfile
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from trials import Trial, root_mean_squares, twins

from mgraph.estimate.errors import Unsupported
from mgraph.estimate.estimators.proxies.cohort import Cohort
from mgraph.estimate.estimators.proxies.paper import adjust

METHODS = ("logistic", "weighting", "doubly-robust", "matching", "propensity-matching")
MICE = """
files <- commandArgs(TRUE)
imputed <- mice::mice(read.csv(files[1]), m = 5, printFlag = FALSE, seed = 1)
write.csv(mice::complete(imputed, "long"), files[2], row.names = FALSE)
"""


def by_mice(trial: Trial) -> list[np.ndarray]:
    """Five completions of the proxies, from imputation models that see the treatment and the outcome."""
    proxies = pd.DataFrame(trial.proxies).add_prefix("x")
    with tempfile.TemporaryDirectory() as folder:
        given, made = Path(folder, "given.csv"), Path(folder, "made.csv")
        proxies.assign(treated=trial.treated, died=trial.outcome).to_csv(given, index=False)
        subprocess.run(["Rscript", "-e", MICE, given, made], check=True, capture_output=True)
        return [part[proxies.columns].to_numpy(float) for _, part in pd.read_csv(made).groupby(".imp")]


def errors(trial: Trial) -> dict[tuple[str, str], float]:
    cohort = Cohort.of_two_arms(trial.treated)

    def adjusted(method: str, columns: np.ndarray) -> float:
        try:
            return float(np.diff(adjust(method, cohort, trial.outcome, columns.T).value.value)[0])
        except Unsupported:
            return np.nan

    side_by_side = trial.result(["calibrated", *METHODS]).numbers.details[0]
    estimates = {
        ("mgraph default" if name == "calibrated" else "factorization", name): estimate
        for name, estimate, *_ in side_by_side.rows
    }
    frame = pd.DataFrame(trial.proxies)
    completions = {"the proxies": [trial.proxies]}
    if frame.isna().any(axis=None):
        completions = {"mode imputation": [frame.fillna(frame.mode().iloc[0]).to_numpy()]}
        completions |= {"multiple imputation": by_mice(trial)} if shutil.which("Rscript") else {}
    for (name, matrices), method in product(completions.items(), METHODS):
        estimates[name, method] = np.mean([adjusted(method, matrix) for matrix in matrices])
    estimates["oracle", "logistic"] = adjusted("logistic", trial.confounder == np.unique(trial.confounder))
    return {name: np.nan if value is None else value - trial.effect for name, value in estimates.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path")
    parser.add_argument("--copies", type=int, nargs="+", default=[5, 10, 20, 50])
    parser.add_argument("--gaps", type=float, nargs="+", default=[0, 0.3])
    parser.add_argument("--repeats", type=int, default=20)
    options, table = parser.parse_args(), {}
    if not shutil.which("Rscript"):
        print("Rscript is not on the PATH, so multiple imputation is left out.")
    pairs = pd.read_csv(options.path)
    for gaps, copies in product(options.gaps, options.copies):
        trials = (twins(np.random.default_rng(seed), pairs, copies, gaps) for seed in range(options.repeats))
        table[f"{copies} copies, {gaps:.0%} gaps"] = root_mean_squares([errors(trial) for trial in trials])
    print("Root mean squared error of the ATE")
    print(pd.DataFrame(table).round(4).to_string(na_rep=""))


if __name__ == "__main__":
    main()
