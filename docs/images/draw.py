"""Draw the manual's pictures, once `python examples/flights.py` has written the table."""

from pathlib import Path

from matplotlib.figure import Figure

import scheffe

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
