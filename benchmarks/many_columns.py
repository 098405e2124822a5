"""The true and the stated L1 error in 5 and 10 shuffled columns, beside scikit-learn, pyvinecopulib and
SciPy.

    python benchmarks/many_columns.py [--laws TEXT] [--rows N...] [--keep DIR] [--only ours|peers]

The peers run at 10^5 rows only. They take about 40 minutes, and `--keep` saves their results for the next
run.
"""

import argparse
import subprocess
import time
import zlib
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from other_laws import OTHER_LAWS
from tables import line

import scheffe
from scheffe.estimators.laws.many_columns import MANY_COLUMNS

HERE = Path(__file__).parent
PEERS = ("scikit-learn", "pyvinecopulib", "SciPy")
PEER_ROWS, POINTS = 10**5, 2**15


def peer(task, output=None, **arrays):
    """Run a task of many_peers.py in the peers' own environment."""
    with TemporaryDirectory() as scratch:
        output = output or Path(scratch, "out.npz")
        if not output.exists():
            np.savez(given := Path(scratch, "in.npz"), **arrays)
            python = HERE.parent / ".venv/density-peers/bin/python"
            subprocess.run([python, HERE / "many_peers.py", task, given, output], check=True)
        return dict(np.load(output))


def drawn(law, rows):
    """A sample and some test points, with the columns in a random order, and the density at the points."""
    rng = np.random.default_rng([zlib.crc32(law.name.encode()), rows])
    order, points = rng.permutation(law.dimension), law.sample(POINTS, rng)
    return law.sample(rows, rng)[:, order], points[:, order], law.pdf(points)


def l1(heights, truth):
    """2·E(1 − estimate/truth)₊, over the points that have an estimate."""
    return float(2 * np.nanmean(np.maximum(1 - heights / truth, 0)))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--laws", default="", help="only those with this in their names")
    parser.add_argument("--rows", type=int, nargs="+", default=[10**3, 10**4, PEER_ROWS])
    parser.add_argument("--keep", type=Path)
    parser.add_argument("--only", choices=["ours", "peers"])
    arguments, stated = parser.parse_args(), []
    for title, laws in (("many-columns", MANY_COLUMNS), ("other laws", OTHER_LAWS)):
        print(f"\n## {title}\n")
        line("law", "rows", "seconds", "true", "stated", *PEERS, "over the best")
        ratios = []
        for law, rows in (
            (law, rows) for rows in arguments.rows for law in laws.values() if arguments.laws in law.name
        ):
            (sample, points, truth), cells, errors = drawn(law, rows), [], []
            if arguments.only != "peers":
                start, estimate = time.perf_counter(), scheffe.fit(sample)
                cells = [time.perf_counter() - start, l1(estimate.pdf(points), truth), estimate.l1_error]
                stated.append(cells[2] / cells[1])
            if rows == PEER_ROWS and arguments.only != "ours":
                theirs = peer(
                    "densities",
                    arguments.keep and arguments.keep / f"{law.name}.npz",
                    rows=sample,
                    points=points,
                )
                errors = [l1(theirs[name], truth) for name in PEERS]
            ratios += (ratio := [cells[1] / min(errors)] if cells and errors else [])
            line(law.name, rows, *cells, *errors, *ratio)
        if ratios:
            line("geometric mean", float(np.exp(np.log(ratios).mean())), "worst", max(ratios))
    if stated:
        within = float(np.mean(np.abs(np.log2(stated)) <= 1))
        line(
            "stated within a factor of 2",
            within,
            "of",
            len(stated),
            "least",
            min(stated),
            "most",
            max(stated),
        )


if __name__ == "__main__":
    main()
