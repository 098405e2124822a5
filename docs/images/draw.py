"""Draw the manual's pictures, from the tables that `examples/flights.py` and `examples/payments.py` write.
That of the page needs Chromium.

Given the path of `loss_alae.csv` (see decreasing.md), it draws the losses too.
"""

import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from matplotlib.figure import Figure
from scipy import stats

import scheffe
from scheffe.estimators.methods.catalogue import METHODS
from scheffe.flows.demo_orders import write_orders

HERE = Path(__file__).resolve().parent
FLIGHTS = HERE.parents[1] / "examples" / "flights.parquet"

figure = Figure(figsize=(10, 3.4), layout="constrained")
left, right = figure.subplots(1, 2)
scheffe.fit(FLIGHTS, "air_time").plot(left).set_title("Minutes in the air")
scheffe.fit(FLIGHTS, "dep_delay", by="origin").plot(right, view="survival").set_title(
    "Minutes late, by airport"
)
figure.savefig(HERE / "flights.png", dpi=100)

figure = Figure(figsize=(7, 4.2), layout="constrained")
scheffe.fit(FLIGHTS, ["air_time", "arr_delay"]).plot(figure.add_subplot()).set_title("")
figure.savefig(HERE / "two-columns.png", dpi=100)

payments = scheffe.fit(FLIGHTS.with_name("payments.parquet"), ["amount", "fee", "hour", "channel"])
payments.plot()[0, 0].figure.savefig(HERE / "matrix.png", dpi=90)

rng, x = np.random.default_rng(0), np.linspace(0, 6, 1200)
rows = np.concatenate([rng.exponential(size=1600), rng.normal(3, 0.3, 400)])
truth = 0.8 * stats.expon.pdf(x) + 0.2 * stats.norm.pdf(x, 3, 0.3)
figure = Figure(figsize=(11, 5.6), layout="constrained")
axes = figure.subplots(3, 5, sharex=True, sharey=True).ravel()
for ax in axes[len(METHODS) :]:
    ax.remove()
for ax, method in zip(axes, METHODS, strict=False):
    ax.fill_between(x, truth, color="0.87", linewidth=0)
    ax.plot(x, scheffe.fit(rows, method=method, lower=0).pdf(x), linewidth=1.2)
    ax.set(title=method, xlim=(0, 6), ylim=(0, 1))
    ax.spines[["top", "right"]].set_visible(False)
figure.savefig(HERE / "methods.png", dpi=100)

with TemporaryDirectory() as scratch:
    *week, last = write_orders(folder := Path(scratch))
    for name, source in (("usual", week), ("today", last)):
        scheffe.profile(source).save(folder / f"{name}.zarr")
    scheffe.report(folder / "today.zarr", page := folder / "drift.html", baseline=folder / "usual.zarr")
    flags = ["headless", "hide-scrollbars", "disable-background-networking", "window-size=1160,712"]
    flags += [f"user-data-dir={folder / 'browser'}", f"screenshot={HERE / 'report.png'}"]
    flags += ["no-sandbox"] if os.geteuid() == 0 else []
    subprocess.run(["chromium", *(f"--{flag}" for flag in flags), page.as_uri()], check=True)

for path in sys.argv[1:]:
    figure = Figure(figsize=(7, 4.6), layout="constrained")
    ax = scheffe.fit(path, ["loss", "alae"], shape="decreasing").plot(figure.add_subplot())
    ax.plot([1e5, 1e5, ax.get_xlim()[1]], [ax.get_ylim()[1], 5e4, 5e4], "k--", scalex=False, scaley=False)
    ax.set_title("")
    figure.savefig(HERE / "losses.png", dpi=100)
