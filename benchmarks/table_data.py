"""A table of 60 mixed columns, a day at a time: `table_data.py ROWS DAY FILE [CHANGE...]`.

Every day has the same law, but for the changes that are planted in it, and for its times.
"""

import sys

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

CHANGES = {
    "null jump": "float_3",
    "new category": "category_20",
    "unit change": "price_2",
    "thin tail": "float_1",
    "broken correlation": ("paired_0", "paired_1"),
}
"""With the column, or the pair, that each is planted in."""
LABELS = [2, 3, 5, 10, 20, 50, 200, 1000, 5000, 20_000]
GROUP_ROWS = 2**17
START = 1_709_251_200
"""1 March 2024."""


def day(rows, number, changes=(), part=0):
    rng = np.random.default_rng([number, part])
    laws = [
        lambda: rng.normal(20, 3, rows),
        lambda: rng.lognormal(4, 0.6, rows),
        lambda: rng.gamma(2, 50, rows),
        lambda: rng.beta(2, 5, rows),
        lambda: rng.standard_t(3, rows),
    ]
    columns = {f"float_{j}": laws[j % len(laws)]() * (1 + j // len(laws)) for j in range(18)}
    for j in range(0, 4, 2):
        first, noise = rng.normal(size=(2, rows))
        columns |= {f"paired_{j}": first, f"paired_{j + 1}": 0.7 * first + np.sqrt(0.51) * noise}
    for j in range(8):
        columns[f"price_{j}"] = np.round(rng.lognormal(2 + j / 3, 0.8, rows), 2) * (rng.random(rows) > 0.3)
    columns |= {f"count_{j}": rng.negative_binomial(2, 2 / (2 + 0.3 * 2.5**j), rows) for j in range(9)}
    columns |= {f"flag_{j}": rng.random(rows) < share for j, share in enumerate([0.5, 0.3, 0.1, 0.02, 0.002])}
    codes = {}
    for count in LABELS:
        shares = 1 / np.arange(1, count + 1)
        codes[count] = rng.choice(count, rows, p=shares / shares.sum())
    missing = {name: 0.02 * (1 + j % 3) for j, name in enumerate(columns) if j % 4 == 3}

    if "null jump" in changes:
        missing[CHANGES["null jump"]] = 0.1
    if "new category" in changes:
        codes[20][rng.random(rows) < 0.005] = 20
    if "unit change" in changes:
        columns[CHANGES["unit change"]] *= 100
    if "thin tail" in changes:
        columns[CHANGES["thin tail"]] *= np.where(rng.random(rows) < 0.005, 20, 1)
    if "broken correlation" in changes:
        rng.shuffle(columns[CHANGES["broken correlation"][1]])

    arrays = {
        name: pa.array(x, mask=rng.random(rows) < missing[name] if name in missing else None)
        for name, x in columns.items()
    }
    for count, own in codes.items():
        names = pa.array([f"label {k}" for k in range(count + 1)])
        arrays[f"category_{count}"] = names.take(pa.array(own, mask=rng.random(rows) < 0.01))
    for name in ("request", "session", "user"):
        digits = pa.array(rng.integers(10**17, 10**18, rows)).cast(pa.string())
        arrays[f"{name}_id"] = pc.binary_join_element_wise(name, digits, "-")
    arrays["account"] = pa.array(rng.integers(0, 10**9, rows))
    arrays["empty"] = pa.nulls(rows, pa.float64())
    milliseconds = (START + 86_400 * number) * 1000 + rng.integers(0, 86_400_000, rows)
    arrays["time"] = pa.array(milliseconds, pa.timestamp("ms", "UTC"))
    return pa.table(arrays)


def write(rows, number, path, changes=()):
    sizes = np.diff([*range(0, rows, GROUP_ROWS), rows]).tolist()
    with pq.ParquetWriter(path, day(1, 0).schema) as writer:
        for part, size in enumerate(sizes):
            writer.write_table(day(size, number, changes, part))


if __name__ == "__main__":
    write(int(sys.argv[1]), int(sys.argv[2]), sys.argv[3], sys.argv[4:])
