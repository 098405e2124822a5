"""Write the tables that speed.py reads, keeping the files that are there: `speed_data.py TABLE DIR`."""

import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

FILE_ROWS = 10**7
GROUPS = 1000


def plain(rng):
    """A lognormal column and an exponential one."""
    return {"x": rng.lognormal(size=FILE_ROWS), "y": rng.exponential(size=FILE_ROWS)}


def groups(rng):
    """Shuffled groups whose sizes follow Zipf's law, and whose lognormal scales span four decades."""
    shares = 1 / np.arange(1, GROUPS + 1)
    scales = np.random.default_rng(0).permutation(np.geomspace(0.01, 100, GROUPS))
    group = rng.choice(GROUPS, FILE_ROWS, p=shares / shares.sum())
    names = pa.array([f"group-{i:03}" for i in range(GROUPS)])
    return {"x": scales[group] * rng.lognormal(size=FILE_ROWS), "group": names.take(group)}


def write(columns, files, folder):
    folder.mkdir(parents=True, exist_ok=True)
    for i in range(files):
        path = folder / f"part-{i:02}.parquet"
        if not path.exists():
            # An interrupted run must not leave half a file for the next to reuse.
            partial = path.with_suffix(".partial")
            table = pa.table(columns(np.random.default_rng(i)))
            pq.write_table(table, partial, compression="snappy", use_dictionary=["group"])
            partial.rename(path)


if __name__ == "__main__":
    write(*{"plain": (plain, 40), "groups": (groups, 10)}[sys.argv[1]], Path(sys.argv[2]))
