"""A table with a column of every kind, and a known law."""

from functools import cache

import numpy as np
import pandas as pd

import scheffe

COLUMNS = ["amount", "fee", "items", "fraud", "channel"]


def payments(n, seed=0):
    rng = np.random.default_rng(seed)
    channel, z = rng.choice(["web", "shop", "app"], n, p=[0.5, 0.3, 0.2]), rng.normal(size=n)
    amount = np.exp(3 + 0.8 * z + 0.7 * (channel == "web"))
    fee = 0.02 * amount * rng.lognormal(0, 0.3, n) * (channel != "shop")
    items, fraud = rng.poisson(np.exp(z / 2)).astype("int16"), rng.random(n) < np.where(z > 1, 0.3, 0.05)
    return pd.DataFrame(
        dict(zip(COLUMNS, (amount, fee.astype("float32"), items, fraud, channel), strict=True))
    )


@cache
def fitted():
    """One fit for all the tests of a process."""
    return scheffe.fit(payments(4000), COLUMNS)
