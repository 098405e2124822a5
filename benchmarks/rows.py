"""Many columns at scale, and an estimate put to work on rows, each beside its peer.

    python benchmarks/rows.py --tables DIR --data DIR [--cases CASE...]

`large` fits 10^7 rows of ten columns, `diamonds` has a classifier tell sampled rows from held-out ones,
`flights` finds rows whose columns were shuffled apart, and `score` streams 10^8 rows of one column.
`--tables` is the folder of the public tables, and `--data` is filled on the first run.
"""

import argparse
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from many_columns import PEER_ROWS, l1, peer
from scipy import stats
from speed import race, table_files
from tables import line

import scheffe
from scheffe.estimators.laws.many_columns import MANY_COLUMNS

COMMAND = [sys.executable, "-m", "scheffe"]
MEASURE = "import speed, sys; print(*speed.measure(sys.argv[1:]))"
REWRITE = (
    "import sys, pyarrow.parquet as p; p.write_table(p.read_table(sys.argv[2:], columns=['x']), sys.argv[1])"
)


def large(arguments, scratch):
    """The error at 10^7 rows over that at 10^5, and the time over pyvinecopulib's on 10^5."""
    line("law", "L1 at 1e5", "at 1e7", "ratio", "stated", "seconds", "pyvinecopulib's", "ratio", "MiB")
    for law in (law for law in MANY_COLUMNS.values() if law.dimension == 10 and arguments.laws in law.name):
        rng, names = np.random.default_rng(1), [f"x{j}" for j in range(10)]
        order, points = rng.permutation(10), law.sample(2**16, rng)
        with pq.ParquetWriter(
            scratch / "rows.parquet", pa.schema(dict.fromkeys(names, pa.float64())), use_dictionary=False
        ) as writer:
            for _ in range(40):
                writer.write_table(
                    pa.table(dict(zip(names, (small := law.sample(250_000, rng)[:, order]).T, strict=True)))
                )
        fit = [
            *COMMAND,
            "fit",
            scratch / "rows.parquet",
            *(f"-c{name}" for name in names),
            "-o",
            scratch / "fit.zarr",
        ]
        seconds, memory = measured(fit)
        estimates = scheffe.fit(small[:PEER_ROWS]), scheffe.open(scratch / "fit.zarr")
        few, many = (l1(each.pdf(points[:, order]), law.pdf(points)) for each in estimates)
        theirs = float(peer("vine_seconds", rows=small[:PEER_ROWS])["seconds"])
        line(
            law.name, few, many, many / few, estimates[1].l1_error, seconds, theirs, seconds / theirs, memory
        )


def measured(command):
    """From a small process, since a child's peak memory starts from its parent's."""
    printed = subprocess.check_output([sys.executable, "-c", MEASURE, *command], cwd=Path(__file__).parent)
    return map(float, printed.split())


def numbered(table, whole):
    return np.column_stack(
        [
            own if own.dtype.kind in "fi" else np.searchsorted(np.unique(whole[name]), own)
            for name, own in table.items()
        ]
    ).astype(float)


def diamonds(arguments, scratch):
    """The AUC of boosted trees, for half of the rows against draws from a fit of the other half."""
    whole = pd.read_csv(arguments.tables / "diamonds.csv").sample(frac=1, random_state=0)
    fitted, held = whole[::2], whole[1::2]
    rows, real = numbered(fitted, whole), numbered(held, whole)
    labelled, rng = (
        np.array([own.dtype.kind not in "fi" for _, own in whole.items()]),
        np.random.default_rng(0),
    )
    scores = rng.multivariate_normal(
        np.zeros(7), np.corrcoef(stats.norm.ppf(stats.rankdata(rows, axis=0) / (len(rows) + 1)).T), len(real)
    )
    copula = np.column_stack(
        [
            np.quantile(x, stats.norm.cdf(z), method="inverted_cdf")
            for x, z in zip(rows.T, scores.T, strict=True)
        ]
    )
    mixture = peer("mixture_draws", rows=rows, size=len(real))["drawn"]
    # Its draws are given the columns' own values, or rounding alone would give them away.
    mixture = np.column_stack(
        [
            np.quantile(x, stats.rankdata(y) / (len(y) + 1), method="inverted_cdf")
            for x, y in zip(rows.T, mixture.T, strict=True)
        ]
    )
    ours = numbered(scheffe.sample(scheffe.fit(fitted, list(whole)), len(held)).to_pandas(), whole)
    for name, own in (("scheffe", ours), ("Gaussian copula", copula), ("scikit-learn's mixture", mixture)):
        line(name, float(peer("classifier", real=real, drawn=own, labelled=labelled)["auc"]))


def flights(arguments, scratch):
    """The AUC of the scores, for held-out rows against 2% more whose columns were shuffled apart."""
    names = ["dep_delay", "arr_delay", "air_time", "distance", "carrier", "origin"]
    whole = (
        pd.read_parquet(arguments.tables / "nyc_flights_2013.parquet", columns=names)
        .dropna()
        .sample(frac=1, random_state=0)
    )
    whole = whole.astype({"carrier": str, "origin": str})
    fitted, held = whole[:200_000], whole[200_000:]
    odd = pd.DataFrame(
        {name: held[name].sample(len(held) // 50, random_state=k).to_numpy() for k, name in enumerate(names)}
    )
    for columns in (names[:4], names):
        both = pd.concat([held, odd])[columns]
        ours = scheffe.score(scheffe.fit(fitted, columns), both)["p_value"].to_numpy()
        theirs = peer("forest", rows=numbered(fitted[columns], whole), points=numbered(both, whole))["scores"]
        auc = [
            stats.mannwhitneyu(own[: len(held)], own[len(held) :]).statistic / len(held) / len(odd)
            for own in (ours, theirs)
        ]
        line(
            f"{len(columns)} columns",
            "scheffe",
            auc[0],
            "Isolation Forest",
            auc[1],
            "p-values from uniform",
            stats.kstest(ours[: len(held)], "uniform").statistic,
        )


def score(arguments, scratch):
    """Whole processes, beside reading the column and writing it again with pyarrow."""
    files = table_files(arguments.data, "plain")[:10]
    scheffe.fit(files[0], "x").save(store := scratch / "x.zarr")
    for output in ("scores", "scores.parquet"):
        commands = {
            "score": [*COMMAND, "score", store, *files, "-o", scratch / output],
            "pyarrow": [sys.executable, "-c", REWRITE, scratch / "again.parquet", *files],
        }
        race(f"10^8 rows into {output}", commands, 3)


CASES = {case.__name__: case for case in (large, diamonds, flights, score)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--tables", type=Path, required=True)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--laws", default="", help="for `large`, only those with this in their names")
    arguments = parser.parse_args()
    for name in arguments.cases:
        print(f"\n## {name}: {CASES[name].__doc__}\n", flush=True)
        with TemporaryDirectory() as scratch:
            CASES[name](arguments, Path(scratch))
