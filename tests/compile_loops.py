"""Fill numba's cache once, so that the tests' processes do not each compile the same loops at once."""

import numpy as np

import scheffe

rng = np.random.default_rng(0)
table = {"x": rng.normal(size=3000), "w": rng.random(3000), "g": np.arange(3000) % 30, "text": ["a"] * 3000}
for by in (None, "g"):
    for weight in (None, "w"):
        scheffe.fit(table, "x", by=by, weight=weight).to_xarray()
scheffe.profile(table)
scheffe.score(
    scheffe.fit(table | {"y": table["x"] + table["w"]}, ["x", "y", "text"]), table | {"y": table["x"]}
)
