"""Eight days of generated orders, for the demo and the manual. Five things go wrong on the last."""

from datetime import date, timedelta
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

_FIRST_DAY = date(2024, 3, 1)
_DAYS = 8
_ROWS = 20_000
_COUNTRIES = {"US": 0.42, "DE": 0.2, "GB": 0.16, "FR": 0.12, "JP": 0.1}
_PAYMENTS = {"card": 0.68, "wallet": 0.24, "transfer": 0.08}


def write_orders(folder: Path) -> list[Path]:
    """Write a Hive partition for each day, and return their folders."""
    days = [_FIRST_DAY + timedelta(number) for number in range(_DAYS)]
    for day in days:
        (partition := folder / f"day={day}").mkdir(parents=True, exist_ok=True)
        pq.write_table(_orders(day, faulty=day == days[-1]), partition / "part-0.parquet")
    return [folder / f"day={day}" for day in days]


def _orders(day: date, faulty: bool) -> pa.Table:
    rng = np.random.default_rng(day.toordinal())

    def labels(shares: dict[str, float]) -> np.ndarray:
        return rng.choice(np.array(list(shares), dtype=object), _ROWS, p=list(shares.values()))

    items, payment = 1 + rng.poisson(1.2, _ROWS), labels(_PAYMENTS)
    weight, latency = rng.lognormal(0, 0.7, _ROWS), rng.lognormal(4.5, 0.45, _ROWS)
    shipping = np.round(2 + 1.5 * weight * rng.lognormal(0, 0.2, _ROWS), 2)
    amount = np.round(items * rng.lognormal(3, 0.7, _ROWS), 2)
    if faulty:
        amount *= 100
        latency[rng.random(_ROWS) < 0.006] *= 20
        payment[rng.random(_ROWS) < 0.02] = "CARD"
        rng.shuffle(shipping)
    columns = {
        "order_id": [f"{number:016x}" for number in rng.integers(2**63, size=_ROWS)],
        "placed_at": np.datetime64(day, "s") + np.sort(rng.triangular(0, 7e4, 86_400, _ROWS)).astype(int),
        "country": pa.array(labels(_COUNTRIES), mask=rng.random(_ROWS) < (0.18 if faulty else 0.01)),
        "payment": payment,
        "items": items,
        "amount": amount,
        "discount": np.where(rng.random(_ROWS) < 0.7, 0, np.round(rng.beta(2, 8, _ROWS), 2)),
        "weight_kg": weight,
        "shipping": shipping,
        "gift": rng.random(_ROWS) < 0.04,
        "latency_ms": latency,
    }
    return pa.table(columns)
