"""Write the tables that speed.py reads, keeping the files that are there: `speed_data.py TABLE DIR`."""

import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import csv
from scipy import special

FILE_ROWS = 10**7
LARGE_ROWS = 2**26
GROUPS = 1000
REQUEST_ROWS = 700_000
DAY_ROWS = 10**5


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


def requests(rng, rows=REQUEST_ROWS):
    """A day's latencies at 8 endpoints in 5 regions, which is 960 groups by the hour.

    They are lognormal on scales that move from day to day, and 2% are slowed by a Pareto factor.
    """
    shares = 1 / np.arange(1, 9)
    endpoint, region = rng.choice(8, rows, p=shares / shares.sum()), rng.integers(0, 5, rows)
    scales = np.geomspace(5, 2000, 8) * rng.lognormal(0, 0.1, 8)
    slowed = np.where(rng.random(rows) < 0.02, 3 + 3 * rng.pareto(2, rows), 1)
    return {
        "ts": np.datetime64("2024-03-01", "ms") + np.sort(rng.integers(0, 86_400_000, rows)).astype("m8[ms]"),
        "endpoint": np.char.mod("/api/%d", np.arange(8))[endpoint],
        "region": np.char.mod("region-%d", np.arange(5))[region],
        "latency_ms": scales[endpoint] * (1 + region / 10) * rng.lognormal(0, 0.6, rows) * slowed,
    }


def sized_requests(rng):
    """The same, with a second column that depends on the first."""
    table = requests(rng)
    return table | {"bytes": np.sqrt(table["latency_ms"]) * rng.lognormal(7, 1, REQUEST_ROWS)}


def large_file(rng):
    return {"x": rng.lognormal(size=LARGE_ROWS).round(6)}


def stored_as(x=lambda x: x, **options):
    """The lognormal column, changed or stored in another way. It has weights beside it."""
    return (
        lambda rng: {"x": x(rng.lognormal(size=FILE_ROWS)), "w": rng.random(FILE_ROWS, dtype=np.float32)},
        10,
        options,
    )


def in_order(rng):
    """Each file holds the next tenth of the lognormal law, sorted."""
    return {
        "x": np.exp(special.ndtri((rng.bit_generator.seed_seq.entropy + np.sort(rng.random(FILE_ROWS))) / 10))
    }


TABLES = {
    "plain": (plain, 40, {}),
    "groups": (groups, 10, {"use_dictionary": ["group"]}),
    "requests": (requests, 1, {"use_dictionary": ["endpoint", "region"]}),
    "sized requests": (sized_requests, 1, {"use_dictionary": ["endpoint", "region"]}),
    "one csv": (large_file, 1, None),
    "one row group": (large_file, 1, {"row_group_size": LARGE_ROWS, "compression": "zstd"}),
    "days": (lambda rng: {"x": rng.lognormal(rng.normal(0, 0.1), 1, DAY_ROWS)}, 365, {}),
    "weights": stored_as(),
    "zstd": stored_as(compression="zstd"),
    "dictionary": stored_as(lambda x: np.round(100 * x), use_dictionary=["x"]),
    "float32": stored_as(lambda x: x.astype(np.float32)),
    "nulls": stored_as(lambda x: pa.array(x, mask=np.random.default_rng(0).random(len(x)) < 0.9)),
    "sorted": (in_order, 10, {}),
    "csv": (lambda rng: {"x": rng.lognormal(size=FILE_ROWS).round(6)}, 10, None),
}


def write(columns, files, options, folder):
    folder.mkdir(parents=True, exist_ok=True)
    for i in range(files):
        path = folder / f"part-{i:02}.{'csv' if options is None else 'parquet'}"
        if not path.exists():
            # An interrupted run must not leave half a file for the next to reuse.
            partial = path.with_suffix(".partial")
            table = pa.table(columns(np.random.default_rng(i)))
            if options is None:
                csv.write_csv(table, partial)
            else:
                pq.write_table(table, partial, **{"compression": "snappy", "use_dictionary": False} | options)
            partial.rename(path)


if __name__ == "__main__":
    write(*TABLES[sys.argv[1]], Path(sys.argv[2]))
