"""Write examples/lake: generated request latencies for the last three days, one Hive partition a day.

Yesterday, 0.5% of the requests to /checkout were twenty times slower. Name another day to be the last:
`python examples/lake.py 2024-03-03`.
"""

import sys
from datetime import date, datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
from pyarrow import parquet

MEDIANS = {"/checkout": 120.0, "/search": 45.0}
ROWS = 30_000


def write_lake(last_day: str) -> None:
    last = date.fromisoformat(last_day)
    for age in (2, 1, 0):
        latency = np.random.default_rng(age).lognormal(
            np.log(list(MEDIANS.values())), 0.5, (ROWS, len(MEDIANS))
        )
        if age == 0:
            latency[: ROWS // 200, 0] *= 20
        folder = Path(__file__).with_name("lake") / f"day={last - timedelta(age)}"
        folder.mkdir(parents=True, exist_ok=True)
        table = pa.table({"endpoint": list(MEDIANS) * ROWS, "latency_ms": latency.ravel()})
        parquet.write_table(table, folder / "part-0.parquet")
        print(f"Wrote {folder}: {len(table):,} rows")


if __name__ == "__main__":
    yesterday = datetime.now(ZoneInfo("Europe/Paris")).date() - timedelta(1)
    write_lake(sys.argv[1] if len(sys.argv) > 1 else str(yesterday))
