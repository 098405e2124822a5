"""Write examples/payments.parquet, of generated payments, and a later day's with five that are odd."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq


def payments(n, rng):
    """The web's are larger and later, and a shop's have no fee."""
    channel = rng.choice(["web", "shop", "app"], n, p=[0.5, 0.3, 0.2])
    amount = rng.lognormal(3 + 0.7 * (channel == "web"), 0.8)
    return {
        "id": np.arange(n),
        "amount": amount.round(2),
        "fee": (0.02 * amount * rng.lognormal(0, 0.15, n) * (channel != "shop")).round(3),
        "hour": (rng.normal(np.where(channel == "shop", 13, 18), 3) % 24).astype("int8"),
        "channel": channel,
    }


rng, here = np.random.default_rng(0), Path(__file__).parent
pq.write_table(pa.table(payments(5000, rng)), here / "payments.parquet")
today = payments(2000, rng)
# Each of these values is usual, and only their combination is not.
odd = np.arange(100, 600, 100)
today["amount"][odd], today["fee"][odd], today["channel"][odd] = (
    [15, 20, 90, 120, 25],
    [1.5, 1.1, 0.3, 0.4, 2],
    "web",
)
pq.write_table(pa.table(today), here / "payments_today.parquet")
print(f"Wrote payments.parquet and payments_today.parquet in {here}")
